"""A spike whose width follows each layer: prior annealing, after Sun, Xiong and Liang (2021).

The published spike is so narrow that it pulls only on weights that are near 0 already.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from idnt_jax.core.priors import SpikeAndSlab


class AnnealedSpike(NamedTuple):
    """A kernel's spike has the variance `of_initial` / fan-in + `of_current` × mean(w²)."""

    #: False leaves the weights under the slab alone.
    on: ArrayLike
    of_initial: ArrayLike
    of_current: ArrayLike


def layer_prior(weights: Array, prior: SpikeAndSlab, spike: AnnealedSpike) -> SpikeAndSlab:
    """The prior of one array of weights, whose last axis is its layer's outputs.

    Its spike is never narrower than that of `prior`, which biases and scales keep.
    """
    if jnp.ndim(weights) < 2:
        return prior
    fan_in = weights.size // weights.shape[-1]
    mean_square = jax.lax.stop_gradient(jnp.square(weights).mean())
    variance = jnp.divide(spike.of_initial, fan_in) + spike.of_current * mean_square
    narrower_than_slab = jnp.minimum(variance, prior.slab_variance / 2)
    return replace(prior, spike_variance=jnp.maximum(narrower_than_slab, prior.spike_variance))
