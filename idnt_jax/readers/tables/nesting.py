"""JSON in cells: a column for each innermost key, a row for each listed object, and back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.tables.columns import as_text, is_text, parse_literal, value_text
from idnt_jax.readers.tables.exact import is_absent
from idnt_jax.readers.tables.table import Head, Keys, Table

#: 'votes.#' is the column that holds each object's place in the list 'votes', from 1.
PLACE = "#"
Record = dict[str, Any]


def objects(cells: Iterable[Any]) -> pd.Series:
    return pd.Series(list(cells), dtype=object)


def columns_of(records: list[Record]) -> list[tuple[Head, pd.Series]]:
    """A column for each key, with NaN where a record lacks it."""
    keys = dict.fromkeys(chain.from_iterable(records))
    limits.check_table_size(len(records), len(keys), "The JSON")
    return [
        (Head(value_text(key), (value_text(key),)), objects([r.get(key, np.nan) for r in records]))
        for key in keys
    ]


def records_of(table: Table) -> list[Record]:
    """The way back from `columns_of`."""
    keys = [head.name if isinstance(head, Head) else str(head) for head in table.heads]
    rows = zip(*(column.tolist() for column in table.columns), strict=True)
    return [{k: v for k, v in zip(keys, row, strict=True) if not is_absent(v)} for row in rows]


def spread(table: Table) -> Table:
    """With a column such as 'meta.id' for each key within an object."""
    if table.kind != "json":
        return table
    return table.with_columns(chain.from_iterable(taken_apart(*own) for own in table.pairs()))


def taken_apart(head: Head, cells: pd.Series) -> Iterator[tuple[Head, pd.Series]]:
    """Unlike `json_normalize`, it keeps empty objects, and tells a dot in a key from nesting."""
    if cells.dtype != object or dict not in set(map(type, values := cells.to_numpy())):
        yield head, cells
        return
    filled = [value if type(value) is dict else {} for value in values]
    rest = [np.nan if own else value for own, value in zip(filled, values, strict=True)]
    if not all(map(is_absent, rest)):
        yield head, objects(rest)
    for inner, column in columns_of(filled):
        keys = head.keys and (*head.keys, *inner.keys)
        yield from taken_apart(Head(f"{head.name}.{inner.name}", keys, head.mark), column)


def values_in(cells: pd.Series) -> list[Any]:
    """Each cell as the list or object that it holds or spells, or else as it is."""

    def value(cell: Any) -> Any:
        if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
            return cell if (parsed := parse_literal(cell.strip())) is None else parsed
        return cell.tolist() if isinstance(cell, np.ndarray) else cell

    return list(map(value, cells.tolist()))


def nests(cells: pd.Series) -> bool:
    """Whether the cells hold objects, or lists of them."""
    if is_text(cells):
        texts = as_text(cells)
        opening = texts[texts.str.startswith("{") | texts.str.startswith("[")][:2000]
        return bool(opening.str.match(r"""(\[\s*)?\{\s*["'\d]""").any())
    if cells.dtype.kind != "O":
        return False
    firsts = (own[0] if isinstance(own, list) and own else own for own in values_in(cells))
    return any(isinstance(own, dict) and own for own in firsts)


def opened(table: Table, heading: str) -> Table:
    """With a column for each key of the objects in a column, and a row for each that it lists."""
    values, added = values_in(table[heading]), []
    place, keys = table.places[heading], table.head(heading).keys * (table.kind == "json")
    if any(isinstance(value, list) for value in values):
        lists = [own if isinstance(own, list) else [own] * isinstance(own, dict) for own in values]
        sizes = np.array(list(map(len, lists)))
        rows = np.repeat(np.arange(len(table)), sizes)
        table, values = table.take(rows), list(chain.from_iterable(lists))
        if odd := [n for n, value in enumerate(values) if not isinstance(value, dict | None)]:
            raise InputError(f"{table.where(odd[0], place)}: expected a list of objects.")
        added = [(Head(f"{heading}.{PLACE}"), pd.Series(places_within(sizes)))]
    inner = objects(own if own and isinstance(own, dict) else np.nan for own in values)
    added += [own for own in taken_apart(Head(heading, keys), inner) if own[0].name != heading]
    rest = table.pairs(p for p in range(len(table.heads)) if p != place or not keys)
    return table.with_columns([*rest, *added])


def places_within(sizes: np.ndarray) -> np.ndarray:
    """1, 2, 1, 2, 3 for lists of the sizes 2 and 3."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes) + 1  # type: ignore[no-any-return]


def put_together(columns: Mapping[Keys, list[Any]]) -> pd.Series:
    """One column of objects, from those of the keys within it."""
    rows = []
    for row in zip(*columns.values(), strict=True):
        whole: dict[str, Any] = {}
        for keys, cell in zip(columns, row, strict=True):
            if not is_absent(cell):
                whole = _with(whole, keys, cell)
        rows.append(next(iter(whole.values()), np.nan))
    return objects(rows)


def _with(node: Any, keys: Keys, cell: Any) -> Any:
    """Where an item's rows differ in whether a key holds an object, the object counts."""
    own = node if isinstance(node, dict) else {}
    return own | {keys[0]: _with(own.get(keys[0]), keys[1:], cell)} if keys else own or cell
