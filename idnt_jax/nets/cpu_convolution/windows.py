"""Sliding windows over batch-last images, [C, H, W, B].

With the batch last, a window is a set of whole rows of memory. Gathering those rows is several
times faster in XLA on a CPU than stacking shifted slices, and so is its gradient when that is
written as a gather too.
"""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.nets.cpu_convolution.fusion import unfused


@dataclass(frozen=True)
class Windows:
    """A grid of square windows; whatever they cover outside the image reads as zero."""

    image: tuple[int, ...]
    grid: tuple[int, int]
    size: int
    stride: int
    padding: int

    def pixels(self) -> np.ndarray:
        """The flat pixel under each tap of each window, [size², windows]; -1 is outside."""
        height, width = self.image
        i, j, row, column = np.indices((self.size, self.size, *self.grid), sparse=True)
        y = row * self.stride + i - self.padding
        x = column * self.stride + j - self.padding
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        return np.where(inside, y * width + x, -1).reshape(self.size**2, -1)

    def readers(self) -> np.ndarray:
        """The flat positions in `pixels()` that name each pixel, [most, H·W], filled with -1."""
        pixels = self.pixels().ravel()
        order = np.argsort(pixels, kind="stable")[np.sum(pixels < 0) :]
        pixels = pixels[order]
        rank = np.arange(len(pixels)) - np.searchsorted(pixels, pixels)
        readers = np.full((rank.max() + 1, self.image[0] * self.image[1]), -1)
        readers[rank, pixels] = order
        return readers


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def extract(windows: Windows, x: jax.Array) -> jax.Array:
    """Images [C, H, W, B] to their windows [size², C, windows, B]."""
    rows = unfused(partial(_gather, windows), x)
    return rows.reshape(windows.size**2, len(x), -1, x.shape[-1])


def _gather(windows: Windows, x: jax.Array) -> jax.Array:
    channels, _, _, batch = x.shape
    pixels = windows.pixels()
    x = x.reshape(channels, -1, batch)
    taken = x.at[:, np.maximum(pixels, 0)].get(mode="promise_in_bounds")
    return _zero_missing(taken, pixels).swapaxes(0, 1).reshape(-1, batch)


def _zero_missing(taken: jax.Array, index: np.ndarray) -> jax.Array:
    return jnp.where((index >= 0)[..., None], taken, 0) if (index < 0).any() else taken


def _overlap_add(windows: Windows, gradient: jax.Array) -> jax.Array:
    _, channels, count, batch = gradient.shape
    total = jnp.zeros((), gradient.dtype)
    for readers in windows.readers():
        tap, window = np.divmod(np.maximum(readers, 0), count)
        taken = gradient.at[tap, :, window].get(mode="promise_in_bounds")
        total += _zero_missing(taken.swapaxes(0, 1), readers)
    return total.reshape(channels, *windows.image, batch)


extract.defvjp(
    lambda windows, x: (extract(windows, x), None),
    lambda windows, _, gradient: (_overlap_add(windows, gradient),),
)
