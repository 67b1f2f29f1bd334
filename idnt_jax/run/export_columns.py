"""The user's own columns, in the form that each kind of export can hold without changing them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa

from idnt_jax.crowd import Origin
from idnt_jax.readers.tables import exact
from idnt_jax.readers.tables.columns import TEXT, as_text
from idnt_jax.readers.tables.nesting import put_together
from idnt_jax.readers.tables.table import Keys

#: Spreadsheets and JavaScript would round a longer one.
_WHOLE = r"0|-?[1-9]\d{0,14}"


def values_of(cells: pd.Series) -> list[Any]:
    """As Python's objects. A float32's 0.1 stays 0.1."""
    if cells.dtype == pd.ArrowDtype(pa.float32()):
        cells = cells.astype(pd.ArrowDtype(pa.string())).astype(pd.ArrowDtype(pa.float64()))
    return cells.tolist()


def as_spelt(cells: pd.Series) -> pd.Series:
    if cells.dtype == TEXT:
        return cells
    return as_text(list(map(exact.to_text, values_of(cells)))).set_axis(cells.index)


def with_numbers(cells: pd.Series) -> pd.Series:
    """A text file's numbers become numbers. '007' and '1.10' would change, so they stay text."""
    if cells.dtype != TEXT or not len(given := cells[cells.fillna("") != ""]):
        return cells
    whole = given.str.fullmatch(_WHOLE)
    if whole.all():
        return cells.mask(cells == "").astype("Int64")
    rest = given[~whole]
    if not rest.str.fullmatch(r"-?\d+\.\d+").all() or any(repr(float(t)) != t for t in rest):
        return cells
    numbers = [(float if "." in text else int)(text) if text else None for text in cells.fillna("")]
    return pd.Series(numbers, cells.index, object)


def with_objects(cells: pd.Series) -> pd.Series:
    """The numbers, lists and objects that a tool wrote into a text file."""

    def unpacked(cell: Any) -> Any:
        if isinstance(cell, str) and cell.startswith(('[{"', '["', '{"')):
            with suppress(ValueError, RecursionError):
                return exact.from_json(cell)
        return cell

    return pd.Series(list(map(unpacked, values_of(with_numbers(cells)))), cells.index, object)


def nested(fields: pd.DataFrame, origins: Mapping[str, Origin]) -> dict[str, pd.Series]:
    """'meta.id' and 'meta.year' as the one column 'meta' again."""
    groups: defaultdict[str, dict[Keys, pd.Series]] = defaultdict(dict)
    for name, cells in fields.items():
        keys = origins[str(name)].keys
        groups[keys[0]][keys] = cells
    return {
        key: own[key,]
        if list(own) == [(key,)]
        else put_together({keys: values_of(c) for keys, c in own.items()}).set_axis(fields.index)
        for key, own in groups.items()
    }


def as_arrow(cells: pd.Series) -> pd.Series:
    """A column of Parquet has one type. Where none holds every cell as it is, that is text."""
    if cells.dtype != object:
        return cells
    with suppress(pa.ArrowException, ValueError, OverflowError):
        array = pa.array([_storable(cell) for cell in cells])
        if all(map(_is_kept, cells, array.to_pylist())) and "struct<>" not in str(array.type):
            return pd.Series(pd.arrays.ArrowExtensionArray(array), cells.index)
    return as_spelt(cells).mask(cells.isna())


def _storable(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {key: _storable(part) for key, part in cell.items()}
    if isinstance(cell, list):
        return list(map(_storable, cell))
    return (
        int(cell)
        if isinstance(cell, exact.LongInteger)
        else None
        if exact.is_absent(cell)
        else cell
    )


def _is_kept(given: Any, stored: Any) -> bool:
    if isinstance(given, dict):
        return all(_is_kept(part, stored[key]) for key, part in given.items())
    if isinstance(given, list):
        return isinstance(stored, list) and all(map(_is_kept, given, stored))
    if isinstance(given, exact.Spelt):
        return fits_float(given)
    return isinstance(given, bool) == isinstance(stored, bool) and _storable(given) == stored


def fits_float(number: float | Decimal) -> bool:
    return Decimal(exact.to_text(number)) == Decimal(repr(float(number)))
