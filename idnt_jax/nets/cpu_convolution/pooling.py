"""2×2 max pooling without select-and-scatter, which is slow on a CPU."""

import jax
import jax.numpy as jnp

from idnt_jax.nets.cpu_convolution.fusion import unfused


def _corners(x: jax.Array) -> list[jax.Array]:
    return [x[:, i, :, j] for i in (0, 1) for j in (0, 1)]


@jax.custom_vjp
def max_pool(x: jax.Array) -> jax.Array:
    """[rows, 2, columns, 2, ...] to [rows, columns, ...]. A tie's gradient goes to the first."""
    a, b, c, d = _corners(x)
    return jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d))


def _forward(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    best = max_pool(x)
    a, b, c, _ = _corners(x)
    winner = jnp.where(a == best, 0, jnp.where(b == best, 1, jnp.where(c == best, 2, 3)))
    return best, winner.astype(jnp.int8)


def _to_winners(winner: jax.Array, gradient: jax.Array) -> jax.Array:
    corner = jnp.arange(4, dtype=jnp.int8).reshape(1, 2, 1, 2, *[1] * (gradient.ndim - 2))
    return jnp.where(winner[:, None, :, None] == corner, gradient[:, None, :, None], 0)


max_pool.defvjp(_forward, lambda winner, gradient: (unfused(_to_winners, winner, gradient),))
