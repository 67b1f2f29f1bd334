"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections import Counter
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import ANNOTATOR, best_matches, count_known, name_key
from idnt_jax.readers.options import FILE, Options
from idnt_jax.readers.tables.columns import TEXT, value_text
from idnt_jax.readers.tables.header import blank_rows, build_table, find_start
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples, shown

#: Stands between a workbook and a sheet in the name of a source.
SHEET = ", sheet "
MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(data: bytes, source: str, options: Options) -> list[Table]:
    """The sheet that holds a table or that `options` names, or a sheet for each annotator."""
    from python_calamine import CalamineError

    try:
        _check_extents(data, source)
        with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
            names = list(map(str, book.sheet_names))
            sheets = {name: _cells(book, name) for name in _candidates(names, source, options)}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{source} cannot be read as a workbook: {error}.") from None
    tables = {}
    for name, typed in sheets.items():
        if not blank_rows(cells := typed.map(_cell_text).astype(TEXT)).all():
            table = build_table(source, cells, find_start(cells), options, typed)
            originals = None if table.originals is None else table.originals.apply(_as_entered)
            tables[name] = replace(table, originals=originals)
    if not tables:
        raise InputError(f"{source} is empty.")
    chosen = _choose(tables, source, options)
    found = [tables[name] for name in chosen]
    if others := [name for name in names if name not in chosen]:
        read = f"sheet{'s' * (len(chosen) > 1)} {examples(chosen)}"
        found[0] = found[0].noting(f"read the {read}, not {examples(others)}.")
    if len(chosen) == 1:
        return found
    return [replace(t, source=source + SHEET + name) for t, name in zip(found, chosen, strict=True)]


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


def _cells(book: pd.ExcelFile, sheet: str) -> pd.DataFrame:
    cells = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    # A cell merged downwards, such as an item beside its several labels, holds for each row.
    for (top, left), (bottom, right) in book.book.get_sheet_by_name(sheet).merged_cell_ranges or ():
        if left == right < cells.shape[1] and top < len(cells):
            cells.iloc[top : bottom + 1, left] = cells.iloc[top, left]
    return cells


def _cell_text(value: Any) -> str:
    """pandas gives every date a time of day."""
    return (
        str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else value_text(value)
    )


def _as_entered(cells: pd.Series) -> pd.Series:
    """Among numbers or dates an empty cell is no text, and dates have no time of day."""
    given = [cell for cell in cells.to_numpy() if cell != ""]
    if not given or any(isinstance(cell, str) for cell in given):
        return cells
    days = all(isinstance(cell, datetime) and cell.time() == time() for cell in given)
    values = [None if cell == "" else cell.date() if days else cell for cell in cells]
    return pd.Series(values, cells.index, object)


def _choose(tables: dict[str, Table], source: str, options: Options) -> list[str]:
    """Sheets of notes give way to tables, and those to tables with familiar headings."""

    def promise(table: Table) -> tuple[bool, bool]:
        return len(table.names) > 1 and len(table) > 0, count_known(table.names) > 0

    best = max(map(promise, tables.values()))
    names = [name for name, table in tables.items() if promise(table) == best]
    headings = Counter(frozenset(tables[name].keys) for name in names).most_common(2)
    alike = [name for name in names if frozenset(tables[name].keys) == headings[0][0]]
    # Sheets that name their annotators may be batches, rounds or drafts. Only the user knows.
    nameless = not best_matches(tables[alike[0]].names, ANNOTATOR[:2])
    one_kind = len(alike) > 1 and all(count == 1 for _, count in headings[1:])
    asked = FILE in (options.annotator, options.question)
    if options.content == "annotations" and (asked or (one_kind and nameless)):
        return alike
    if len(names) > 1:
        raise InputError(
            f"{source} has tables on several sheets ({examples(names, 12)}). "
            f"Call the one to read {shown(options.content)}{options.or_flag('--sheet')}."
        )
    return names
