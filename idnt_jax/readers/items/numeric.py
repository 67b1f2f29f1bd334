"""Columns of numbers, however they are written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from idnt_jax.errors import InputError
from idnt_jax.readers.tables.columns import as_text, is_among, is_text, trimmed
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import shown

_GROUPING = " '’\u00a0\u202f\u2009"
_NOT_A_NUMBER = ("nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf", "infinity", "-infinity")
#: What undoes a spreadsheet's currency, accounting and percentage formats. 5% becomes 5e-2.
_CELL_FORMATS = {
    "−": "-",
    "[\\s\u00a0]*[$€£¥][\\s\u00a0]*": "",
    r"^\((.+)\)$": r"-\1",
    r"^(.+)-$": r"-\1",
    "[\\s\u00a0]*%$": "e-2",
}
_SAMPLE_CELLS = 20_000


def _unformatted(cells: pd.Series) -> pd.Series:
    cells = trimmed(cells)
    if cells.str.contains("[−$€£¥(%]|-$").any():
        for pattern, replacement in _CELL_FORMATS.items():
            cells = cells.str.replace(pattern, replacement, regex=True)
    return cells


def _fits(cells: pd.Series, decimal: str) -> np.ndarray:
    """Which cells are numbers, if `decimal` is the decimal mark."""
    marks = _GROUPING + ("." if decimal == "," else ",")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)"
    number = rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?"
    return cells.str.fullmatch(number).to_numpy(bool)


def decimal_mark(table: Table, places: Sequence[int]) -> str:
    """'.' or ',', by the cells that can be read in only one way."""
    texts = {p: table.text(p) for p in places if is_text(table.columns[p])}
    commas = (pc.match_substring(pa.array(column.array), ",") for column in texts.values())
    if not any(pc.any(found).as_py() for found in commas):
        return "."
    cells = pd.concat(texts)
    marked = (cells[cells.str.contains(mark, regex=False)] for mark in ",.")
    cells = pd.concat(part[:: 1 + len(part) // _SAMPLE_CELLS] for part in marked)
    point, comma = (_fits(_unformatted(cells), mark) for mark in ".,")
    doubtful = cells[point & comma & cells.str.contains(",")]
    if (point != comma).any() or doubtful.empty:
        return "," if comma.sum() > point.sum() else "."
    if (
        table.dialect.separator == ";"
    ):  # Spreadsheets choose it where the comma is the decimal mark.
        return ","
    place, row = doubtful.index[0]
    where = table.where(row, place)
    raise InputError(
        f"{where}: the comma in {shown(doubtful.iloc[0])} may mark "
        "decimals or thousands. Save the numbers with a decimal point and no thousands separator."
    )


def read_numbers(table: Table, place: int, decimal: str) -> np.ndarray | None:
    """A column as floats [N] or, if its cells are lists, [N, D]. None if it is not of numbers.

    Empty cells become NaN. A word among numbers is an error.
    """
    column = table.columns[place]
    if (decimal == "." or not is_text(column)) and (numbers := _cast(column)) is not None:
        return numbers
    if as_text(column.dropna()[:20]).str.match(r"\s*\[[-+\d\s.]").all():
        return _read_vectors(table, place)
    cells = _unformatted(column)
    if is_among(cells[:1], ["true", "false"]).all() and is_among(cells, ["true", "false"]).all():
        return is_among(cells, ["true"]).astype(np.float64)
    readable, other = _fits(cells, decimal), "." if decimal == "," else ","
    if not readable.all():
        if (in_other := _fits(cells, other)).sum() > readable.sum():
            decimal, readable = other, in_other
        words = ~readable & ~is_among(cells, ["", *_NOT_A_NUMBER])
        if words.sum() > 4 * readable.sum():
            return None
        if words.any():
            row = int(np.argmax(words))
            cell = shown(column.iloc[row])
            raise InputError(f"{table.where(row, place)}: {cell} is not a number.")
    digits = cells.where(readable).str.replace(rf"[^-+\deE{decimal}]", "", regex=True)
    return _cast(digits.str.replace(",", "."))


def _cast(values: Any) -> np.ndarray | None:
    """By Arrow, which is over ten times as fast as pandas.to_numeric."""
    try:
        cells = pa.array(values, from_pandas=True)
        kind = pa.float32() if cells.type == pa.float32() else pa.float64()
        return cells.cast(kind, safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowException, OverflowError):
        return None


def _read_vectors(table: Table, place: int) -> np.ndarray | None:
    column = table.columns[place]
    try:
        lists = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return None
    if is_text(column):
        lists = pc.split_pattern_regex(pc.utf8_trim(lists, "[] \r\n"), r"[,\s]+")
    values = _cast(pc.list_flatten(lists))
    if values is None:
        return None
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    usual = int(np.bincount(lengths[lengths > 0]).argmax())
    if (lengths != usual).any():
        row = int(np.argmax(lengths != usual))
        cause = f"the list has {lengths[row]} numbers, where the others have {usual}"
        raise InputError(f"{table.where(row, place)}: {cause}.")
    return values.reshape(len(table), usual)
