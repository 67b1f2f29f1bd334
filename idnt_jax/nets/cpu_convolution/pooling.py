"""2×2 max pooling without select-and-scatter, which is slow on a CPU."""

import jax
import jax.numpy as jnp
from jax.lax import bitcast_convert_type as viewed

from idnt_jax.nets.cpu_convolution.fusion import unfused
from idnt_jax.nets.cpu_convolution.rounding import rounded, widened


def _largest(x: jax.Array) -> jax.Array:
    """The bits of each maximum, with its corner's number in the last two, to spare a pass."""
    a, b, c, d = (widened(x)[:, i, :, j] for i in (0, 1) for j in (0, 1))
    upper, lower = jnp.maximum(a, b), jnp.maximum(c, d)
    winner = jnp.where(upper >= lower, jnp.where(a >= b, 0, 1), jnp.where(c >= d, 2, 3))
    return viewed(jnp.maximum(upper, lower), jnp.int32) & ~3 | winner


def _to_winners(marked: jax.Array, gradient: jax.Array) -> jax.Array:
    corner = jnp.arange(4).reshape(1, 2, 1, 2, *[1] * (gradient.ndim - 2))
    won = marked[:, None, :, None] & 3 == corner
    return rounded(jnp.where(won, widened(gradient)[:, None, :, None], 0), gradient.dtype)


@jax.custom_vjp
def max_pool(x: jax.Array) -> jax.Array:
    """[rows, 2, columns, 2, ...] to [rows, columns, ...]. A tie's gradient goes to the first."""
    return _forward(x)[0]


def _forward(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    marked = unfused(_largest, x)
    return rounded(viewed(marked & ~3, jnp.float32), x.dtype), marked


max_pool.defvjp(_forward, lambda marked, gradient: (unfused(_to_winners, marked, gradient),))
