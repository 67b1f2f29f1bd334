"""Cells exactly as they were given: JSON's numbers as spelt, and columns that round nothing."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from idnt_jax.readers.tables.columns import TEXT

_quoted = json.JSONEncoder(ensure_ascii=False).encode


class Spelt(float):
    """A number such as 1e5 or 1.10, or one with more digits than a float holds."""

    spelling: str


class LongInteger(str):
    """Text, since pandas makes floats of the integers in a column with gaps."""

    __slots__ = ()


def read_decimal(text: str) -> float:
    if repr(number := float(text)) == text:
        return number
    spelt = Spelt(number)
    spelt.spelling = text
    return spelt


@lru_cache(maxsize=2**12)  # Ids and labels recur, and a look-up is quicker than a call.
def read_integer(text: str) -> int | str:
    return LongInteger(text) if len(text) > 15 else int(text)


from_json = json.JSONDecoder(parse_int=read_integer, parse_float=read_decimal).decode


def is_absent(cell: Any) -> bool:
    """How pandas marks a key that an object lacks. None is a key whose value is null."""
    return cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and math.isnan(cell))


def simplest(cells: pd.Series, keep_null: bool = False) -> pd.Series:
    """Text, or one of Arrow's types, if that changes no cell. Otherwise Python's objects.

    `keep_null` keeps None apart from an absent cell.
    """
    if cells.dtype == object:
        types = {type(cell) for cell in cells.to_numpy() if not is_absent(cell)}
        types -= set() if keep_null else {type(None)}
        if len(types) > 1 or types & {type(None), dict, list, tuple, Spelt, LongInteger, Decimal}:
            return cells
    with suppress(pa.ArrowException, OverflowError, UnicodeEncodeError):
        array = pa.array(cells, from_pandas=True)
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if not isinstance(array.type, pa.BaseExtensionType):  # Periods and intervals.
            is_text = array.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null())
            typed = (
                pd.array(array.cast(pa.large_string()), TEXT)
                if is_text
                else pd.arrays.ArrowExtensionArray(array)
            )
            return pd.Series(typed, cells.index)
    return cells.astype(object)


def to_json(value: Any) -> str:
    """What JSON has no type for, such as a date, becomes text."""
    if type(value) is str:
        return _quoted(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        pairs = (f"{_quoted(str(key))}: {to_json(part)}" for key, part in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(to_json, value))}]"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Spelt):
        return value.spelling
    if isinstance(value, int | LongInteger):
        return str(value)
    if isinstance(value, float | Decimal):
        return str(value) if math.isfinite(value) else "null"
    return "null" if value is None or is_absent(value) else _quoted(to_text(value))


def to_text(value: Any) -> str:
    """A cell of a CSV file. Unlike `value_text`, which is for names, it keeps 1.0 apart from 1."""
    if isinstance(value, bool | dict | list | Spelt):
        return to_json(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None or is_absent(value) else str(value)
