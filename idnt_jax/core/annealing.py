"""Prior annealing: a spike whose width follows the weights.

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
    """A weight's spike variance, in multiples of two mean squares of the weights around it."""

    #: False leaves the weights under the slab alone.
    on: ArrayLike
    #: Of the weights that read the same input as it does.
    of_input: ArrayLike
    #: Of its whole kernel.
    of_layer: ArrayLike


def layer_prior(weights: Array, prior: SpikeAndSlab, spike: AnnealedSpike) -> SpikeAndSlab:
    """The prior of one array of weights, whose last axis is its layer's outputs.

    Its spike is never narrower than that of `prior`, which biases and scales keep.
    """
    if jnp.ndim(weights) < 2:
        return prior
    squares = jax.lax.stop_gradient(jnp.square(weights))
    variance = squares.mean(-1, keepdims=True) * spike.of_input + squares.mean() * spike.of_layer
    narrower_than_slab = jnp.minimum(variance, prior.slab_variance / 2)
    return replace(prior, spike_variance=jnp.maximum(narrower_than_slab, prior.spike_variance))
