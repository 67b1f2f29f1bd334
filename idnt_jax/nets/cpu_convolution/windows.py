"""Sliding windows over batch-last images, [C, H, W, B].

With the batch last, a pixel of a channel is a whole row of memory. Cutting out windows,
transforming them and putting tiles back are then all sparse linear maps of rows, and so are their
gradients. XLA on a CPU runs such a map fastest as a weighted sum of a few gathers.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from scipy import sparse

from idnt_jax.nets.cpu_convolution.fusion import unfused
from idnt_jax.nets.cpu_convolution.rounding import rounded, widened


@dataclass(frozen=True, eq=False)
class Windows:
    """A grid of windows; whatever they cover outside the image reads as zero."""

    image: tuple[int, ...]
    grid: tuple[int, ...]
    #: For each axis, [taps, pixels along it]. A window `w` becomes `first @ w @ second.T`.
    transforms: tuple[np.ndarray, ...]
    strides: tuple[int, ...]
    padding: int = 0

    def maps(self) -> list["_RowMap"]:
        """The steps from the image to [taps, C, windows, B]."""
        (high, wide), (rows, columns) = map(len, self.transforms), self.grid
        down = sparse.kron(self._along(0), sparse.eye(self.image[1]), "csr")
        across = sparse.kron(sparse.eye(rows * high), self._along(1), "csr")
        order = np.arange(across.shape[0]).reshape(rows, high, columns, wide)
        across = across[order.transpose(1, 3, 0, 2).ravel()]
        # An axis at a time takes fewer terms, unless the windows are only copied.
        if all(np.count_nonzero(own) == len(own) for own in self.transforms):
            return [_RowMap(across @ down, 1, high * wide)]
        # The first step keeps a window's taps together, so it reads the image only once.
        return [_RowMap(down, 1, 1), _RowMap(across, 1, high * wide)]

    def _along(self, axis: int) -> np.ndarray:
        """[windows along the axis · taps, pixels along it]."""
        transform = self.transforms[axis]
        starts = np.arange(self.grid[axis]) * self.strides[axis] - self.padding
        covered = starts[:, None] + np.arange(transform.shape[1])
        picks = covered[..., None] == np.arange(self.image[axis])
        return (transform @ picks).reshape(-1, self.image[axis])  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class _RowMap:
    """Maps [planes, C, places, B] to another such array, alike for every channel and image."""

    #: [new planes · new places, planes · places]
    matrix: sparse.csr_matrix
    planes: int
    new_planes: int

    def transposed(self) -> "_RowMap":
        return _RowMap(self.matrix.T.tocsr(), self.new_planes, self.planes)

    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The column and weight of each row's entries, [most, rows], filled with zero weights."""
        matrix = self.matrix.copy()
        matrix.eliminate_zeros()
        counts = np.diff(matrix.indptr)
        rank = np.arange(counts.max())[:, None]
        # A filler repeats a neighbouring entry, whose row of memory is in the cache.
        entry = matrix.indptr[:-1] + np.minimum(rank, counts - 1)
        return matrix.indices[entry], np.where(rank < counts, matrix.data[entry], 0)

    def __call__(self, x: jax.Array, dtype: DTypeLike) -> jax.Array:
        _, channels, places, batch = x.shape
        shape = (self.new_planes, channels, self.matrix.shape[0] // self.new_planes)

        def spread(values: np.ndarray) -> jax.Array:
            return jnp.broadcast_to(values.reshape(self.new_planes, 1, -1), shape).ravel()

        def weighted_sum(rows: jax.Array) -> jax.Array:
            channel = jax.lax.broadcasted_iota(np.int32, shape, 1).ravel() * places
            rows, terms = widened(rows), []
            for columns, weights in zip(*self.terms(), strict=True):
                first = columns + columns // places * (channels - 1) * places
                taken = rows.at[spread(first) + channel].get(
                    mode="promise_in_bounds", wrap_negative_indices=False
                )
                terms.append(taken * spread(weights.astype(np.float32))[:, None])
            return rounded(sum(terms[1:], terms[0]), dtype)

        return unfused(weighted_sum, x.reshape(-1, batch)).reshape(*shape, batch)


def _apply(maps: list[_RowMap], x: jax.Array, dtype: DTypeLike) -> jax.Array:
    for step in maps:
        x = step(x, dtype)
    return x


def extract(windows: Windows, x: jax.Array) -> jax.Array:
    """Images [C, H, W, B] to their transformed windows [taps, C, windows, B]."""
    return _apply(windows.maps(), x.reshape(1, len(x), -1, x.shape[-1]), x.dtype)


def overlap_add(windows: Windows, tiles: jax.Array, dtype: DTypeLike) -> jax.Array:
    """The transpose of `extract`."""
    x = _apply([step.transposed() for step in reversed(windows.maps())], tiles, dtype)
    return x.reshape(tiles.shape[1], *windows.image, tiles.shape[-1])
