import jax
import numpy as np
import pytest
from scipy.stats import norm

from idnt_jax.core.posterior import log_posterior
from idnt_jax.core.priors import SpikeAndSlab

RNG = np.random.default_rng(0)
PRIOR = SpikeAndSlab(0.1, 0.01, 2.0)
NETWORK = {"psi1": RNG.normal(0, 0.3, (3, 2)), "psi2": RNG.normal(0, 0.3, 4)}
REGRESSION = (RNG.normal(size=(3, 4, 2)), RNG.normal(size=(4, 4, 1)))
ROWS = RNG.dirichlet(np.ones(4), (6, 3))
ANSWERS = RNG.integers(-1, 4, (6, 3))
compiled = jax.jit(log_posterior, static_argnames="prior")


@pytest.mark.parametrize("spike", [True, False])
def test_the_log_posterior_equals_brute_force(spike):
    expected = sum(np.log(ROWS[i, r, y]) for (i, r), y in np.ndenumerate(ANSWERS) if y >= 0)
    for weight in np.concatenate([leaf.ravel() for leaf in NETWORK.values()]):
        slab = norm.pdf(weight, scale=2**0.5)
        expected += np.log(0.1 * slab + 0.9 * norm.pdf(weight, scale=0.1) if spike else slab)
    expected += sum(norm.logpdf(leaf, scale=0.7**0.5).sum() for leaf in REGRESSION)
    actual = compiled(np.log(ROWS), ANSWERS, NETWORK, REGRESSION, PRIOR, 0.7, spike)
    assert actual == pytest.approx(expected, rel=1e-5)


def test_a_missing_annotation_gives_no_value_and_no_gradient():
    missing = ANSWERS < 0
    rows = np.where(missing[..., None], -np.inf, np.log(ROWS))
    value, gradient = jax.value_and_grad(compiled)(rows, ANSWERS, {}, {})
    assert missing.any() and np.isfinite(value)
    np.testing.assert_array_equal(gradient, ANSWERS[..., None] == np.arange(4))


def test_without_the_spike_the_gradient_is_weight_decay():
    weights = np.array([0.0, 1e-3, 5.0])
    gradient = jax.grad(compiled, 2)(np.log(ROWS), ANSWERS, weights, {}, spike=False)
    np.testing.assert_allclose(gradient, -weights / 0.5, rtol=1e-6)
