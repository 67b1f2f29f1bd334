"""The log-posterior of the transition model, equation (12)."""

from typing import Annotated

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from idnt_jax.core.annealing import AnnealedSpike, layer_prior
from idnt_jax.core.priors import (
    DEFAULT_PRIOR,
    SpikeAndSlab,
    gaussian_log_density,
    spike_and_slab_log_density,
)

#: Of A and B, in the authors' code.
REGRESSION_VARIANCE = 0.5


def log_posterior(
    answer_log_probs: Annotated[Array, "[..., K]"],
    answers: Annotated[Array, "[...]"],
    network_weights: chex.ArrayTree,
    regression_weights: chex.ArrayTree,
    prior: SpikeAndSlab = DEFAULT_PRIOR,
    regression_variance: ArrayLike = REGRESSION_VARIANCE,
    spike: ArrayLike | AnnealedSpike = True,
) -> Annotated[Array, "[]"]:
    """Σᵢ log p(θ, i) + log π(θ), the objective of equation (12), a scalar.

    Args:
        answer_log_probs: [..., K], the row of log τ(x) for each annotator and the anchor's class:
            [n, R, K] for a table of anchors, or [M, K] from `answer_log_probs`.
        answers: [...], the class that each annotator gave, or -1 where there is no answer.
        network_weights: The pytree of ψ₁'s and ψ₂'s weights, under the spike and slab (5).
        regression_weights: The pytree of A and B, under the Gaussian (6).
        prior: The spike and slab.
        regression_variance: The Gaussian's variance.
        spike: False puts the network's weights under the slab alone. It may be traced. An
            `AnnealedSpike` also widens the spike to suit each layer.

    Example:
        >>> rows, answers = jnp.log(jnp.array([[0.9, 0.1], [0.5, 0.5]])), jnp.array([0, -1])
        >>> weights = {"kernel": jnp.array([0.5])}
        >>> print(f"{idnt.log_posterior(rows, answers, weights, [], spike=False):.2f}")
        -0.93
    """
    chex.assert_shape(answer_log_probs, (*answers.shape, None))
    given = jnp.take_along_axis(answer_log_probs, jnp.maximum(answers, 0)[..., None], axis=-1)
    log_likelihood = jnp.where(answers >= 0, given[..., 0], 0.0).sum()

    on = spike.on if isinstance(spike, AnnealedSpike) else spike
    chex.assert_rank(jnp.asarray(on), 0)
    log_prior = jnp.zeros(())
    for weights in jax.tree.leaves(network_weights):
        own = layer_prior(weights, prior, spike) if isinstance(spike, AnnealedSpike) else prior
        mixture = spike_and_slab_log_density(weights, own)
        slab = gaussian_log_density(weights, prior.slab_variance)
        log_prior += jnp.where(on, mixture, slab).sum()
    for weights in jax.tree.leaves(regression_weights):
        log_prior += gaussian_log_density(weights, regression_variance).sum()
    return log_likelihood + log_prior
