import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from idnt_jax.core.calibration import CORRELATIONS, TO_THE_VOTE, discount, match_shares, pool

RANDOM = np.random.default_rng(0)
PRIOR, EVIDENCE, VOTE = log_softmax(RANDOM.normal(size=(3, 4, 3)), 2).astype(np.float32)


@pytest.mark.parametrize("dependence", [0, 1])
def test_the_discount_is_the_design_effect_and_tempers_only_sole_labels(dependence):
    size = np.float32([0, 1, 2, 30])
    found = np.exp(discount(PRIOR, EVIDENCE, np.exp(VOTE), size, dependence, 0.5))
    scores = PRIOR + EVIDENCE
    np.testing.assert_allclose(found[:2], softmax([scores[0], scores[1] / 2], 1), atol=1e-6)
    for i in (2, 3):
        kept = 1 / (1 + CORRELATIONS[dependence] * (size[i] - 1))
        share, model = TO_THE_VOTE * (1 - kept), softmax(PRIOR[i] + kept * EVIDENCE[i])
        expected = (1 - share) * model + share * np.exp(VOTE[i])
        np.testing.assert_allclose(found[i], expected, atol=1e-6)


def test_a_pool_is_a_weighted_product_and_can_be_shifted_to_any_shares():
    opinions, point = np.stack([PRIOR, VOTE]), np.float32([2, 0.5, 0, 1, -1])
    product = np.exp(PRIOR) ** 2 * np.exp(VOTE) ** 0.5 * np.exp([0, 1, -1])
    expected = product / product.sum(1, keepdims=True)
    np.testing.assert_allclose(np.exp(pool(opinions, point)), expected, atol=1e-6)
    shifted = match_shares(opinions, point, np.float32([0.2, 0.3, 0.5]))
    np.testing.assert_array_equal(shifted[:2], point[:2])
    np.testing.assert_allclose(np.exp(pool(opinions, shifted)).mean(0), [0.2, 0.3, 0.5], atol=0.01)
