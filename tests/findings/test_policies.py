import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import xlogy

from idnt_jax.findings.policies import is_close


def outcomes(n, lost, won):
    place = np.arange(n)
    return place >= lost, (place < lost) | (place >= lost + won)


@pytest.mark.parametrize("n", [30, 60, 200])
def test_it_is_the_score_test_at_the_constrained_maximum(n):
    for lost, won in np.ndindex(9, 5):

        def misfit(q, lost=lost, won=won):
            return -xlogy([lost, won, n - lost - won], [q + 0.05, q, 0.95 - 2 * q]).sum()

        q = minimize_scalar(misfit, bounds=(0, 0.474), options={"xatol": 1e-9}).x
        z = (lost - won - 0.05 * n) / np.sqrt(n * (2 * q + 0.05 - 0.05**2))
        assert is_close(*outcomes(n, lost, won)) == (z < -1.644854)


@pytest.mark.parametrize(
    ("n", "lead", "least", "most"),
    [
        (20, 0.1, 0, 0.02),
        (55, 0.1, 0, 0.02),
        (400, 0.1, 0, 0),
        (400, 0.05, 0, 0.07),
        (400, 0.01, 0.9, 1),
    ],
)
def test_how_often_a_policy_passes(n, lead, least, most):
    draws = np.random.default_rng(0).multinomial(n, [lead + 0.01, 0.01, 0.98 - lead], 1000)
    assert least <= np.mean([is_close(*outcomes(n, lost, won)) for lost, won, _ in draws]) <= most
