"""The kinds of file that an export is written as. Each writer returns a word on what it wrote."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.labels import parse_literal
from idnt_jax.readers.layouts.answers import OWN_ID
from idnt_jax.readers.tables.spreadsheet import write_csv
from idnt_jax.run.export import Export
from idnt_jax.wording import counted

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767


def _flat(export: Export) -> pd.DataFrame:
    """For a spreadsheet, a list of tags is joined by bars."""
    table = export.table
    if "label" in table and isinstance(table["label"].iloc[0], list):
        return table.assign(label=table["label"].str.join("|"))
    return table


def _records(table: pd.DataFrame) -> Iterator[dict[Any, Any]]:
    for start in range(0, len(table), 10_000):
        rows = (
            table[start : start + 10_000]
            .replace([float("inf"), -float("inf")], None)
            .astype(object)
        )
        yield from rows.where(rows.notna(), None).to_dict("records")


def _csv(export: Export, path: Path) -> str:
    write_csv(_flat(export), path)
    return counted(len(export.verdicts), "item")


def _parquet(export: Export, path: Path) -> str:
    export.table.to_parquet(path, index=False)
    return counted(len(export.verdicts), "item")


def _json_lines(export: Export, path: Path) -> str:
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(
            json.dumps(row, ensure_ascii=False) + "\n" for row in _records(export.table)
        )
    return counted(len(export.verdicts), "item")


def _excel(export: Export, path: Path) -> str:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    table, book, n_cut = _flat(export), Workbook(write_only=True), 0
    if len(table) >= _EXCEL_ROWS or table.shape[1] > _EXCEL_COLUMNS:
        raise InputError(
            f"The export has {len(table):,} rows and {table.shape[1]:,} columns, which is more "
            "than an Excel sheet holds. Write CSV or Parquet."
        )
    sheet = book.create_sheet("labels")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        nonlocal n_cut
        if not isinstance(value, str) and not (isinstance(value, int) and abs(value) >= 10**15):
            return value
        n_cut += len(str(value)) > _EXCEL_CHARACTERS
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type = "s"  # Otherwise a text that starts with = becomes a formula.
        return text

    sheet.append(list(map(cell, table.columns)))
    for row in _records(table):
        sheet.append(list(map(cell, row.values())))
    book.save(path)
    if n_cut:
        warnings.warn(
            f"Cut {counted(n_cut, 'text')} to the length that Excel allows.", stacklevel=2
        )
    return counted(len(table), "item")


def _label_studio(export: Export, path: Path) -> str:
    """Without our label, which would sway whoever sees it."""
    fields = export.fields.loc[export.doubtful]
    fields = fields if len(fields.columns) else fields.assign(item=fields.index)
    rows = _records(fields.assign(**{OWN_ID: fields.index.astype(str)}))
    tasks = [
        {"data": {name: _unpacked(name, value) for name, value in row.items()}} for row in rows
    ]
    path.write_text(json.dumps(tasks, ensure_ascii=False, indent=1) + "\n", "utf-8", "replace")
    return f"{counted(len(tasks), 'task')}, for the items that were not accepted,"


def _unpacked(name: str, value: Any) -> Any:
    """A dialogue or a list of images was kept as JSON text."""
    if name != OWN_ID and isinstance(value, str) and value.startswith(('[{"', '["')):
        return parse_literal(value) or value
    return value


WRITERS: dict[str, Callable[[Export, Path], str]] = {
    "csv": _csv,
    "excel": _excel,
    "parquet": _parquet,
    "jsonl": _json_lines,
    "label-studio": _label_studio,
}
