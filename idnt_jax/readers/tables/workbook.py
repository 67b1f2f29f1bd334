"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections import Counter
from dataclasses import replace

import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import ANNOTATOR, best_matches, count_known, name_key
from idnt_jax.readers.options import Options, Undecided
from idnt_jax.readers.tables.columns import TEXT, value_text
from idnt_jax.readers.tables.header import blank_rows, build_table, find_start
from idnt_jax.readers.tables.table import FILE, Table
from idnt_jax.wording import examples, shown

#: Stands between a workbook and a sheet in the name of a source.
SHEET = ", sheet "
ALL = "*"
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
    for name, frame in sheets.items():
        typed = [cells for _, cells in frame.items()]
        texts = [cells.map(value_text).astype(TEXT) for cells in typed]
        if texts and not blank_rows(texts).all():
            kept = typed if options.content == "annotations" else None
            tables[name] = build_table(source, texts, find_start(texts, options), options, kept)
    if not tables:
        raise InputError(f"{source} is empty.")
    chosen = _choose(tables, source, options)
    found = [tables[name] for name in chosen]
    if others := [name for name in names if name not in chosen]:
        read = f"sheet{'s' * (len(chosen) > 1)} {examples(chosen)}"
        found[0] = found[0].noting(f"read the {read}, not {examples(others)}.")
    if len(chosen) == 1:
        return [replace(found[0], dialect=found[0].dialect._replace(sheet=chosen[0]))]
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
    given = options.sheet or options.content
    wanted = set(map(name_key, [given] if given in names else given.split(",")))
    named = [name for name in names if name_key(name) in wanted or given == ALL]
    if options.sheet and len(named) < len(wanted):
        raise InputError(
            f"{source} has no sheet {shown(options.sheet)}. Its sheets are {examples(names, 12)}."
        )
    return named or names


def _cells(book: pd.ExcelFile, sheet: str) -> pd.DataFrame:
    cells = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    merged = book.book.get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges
    # A cell merged downwards, such as an item beside its several labels, holds for each row.
    for (top, left), (bottom, right) in merged or ():
        if left == right < cells.shape[1] and top < len(cells):
            cells.iloc[top : bottom + 1, left] = cells.iloc[top, left]
    return cells


def _choose(tables: dict[str, Table], source: str, options: Options) -> list[str]:
    """Sheets of notes give way to tables, and those to tables with familiar headings."""

    def promise(table: Table) -> tuple[bool, bool]:
        return len(table.names) > 1 and len(table) > 0, count_known(table.names) > 0

    best = max(map(promise, tables.values()))
    names = [name for name, table in tables.items() if promise(table) == best]
    if options.sheet or len(names) == 1:
        return names if options.sheet in (None, ALL) else list(tables)
    cause = f"{source} has tables on several sheets ({examples(names, 12)})."
    if options.content != "annotations":
        raise InputError(f"{cause} Call the one to read {shown(options.content)}.")
    headings = Counter(frozenset(tables[name].keys) for name in names).most_common(2)
    alike = [name for name in names if headings[0][0] <= set(tables[name].keys)]
    # Sheets that name their annotators may be batches, rounds or drafts. Only the user knows.
    nameless = not best_matches(tables[alike[0]].names, ANNOTATOR[:2])
    one_kind = len(alike) > 1 and all(count == 1 for _, count in headings[1:])
    if FILE in (options.item, options.annotator, options.question) or (one_kind and nameless):
        return alike
    offers = {f"the sheet is {shown(name)}": {"sheet": name} for name in names}
    raise Undecided(cause, {"all of them count": {"sheet": ALL}} | offers)
