"""Find where the table begins in a sheet or a text file, and tidy what lies around it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time
from statistics import median_low

import numpy as np
import pandas as pd
import pyarrow as pa

from idnt_jax.errors import InputError
from idnt_jax.readers.names import (
    ANNOTATOR,
    ITEM,
    LABEL,
    best_matches,
    count_known,
    name_key,
    pattern_of,
)
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, concatenate, is_blank, trimmed
from idnt_jax.readers.tables.spreadsheet import unescape
from idnt_jax.readers.tables.table import Dialect, Table, origins_of
from idnt_jax.wording import counted, shown

#: How many rows at the top of a file decide how it is read.
SAMPLE_ROWS = 60

Row = Sequence[str]


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*", text))


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def blank_rows(columns: Sequence[pd.Series]) -> np.ndarray:
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        # Comparing is faster than trimming, and rules out a cell that starts with visible ASCII.
        blank &= np.asarray((column < "!") | (column > "~"))
        if not blank.any() or not (blank := blank & is_blank(column)).any():
            break
    return blank


def _top(columns: Sequence[pd.Series]) -> list[Row]:
    """The first rows, reaching as far beyond the empty ones as is needed to judge the rest."""
    cells = [pa.array(column.array)[: 3 * SAMPLE_ROWS].to_pylist() for column in columns]
    rows: list[Row] = list(map(list, zip(*cells, strict=True)))
    return rows[: next((p for p, row in enumerate(rows) if filled(row)), 0) + SAMPLE_ROWS]


def find_start(columns: Sequence[pd.Series], options: Options) -> int:
    """The place of the table's first row, below any title, export details or group headings."""
    if options.header_row:
        return min(options.header_row, len(columns[0])) - 1
    sample = _top(columns)
    counts = [len(filled(row)) for row in sample]
    used = [place for place, count in enumerate(counts) if count]
    if not used:
        return 0
    usual = median_low(counts[place] for place in used[len(used) // 2 :])
    for order, place in enumerate(used):
        row, count = sample[place], counts[place]
        fullest = max((counts[later] for later in used[order + 1 : order + 21]), default=0)
        roles = sum(bool(best_matches(row, names)) for names in (ITEM, ANNOTATOR, LABEL))
        if row[0].startswith(("# ", "```")) and roles < 2 and fullest and count != usual:
            continue
        has_index = not row[0].strip() and any(sample[p][0].strip() for p in used[order + 1 :])
        if (
            count + has_index >= fullest
            or roles == 3
            or (count > 1 and name_key(row[0]) in ("item", "itemid", "id"))
            or (count >= max(2, usual) and (roles or count > max(2, fullest / 2)))
            or (count > 1 and all(map(is_number, filled(row))))
        ):
            return place
    return used[0]


def is_header(row: Row, below: Sequence[Row], options: Options) -> bool:
    """Whether a table's first row names the columns, rather than being data."""
    if options.header_row is not None:
        return options.header_row > 0
    cells = [cell.strip() for cell in row]
    below = [other for other in below if any(map(str.strip, other))]
    given = {options.item, options.annotator, options.label}
    if not below or any(c in given and not c.isdecimal() for c in cells):
        return True
    # Qualtrics repeats some of its headings in the next row.
    if count_known(cells[:1]) or "responseid" in map(name_key, cells):
        return True
    recurs = any(
        cell and place < len(other) and other[place].strip() == cell
        for other in below
        if list(other) != list(row)
        for place, cell in enumerate(cells)
    )
    if (count_known(cells) and not recurs) or count_known(cells) > 1:
        return True
    if len(cells) > 1 and not is_number(cells[0]) and not cells[0] and below[0][0].strip():
        return True
    counts_up = len(cells) > 1 and cells == [str(place) for place in range(len(cells))]
    if counts_up and not all(map(str.isdecimal, filled(below[0]))):
        return True  # What pandas calls columns that have no names.
    if all(map(is_number, filled(cells))):
        return False
    first, next_first = pattern_of(cells[0]), pattern_of(below[0][0])
    if "0" in first and first == next_first:
        return False
    if all(map(str.isdecimal, cells[1:])) and len(set(cells)) == len(cells) > 2:
        numbers = list(map(int, cells[1:]))  # Annotators may be known by number.
        return not recurs or (numbers == sorted(numbers) and cells[0] not in (r[0] for r in below))
    return not recurs and not (len(cells) > 1 and all(map(is_number, cells[1:])))


def has_row_names(columns: Sequence[pd.Series]) -> bool:
    """R's write.table gives no heading, not even an empty one, to its column of row names."""
    header, *below = _top(columns)
    rows = [row for row in below if filled(row)]
    # Rows that a decimal comma has lengthened look much the same, but have their own item ids.
    numbered = all(row[0].isdecimal() for row in rows) and best_matches(header, ANNOTATOR)
    return (
        len(rows) > 1
        and bool(numbered or not best_matches(header, ITEM))
        and all(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def build_table(
    source: str,
    columns: Sequence[pd.Series],
    start: int,
    options: Options,
    typed: Sequence[pd.Series] | None = None,
) -> Table:
    """The table that begins at `start` among all the `columns` of a sheet or a text file.

    `typed` holds a sheet's cells before they became text.
    """
    used = [p for p, c in enumerate(columns) if c[start].strip() or not is_blank(c[start:]).all()]
    if not used:
        raise InputError(f"{source} is empty.")
    cells = [unescape(columns[place][start:]) for place in used]
    above = [[own[row] for own in columns] for row in range(start)]
    first, *below = _top(cells)
    named, second = filled(first), filled(below[0]) if below else []
    repeats = len(set(named)) < len(named)
    if repeats and len(set(second)) < len(second) and len(below) > 3 and not options.header_row:
        values = {cell.strip() for row in below[1:] for cell in row}
        if values.isdisjoint(second) and not any(map(is_number, second)):
            return build_table(source, columns, start + 1, options, typed)  # Group headings.
    skip = int(has_header := is_header(first, below, options))
    if repeats and above and len(filled(above[-1])) > 1:
        first = _under_groups(first, [above[-1][place] for place in used])
        above = above[:-1]
    body = [own[skip:].reset_index(drop=True) for own in cells]
    table = Table(
        source,
        list(first) if has_header else [str(place + 1) for place in range(len(used))],
        body,
        origins_of(np.arange(start + skip, len(columns[0]), dtype=np.int32) + 1),
        dialect=Dialect(header_row=(start + 1) * skip),
    )
    if titles := [filled(row) for row in above if filled(row)]:
        lines = counted(len(titles), "line")
        table = table.noting(f"left out {lines} above the table ({shown(titles[0][0])}).")
    blank, again = blank_rows(body), _repeats_of_header(table)
    if inside := int(np.trim_zeros(~blank, "b").size - (~blank).sum()):
        table = table.noting(f"left out {counted(inside, 'empty row')}.")
    if again.any():
        table = table.noting(f"left out {counted(again.sum(), 'repeat')} of the header.")
    if typed is not None:
        given = (typed[place][start + skip :].reset_index(drop=True) for place in used)
        table = replace(table, columns=list(map(_with_types, body, given)), kind="typed")
    return table.without_rows(blank | again)


def _under_groups(headings: Row, groups: Row) -> Row:
    """Headings that repeat under group headings, such as a question above its annotators."""
    upper = pd.Series([name.strip() or None for name in groups], dtype=object).ffill().fillna("")
    uses = Counter(headings)
    return [f"{g} {n}".strip() if uses[n] > 1 else n for g, n in zip(upper, headings, strict=True)]


def _repeats_of_header(table: Table) -> np.ndarray:
    """Files joined end to end leave their headers among the rows."""
    possible = len(table.names) > 1 and not all(map(is_number, filled(table.names)))
    repeats = np.full(len(table), possible)
    for name, column in zip(table.names, table.columns, strict=True):
        if repeats.any():
            repeats &= np.asarray(trimmed(column) == name)
    return repeats


def _with_types(texts: pd.Series, cells: pd.Series) -> pd.Series:
    """Among numbers or dates an empty cell is no text, and dates have no time of day."""
    given = [cell for cell in cells if cell != ""]
    if any(isinstance(cell, str) for cell in given) or not given:
        return cells.mask(cells.map(lambda cell: isinstance(cell, str)), texts)
    days = all(isinstance(cell, datetime) and cell.time() == time() for cell in given)
    return pd.Series([None if c == "" else c.date() if days else c for c in cells], dtype=object)


def header_as_row(table: Table) -> Table:
    """The table of a file that turns out to have no header. Its columns go by number."""
    columns = [
        concatenate([as_text([n]), c]) for n, c in zip(table.names, table.columns, strict=True)
    ]
    heads = [str(place + 1) for place in range(len(columns))]
    origins = origins_of([table.dialect.header_row or 1, *table.rows])
    return replace(
        table, heads=heads, columns=columns, origins=origins, dialect=Dialect(header_row=0)
    )
