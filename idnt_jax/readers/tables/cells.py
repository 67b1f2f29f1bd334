"""Columns as Arrow arrays, whatever they came from, and their values as text or codes."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from idnt_jax.crowd import MISSING

#: A pyarrow Array or ChunkedArray.
Cells = Any

_SPACES = " \t\r\n\v\f\u00a0\u2007\u2009\u202f\u3000\u200b\ufeff"
_LARGEST_EXACT_FLOAT = 2.0**53


def is_text(cells: Cells) -> bool:
    return cells.type in (pa.string(), pa.large_string(), pa.string_view())


def is_list(cells: Cells) -> bool:
    return isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def value_text(value: Any) -> str:
    """One Python value as a file would spell it; empty when it is missing."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, bool | list | tuple | dict):
        return value_text(json.dumps(value, ensure_ascii=False, default=str))
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT_FLOAT:
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if pd.isna(value) else str(value)


def as_cells(values: Any) -> Cells:
    """A list, an array or a pandas column as cells. Values of mixed types become text."""
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return pa.array([value_text(value) for value in values], pa.string())
    return plain(cells)


def plain(cells: Cells) -> Cells:
    """Without the dictionary of a categorical column, and with one type for all text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    return cells.cast(pa.string()) if is_text(cells) else cells


def as_text(cells: Cells) -> Cells:
    """Text without nulls, in which the number 1.0 is '1'."""
    cells = _whole_as_integers(cells)
    if is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type):
        return cells.cast(pa.string()).fill_null("")
    return pa.array([value_text(value) for value in cells.to_pylist()], pa.string())


def _whole_as_integers(cells: Cells) -> Cells:
    """Undo what a missing value does to a column of integers in pandas."""
    if not pa.types.is_floating(cells.type):
        return cells
    cells = cells.cast(pa.float64())
    try:
        return pc.if_else(pc.is_nan(cells), None, cells).cast(pa.int64())
    except pa.ArrowInvalid:
        return cells


def as_names(cells: Cells) -> Cells:
    """Ids or labels: integers if that is what they are, and otherwise text."""
    cells = _whole_as_integers(cells)
    return cells if pa.types.is_integer(cells.type) else as_text(cells)


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim(cells, _SPACES)


def as_mask(flags: Cells) -> np.ndarray:
    return np.array(flags.fill_null(False), dtype=bool)


def is_blank(cells: Cells) -> np.ndarray:
    if is_text(cells):
        return ~as_mask(pc.not_equal(trimmed(cells), ""))
    return as_mask(pc.is_null(cells, nan_is_null=True))


def is_among(cells: Cells, words: Sequence[str]) -> np.ndarray:
    """Which cells are one of the lower-case `words`, whatever their case and stray spaces."""
    return as_mask(pc.is_in(pc.utf8_lower(trimmed(as_text(cells))), pa.array(words, pa.string())))


def count_distinct(cells: Cells) -> int:
    return len(pc.unique(as_names(cells)))


def concatenate(columns: Sequence[Cells]) -> pa.ChunkedArray:
    """One column after another: integers if all of them are, and otherwise text."""
    columns = [as_names(column) for column in columns]
    if len({column.type for column in columns}) > 1:
        whole = all(pa.types.is_integer(c.type) or is_blank(c).all() for c in columns)
        columns = [_as_int64(column) if whole else as_text(column) for column in columns]
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    return pa.chunked_array(chunks, columns[0].type)


def _as_int64(cells: Cells) -> Cells:
    return pa.nulls(len(cells), pa.int64()) if is_text(cells) else cells.cast(pa.int64())


def encode(cells: Cells) -> tuple[np.ndarray, pa.Array]:
    """Codes, MISSING for a null, and the distinct values in order of first appearance."""
    encoded = pc.dictionary_encode(cells)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.indices.fill_null(MISSING).to_numpy(), encoded.dictionary


def recode(codes: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    """`new_codes[codes]`, in which MISSING stays MISSING."""
    return np.append(new_codes, MISSING).astype(np.int32)[codes]


def clean_ids(cells: Cells) -> Cells:
    """Ids without stray spaces and with accents composed; null where there is none."""
    cells = as_names(cells)
    if not is_text(cells):
        return cells
    cells = trimmed(cells)
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pa.array([unicodedata.normalize("NFC", text) for text in cells.to_pylist()])
    return pc.if_else(pc.equal(cells, ""), None, cells)


def to_numpy(names: Cells) -> np.ndarray:
    """int64, or Python strings in an object array."""
    if pa.types.is_integer(names.type) and names.type != pa.uint64():
        return np.array(names, np.int64)
    return np.array(names.to_numpy(zero_copy_only=False))
