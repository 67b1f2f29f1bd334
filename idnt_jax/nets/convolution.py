"""Convolution: XLA's own on accelerators, matrix products on a CPU.

XLA's CPU convolutions, above all their weight gradients, run far below the speed of its matrix
products.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.nets.cpu_convolution.products import convolve

he_normal = nn.initializers.he_normal()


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
            y = convolve(x, kernel, self.stride, padding, (height, width), pool)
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
