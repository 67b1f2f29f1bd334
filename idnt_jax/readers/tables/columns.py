"""A pandas column as text, or as the integers that it holds."""

from __future__ import annotations

import ast
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

#: What pandas calls "str", whatever options the caller has set.
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_SPACES = " \t\r\n\v\f\u00a0\u2007\u2009\u202f\u3000\u200b\ufeff"


def value_text(value: Any) -> str:
    """One Python value as a file would spell it; empty when it is missing."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, datetime):  # A workbook gives every date a time of day.
        return "" if value is pd.NaT else str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool | list | tuple | dict):
        return value_text(json.dumps(value, ensure_ascii=False, default=str))
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if pd.isna(value) else str(value)


def parse_literal(text: str) -> Any:
    """What JSON or Python spells so, or else None."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    return None


def as_names(values: pd.Series | np.ndarray | list[Any]) -> pd.Series:
    """Ids or labels: Int64 if they are whole numbers, and otherwise text, with "" for a gap."""
    if not isinstance(values, pd.Series):
        numeric = isinstance(values, np.ndarray) and values.dtype.kind in "iuf"
        values = pd.Series(values, dtype=None if numeric else object)
    if values.dtype == TEXT:
        return values.fillna("") if pa.array(values.array).null_count else values
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    kind = pd.api.types.infer_dtype(values)
    if kind in ("integer", "floating", "integer-na", "mixed-integer-float"):
        with suppress(pa.ArrowException, OverflowError):
            whole = pa.array(values, from_pandas=True).cast(pa.int64())
            return whole.to_pandas(types_mapper=lambda _: pd.Int64Dtype()).set_axis(values.index)
    if values.dtype.kind == "u":  # Hashes, too large for Int64.
        return values.astype("UInt64")
    if kind == "string":
        with suppress(UnicodeEncodeError):  # Half of an emoji, where a text was cut short.
            return values.astype(TEXT).fillna("")
    cells = values.tolist()  # An unfolded record repeats its lists, which are slow to spell.
    texts = {key: value_text(cell) for key, cell in {id(cell): cell for cell in cells}.items()}
    return pd.Series([texts[id(cell)] for cell in cells], values.index, TEXT)


def as_text(values: pd.Series | np.ndarray | list[Any]) -> pd.Series:
    """Text with "" for a gap, in which the number 1.0 is "1"."""
    names = as_names(values)
    return names if is_text(names) else names.astype(TEXT).fillna("")


def is_text(column: pd.Series) -> bool:
    return column.dtype == TEXT or pd.api.types.infer_dtype(column) == "string"


def trimmed(column: pd.Series) -> pd.Series:
    return as_text(column).str.strip(_SPACES)


def is_blank(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return np.array(column.isna())
    # By Arrow, since pandas' cost for each call adds up over thousands of annotators' columns.
    return np.array(pc.utf8_length(pc.utf8_trim(pa.array(as_text(column).array), _SPACES))) == 0


def is_empty(column: pd.Series) -> bool:
    return bool(is_blank(column[:100]).all() and is_blank(column).all())


def is_among(column: pd.Series, words: Sequence[str]) -> np.ndarray:
    """Which cells are one of the lower-case `words`, whatever their case and stray spaces."""
    return np.array(trimmed(column).str.lower().isin(words))


def taken(column: pd.Series, rows: np.ndarray) -> pd.Series:
    """By places or by a mask, with a new index."""
    return pd.Series(column.array[rows], dtype=column.dtype, copy=False)


def count_distinct(*columns: pd.Series) -> int:
    """How many different rows the columns have."""
    return len(pd.DataFrame(dict(enumerate(map(as_names, columns)))).drop_duplicates())


def concatenate(columns: Sequence[pd.Series]) -> pd.Series:
    """One column after another: integers if all of them are, and otherwise text."""
    if len(columns) == 1:
        return as_names(columns[0])
    if all(column.dtype == TEXT for column in columns):  # By Arrow, as there may be thousands.
        chunks = [chunk for column in columns for chunk in column.array.__arrow_array__().chunks]  # type: ignore[attr-defined]
        return as_names(pd.Series(pa.chunked_array(chunks, pa.large_string()), dtype=TEXT))
    columns = [as_names(column) for column in columns]
    texts = [column for column in columns if is_text(column)]
    if len(texts) < len(columns) and all(is_blank(column).all() for column in texts):
        columns = [pd.Series(None, c.index, "Int64") if is_text(c) else c for c in columns]
    if len({column.dtype for column in columns}) > 1:
        columns = list(map(as_text, columns))
    return pd.concat(columns, ignore_index=True)


def clean_ids(values: pd.Series | np.ndarray) -> pd.Series:
    """Ids without stray spaces and with accents composed; missing where there is none."""
    ids = as_names(values)
    if not is_text(ids):
        return ids
    ids = trimmed(ids)
    return (ids if ids.str.isascii().all() else ids.str.normalize("NFC")).mask(ids == "")


def to_numpy(names: Any) -> np.ndarray:
    """Integers, or Python strings in an object array."""
    return names.to_numpy({"i": np.int64, "u": np.uint64}.get(names.dtype.kind, object), copy=True)
