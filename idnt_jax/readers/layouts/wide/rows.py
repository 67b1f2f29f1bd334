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
_EXTREMES = frozenset({"min", "max", "minimum", "maximum"})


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
    columns = [table.columns[place] for place in places[:_COLUMNS_SEEN]]
    last = [as_text(column[-_ROWS_SEEN:]).tolist() for column in columns]
    keys = {text: label_key(text) for text in set().union(*last)}
    rows = [[keys[text] for text in row] for row in zip(*last, strict=True)]
    ids = (
        [""] * len(rows)
        if id_place is None
        else as_text(table.columns[id_place][-_ROWS_SEEN:]).tolist()
    )
    start = max(2, len(rows) - _LONGEST_FOOTER, len(rows) // 2)
    numbered = all(re.search(r"\d", name) for name in ids[:start])
    odd = [numbered and not re.search(r"\d", name) for name in ids]
    patterns = {names.pattern_of(name) for name in ids[:start] if re.search(r"\d", name)}

    def closes(row: int, first: int) -> bool:
        if names.pattern_of(ids[row]) in patterns:
            return False
        above = [key for cells in rows[:first] for key in cells if key]
        body = [column[: first - len(rows)] for column in columns]
        name = None if id_place is None else ids[row]
        return _is_summary(name, rows[row], above, odd[row], body)

    for row in range(start, len(rows)):
        rest = range(row + 1, len(rows))
        if closes(row, row) and all(odd[n] or not any(rows[n]) or closes(n, row) for n in rest):
            while row > start and odd[row - 1] and not _is_item(ids[row - 1], rows[:row]):
                row -= 1
            named = f" ({examples(ids[row:])})" * (id_place is not None)
            note = (
                f"left out {counted(len(rows) - row, 'closing row')} of totals or the like{named}."
            )
            return table.without_rows(np.arange(len(table)) >= len(table) - len(rows) + row).noting(
                note
            )
    return table


def _is_item(name: str, rows: Sequence[Sequence[str]]) -> bool:
    """Whether the last of the rows holds the usual labels, under a name that is no statistic's."""
    cells = set(rows[-1]) - {""}
    sums_up = not (names.SUMMARIES | _EXTREMES).isdisjoint(names.words_of(name))
    return bool(name and cells) and not sums_up and cells <= set().union(*rows[:-1])


def _is_summary(
    name: str | None,
    row: Sequence[str],
    above: Sequence[str],
    odd_name: bool,
    body: Sequence[pd.Series],
) -> bool:
    """`above` holds the nearest labels above the row, and `body` the whole columns."""
    cells, usual = [cell for cell in row if cell], set(above)
    unusual = [cell for cell in cells if cell not in usual]
    figures = [cell for cell in unusual if is_number(cell.removesuffix("%"))]
    mostly_figures = bool(figures) and 2 * len(figures) >= len(cells)
    words = names.words_of(name or "")
    if (
        len(words) <= 3
        and not names.SUMMARIES.isdisjoint(words)
        and not any(map(str.isdigit, words))
    ):
        if mostly_figures or (odd_name and 2 * len(unusual) >= len(cells)):
            return True
        return (odd_name or bool(figures)) and _is_statistic(row, body)
    if not mostly_figures or 3 * len(usual) > len(above):
        return False
    if name == "" or (not any(map(is_number, usual)) and (odd_name or not name)):
        return True
    # Rates of agreement cannot be checked, but they are unlike any label.
    measured = any(re.search(r"\d[.,%]", key) for key in usual)
    rates = sum(bool(re.fullmatch(r"-?0?[.,]\d\d+|.*%", figure)) for figure in figures)
    fractions = not measured and sum(bool(re.search(r"[.,%]", f)) for f in figures) > len(cells) / 2
    if fractions and (rates > len(cells) / 2 or not any(map(is_number, usual))):
        return True
    return (odd_name or fractions) and _is_statistic(row, body)


def _is_statistic(row: Sequence[str], body: Sequence[pd.Series]) -> bool:
    """Whether most of a row's cells are one and the same statistic of the columns above them."""
    matches = []
    for figure, column in zip(_numbers(as_text(list(row))), body, strict=True):
        if not np.isnan(figure):
            own = _numbers(column)
            count = np.sum(~is_blank(column))
            statistics = [own.mean(), own.median(), own.sum(), own.std(), own.var(), count]
            matches.append(np.abs(np.array(statistics, float) - figure) <= 0.051)
    return bool(matches) and bool(np.mean(matches, axis=0).max() > 2 / 3)


def _numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(as_text(cells).str.replace(",", "."), errors="coerce").astype(float)
