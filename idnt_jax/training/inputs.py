"""The items' features or images, with the scaling that the device applies to each batch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from idnt_jax.lazy_array import Rows, blocks_of

#: Standardised values are clipped here, so that one wild cell cannot swamp a network.
CLIP = 6.0


class Scaler(NamedTuple):
    """x -> clip((x - mean) * factor), along the last axis."""

    mean: np.ndarray
    factor: np.ndarray

    @classmethod
    def standardising(cls, values: Rows) -> Scaler:
        """Zero mean and unit variance for each column or channel, in two streaming passes."""
        count = values.size // values.shape[-1]
        mean = np.asarray(sum(block.sum(1) for block in _column_blocks(values))) / count
        squares = (np.square(block - mean[:, None]).sum(1) for block in _column_blocks(values))
        deviation = np.sqrt(sum(squares) / count)
        # A column that varies only by rounding error is constant.
        varies = deviation > 1e-7 * np.abs(mean) + 1e-30
        factor = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
        return cls(np.asarray(mean, np.float32), factor.astype(np.float32))

    def __call__(self, x: Any) -> Any:
        return ((x.astype(np.float32) - self.mean) * self.factor).clip(-CLIP, CLIP)


def _column_blocks(values: Rows) -> Iterator[np.ndarray]:
    for block in blocks_of(values):
        yield block.reshape(-1, values.shape[-1]).T.astype(float, order="C")


@dataclass(frozen=True, eq=False)
class Inputs:
    """Unscaled values [N, ...], which may be memory-mapped or read on demand."""

    values: Rows
    scaler: Scaler
    #: Item i is `values[order[i]]`: a reordering that copies nothing.
    order: np.ndarray | None = None
    #: The copy on the devices, made by the loop on first use.
    placed: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def standardised(cls, values: Rows, order: np.ndarray | None = None) -> Inputs:
        return cls(values, Scaler.standardising(values), order)

    def __len__(self) -> int:
        return len(self.values if self.order is None else self.order)

    @property
    def is_image(self) -> bool:
        return self.values.ndim == 4

    def taken(self, rows: np.ndarray) -> Inputs:
        """The items `rows`, which may repeat. They share this one's copy on the devices."""
        taken = Inputs(self.values, self.scaler, self.positions(rows))
        object.__setattr__(taken, "placed", self.placed)
        return taken

    def positions(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.order is None else self.order[rows]

    def read(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The items `rows`, or all of `values`, in memory as bytes or float32."""
        values = np.asarray(self.values if rows is None else self.values[self.positions(rows)])
        return values if values.dtype == np.uint8 else values.astype(np.float32, copy=False)
