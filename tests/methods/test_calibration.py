import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from idnt_jax.crowd import Crowd
from idnt_jax.methods.calibration import (
    Reweighing,
    fit_pool,
    pool,
    threshold_for,
)
from idnt_jax.methods.cross_fitted.discount import Discount, opinions_of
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


def test_a_pool_is_a_weighted_product():
    one, other = softmax(LOGITS[:8].reshape(2, 4, 4), 2)
    product = one**2 * other**0.5 * np.exp([0, 1, -1, 0])
    found = pool(np.log([one, other]), np.float32([2, 0.5, 0, 1, -1, 0]))
    np.testing.assert_allclose(np.exp(found), product / product.sum(1, keepdims=True), atol=1e-6)


def opinions_on(answers):
    crowd = Crowd.from_matrix(answers)
    votes = crowd.vote_counts()
    return opinions_of(crowd, votes, np.log(np.full((1, 3), 1 / 3, "f4")), 1.8 * votes, votes, 0.0)


def test_the_discount_is_the_design_effect_and_keeps_a_sole_label():
    own = opinions_on(np.array([[0, -1, -1], [0, 1, -1], [2, 2, 1]]))
    found = Discount(0.5, 0.0, 2.0, 1.0, 0.0, (np.log(0.7), *[0] * 7), None)(own)
    for i, kept in enumerate([1, 2 / 3, 1 / 2]):
        scores = kept * own.evidence[i] + (1 - kept) * 2 * own.log_vote[i]
        np.testing.assert_allclose(found[i], log_softmax(0.7 * scores), atol=1e-5)


def test_dependence_tells_misleading_items_from_independent_mistakes():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=(800, 1))
    independent = np.where(random.random((800, 8)) < 0.62, truth, random.integers(3, size=(800, 8)))
    misled = np.where(
        random.random((800, 8)) < random.beta(0.5, 1.5, (800, 1)), (truth + 1) % 3, truth
    )
    assert opinions_on(independent).dependence < 0.01 < 0.05 < opinions_on(misled).dependence


@pytest.mark.parametrize("classes", [2, 4, 30])
def test_the_default_threshold_passes_as_many_labels_as_are_sure(classes):
    scores = log_softmax(
        6 * np.random.default_rng(0).normal(size=(2000, classes)) ** 3 / classes**0.5, 1
    )
    threshold, (second, first) = threshold_for(scores, 0.9), np.sort(scores)[:, -2:].T
    passing, sure = (first - second > np.log(threshold)).sum(), (first >= np.log(0.9)).sum()
    assert threshold >= 9 and 0.95 * sure <= passing <= sure
