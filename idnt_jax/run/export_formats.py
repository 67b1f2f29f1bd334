"""The kinds of file that an export is written as. Each writer returns a word on what it wrote."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from idnt_jax.errors import InputError
from idnt_jax.readers.answers import OWN_ID
from idnt_jax.readers.tables.columns import value_text
from idnt_jax.readers.tables.exact import is_absent, to_json, to_text
from idnt_jax.readers.tables.spreadsheet import write_csv
from idnt_jax.run import export_columns as columns
from idnt_jax.run.export import Export
from idnt_jax.run.export_preferences import preferences
from idnt_jax.wording import counted

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
#: What a workbook has to spell as _x000D_: the characters that XML refuses or changes, the space
#: that begins a text of nothing else, and the underscore of a text that looks so spelt.
_UNSAFE_IN_EXCEL = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|\s(?=\s*\Z)|_(?=x[0-9A-Fa-f]{4})")


def _typed(export: Export) -> pd.DataFrame:
    """For a format with types, which a text file's columns lack."""
    texts = (name for name, own in export.origins.items() if own.kind in ("text", "packed"))
    return _changed(export.fields, columns.with_numbers, set(texts))


def _changed(
    fields: pd.DataFrame, change: Callable[[pd.Series], pd.Series], names: Collection[str]
) -> pd.DataFrame:
    return pd.DataFrame(
        {n: change(c) if n in names else c for n, c in fields.items()}, fields.index
    )


def _flat(export: Export, fields: pd.DataFrame) -> dict[str, pd.Series]:
    """For a spreadsheet, a list of tags is joined by bars."""
    table = export.table(dict(fields))
    if "label" in export.verdicts and isinstance(table["label"].iloc[0], list):
        table["label"] = table["label"].str.join("|")
    return table


def _rows(table: Mapping[str, pd.Series]) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(next(iter(table.values()))), 10_000):
        parts = (cells.iloc[start : start + 10_000] for cells in table.values())
        yield from zip(*map(columns.values_of, parts), strict=True)


def _objects(export: Export, table: Mapping[str, pd.Series]) -> Iterator[dict[str, Any]]:
    """A key that an item's JSON did not have stays absent. Any other gap is null."""
    optional = {own.keys[0] for own in export.origins.values() if own.kind == "json"}
    optional -= {"item", *export.verdicts}
    for row in _rows(table):
        pairs = zip(table, row, strict=True)
        yield {key: cell for key, cell in pairs if not (key in optional and is_absent(cell))}


def _write_json(lines: Iterator[str], path: Path) -> None:
    # Half of an emoji becomes its escape in JSON.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(lines)


def _csv(export: Export, path: Path) -> str:
    fields = _changed(export.fields, columns.as_spelt, export.origins)
    write_csv(pd.DataFrame(_flat(export, fields)), path)
    return counted(len(fields), "item")


def _parquet(export: Export, path: Path) -> str:
    table = export.table(columns.nested(_typed(export), export.origins))
    arrays = {value_text(name): columns.as_arrow(cells) for name, cells in table.items()}
    whole = pa.table(arrays)
    # Without this note of their type, pandas would round a column of integers that has gaps.
    gappy = [
        f.name for f in whole.schema if pa.types.is_integer(f.type) and whole[f.name].null_count
    ]
    noted = whole.select(gappy).slice(0, 0).to_pandas().convert_dtypes()
    metadata = pa.Schema.from_pandas(noted, preserve_index=False).metadata
    parquet.write_table(whole.replace_schema_metadata(metadata if gappy else None), path)
    return counted(len(export.verdicts), "item")


def _json_lines(export: Export, path: Path) -> str:
    table = export.table(columns.nested(_typed(export), export.origins))
    _write_json((f"{to_json(row)}\n" for row in _objects(export, table)), path)
    return counted(len(export.verdicts), "item")


def _excel(export: Export, path: Path) -> str:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    table, book, n_cut = _flat(export, _typed(export)), Workbook(write_only=True), 0
    if len(export.verdicts) >= _EXCEL_ROWS or len(table) > _EXCEL_COLUMNS:
        raise InputError(
            f"The export has {len(export.verdicts):,} rows and {len(table):,} columns, which is "
            "more than an Excel sheet holds. Write CSV or Parquet."
        )
    sheet = book.create_sheet("labels")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        nonlocal n_cut
        if value is None or is_absent(value):
            return None
        if isinstance(value, bool) or _is_excel_time(value):
            return value
        text = _UNSAFE_IN_EXCEL.sub(lambda m: f"_x{ord(m[0]):04X}_", value_text(to_text(value)))
        n_cut += len(text) > _EXCEL_CHARACTERS
        written = WriteOnlyCell(sheet, text)
        # Left to openpyxl, a number would be rounded, and a text that starts with = be a formula.
        written.data_type = "n" if _is_excel_number(value) else "s"
        return written

    sheet.append(list(map(cell, table)))
    for row in _rows(table):
        sheet.append(list(map(cell, row)))
    book.save(path)
    if n_cut:
        warnings.warn(
            f"Cut {counted(n_cut, 'text')} to the length that Excel allows.", stacklevel=2
        )
    return counted(len(export.verdicts), "item")


def _is_excel_number(value: Any) -> bool:
    if isinstance(value, float | Decimal):
        return math.isfinite(value) and columns.fits_float(value)
    return isinstance(value, int) and abs(value) < 10**15


def _is_excel_time(value: Any) -> bool:
    """A workbook has no time zones, no days before 1900 and no microseconds."""
    return isinstance(value, date | time | timedelta) and not (
        getattr(value, "tzinfo", None)
        or getattr(value, "year", 1900) < 1900
        or getattr(value, "microsecond", 0) % 1000
    )


def _label_studio(export: Export, path: Path) -> str:
    """Without our label, which would sway whoever sees it. Most of its tags take only text."""
    packed = {name for name, own in export.origins.items() if own.kind == "packed"}
    fields = _changed(export.fields.loc[export.doubtful], columns.with_objects, packed)
    data, ids = columns.nested(fields, export.origins), fields.index.to_series()
    if export.texts is not None:
        data.setdefault("text", export.texts.loc[export.doubtful])
    rows = _objects(export, (data or {"item": ids}) | {OWN_ID: ids.astype(str)})
    tasks = ",\n".join(to_json({"data": row}) for row in rows)
    _write_json(iter([f"[\n{tasks}\n]\n"]), path)
    return f"{counted(len(ids), 'task')}, for the items that were not accepted,"


def _preferences(export: Export, path: Path) -> str:
    lines = [f"{to_json(record)}\n" for record in preferences(export.findings)]
    _write_json(iter(lines), path)
    return f"{counted(len(lines), 'accepted pair')} with a winner, of {len(export.verdicts):,},"


WRITERS: dict[str, Callable[[Export, Path], str]] = {
    "csv": _csv,
    "excel": _excel,
    "parquet": _parquet,
    "jsonl": _json_lines,
    "label-studio": _label_studio,
    "preferences": _preferences,
}
