import jax
import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp
from scipy.stats import norm

import idnt_jax as idnt
from idnt_jax.methods.transition.model import MATRIX_VARIANCE, Anchors, TransitionModel
from idnt_jax.methods.transition.objective import centred
from idnt_jax.methods.transition.terms import best_share
from tests.crowds import answers_of


def model_of(answers, log_prior, params, group=None):
    crowd = idnt.Crowd.from_matrix(answers, log_prior.shape[1])
    codes = crowd.item, crowd.annotator, crowd.label
    data = Anchors(np.arange(len(answers)), log_prior, None, group, *codes)
    variances = jax.tree.map(lambda _: 0.3, {k: v for k, v in params.items() if k != "matrices"})
    return TransitionModel(jax.tree.map(np.float32, params), variances, data=data)


@pytest.mark.parametrize("prior", [None, idnt.SpikeAndSlab(0.1, 0.003, 0.5)])
def test_the_log_posterior_against_brute_force(prior):
    random = np.random.default_rng(0)
    answers, group = random.integers(-1, 3, (301, 2)), random.integers(2, size=301)
    log_prior, ease = log_softmax(random.normal(size=(301, 3)), 1), random.normal(size=2)
    matrices = random.normal(size=(2, 3, 3))
    params = {"matrices": matrices, "groups": {"ease": ease.reshape(1, 1, 1, 2)}}
    model, moved = model_of(answers, log_prior, params, group), random.normal(size=(2, 3, 3))

    log_tau = log_softmax(matrices + moved + ease[group, None, None, None] * np.eye(3), -1)
    evidence = np.einsum("nrkl,nrl->nk", log_tau, answers[..., None] == np.arange(3))
    density = norm.pdf(ease, 0, 0.3**0.5)
    if prior:
        density = 0.1 * norm.pdf(ease, 0, 0.5**0.5) + 0.9 * norm.pdf(ease, 0, 0.003**0.5)
    expected = logsumexp(log_prior + evidence, 1).sum() + np.log(density).sum()
    expected += norm.logpdf(moved, 0, MATRIX_VARIANCE**0.5).sum()
    params = model.params | {"matrices": np.float32(matrices + moved)}
    assert jax.jit(model.log_posterior)(params, prior) == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(model.apply(params, group=group), np.exp(log_tau), atol=1e-6)


def test_with_known_classes_the_draws_spread_as_a_share_does():
    random = np.random.default_rng(0)
    truth = np.arange(6000) % 3
    matrix = np.log(0.1 + 0.7 * np.eye(3))[None]
    model = model_of(
        answers_of(random, truth, [0.8], 3), 30.0 * np.eye(3)[truth] - 30, {"matrices": matrix}
    )
    drawn = np.exp([log_softmax(own["matrices"], -1) for own in model.draws(2000)])
    share = np.exp(matrix)
    np.testing.assert_allclose(drawn.std(0), np.sqrt(share * (1 - share) / 2000), rtol=0.2)


def test_an_annotators_own_terms_average_to_nothing_over_the_work():
    random, work = np.random.default_rng(0), np.array([0.9, 0.1])
    skill, lure = random.normal(size=(2, 1, 1, 4)), random.normal(size=(2, 3, 3, 4))
    found = centred({"units": {"skill": skill}, "inputs": {"pair lure": lure}}, work)
    np.testing.assert_allclose(np.tensordot(work, found["units"]["skill"], 1), 0, atol=1e-12)
    np.testing.assert_allclose(np.diff(found["units"]["skill"], axis=0), np.diff(skill, axis=0))
    assert found["inputs"]["pair lure"] is lure


def test_the_mixtures_share_is_the_likeliest_and_needs_a_gain():
    surplus = np.log([2.0] * 80 + [1e-9] * 20)  # 80 / (1 + w) = 20 / (1 − w)
    share, gain = best_share(surplus)
    assert (share, gain) == pytest.approx((0.6, 80 * np.log(1.6) + 20 * np.log(0.4)))
    assert best_share(np.full(10, 0.1))[0] == 0
