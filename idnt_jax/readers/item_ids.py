"""The column of item ids in a table of features, gold labels or texts."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.names import ITEM, best_matches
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


def find_id_column(table: Table, preferred: str | None, taken: Collection[int] = ()) -> int | None:
    """`preferred` is the annotations' name for it, which this table may or may not share."""
    if preferred is not None and (place := table.find(preferred)) not in (None, *taken):
        return place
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
    if not any(is_number(value_text(cell)) for cell in table.frame.iloc[0]):
        is_first = np.arange(len(table)) == 0
        return table.without_rows(is_first).noting("left out the row of units under the header.")
    return table
