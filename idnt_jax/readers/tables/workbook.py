"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from typing import Any

import pyarrow as pa

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import count_known, name_key
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.cells import value_text
from idnt_jax.readers.tables.header import SAMPLE_ROWS, build_table, filled, find_start
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples, shown

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(data: bytes, source: str, options: Options) -> Table:
    """The one sheet that holds a table, or the one that `options` names."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_extents(data, source)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: _rows(workbook.get_sheet_by_name(name))
            for name in _candidates(workbook.sheet_names, source, options)
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{source} cannot be read as a workbook: {error}.") from None
    tables = {
        name: _sheet_table(rows, source, options)
        for name, rows in sheets.items()
        if any(map(filled, rows))
    }
    if not tables:
        raise InputError(f"{source} is empty.")
    chosen = _choose(tables, source, options)
    if others := [name for name in workbook.sheet_names if name != chosen]:
        return tables[chosen].noting(f"read the sheet {shown(chosen)}, not {examples(others)}.")
    return tables[chosen]


def _check_extents(data: bytes, source: str) -> None:
    """A sheet is loaded as a full rectangle, which one stray cell far away can make enormous."""
    if not data.startswith(MAGIC[0]):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", part):
                continue
            with archive.open(part) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if corner:
                width = sum((letter - 64) * 26**n for n, letter in enumerate(corner[1][::-1]))
                advice = f"Clear the stray cells out to {(corner[1] + corner[2]).decode()}."
                cells = width * int(corner[2])
                limits.check_limit(cells, limits.MAX_CELLS // 10, "cells", source, advice)


def _candidates(names: list[str], source: str, options: Options) -> list[str]:
    wanted = name_key(options.sheet or options.content)
    named = [name for name in names if name_key(name) == wanted]
    if options.sheet and not named:
        raise InputError(
            f"{source} has no sheet {shown(options.sheet)}. Its sheets are {examples(names, 12)}."
        )
    return named or names


def _rows(sheet: Any) -> list[list[str]]:
    rows = [[value_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged downwards, such as an item beside its several labels, holds for each row.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = rows[top][left]
    return rows


def _sheet_table(rows: list[list[str]], source: str, options: Options) -> Table:
    top = next(place for place, row in enumerate(rows) if filled(row))
    sample = rows[: top + SAMPLE_ROWS]
    start = find_start(sample)
    body = rows[start + 1 :]
    columns = [pa.array([row[p] for row in body], pa.string()) for p in range(len(rows[0]))]
    return build_table(source, sample, start, columns, options)


def _choose(tables: dict[str, Table], source: str, options: Options) -> str:
    """Sheets of notes give way to tables, and those to tables with familiar headings."""

    def promise(table: Table) -> tuple[bool, bool]:
        return len(table.names) > 1 and len(table) > 0, count_known(table.names) > 0

    best = max(map(promise, tables.values()))
    names = [name for name, table in tables.items() if promise(table) == best]
    if len(names) > 1:
        raise InputError(
            f"{source} has tables on several sheets ({examples(names, 12)}). "
            f"Call the one to read {shown(options.content)}{options.or_flag('--sheet')}."
        )
    return names[0]
