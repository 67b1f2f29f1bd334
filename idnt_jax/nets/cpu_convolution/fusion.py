"""A fence against XLA's loop fusion."""

from collections.abc import Callable

import jax
import jax.numpy as jnp


def unfused(function: Callable[..., jax.Array], *operands: jax.Array) -> jax.Array:
    """`function(*operands)`, with the operands and the result held in memory.

    On a CPU, XLA fuses producers into a gather or a broadcast and then recomputes them for every
    use, often without vector instructions. It drops optimisation barriers before it fuses, but it
    never fuses across a conditional, and the barrier hides that this one is always true.
    """

    # Operands cross as matrices, or XLA would choose their layout and transpose them inside.
    @jax.jit  # so that the two branches share one trace
    def run(*rows: jax.Array) -> jax.Array:
        return function(*(x.reshape(y.shape) for x, y in zip(rows, operands, strict=True)))

    always = jax.lax.optimization_barrier(jnp.asarray(True))
    matrices = [x.reshape(-1, x.shape[-1]) for x in operands]
    return jax.lax.cond(always, run, lambda *rows: jnp.zeros_like(run(*rows)), *matrices)
