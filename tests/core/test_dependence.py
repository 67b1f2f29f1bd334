import jax
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import betabinom

from idnt_jax.core.dependence import echo_log_likelihood


@pytest.mark.parametrize("rate", [0.03, 0.2])
def test_the_urn_reaches_the_best_mixture_of_beta_binomials(rate):
    random, n, concentration = np.random.default_rng(0), 8, 1 / rate - 1
    ones = random.binomial(
        n, random.beta(*np.where(random.random(500) < 0.4, [[9], [1]], [[1], [9]]))
    )

    def loss(point):
        share, *chances = expit(point)
        parts = [
            betabinom.pmf(ones, n, concentration * p, concentration * (1 - p)) for p in chances
        ]
        orders = betabinom.pmf(ones, n, 1e7, 1e7) * 2**n
        return -np.log((share * parts[0] + (1 - share) * parts[1]) / orders).sum()

    item, place = np.divmod(np.arange(500 * n), n)
    label = (place < ones[item]).astype(int)
    seen = np.where(label, place, place - ones[item])
    given = np.float32(np.c_[n - ones, ones]), item, label, np.float32(seen), np.float32(place)
    found = jax.jit(echo_log_likelihood)(np.float32(rate), *given)
    assert found == pytest.approx(-minimize(loss, [0, 2, -2]).fun, abs=0.3)
