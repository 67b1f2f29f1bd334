import numpy as np
import pytest
from scipy.special import log_softmax

from idnt_jax.methods.calibration import Reweighing, fit_pool
from idnt_jax.reproduction.scoring import calibration_error

RANDOM = np.random.default_rng(0)
LOGITS = 2 * RANDOM.normal(size=(5000, 4)).astype(np.float32)
TRUTH = (LOGITS + RANDOM.gumbel(size=LOGITS.shape)).argmax(1)
VOTES = np.float32(RANDOM.multinomial(3, 0.05 + 0.8 * np.eye(4)[TRUTH]))


def reweighed(posterior, power, n_gold=300):
    gold = slice(n_gold)
    fitted = Reweighing.on_gold([posterior[gold]] * 2, VOTES[gold], TRUTH[gold], power)
    return fitted([posterior] * 2, VOTES)


def ece(log_posterior):
    return calibration_error(np.exp(log_posterior.max(1)), log_posterior.argmax(1) == TRUTH)


def test_a_pool_finds_the_temperature_and_ignores_noise():
    opinions = log_softmax(np.stack([LOGITS / 2, RANDOM.permutation(LOGITS)]), 2)
    evidence, spread = np.float32(-30 * (1 - np.eye(4)[TRUTH])), np.repeat([np.inf, 1], [2, 4])
    point = fit_pool(opinions, evidence, np.zeros(6), spread, limits=(0, 8))
    np.testing.assert_allclose(point[:2], [2, 0], atol=0.1)


@pytest.mark.parametrize("power", ["temper", "cool"])
def test_gold_repairs_overconfidence_without_changing_a_label(power):
    sharp = log_softmax(3 * LOGITS, 1)
    repaired = reweighed(sharp, power)
    assert ece(repaired) < 0.06 < 0.15 < ece(sharp)
    np.testing.assert_array_equal(repaired.argmax(1), sharp.argmax(1))
    np.testing.assert_allclose(np.exp(repaired).sum(1), 1, atol=1e-5)


def test_control_questions_never_raise_the_confidence():
    timid = log_softmax(LOGITS / 3, 1)
    assert (reweighed(timid, "cool").max(1) <= timid.max(1) + 1e-5).all()
    assert ece(reweighed(timid, "temper")) < ece(timid) / 2


def test_gold_can_say_that_the_vote_is_better():
    useless = log_softmax(RANDOM.permutation(LOGITS), 1)
    right = reweighed(useless, "relabel", n_gold=50).argmax(1) == TRUTH
    assert right.mean() > (VOTES.argmax(1) == TRUTH).mean() - 0.08
