"""With one noisy reading of each weight, Laplace's approximation is exact."""

import numpy as np
from scipy.stats import norm

from idnt_jax.core.slabs import log_bayes_factor, slab_variance

RANDOM = np.random.default_rng(0)
FISHER = RANDOM.uniform(2, 20, (400, 2))
#: The first column's true weights have a variance of 1, and the second's are 0.
SEEN = RANDOM.normal(size=(400, 2)) * [1, 0] + 0.9 * RANDOM.normal(size=(400, 2)) / FISHER**0.5


def peak(variance):
    return SEEN * FISHER / (FISHER + 1 / variance)


def log_evidence(variance):
    return norm.logpdf(SEEN, 0, np.sqrt(variance + 1 / FISHER)).sum(0)


def test_the_bayes_factor_is_the_ratio_of_the_evidences():
    variance = np.array([0.7, 0.2])
    found = log_bayes_factor(peak(variance), FISHER, variance)
    np.testing.assert_allclose(found, log_evidence(variance) - log_evidence(0), rtol=1e-4)


def test_a_slab_takes_the_likeliest_width_and_closes_on_noise():
    variance, grid = np.full(2, 0.5), np.linspace(0.5, 1.5, 1001)
    for _ in range(300):
        variance = np.asarray(slab_variance(peak(variance), FISHER, variance)).clip(1e-9)
    best = grid[np.argmax([log_evidence(own)[0] for own in grid])]
    np.testing.assert_allclose(variance, [best, 0], atol=2e-3)
