"""Convolutions of batch-last images, [C, H, W, B], as matrix products.

Every product has one long contiguous axis, and no activation is ever transposed.
"""

import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.nets.cpu_convolution.pooling import max_pool
from idnt_jax.nets.cpu_convolution.windows import Windows, extract, overlap_add

# With fewer input channels Winograd's transforms cost more than they save.
_WINOGRAD_MIN_CHANNELS = 16


def convolve(
    x: jax.Array, kernel: jax.Array, stride: int, padding: int, output: tuple[int, int], pool: bool
) -> jax.Array:
    """The convolution, whose size is `output`, and then if `pool` its 2×2 maxima."""
    size, _, channels, features = kernel.shape
    tile = 2 if pool else 1
    height, width = (n // tile for n in output)
    if size == 3 and stride == 1 and channels >= _WINOGRAD_MIN_CHANNELS:
        y = _winograd(x, kernel, padding, (height * tile, width * tile))
        y = y.reshape(features * height, tile, width, tile, -1)
    else:
        y = _direct(x, kernel, stride, padding, (height, width), tile)
        y = y.reshape(1, tile, 1, tile, -1, x.shape[3])
    return (max_pool(y) if pool else y).reshape(features, height, width, -1).astype(x.dtype)


def _direct(
    x: jax.Array, kernel: jax.Array, stride: int, padding: int, grid: tuple[int, int], tile: int
) -> jax.Array:
    """One product for a whole tile, with a shifted copy of the kernel for each of its pixels.

    The zeros around the copies are wasted work, but with few channels it is memory that costs.
    """
    slack = (tile - 1) * stride
    side = len(kernel) + slack
    patches = extract(Windows(x.shape[1:3], grid, np.eye(side), tile * stride, padding), x)
    patches = patches.reshape(side**2 * len(x), -1)
    shifts = [(shift, slack - shift) for shift in range(0, slack + 1, stride)]
    copies = [jnp.pad(kernel, (i, j, (0, 0), (0, 0))) for i in shifts for j in shifts]
    weights = jnp.stack(copies, 3).reshape(len(patches), -1).astype(x.dtype)
    return _product(weights, jax.lax.optimization_barrier(weights.T), patches)


def _evaluation(terms: int) -> np.ndarray:
    """A polynomial's values at five points and at infinity, from its coefficients.

    Opposite points leave many zeros in the inverse, and reciprocal ones keep rounding errors small.
    """
    finite = np.vander([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2], terms, increasing=True)
    return np.vstack([finite, np.eye(terms)[-1]])


def _winograd(x: jax.Array, kernel: jax.Array, padding: int, output: tuple[int, int]) -> jax.Array:
    """F(4×4, 3×3) of Lavin and Gray (2016): 36 products over the channels in place of 144.

    Those products are in the type of the images. The transforms need float32.
    """
    _, _, channels, features = kernel.shape
    grid = (-(-output[0] // 4), -(-output[1] // 4))
    interpolation = np.linalg.inv(_evaluation(6)).T.round(12)
    patches = extract(Windows(x.shape[1:3], grid, interpolation, 4, padding), x)

    def transformed(taps: jax.Array) -> jax.Array:
        of_kernel = jnp.asarray(np.kron(_evaluation(3), _evaluation(3)), jnp.float32)
        flat = of_kernel @ taps.reshape(9, -1)
        return flat.reshape(36, *taps.shape[2:]).astype(x.dtype)

    # Transforming twice is quicker than transposing all 36 matrices.
    weights = transformed(kernel), transformed(kernel.mT)
    tiles = _product(*weights, patches.reshape(36, channels, -1))
    tiles = tiles.reshape(36, features, -1, x.shape[3])
    return overlap_add(Windows(output, grid, _evaluation(4), 4), tiles)


@jax.custom_vjp
def _product(weights: jax.Array, transposed: jax.Array, data: jax.Array) -> jax.Array:
    """`weights.mT @ data`, given the weights both ways round.

    A transpose that is folded into the product sends XLA to a kernel a third as fast.
    """
    return transposed @ data


def _product_backward(
    operands: tuple[jax.Array, jax.Array], gradient: jax.Array
) -> tuple[jax.Array, None, jax.Array]:
    weights, data = operands
    return jnp.einsum("...im,...jm->...ij", data, gradient), None, weights @ gradient


_product.defvjp(
    lambda weights, transposed, data: (transposed @ data, (weights, data)), _product_backward
)
