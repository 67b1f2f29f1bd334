"""The rows of a table that has one for each item: their ids, and closing rows that are no items."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from idnt_jax.readers import names, signs
from idnt_jax.readers.labels import label_key
from idnt_jax.readers.proposals.view import View
from idnt_jax.readers.reading import Names
from idnt_jax.readers.tables.columns import as_text, count_distinct, is_blank, trimmed
from idnt_jax.readers.tables.header import is_number
from idnt_jax.readers.tables.table import FILE, ROW, Table

_LONGEST_FOOTER, _ROWS_SEEN = 10, 200


def find_ids(view: View, spare: Sequence[str]) -> Names:
    """The columns among `spare` that name a row's item. Without any, rows are numbered."""
    if given := view.named("item"):
        return given
    table, spare = view.table, [column for column in spare[:50] if column not in view.people]
    points = {c: view[c].item or 0.9 * (not table.head(c).name) for c in spare}
    named = sorted(filter(points.get, spare), key=lambda column: -points[column])
    if named and points[named[0]] == 3:
        return (named[0],)

    def n_apart(*columns: str) -> int:
        """How many rows the columns tell apart, within a file. 0, if they are often empty."""
        top = [table[column][:20_000] for column in (*columns, FILE)]
        body = top[0][: max(len(top[0]) // 2, len(top[0]) - _LONGEST_FOOTER)]
        return (
            0
            if len(columns) < 2 and is_blank(body).sum() > 0.1 * len(body)
            else count_distinct(*top)
        )

    others = [c for c in spare if not (c in named or view[c].is_aside or names.is_verdict(c))]
    others.sort(key=lambda column: column not in (spare[0], spare[-1]))
    sizes = {column: n_apart(column) for column in (*named, *others)[:12]}
    n_rows = n_apart(*view.free[:50]) if sizes else 0  # A row that is there twice is one item.
    for column in (c for c in sizes if c in named or c in (spare[0], spare[-1])):
        if sizes[column] >= n_rows * (0.9 if points[column] >= 2 else 1) > 0:
            return (column,)
    for first, other in combinations([column for column in sizes if sizes[column]][:6], 2):
        if max(sizes[first], sizes[other]) < n_rows <= n_apart(first, other):
            return first, other
    # Beside an id that recurs, any column that tells the rows apart will do.
    return next(((c,) for c in sizes if named and sizes[c] >= n_rows), (ROW,))


def find_footer(table: Table, ids: str, columns: Sequence[str]) -> dict[str, Names]:
    """Rows of sums, means or agreement hold figures that the rows above them never do."""
    found: list[str] = []
    ends = np.flatnonzero(np.diff(table.origins[:, 2], append=-1)) + 1
    for begin, end in zip([0, *ends[:50]], ends[:50], strict=False):
        cells = [table[column][begin:end] for column in columns[:30]]
        found += _closing_rows(
            trimmed(table[ids][max(begin, end - _ROWS_SEEN) : end]).tolist(), cells, ids == ROW
        )
    return {ids: tuple(dict.fromkeys(found))} if found else {}


def _closing_rows(ids: list[str], columns: Sequence[pd.Series], nameless: bool) -> list[str]:
    last = [as_text(column[-_ROWS_SEEN:]).tolist() for column in columns]
    keys = {text: label_key(text) for text in set().union(*last)}
    rows = [[keys[text] for text in row] for row in zip(*last, strict=True)]
    start = max(2, len(rows) - _LONGEST_FOOTER, len(rows) // 2)
    patterns = {names.pattern_of(name) for name in ids[:start] if re.search(r"\d", name)}
    numbered = not nameless and all(re.search(r"\d", name) for name in ids[:start])
    for row in range(start, len(rows)):
        name = "" if nameless else ids[row]
        above = [key for own in rows[:row] for key in own if key]
        if any(names.pattern_of(own) in patterns for own in ids[row:]) and not nameless:
            continue
        body = [column[: row - len(rows)] for column in columns]
        is_odd = numbered and not re.search(r"\d", name)
        if _is_summary(name, is_odd or not name, rows[row], above, body):
            return ids[row:]
    return []


def _is_summary(
    name: str, is_odd: bool, row: Sequence[str], above: Sequence[str], body: Sequence[pd.Series]
) -> bool:
    """`above` holds the nearest labels above the row, and `body` the whole columns."""
    cells, usual = [cell for cell in row if cell], set(above)
    unusual = [cell for cell in cells if cell not in usual]
    figures = [cell for cell in unusual if is_number(cell.removesuffix("%"))]
    mostly_figures = bool(figures) and 2 * len(figures) >= len(cells)
    if len(words := names.words_of(name)) <= 3 and not names.SUMMARIES.isdisjoint(words):
        if mostly_figures or (is_odd and 2 * len(unusual) >= len(cells)):
            return True
        return (is_odd or bool(figures)) and _is_statistic(row, body)
    if not mostly_figures or 3 * len(usual) > len(above):
        return False
    # Rates of agreement cannot be checked, but they are unlike any label.
    measured = any(re.search(r"\d[.,%]", key) for key in usual)
    rates = sum(bool(re.fullmatch(r"-?0?[.,]\d\d+|.*%", figure)) for figure in figures)
    if (is_odd and not any(map(is_number, usual))) or (not measured and rates > len(cells) / 2):
        return True
    return _is_statistic(row, body)


def _is_statistic(row: Sequence[str], body: Sequence[pd.Series]) -> bool:
    """Whether most of a row's cells are one and the same statistic of the columns above them."""
    matches = []
    for figure, column in zip(signs.numbers_of(list(row)), body, strict=True):
        if not np.isnan(figure):
            own, count = pd.Series(signs.numbers_of(column)), np.sum(~is_blank(column))
            statistics = [own.mean(), own.median(), own.sum(), own.std(), own.var(), count]
            matches.append(np.abs(np.array(statistics, float) - figure) <= 0.051)
    return bool(matches) and bool(np.mean(matches, axis=0).max() > 2 / 3)
