"""Recognise an Optax optimiser, which has no fields to compare, by its updates on a fixed probe."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from idnt_jax.training.step import single_precision

#: The probe takes 2 to a power of steps: enough that a schedule's later turns show.
MIN_DOUBLINGS, MAX_DOUBLINGS = 16, 22
#: Another device, or another version of JAX, rounds differently.
TOLERANCE = 1e-4
#: The gradients repeat after this many steps.
_PERIOD = 61


def probe(optimizer: optax.GradientTransformation, steps: int) -> list[float]:
    """For each of four weights, how far it is moved in step 1, 2, 3-4, 5-8 and on past `steps`."""
    doublings = min(max((steps - 1).bit_length(), MIN_DOUBLINGS), MAX_DOUBLINGS)
    wave = ((np.arange(_PERIOD * 4) * 37 % _PERIOD - 22) / 39).reshape(_PERIOD, 2, 2)
    # Sizes on both sides of any likely clipping.
    wave = (wave * 4.0 ** (np.arange(_PERIOD) % 7 - 3)[:, None, None]).astype(np.float32)
    # No gradient shows the weight decay alone, and a tiny one shows ε.
    table = _tree(wave, wave[:, 0], 0 * wave, 1e-8 * wave[:, 1])
    params = jax.tree.map(lambda x: np.ones(x.shape[1:], np.float32), table)
    update = optax.with_extra_args_support(optimizer).update

    def one(state: Any, step: jax.Array) -> tuple[Any, jax.Array]:
        gradients = jax.tree.map(lambda x: jnp.asarray(x)[step % _PERIOD], table)

        def loss(weights: Any) -> Any:
            shift = optax.tree.sub(weights, params)
            return 1 + optax.tree.vdot(gradients, shift) + optax.tree.vdot(shift, shift)

        extras = {"value": jnp.float32(1), "grad": gradients, "value_fn": loss}
        updates, state = update(gradients, state, params, **extras)
        # Uphill counts double: the direction then shows, and no sum cancels.
        sizes = jax.tree.map(lambda u, g: (abs(u) * (1 + (u * g > 0))).sum(), updates, gradients)
        return state, jnp.stack(jax.tree.leaves(sizes))

    with single_precision(), jax.default_matmul_precision("highest"):
        start = optimizer.init(jax.tree.map(jnp.asarray, params))
        _, sizes = jax.lax.scan(one, start, jnp.arange(1 << doublings))
    sums = np.add.reduceat(np.asarray(sizes, float), [0, *(1 << np.arange(doublings))])
    return [float(f"{size:.7g}") for size in np.nan_to_num(sums, nan=-1, posinf=-1).ravel()]


def _tree(*leaves: np.ndarray) -> dict[str, Any]:
    """Named like a classifier's parameters, for optimisers that treat them by name."""
    layers = [{"kernel": kernel, "bias": bias} for kernel, bias in (leaves[:2], leaves[2:])]
    return {"net": {"backbone": {"Dense_0": layers[0]}, "head": layers[1]}}


def same_updates(first: list[float], second: list[float]) -> bool:
    """Whether two probes agree, over the steps that both took."""
    count = min(len(first), len(second))
    return bool(np.allclose(first[:count], second[:count], TOLERANCE, atol=1e-30))
