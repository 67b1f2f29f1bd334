"""The column of item ids in a table of features, gold labels or texts."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import signs
from idnt_jax.readers.items.joining import find_ids
from idnt_jax.readers.names import ITEM, best_matches, count_known, is_id
from idnt_jax.readers.tables.columns import (
    as_text,
    clean_ids,
    count_distinct,
    is_blank,
    to_numpy,
    value_text,
)
from idnt_jax.readers.tables.header import is_number
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples, shown

#: The ids are seldom further into a table of features than this, from either end.
_COLUMNS_TRIED = 8


def find_id_column(
    table: Table,
    preferred: str | None,
    taken: Collection[int] = (),
    crowd: Crowd | None = None,
    agreement: Callable[[int], signs.Agreement] | None = None,
) -> int | None:
    """The column that holds the `crowd`'s ids, or failing that the one that is headed so.

    `preferred` is the annotations' heading, which this table may or may not share. `agreement`
    says how well the table's labels would agree with the crowd's, if joined on a column.
    """
    named = None if preferred is None else table.find(preferred)
    named = None if named in taken else named
    holding = _holding_ids(table, taken, crowd, agreement is None) if crowd else []
    if named is not None and (named in holding or not holding):
        return named
    if not holding:
        return _headed_column(table, taken)
    headed = [p for p in best_matches(table.names, ITEM[:1]) if p in holding]
    # Row numbers pass for the ids of items that are numbered, but so does nothing else.
    counters = [place for place in holding if signs.is_counter(table.columns[place])]
    others = [place for place in holding if place not in counters]
    if headed or not others:
        suggested = headed or [
            p for p in counters if is_id(table.names[p]) or count_known([table.names[p]])
        ]
        return suggested[0] if suggested else _headed_column(table, taken)
    if agreement is not None:
        best, *rest = sorted(holding, key=lambda place: -agreement(place).kappa)
        if all(agreement(best).beats(agreement(place)) for place in rest):
            return best
    hinted = [p for p in others if is_id(table.names[p]) or count_known([table.names[p]])]
    likely = hinted or [*others, *(place for place in counters if table.names[place])]
    if any(not table.text(place).equals(table.text(likely[0])) for place in likely):
        raise InputError(
            f"{table.source}: the item ids could be any of the columns "
            f"{examples(table.names[p] for p in likely)}. Call the right one 'item'."
        )
    return likely[0]


def _holding_ids(table: Table, taken: Collection[int], crowd: Crowd, needs_all: bool) -> list[int]:
    """The columns that match about as many of the crowd's items as any does."""
    ends = range(len(table.names))
    tried = {*ends[:_COLUMNS_TRIED], *ends[-2:], *(p for p in ends if is_id(table.names[p]))}
    items = crowd.items[signs.spread(crowd.n_items, 1000)] if needs_all else crowd.items
    hits = {}
    for place in sorted(tried - set(taken))[:50]:
        cells = table.columns[place]
        if pd.api.types.is_list_like(cells.iloc[0]) or (
            cells.dtype.kind == "f"
            and not all(map(float.is_integer, cells[:50].to_numpy(float, na_value=np.nan)))
        ):
            continue
        if (
            needs_all
            and len(table) > 50
            and (find_ids(cells[:200], crowd.items) == MISSING).all()
            and not is_id(table.names[place])
        ):
            continue
        hits[place] = np.count_nonzero(find_ids(items, cells) != MISSING)
    most = max(hits.values(), default=0)
    # Among very few items, a column of small numbers may hold all of their ids by chance.
    enough = max(8, 0.9 * len(items)) if needs_all else max(2, min(len(table), len(items)) / 2)
    return [place for place, count in hits.items() if count >= max(enough, 0.9 * most)]


def _headed_column(table: Table, taken: Collection[int]) -> int | None:
    free = [p for p in range(len(table.names)) if p not in taken]
    names = [name if place in free else "" for place, name in enumerate(table.names)]
    # An embedding may go by a name such as 'item', too.
    sure = best_matches(names, ITEM[:2])
    if sure := [p for p in sure if not pd.api.types.is_list_like(table.columns[p].iloc[0])]:
        distinct = [p for p in sure if count_distinct(table.columns[p]) == len(table)]
        if len(distinct) > 1:
            raise InputError(
                f"{table.source}: the item ids could be any of the columns "
                f"{examples(table.names[p] for p in distinct)}. Call the right one 'item'."
            )
        return (distinct or sure)[0]

    def may_be_ids(place: int, allow_numbers: bool) -> bool:
        sample = [text.strip() for text in as_text(table.columns[place][:50]).tolist()]
        if any(text.startswith("[") for text in sample):
            return False
        numbers = [text for text in sample if is_number(text)]
        whole = all(map(str.isdecimal, numbers))
        padded = any(len(text) > 1 and text[0] == "0" for text in numbers)
        plausible = len(numbers) < len(sample) / 2 or (whole and (allow_numbers or padded))
        return plausible and count_distinct(table.columns[place]) > 0.9 * len(table)

    unnamed = [p for p in free if not table.names[p] and not _counts_rows(table.columns[p])]
    for place in (*unnamed, *best_matches(names, ITEM[2:])):
        if may_be_ids(place, allow_numbers=True):
            return place
    named = [place for place in free if table.names[place]]
    unheaded = not table.has_header and len(table.names) > 1 and len(table) >= 10
    if unheaded and named[:1] == [0] and may_be_ids(0, allow_numbers=True):
        return 0
    return next((p for p in named[:1] + named[-1:] if may_be_ids(p, allow_numbers=False)), None)


def _counts_rows(cells: pd.Series) -> bool:
    return as_text(cells).tolist() == list(map(str, range(len(cells))))


def read_ids(table: Table, place: int) -> np.ndarray:
    ids = clean_ids(table.columns[place] if table.in_memory else table.text(place))
    if ids.hasnans:
        row = int(np.argmax(ids.isna()))
        raise InputError(f"{table.where(row)} has no item id in {shown(table.names[place])}.")
    return to_numpy(ids)


def distinct_rows(
    table: Table, place: int, same: Callable[[np.ndarray, np.ndarray], np.ndarray], what: str
) -> tuple[np.ndarray, Table]:
    """The first row of each item, provided that its other rows are the `same`.

    The table comes back with a note of the repeats.
    """
    codes, ids = clean_ids(table.columns[place]).factorize()
    if len(ids) == len(table):
        return np.arange(len(table)), table
    first = np.unique(codes, return_index=True)[1]
    repeats = np.setdiff1d(np.arange(len(table)), first)
    if len(differing := repeats[~same(repeats, first[codes[repeats]])]):
        row = differing[0]
        raise InputError(
            f"{table.where(row)}: the item {shown(ids[codes[row]])} has different {what} here and "
            f"in row {table.rows[first[codes[row]]]} ({counted(len(differing), 'such row')})."
        )
    return first, table.noting(f"left out {counted(len(repeats), 'repeated row')}.")


def without_units_row(table: Table, place: int) -> Table:
    """A row under the header that has no id and no number, only the columns' units."""
    if len(table) < 2 or not is_blank(table.columns[place][:1])[0]:
        return table
    if not any(is_number(value_text(cells.iloc[0])) for cells in table.columns):
        is_first = np.arange(len(table)) == 0
        return table.without_rows(is_first).noting("left out the row of units under the header.")
    return table
