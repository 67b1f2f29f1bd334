"""2×2 max pooling without select-and-scatter, which is slow on a CPU."""

import jax
import jax.numpy as jnp

from idnt_jax.nets.cpu_convolution.fusion import unfused
from idnt_jax.nets.cpu_convolution.rounding import rounded, widened


def _corners(x: jax.Array) -> list[jax.Array]:
    return [widened(x[:, i, :, j]) for i in (0, 1) for j in (0, 1)]


def _largest(x: jax.Array) -> jax.Array:
    a, b, c, d = _corners(x)
    return rounded(jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d)), x.dtype)


def _winners(x: jax.Array) -> jax.Array:
    a, b, c, d = _corners(x)
    upper = jnp.maximum(a, b) >= jnp.maximum(c, d)
    return jnp.where(upper, jnp.where(a >= b, 0, 1), jnp.where(c >= d, 2, 3)).astype(jnp.int8)


def _to_winners(winner: jax.Array, gradient: jax.Array) -> jax.Array:
    corner = jnp.arange(4, dtype=jnp.int8).reshape(1, 2, 1, 2, *[1] * (gradient.ndim - 2))
    spread = jnp.where(winner[:, None, :, None] == corner, widened(gradient)[:, None, :, None], 0)
    return rounded(spread, gradient.dtype)


@jax.custom_vjp
def max_pool(x: jax.Array) -> jax.Array:
    """[rows, 2, columns, 2, ...] to [rows, columns, ...]. A tie's gradient goes to the first."""
    return unfused(_largest, x)


max_pool.defvjp(
    lambda x: (max_pool(x), unfused(_winners, x)),
    lambda winner, gradient: (unfused(_to_winners, winner, gradient),),
)
