"""Read the items' features, and line them up with a crowd or with a saved model's columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.lazy_array import LazyArray, Rows, lazily
from idnt_jax.readers import limits
from idnt_jax.readers.items import feature_table, item_ids
from idnt_jax.readers.items.joining import align_ids, noting, whole_numbers
from idnt_jax.readers.names import name_key
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.loading import is_path, open_source
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples, shown


@dataclass(frozen=True, eq=False)
class Features:
    #: One id for each row, or None when rows are matched with items by position.
    ids: np.ndarray | None
    #: [N, ...], all finite. float32 from a table; an array keeps its type.
    values: Rows
    columns: tuple[str, ...] | None = None
    source: str = "the features"
    notes: tuple[str, ...] = ()


def read_features(source: Any, *, item: str | None = None, crowd: Crowd | None = None) -> Features:
    """Read a table, a .npy file (memory-mapped), a DataFrame, a dict by item, an array or a source.

    `item` names the column of ids, if the table has a column of that name. So does `crowd`.
    """
    item = item or (crowd.item_column if crowd else None)
    if isinstance(source, Features):
        return source
    if isinstance(source, Mapping):
        source = pd.Series(source)
    if isinstance(source, pd.Series):
        source = source.to_frame()
    content = open_source(source, Options("features"))
    if isinstance(content, Table):
        return _from_table(content, item, crowd)
    if content is None and isinstance(rows := lazily(source, "the features"), LazyArray):
        return Features(None, rows)
    name = str(source) if is_path(source) else "the features array"
    return Features(None, _checked_array(source if content is None else content, name), None, name)


def _from_table(table: Table, item: str | None, crowd: Crowd | None) -> Features:
    place = item_ids.find_id_column(table, item, crowd=crowd)
    if place is None:
        values, columns, table = feature_table.read_values(table, None)
        return Features(None, values, columns, table.source, table.notes)
    table = item_ids.without_units_row(table, place)
    ids = item_ids.read_ids(table, place)
    values, columns, table = feature_table.read_values(table, place)
    rows, table = item_ids.distinct_rows(
        table, place, lambda a, b: (values[a] == values[b]).all(axis=1), "features"
    )
    if feature_table.ends_with_totals(table, place, values):
        rows, table = rows[:-1], table.without_total()
    if len(rows) < len(ids):
        return Features(ids[rows], values[rows], columns, table.source, table.notes)
    return Features(ids, values, columns, table.source, table.notes)


def _checked_array(source: Any, name: str) -> np.ndarray:
    if hasattr(source, "toarray"):  # SciPy's sparse matrices.
        advice = "Reduce its columns first, for example with TruncatedSVD."
        n_cells = int(np.prod(source.shape, dtype=object))
        limits.check_limit(n_cells, limits.MAX_CELLS, "cells when made dense", name, advice)
        source = source.astype(np.float32).toarray()
    if np.ma.is_masked(source):
        source = source.astype(np.float32).filled(np.nan)
    try:
        values = source if isinstance(source, np.memmap) else np.asarray(source)
        if values.dtype == object:
            values = np.array(values.tolist(), np.float32)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from None
    if not np.can_cast(values.dtype, np.longdouble) or values.ndim == 0:
        raise InputError(
            f"{name} should hold numbers, one row for each item, but has type {values.dtype} and "
            f"shape {values.shape}."
        )
    if values.size == 0:
        raise InputError(f"{name} is empty: its shape is {values.shape}.")
    values = values[:, None] if values.ndim == 1 else values
    if (found := feature_table.find_non_finite(values)) is not None:
        count, index = found
        raise InputError(
            f"{name}, row {index[0]}: the value at {list(index)} is {values[index]}. "
            f"{feature_table.non_finite_advice(count)}"
        )
    return values


def align_features(crowd: Crowd, features: Features) -> tuple[Crowd, Rows]:
    """A crowd, and the values with row i belonging to its item i. See `align_ids`.

    Memory-mapped values stay as they are, and the crowd's items are put in their order.
    """
    values = features.values
    _refuse_ids_among_features(crowd, features)
    crowd, rows = align_ids(
        noting(crowd, *features.notes), features.ids, features.source, len(values)
    )
    if np.array_equal(rows, np.arange(len(rows))):
        return crowd, values
    if isinstance(values, np.memmap):
        return crowd.take(np.argsort(rows)), values
    return crowd, values.take(rows, 0)


def _refuse_ids_among_features(crowd: Crowd, features: Features) -> None:
    """Numeric ids under an unfamiliar heading would pass for a feature, on mixed-up rows."""
    if features.ids is not None or features.columns is None or crowd.n_items < 10:
        return
    numbers, first = whole_numbers(crowd.items), features.values[:, 0]
    if numbers is not None and np.isin(numbers.astype(first.dtype), first).all():
        raise InputError(
            f"{features.source}: the first column {shown(features.columns[0])} holds the item ids. "
            "Give it the heading 'item'."
        )


def match_columns(features: Features, columns: Sequence[str] | None) -> Rows:
    """The values, in the order of the `columns` that a model was trained on. Others are ignored."""
    values, given = features.values, features.columns
    if columns is None or given == tuple(columns):
        return values
    if given is None:
        if values.shape[1:] != (len(columns),):
            raise InputError(
                f"{features.source} has rows of shape {values.shape[1:]}, but the model was "
                f"trained on {counted(len(columns), 'column')}."
            )
        return values
    exact, loose = _places_of(given), _places_of([name_key(name) for name in given])
    places = [exact.get(name, loose.get(name_key(name))) for name in columns]
    if absent := [name for name, place in zip(columns, places, strict=True) if place is None]:
        raise InputError(
            f"{features.source} lacks {len(absent):,} of the {counted(len(columns), 'column')} "
            f"that the model was trained on, or has them twice: {examples(absent, 5)}. "
            f"Its columns of numbers are {examples(given, 5)}."
        )
    return values[:, np.array(places)]


def _places_of(names: Sequence[str]) -> dict[str, int]:
    uses = Counter(names)
    return {name: place for place, name in enumerate(names) if uses[name] == 1}
