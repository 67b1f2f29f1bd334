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

# Asked for a result in bfloat16, XLA would widen the operands and multiply in float32.
_matmul = partial(jnp.matmul, preferred_element_type=jnp.float32)


def _row_products(first: jax.Array, second: jax.Array) -> jax.Array:
    """`first @ second.mT`. XLA repacks the right operand, so a much smaller one goes there."""
    if 2 * first.shape[-2] <= second.shape[-2]:
        return unfused(jnp.matrix_transpose, _row_products(second, first))
    return jnp.einsum("...im,...jm->...ij", first, second, preferred_element_type=jnp.float32)


def convolve(
    x: jax.Array, kernel: jax.Array, stride: int, padding: int, output: tuple[int, int], pool: bool
) -> jax.Array:
    """The convolution, whose size is `output`, and then if `pool` its 2×2 maxima."""
    size, _, _, features = kernel.shape
    tile = 2 if pool else 1
    height, width = (n // tile for n in output)
    if stride == 1 and (winograd_tile := _winograd_tile(x, size, features, output[0])):
        y = _winograd(x, kernel, padding, (height * tile, width * tile), winograd_tile)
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
    windows = Windows(x.shape[1:3], grid, (np.eye(side),) * 2, (tile * stride,) * 2, padding)
    shifts = [(shift, slack - shift) for shift in range(0, slack + 1, stride)]
    copies = [jnp.pad(kernel, (i, j, (0, 0), (0, 0))) for i in shifts for j in shifts]
    weights = jnp.stack(copies, 3).reshape(side**2 * len(x), -1)
    return _product(windows, None, weights, unfused(jnp.transpose, weights), x)


def _winograd_tile(x: jax.Array, size: int, features: int, height: int) -> tuple[int, int] | None:
    """The output pixels that one window gives. None if the transforms cost more than they save.

    A larger tile takes fewer products and less memory, but magnifies rounding errors, for which
    bfloat16 has no room. Only the height grows, since a wider tile means more passes over memory.
    """
    exact = x.dtype != jnp.bfloat16
    if size == 3 and len(x) >= 16:
        # It also halves each product, and XLA gives a small one only one thread.
        tall = exact and height >= 16 and features * height > 512
        return 8 if tall else 4, 4
    return (5, 5) if size == 5 and len(x) >= 4 and exact else None


def _evaluation(points: int, terms: int) -> np.ndarray:
    """A polynomial's values from its coefficients, [points, terms].

    The points are the tangents of evenly spaced angles, which keeps rounding errors small. They
    come in opposite pairs, which leaves many zeros in the inverse.
    """
    angles, powers = np.pi * np.arange(points)[:, None] / points, np.arange(terms)
    return (np.sin(angles) ** powers * np.cos(angles) ** powers[::-1]).round(15)  # type: ignore[no-any-return]


def _winograd(
    x: jax.Array, kernel: jax.Array, padding: int, output: tuple[int, int], tile: tuple[int, int]
) -> jax.Array:
    """After Lavin and Gray (2016): for an 8×4 tile and a 3×3 kernel, 60 products in place of 288.

    The transforms compute in float32, and store their results in the type of the images.
    """
    size = len(kernel)
    points = [side + size - 1 for side in tile]
    grid = tuple(-(-pixels // side) for pixels, side in zip(output, tile, strict=True))
    interpolation = tuple(np.linalg.inv(_evaluation(n, n)).T.round(10) for n in points)
    windows = Windows(x.shape[1:3], grid, interpolation, tile, padding)
    tiles = Windows(output, grid, tuple(map(_evaluation, points, tile)), tile)
    of_kernel = jnp.asarray(np.kron(*(_evaluation(n, size) for n in points)), jnp.float32)

    def transformed(taps: jax.Array) -> jax.Array:
        return (of_kernel @ taps.reshape(size**2, -1)).reshape(-1, *taps.shape[2:])

    # Transforming twice is quicker than transposing every point's matrix.
    return _product(windows, tiles, transformed(kernel), transformed(kernel.mT), x)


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
