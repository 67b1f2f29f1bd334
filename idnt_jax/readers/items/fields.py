"""The user's own columns that describe an item, as opposed to one annotation of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from idnt_jax.crowd import MISSING, Crowd, Kind, Origin
from idnt_jax.readers import signs, strays
from idnt_jax.readers.answers import About, Answers
from idnt_jax.readers.names import (
    ANNOTATOR,
    REMARKS,
    TEXT,
    best_matches,
    free_name,
    is_circumstance,
    words_of,
)
from idnt_jax.readers.tables.columns import as_text, clean_ids, concatenate, is_blank, value_text
from idnt_jax.readers.tables.exact import simplest
from idnt_jax.readers.tables.table import Keys

_WORDS_IN_PROSE = 3
_PEOPLE = ANNOTATOR[0] | ANNOTATOR[1]
#: With fewer repeats of an item than this, a column's never varying says little.
_ENOUGH_REPEATS = 5
_SEEN = 1000


class Fields:
    """Finding them takes a pass over every column, so it waits until a crowd's are asked for."""

    def __init__(self, parts: Sequence[Answers]) -> None:
        self._id_column = parts[0].item_column
        abouts = {id(part.about): _without_plain_ids(part) for part in parts}
        self._abouts = [about for about in abouts.values() if about and about.columns]
        self.origins: dict[str, Origin] = {}

    @cached_property
    def _by_id(self) -> pd.DataFrame:
        abouts, self._abouts = self._abouts, []
        fields, origins = _gather(abouts, self._id_column) if abouts else (pd.DataFrame(), {})
        self.origins.update(origins)
        return fields

    def of(self, items: np.ndarray) -> pd.DataFrame:
        by_id, index = self._by_id, pd.RangeIndex(len(items))
        if by_id.columns.empty:
            return pd.DataFrame(index=index)
        ids = pa.array(items).cast(pa.large_string())
        rows = np.asarray(pc.index_in(ids, pa.array(by_id.index)).fill_null(MISSING))
        return by_id.reset_index(drop=True).reindex(rows).set_axis(index)


def _without_plain_ids(part: Answers) -> About | None:
    """A column called 'item' is a field only for its type, as when the ids are JSON's numbers."""
    about = part.about
    if about is None or part.item_column != "item" or ("item",) not in about.columns:
        return about
    cells = about.columns["item",]
    if cells.dtype != part.item.dtype and pd.api.types.infer_dtype(cells) != "string":
        return about
    return replace(about, columns={n: c for n, c in about.columns.items() if n != ("item",)})


def _gather(
    abouts: Sequence[About], id_column: str | None
) -> tuple[pd.DataFrame, dict[str, Origin]]:
    """The columns that are the same in all of an item's rows, indexed by the items' ids."""
    codes, spellings = concatenate([as_text(about.ids) for about in abouts]).factorize()
    merged, ids = clean_ids(pd.Series(spellings)).factorize()
    codes = merged[codes]
    ends = np.cumsum([len(about.ids) for about in abouts])
    fields: dict[str, pd.Series] = {}
    origins, firsts = {}, {}
    found: defaultdict[Keys, dict[int, pd.Series]] = defaultdict(dict)
    for number, about in enumerate(abouts):
        for keys, cells in about.columns.items():
            found[keys][number] = cells
    for keys in sorted(found, key=lambda keys: ".".join(keys).strip() != id_column):
        if (numbers := tuple(found[keys])) not in firsts:
            item = np.concatenate([codes[ends[n] - len(abouts[n].ids) : ends[n]] for n in numbers])
            first = np.full(len(ids) + 1, MISSING)
            first[item[::-1]] = np.arange(len(item))[::-1]
            firsts[numbers] = (
                first[:-1],
                np.where(item == MISSING, np.arange(len(item)), first[item]),
            )
        (first, head), heading = firsts[numbers], value_text(".".join(keys)).strip()
        kind = max((abouts[n].kind for n in numbers), key=get_args(Kind).index)
        cells = _joined(list(found[keys].values()), kind)
        sure = heading == id_column or all(abouts[n].sure for n in numbers)
        if (rows := _rows_of_items(heading, cells, head, sure)) is not None:
            name = free_name(heading, fields)
            taken = cells.reindex(np.append(rows, [MISSING])[first])
            fields[name], origins[name] = taken.reset_index(drop=True), Origin(keys, kind)
    return pd.DataFrame(fields, pd.RangeIndex(len(ids))).set_axis(pd.Index(ids)), origins


def _joined(columns: Sequence[pd.Series], kind: Kind) -> pd.Series:
    """Where files differ in a column's type, each cell keeps its own."""
    if len({column.dtype for column in columns}) > 1:
        columns = [column.astype(object) for column in columns]
    return simplest(pd.concat(columns, ignore_index=True), keep_null=kind == "json")


def _rows_of_items(name: str, cells: pd.Series, head: np.ndarray, sure: bool) -> np.ndarray | None:
    """For each row, the one whose cell stands for its item. None if the column is an annotation's.

    `head` holds the first row of each row's item.
    """
    repeats = np.flatnonzero(head != np.arange(len(head)))
    top = np.union1d(repeats[:_SEEN], head[repeats[:_SEEN]])  # Most that vary show it at once.
    if not sure and strays.count(signs.codes_of(cells.take(top)), head[top]) > _SEEN / 2:
        return None
    if cells.dtype != object and cells.array.equals(cells.array.take(head)):
        rows = head
    elif sure or (strays.is_steady(cells, head) and _is_mostly_filled(cells, head)):
        rows = strays.usual_rows(cells, head)
    else:
        return None
    return (
        rows if sure or _may_describe_item(name, cells.take(rows[:_SEEN]), len(repeats)) else None
    )


def _is_mostly_filled(cells: pd.Series, head: np.ndarray) -> bool:
    """A remark here and there never clashes either. Merged cells fill only an item's first row."""
    filled = ~is_blank(cells)
    n_gaps = np.sum(~filled & np.isin(head, head[filled]))
    is_head = head == np.arange(len(head))
    return bool(n_gaps <= signs.n_repeats(head[filled]) or np.array_equal(filled, is_head))


def _may_describe_item(name: str, top: pd.Series, n_repeats: int) -> bool:
    """A status or a time that happens not to vary is still an annotation's."""
    words = words_of(name)
    if not is_circumstance(name) and _PEOPLE.isdisjoint(words):
        return True
    if n_repeats >= _ENOUGH_REPEATS:
        return as_text(top).nunique() > 1 and not is_blank(top).mean() > 0.5
    # A comment in every row is what was labelled, rather than a remark on the label.
    return not REMARKS.isdisjoint(words) and not is_blank(top).any()


def item_texts(crowd: Crowd) -> list[str] | None:
    """What the annotators read, if the annotations' file holds it: each item's fields of prose."""
    if crowd.fields is None:
        return None
    columns = {str(name): as_text(cells) for name, cells in crowd.fields.items()}
    named = [list(columns)[place] for place in best_matches(list(columns), TEXT)]
    prose = [
        name
        for name, cells in columns.items()
        if name in named or cells[:200].str.count(r"\S+").mean() >= _WORDS_IN_PROSE
    ]
    if len(prose) < 2:
        return columns[prose[0]].tolist() if prose else None
    rows = zip(*(columns[name].tolist() for name in prose), strict=True)
    return ["\n".join(f"{n}: {t}" for n, t in zip(prose, row, strict=True) if t) for row in rows]
