"""Convolutions of batch-last images, [C, H, W, B], as matrix products.

Every product has one long contiguous axis, and no activation is ever transposed.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.nets.cpu_convolution.fusion import unfused
from idnt_jax.nets.cpu_convolution.pooling import max_pool
from idnt_jax.nets.cpu_convolution.rounding import rounded
from idnt_jax.nets.cpu_convolution.windows import Windows, extract, overlap_add

# With fewer input channels Winograd's transforms cost more than they save.
_WINOGRAD_MIN_CHANNELS = 16
# Asked for a result in bfloat16, XLA would widen the operands and multiply in float32.
_matmul = partial(jnp.matmul, preferred_element_type=jnp.float32)
_row_products = partial(jnp.einsum, "...im,...jm->...ij", preferred_element_type=jnp.float32)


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
    return (max_pool(y) if pool else y).reshape(features, height, width, -1)


def _direct(
    x: jax.Array, kernel: jax.Array, stride: int, padding: int, grid: tuple[int, int], tile: int
) -> jax.Array:
    """One product for a whole tile, with a shifted copy of the kernel for each of its pixels.

    The zeros around the copies are wasted work, but with few channels it is memory that costs.
    """
    slack = (tile - 1) * stride
    side = len(kernel) + slack
    windows = Windows(x.shape[1:3], grid, np.eye(side), tile * stride, padding)
    shifts = [(shift, slack - shift) for shift in range(0, slack + 1, stride)]
    copies = [jnp.pad(kernel, (i, j, (0, 0), (0, 0))) for i in shifts for j in shifts]
    weights = jnp.stack(copies, 3).reshape(side**2 * len(x), -1)
    return _product(windows, None, weights, unfused(jnp.transpose, weights), x)


def _evaluation(terms: int) -> np.ndarray:
    """A polynomial's values at five points and at infinity, from its coefficients.

    Opposite points leave many zeros in the inverse, and reciprocal ones keep rounding errors small.
    """
    finite = np.vander([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2], terms, increasing=True)
    return np.vstack([finite, np.eye(terms)[-1]])


def _winograd(x: jax.Array, kernel: jax.Array, padding: int, output: tuple[int, int]) -> jax.Array:
    """F(4×4, 3×3) of Lavin and Gray (2016): 36 products over the channels in place of 144.

    The transforms compute in float32, and store their results in the type of the images.
    """
    grid = (-(-output[0] // 4), -(-output[1] // 4))
    interpolation = np.linalg.inv(_evaluation(6)).T.round(12)
    windows = Windows(x.shape[1:3], grid, interpolation, 4, padding)

    def transformed(taps: jax.Array) -> jax.Array:
        of_kernel = jnp.asarray(np.kron(_evaluation(3), _evaluation(3)), jnp.float32)
        flat = of_kernel @ taps.reshape(9, -1)
        return flat.reshape(36, *taps.shape[2:])

    # Transforming twice is quicker than transposing all 36 matrices.
    weights = transformed(kernel), transformed(kernel.mT)
    return _product(windows, Windows(output, grid, _evaluation(4), 4), *weights, x)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _product(
    windows: Windows, tiles: Windows | None, weights: jax.Array, transposed: jax.Array, x: jax.Array
) -> jax.Array:
    """`weights.mT` times the `windows` of `x`, laid out as `tiles` if there are any.

    The weights come both ways round, since a transpose that is folded into the product sends XLA
    to a kernel a third as fast.
    """
    return _forward(windows, tiles, weights, transposed, x)[0]


def _forward(
    windows: Windows, tiles: Windows | None, weights: jax.Array, transposed: jax.Array, x: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    patches = extract(windows, x)
    y = _matmul(rounded(transposed, x.dtype), patches.reshape(*weights.shape[:-1], -1))
    if tiles:
        y = overlap_add(tiles, y.reshape(*y.shape[:2], -1, x.shape[3]), x.dtype)
    else:
        y = rounded(y, x.dtype)
    return y, (rounded(weights, x.dtype), patches)


def _backward(
    windows: Windows, tiles: Windows | None, kept: tuple[jax.Array, jax.Array], gradient: jax.Array
) -> tuple[jax.Array, None, jax.Array]:
    weights, patches = kept
    if tiles:
        gradient = extract(tiles, gradient).reshape(*weights.mT.shape[:-1], -1)
    of_weights = _row_products(patches.reshape(*weights.shape[:-1], -1), gradient)
    of_patches = _matmul(weights, gradient).reshape(patches.shape)
    return of_weights, None, overlap_add(windows, of_patches, patches.dtype)


_product.defvjp(_forward, _backward)
