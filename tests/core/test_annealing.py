from functools import partial

import jax
import numpy as np
import pytest
from scipy.stats import norm

from idnt_jax.core.annealing import AnnealedSpike, layer_prior
from idnt_jax.core.posterior import log_posterior
from idnt_jax.core.priors import SpikeAndSlab

PRIOR = SpikeAndSlab(0.2, 1e-4, 0.5)
_random = np.random.default_rng(0)
LAYER = {"kernel": _random.normal(0, 0.1, (5, 4)), "bias": _random.normal(0, 0.02, 4)}
#: Without answers, the posterior is the prior.
log_prior = partial(log_posterior, np.zeros((1, 2)), np.array([-1]))


def parts(weights, variance):
    return 0.2 * norm.pdf(weights, 0, 0.5**0.5), 0.8 * norm.pdf(weights, 0, np.sqrt(variance))


def test_a_kernels_spike_follows_its_weights_and_is_held_fixed_in_the_gradient():
    kernel, bias = LAYER["kernel"], LAYER["bias"]
    variance = np.array([[2 * np.mean(row**2) + 0.1 * np.mean(kernel**2)] for row in kernel])
    value, gradient = jax.jit(jax.value_and_grad(log_prior))(
        LAYER, (), PRIOR, spike=AnnealedSpike(True, 2.0, 0.1)
    )
    slab, spike = parts(kernel, variance)
    expected = np.log(slab + spike).sum() + np.log(sum(parts(bias, 1e-4))).sum()
    assert value == pytest.approx(expected, rel=1e-5)
    pull = -kernel * (slab / 0.5 + spike / variance) / (slab + spike)
    np.testing.assert_allclose(gradient["kernel"], pull, rtol=1e-4)


@pytest.mark.parametrize("on", [False, True])
def test_without_width_it_is_the_published_prior(on):
    annealed = log_prior(LAYER, (), PRIOR, spike=AnnealedSpike(on, 0.0, 0.0))
    assert annealed == pytest.approx(float(log_prior(LAYER, (), PRIOR, spike=on)), rel=1e-5)


def test_the_spike_stays_between_the_published_one_and_the_slab():
    kernel = np.array([[0.0, 0.0], [0.1, -0.1], [30.0, 30.0]])
    variance = layer_prior(kernel, PRIOR, AnnealedSpike(True, 1.0, 0.0)).spike_variance
    np.testing.assert_allclose(variance, [[1e-4], [0.01], [0.25]], rtol=1e-6)
