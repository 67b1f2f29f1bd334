"""The rows of a table that has one for each item: their ids, and closing rows that are no items."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from idnt_jax.readers import names
from idnt_jax.readers.labels import label_key
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, concatenate, is_blank
from idnt_jax.readers.tables.header import is_number
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples

_LONGEST_FOOTER, _ROWS_SEEN, _COLUMNS_SEEN = 10, 200, 30


def find_ids(table: Table, options: Options) -> int | None:
    if options.item is not None:
        return table.require(options.item, "--item")
    named = names.best_matches(table.names, names.ITEM)
    if named and table.keys[named[0]] not in names.ITEM[-1]:
        return named[0]
    unnamed = [place for place, name in enumerate(table.names) if not name]
    for place in (*named, *unnamed):
        if table.text(place).nunique() > 0.5 * len(table):
            return place
    hinted = [p for p, name in enumerate(table.names[:50]) if names.is_id(name)]
    for place in (0, len(table.names) - 1, *hinted):
        column = table.text(place)
        body = column[: max(len(column) // 2, len(column) - _LONGEST_FOOTER)]
        if not is_blank(body).any() and column.nunique() > 0.9 * len(table):
            rest = [cells[:_ROWS_SEEN] for p, cells in enumerate(table.columns[:50]) if p != place]
            own = _labels_in([column[:_ROWS_SEEN]])
            if len(own & _labels_in(rest)) < len(own) / 2:
                return place
    return named[0] if named else None


def _labels_in(columns: Sequence[pd.Series]) -> set[str]:
    return set(map(label_key, as_text(concatenate(columns)).unique())) - {""} if columns else set()


def item_ids(table: Table, id_place: int | None) -> tuple[pd.Series, pd.Series]:
    """The id of each row, and all the ids. Without a column of them, rows are numbered from 0."""
    if id_place is not None:
        return table.columns[id_place], table.columns[id_place]
    # Empty rows count, or the items below them would change their numbers.
    numbers = np.arange(len(table)) if table.first_row is None else table.rows - table.first_row
    return pd.Series(numbers), pd.Series(range(numbers[-1] + 1))


def without_footer(table: Table, id_place: int | None, places: Sequence[int]) -> Table:
    """Rows of sums, means or agreement hold figures that the rows above them never do."""
    last = [as_text(table.columns[p][-_ROWS_SEEN:]).tolist() for p in places[:_COLUMNS_SEEN]]
    keys = {text: label_key(text) for text in set().union(*last)}
    rows = [[keys[text] for text in row if keys[text]] for row in zip(*last, strict=True)]
    ids = (
        [""] * len(rows)
        if id_place is None
        else as_text(table.columns[id_place][-_ROWS_SEEN:]).tolist()
    )
    start = max(2, len(rows) - _LONGEST_FOOTER, len(rows) // 2)
    numbered = all(re.search(r"\d", name) for name in ids[:start])
    odd = [numbered and not re.search(r"\d", name) for name in ids]
    for row in range(start, len(rows)):
        above = [key for cells in rows[:row] for key in cells]
        closing = [_is_summary(ids[n], rows[n], above, odd[n]) for n in range(row, len(rows))]
        rest = zip(closing, odd[row:], rows[row:], strict=True)
        if closing[0] and all(sums or strange or not cells for sums, strange, cells in rest):
            while row > start and odd[row - 1]:
                row -= 1
            named = f" ({examples(ids[row:])})" * (id_place is not None)
            note = (
                f"left out {counted(len(rows) - row, 'closing row')} of totals or the like{named}."
            )
            return table.without_rows(np.arange(len(table)) >= len(table) - len(rows) + row).noting(
                note
            )
    return table


def _is_summary(name: str, cells: Sequence[str], above: Sequence[str], odd_name: bool) -> bool:
    usual = set(above)
    unusual = [cell for cell in cells if cell not in usual]
    figures = [cell for cell in unusual if is_number(cell.removesuffix("%"))]
    words = names.words_of(name)
    if len(words) <= 3 and not names.SUMMARIES.isdisjoint(words) and not re.search(r"\d", name):
        return bool(figures) or (odd_name and (bool(unusual) or words != ["total"]))
    if not figures or 2 * len(figures) < len(cells) or 3 * len(usual) > len(above):
        return False
    measured = any(re.search(r"\d[.,%]", key) for key in usual)
    fractions = not measured and sum(bool(re.search(r"[.,%]", f)) for f in figures) > len(cells) / 2
    return odd_name or fractions or (not name and not any(map(is_number, usual)))
