"""A spike and slab for whole groups of weights, whose slabs take their widths from the data.

Both formulas rest on Laplace's approximation with a diagonal Fisher information F, by which a
weight of prior variance v has the posterior variance 1 / (F + 1/v). See MacKay, "Bayesian
Interpolation" (1992). The weights [..., P] in each of the P columns share one v.
"""

import chex
import jax.numpy as jnp
from jax import Array


def slab_variance(weights: Array, fisher: Array, variance: Array, thrift: float = 1.0) -> Array:
    """One step towards the v [P] that makes the data likeliest: Σ w² / Σ vF / (1 + vF).

    The divisor counts the weights that the data determine, each `thrift` times. The v of a column
    that explains no more than chance would falls to 0.
    """
    chex.assert_equal_shape([weights, fisher])
    chex.assert_shape(variance, weights.shape[-1:])
    determined = _by_column(variance * fisher / (1 + variance * fisher))
    return jnp.sqrt(variance * _by_column(jnp.square(weights)) / (thrift * determined + 1e-9))


def log_bayes_factor(weights: Array, fisher: Array, variance: Array) -> Array:
    """log P(data | slab) − log P(data | 0) for each column [P], with `weights` at their peak.

    That is ½ Σ [w² (F + 1/v) − log(1 + vF)].
    """
    chex.assert_equal_shape([weights, fisher])
    fit = jnp.square(weights) * (fisher + 1 / variance)
    return _by_column(fit - jnp.log1p(variance * fisher)) / 2


def _by_column(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1]).sum(0)
