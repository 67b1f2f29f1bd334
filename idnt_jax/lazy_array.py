"""An array whose rows are read from a source only when they are asked for."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from idnt_jax.errors import InputError

BLOCK_CELLS = 1 << 21


@dataclass(frozen=True, eq=False, repr=False)
class LazyArray:
    """Indexing by rows gives a NumPy array, and `np.asarray` reads all of them."""

    source: Any
    name: str
    #: Each row's place in the source, [N].
    places: np.ndarray
    item_shape: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, source: Any, name: str) -> LazyArray:
        """`source` has a length, and gives an array, or a record that holds one, for each index."""
        if not len(source):
            raise InputError(f"{name} is empty.")
        first = _item(source, 0, name)
        dtype = np.dtype(np.uint8 if first.dtype == np.uint8 else np.float32)
        return cls(source, name, np.arange(len(source)), first.shape, dtype)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.item_shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def take(self, rows: np.ndarray, axis: int = 0) -> LazyArray:
        """As an array's `take` along the first axis, but it reads nothing."""
        return replace(self, places=self.places.take(rows, axis))

    def __getitem__(self, rows: Any) -> np.ndarray:
        places = self.places[rows]
        values = np.empty((places.size, *self.item_shape), self.dtype)
        for slot, place in enumerate(places.ravel().tolist()):
            item = _item(self.source, place, self.name)
            if item.shape != self.item_shape or (self.dtype == np.uint8 != item.dtype):
                raise InputError(
                    f"{self.name}, row {place}: it is {item.dtype}{list(item.shape)}, and the "
                    f"first is {self.dtype}{list(self.item_shape)}. All items must be alike."
                )
            values[slot] = item
        return values.reshape(*places.shape, *self.item_shape)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"LazyArray({self.name}, {self.dtype}{list(self.shape)})"


Rows: TypeAlias = np.ndarray | LazyArray


def lazily(source: Any, name: str) -> Any:
    """A `LazyArray` of a source with random access. What is in memory already stays as it is."""
    indexed = hasattr(source, "__len__") and hasattr(source, "__getitem__")
    held = isinstance(source, list | tuple | range) or hasattr(source, "toarray")
    # HDF5, Zarr and Dask arrays would load themselves whole. They are known by their `chunks`.
    held |= hasattr(source, "__array__") and not (
        hasattr(source, "chunks") and hasattr(source, "shape")
    )
    return LazyArray.of(source, name) if indexed and not held else source


def blocks_of(values: Rows) -> Iterator[np.ndarray]:
    step = max(1, BLOCK_CELLS // max(math.prod(values.shape[1:]), 1))
    return (values[start : start + step] for start in range(0, len(values), step))


def _item(source: Any, place: int, name: str) -> np.ndarray:
    """Of a record, such as {"image": …, "label": …}, only its one array is ever used."""
    item, where = source[place], f"{name}, row {place}"
    fields = item.values() if isinstance(item, Mapping) else item if isinstance(item, tuple) else ()
    try:
        arrays = [own for own in map(np.asarray, fields) if own.ndim] or [np.atleast_1d(item)]
        array = arrays[0]
        with np.errstate(over="ignore"):
            array = array if array.dtype == np.uint8 else array.astype("f4", casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{where} is no rectangular array of numbers, and holds none.") from None
    if len(arrays) > 1:
        raise InputError(
            f"{where}: the record holds {len(arrays)} arrays. Map each record to the one that "
            "describes its item."
        )
    if not np.isfinite(array).all():
        raise InputError(f"{where} has a value that is NaN, infinite or beyond 3e38.")
    return array
