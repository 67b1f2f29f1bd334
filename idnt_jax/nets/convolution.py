"""Convolution: XLA's own on accelerators, matrix products on a CPU.

XLA's CPU convolutions, above all their weight gradients, run far below the speed of its matrix
products. The tuned forms keep images batch-last, [C, H, W, B], so that every product has one long
contiguous axis and no activation is ever transposed. Each computes square tiles of the output.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.nets.cpu_convolution.pooling import max_pool_leading
from idnt_jax.nets.cpu_convolution.windows import Windows, extract

he_normal = nn.initializers.he_normal()

# With fewer input channels Winograd's transforms cost more than they save.
_WINOGRAD_MIN_CHANNELS = 16


class Conv(nn.Module):
    """A square convolution, optionally followed by 2×2 max pooling, with `nn.Conv`'s parameters.

    Images are [C, H, W, B] if `tuned`, and [B, H, W, C] otherwise. Pooling drops an odd last row
    or column, and is skipped where it would leave nothing.
    """

    features: int
    size: int
    stride: int = 1
    pool: bool = False
    use_bias: bool = False
    tuned: bool = False
    #: Start the first filters as the identity, so that a deep stack passes its input on.
    near_identity: bool = False

    @nn.compact
    def __call__(self, x: jax.Array, padded: bool = True) -> jax.Array:
        shape = (self.size, self.size, x.shape[0 if self.tuned else 3], self.features)
        start = _near_identity if self.near_identity else he_normal
        kernel = self.param("kernel", start, shape, jnp.float32)
        padding = self.size // 2 if padded else 0
        height, width = ((n + 2 * padding - self.size) // self.stride + 1 for n in x.shape[1:3])
        pool = self.pool and min(height, width) > 1
        if self.tuned:
            y = _tuned(x, kernel, self.stride, padding, (height, width), pool)
        else:
            y = _native(x, kernel, self.stride, padding, pool)
        if self.use_bias:
            bias = self.param("bias", nn.initializers.zeros, (self.features,), jnp.float32)
            y += (bias[:, None, None, None] if self.tuned else bias).astype(y.dtype)
        return y


def _near_identity(key: jax.Array, shape: tuple[int, ...], dtype: Any) -> jax.Array:
    size, _, channels, features = shape
    centre = np.zeros(shape, np.float32)
    centre[size // 2, size // 2] = np.eye(channels, features)
    random = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")(key, shape, dtype)
    return jnp.where(np.arange(features) < channels, centre, random)


def _native(x: jax.Array, kernel: jax.Array, stride: int, padding: int, pool: bool) -> jax.Array:
    y = jax.lax.conv_general_dilated(
        x,
        kernel.astype(x.dtype),
        (stride, stride),
        [(padding, padding)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    return nn.max_pool(y, (2, 2), (2, 2)) if pool else y


def _tuned(
    x: jax.Array, kernel: jax.Array, stride: int, padding: int, output: tuple[int, int], pool: bool
) -> jax.Array:
    size, _, channels, features = kernel.shape
    batch = x.shape[3]
    shrink = 2 if pool else 1
    height, width = (n // shrink for n in output)
    winograd = size == 3 and stride == 1 and channels >= _WINOGRAD_MIN_CHANNELS
    tile = 4 if winograd else shrink
    step = tile // shrink
    grid = (-(-height // step), -(-width // step))
    windows = Windows(x.shape[1:3], grid, size + (tile - 1) * stride, tile * stride, padding)

    patches = extract(windows, x).reshape(windows.size**2, channels, -1)
    y = _winograd(patches, kernel) if winograd else _direct(patches, kernel, tile, stride)
    y = y.reshape(tile, tile, features, *grid, batch)
    if pool:
        y = max_pool_leading(y)
    y = y.transpose(2, 3, 0, 4, 1, 5).reshape(features, grid[0] * step, grid[1] * step, batch)
    return y[:, :height, :width].astype(x.dtype)


def _direct(patches: jax.Array, kernel: jax.Array, tile: int, stride: int) -> jax.Array:
    """One product for the whole tile, with a shifted copy of the kernel for each of its pixels.

    The zeros around the copies are wasted work, but with few channels it is memory that costs.
    """
    slack = (tile - 1) * stride
    shifts = [(shift, slack - shift) for shift in range(0, slack + 1, stride)]
    kernel = kernel.transpose(3, 0, 1, 2)
    copies = jnp.stack([jnp.pad(kernel, ((0, 0), i, j, (0, 0))) for i in shifts for j in shifts])
    patches = patches.reshape(-1, patches.shape[-1])
    return _matmul(copies.reshape(-1, len(patches)).astype(patches.dtype), patches)


def _winograd_transforms() -> tuple[np.ndarray, ...]:
    """The input, kernel and output transforms of F(4×4, 3×3) (Lavin and Gray 2016), on flat tiles.

    They follow from multiplying polynomials by evaluation at five points and at infinity.
    """

    def evaluation(terms: int) -> np.ndarray:
        finite = np.vander([0, 1, -1, 0.5, -2], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    one_axis = np.linalg.inv(evaluation(6)).T, evaluation(3), evaluation(4).T
    return tuple(np.kron(matrix, matrix).astype(np.float32) for matrix in one_axis)


def _winograd(patches: jax.Array, kernel: jax.Array) -> jax.Array:
    """4×4 outputs from 6×6 windows, with 36 products over the channels in place of 144.

    Those products are in the type of the patches. The transforms need float32.
    """

    def transform(matrix: np.ndarray, tiles: jax.Array) -> jax.Array:
        flat = _matmul(jnp.asarray(matrix), tiles.reshape(len(tiles), -1).astype(jnp.float32))
        return flat.reshape(-1, *tiles.shape[1:])

    of_input, of_kernel, of_output = _winograd_transforms()
    kernel = kernel.reshape(9, *kernel.shape[2:]).swapaxes(1, 2)
    factors = transform(of_kernel, kernel), transform(of_input, patches)
    return transform(of_output, _matmul(*(x.astype(patches.dtype) for x in factors)))


@jax.custom_vjp
def _matmul(weights: jax.Array, data: jax.Array) -> jax.Array:
    """`weights @ data`, with gradients that transpose only the small operand."""
    return weights @ data


def _matmul_backward(
    operands: tuple[jax.Array, jax.Array], gradient: jax.Array
) -> tuple[jax.Array, jax.Array]:
    weights, data = operands
    # A transpose that is folded into the product sends XLA to a kernel a third as fast.
    transposed = jax.lax.optimization_barrier(weights.mT)
    return jnp.einsum("...im,...jm->...ij", gradient, data), transposed @ gradient


_matmul.defvjp(lambda weights, data: (weights @ data, (weights, data)), _matmul_backward)
