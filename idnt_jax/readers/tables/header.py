"""Find where the table begins in a sheet or a text file, and tidy what lies around it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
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
from idnt_jax.readers.tables.columns import TEXT, is_blank, trimmed
from idnt_jax.readers.tables.spreadsheet import unescape
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, shown

#: How many rows at the top of a file decide how it is read.
SAMPLE_ROWS = 60

Row = Sequence[str]


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*", text))


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def blank_rows(cells: pd.DataFrame) -> np.ndarray:
    blank = np.ones(len(cells), bool)
    for _, column in cells.items():
        # Comparing is faster than trimming, and rules out a cell that starts with visible ASCII.
        blank &= np.asarray((column < "!") | (column > "~"))
        if not blank.any() or not (blank := blank & is_blank(column)).any():
            break
    return blank


def _top(cells: pd.DataFrame) -> list[Row]:
    """The first rows, reaching as far beyond the empty ones as is needed to judge the rest."""
    columns = [pa.array(column.array)[: 3 * SAMPLE_ROWS].to_pylist() for _, column in cells.items()]
    rows: list[Row] = list(map(list, zip(*columns, strict=True)))
    return rows[: next((p for p, row in enumerate(rows) if filled(row)), 0) + SAMPLE_ROWS]


def find_start(cells: pd.DataFrame) -> int:
    """The place of the table's first row, below any title, export details or group headings."""
    sample = _top(cells)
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
    cells = [cell.strip() for cell in row]
    below = [other for other in below if any(map(str.strip, other))]
    given = {options.item, options.annotator, options.label}
    if not below or any(c in given and not c.isdecimal() for c in cells):
        return True
    # Qualtrics repeats some of its headings in the next row.
    if count_known(cells[:1]) or _is_qualtrics(cells):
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
        return True  # Annotators known by number.
    return not recurs and not (len(cells) > 1 and all(map(is_number, cells[1:])))


def _is_qualtrics(row: Row) -> bool:
    return len({"startdate", "enddate", "responseid"}.intersection(map(name_key, row))) > 1


def has_row_names(cells: pd.DataFrame) -> bool:
    """R's write.table gives no heading, not even an empty one, to its column of row names."""
    header, *below = _top(cells)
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
    cells: pd.DataFrame,
    start: int,
    options: Options,
    typed: pd.DataFrame | None = None,
) -> Table:
    """The table that begins at `start` among all the `cells` of a sheet or a text file.

    `typed` holds a sheet's cells before they became text.
    """
    above = cells[:start].to_numpy().tolist() if start else []
    used = [c for _, c in cells[start:].items() if c.iloc[0].strip() or not is_blank(c).all()]
    if not used:
        raise InputError(f"{source} is empty.")
    whole, cells = cells, pd.concat(map(unescape, used), axis=1)
    first, *below = _top(cells)
    named, second = filled(first), filled(below[0]) if below else []
    if len(set(named)) < len(named) and len(set(second)) < len(second) and len(below) > 3:
        values = {cell.strip() for row in below[1:] for cell in row}
        if values.isdisjoint(second) and not any(map(is_number, second)):
            # Group headings, in every cell.
            return build_table(source, whole, start + 1, options, typed)
    if above and len(set(named)) < len(named) and len(filled(above[-1])) > 1:
        # Headings that repeat under group headings, such as a question above its annotators.
        upper = pd.Series([above[-1][place].strip() or None for place in cells], dtype=object)
        groups = upper.ffill().fillna("").tolist()
        repeated = {name for name, count in Counter(first).items() if count > 1}
        first = [
            f"{g} {n}".strip() if n in repeated else n for g, n in zip(groups, first, strict=True)
        ]
        above = above[:-1]
    frame = cells[1:].set_axis(list(first), axis=1).set_axis(cells.index[1:] + 1)
    table = Table(source, frame, first_row=start + 2)
    if titles := [filled(row) for row in above if filled(row)]:
        table = table.noting(
            f"left out {counted(len(titles), 'line')} above the table ({shown(titles[0][0])})."
        )
    if is_header(first, below, options):
        if typed is not None:
            originals = typed.loc[cells.index[1:], cells.columns].set_axis(table.names, axis=1)
            table = replace(table, originals=originals.set_axis(frame.index), kind="typed")
        return _without_blank_rows(_without_repeated_header(table))
    return _without_blank_rows(header_as_row(table, start + 1))


def header_as_row(table: Table, row: int) -> Table:
    """The table of a file that turns out to have no header. Its columns go by number."""
    numbers = [str(place + 1) for place in range(len(table.names))]
    first = pd.DataFrame([table.names], [row], numbers, TEXT)
    frame = pd.concat([first, table.frame.set_axis(numbers, axis=1)])
    return replace(table, frame=frame, first_row=row, has_header=False, originals=None, kind="text")


def _without_repeated_header(table: Table) -> Table:
    """Files joined end to end leave their headers among the rows."""
    if len(table.names) < 2 or all(map(is_number, filled(table.names))):
        return table
    repeats = np.ones(len(table), bool)
    for name, column in zip(table.names, table.columns, strict=True):
        repeats &= np.asarray(trimmed(column) == name)
        if not repeats.any():
            return table
    note = f"left out {counted(repeats.sum(), 'repeat')} of the header."
    return table.without_rows(repeats).noting(note)


def _without_blank_rows(table: Table) -> Table:
    blank = blank_rows(table.frame)
    if inside := int(np.trim_zeros(~blank, "b").size - (~blank).sum()):
        table = table.noting(f"left out {counted(inside, 'empty row')}.")
    return table.without_rows(blank)
