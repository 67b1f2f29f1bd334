"""Simulated crowds whose true τ(x) is known."""

from functools import cache

import jax
import numpy as np
import pytest

import idnt_jax as idnt
from idnt_jax.nets.mlp import MLP
from tests.crowds import answers_of, item_dependent, thinned

pytestmark = pytest.mark.slow
METHODS = ["idnt", "idnt-cf"]


@cache
def fitted(kind, method, classes=3, per_item=3, constant=False):
    data = item_dependent(kind, 3000, classes, per_item)
    settings = idnt.Settings(epochs=20, transition={"constant": constant})
    return data, idnt.fit(data.answers, data.x, method=method, settings=settings)


def accuracy(data, result):
    return (result.labels.label == data.truth).mean()


def error(data, tau):
    return np.abs(tau - data.tau).max(-1).mean()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("kind", "classes"), [("experts", 2), ("pulled", 3), ("corners", 3)])
def test_it_learns_the_dependence_and_the_labels_gain(kind, classes, method):
    (data, result), (_, flat) = (fitted(kind, method, classes, constant=c) for c in (False, True))
    plain = flat.transition(data.x)
    assert (plain == plain[0]).all()
    assert error(data, result.transition(data.x)) < 0.45 * error(data, plain)
    assert accuracy(data, result) > accuracy(data, flat) + 0.005


@pytest.mark.parametrize("method", METHODS)
def test_a_pull_that_the_first_classifier_learnt_is_fitted_again_under_a_better_one(method):
    stages = [
        set(fitted(kind, method, 3, constant=False)[1].history.stage)
        for kind in ("pulled", "constant")
    ]
    assert ["transition again" in own for own in stages] == [True, False]


@pytest.mark.parametrize("method", METHODS)
def test_constant_mistakes_get_constant_matrices(method):
    data, result = fitted("constant", method, 3, constant=False)
    assert (
        result.summary["method_facts"]["kept_terms"] == result.summary["depend_on_the_item"] == []
    )
    assert error(data, result.transition()) < 0.03


@pytest.mark.parametrize(("kind", "classes"), [("experts", 2), ("pulled", 3), ("constant", 3)])
def test_the_posterior_covers_the_truth(kind, classes):
    data, result = fitted(kind, "idnt-cf", classes, constant=False)
    low, high = np.quantile(result.transition(data.x[:300], draws=200), [0.05, 0.95], axis=0)
    assert 0.8 <= ((low <= data.tau[:300]) & (data.tau[:300] <= high)).mean() <= 0.97


def test_the_fit_is_near_the_peak_of_the_log_posterior_and_most_of_psi_is_pruned():
    _, result = fitted("experts", "idnt-cf", 2, constant=False)
    tau, facts = result.transition_model, result.summary["method_facts"]
    at = jax.jit(tau.log_posterior)
    for factor in (0.7, 1.4):
        units = jax.tree.map(lambda own, factor=factor: own * factor, tau.params["units"])
        assert at(tau.params | {"units": units}) < at(tau.params) - 5
    assert "skill by units" in facts["kept_terms"]
    included = np.concatenate([own.ravel() for own in jax.tree.leaves(tau.inclusion["psi"])])
    assert 0 < (included >= 0.5).mean() == pytest.approx(facts["kept_weights"])
    assert facts["kept_weights"] < 0.5
    for weights, chances in zip(*map(jax.tree.leaves, (tau.params, tau.inclusion)), strict=True):
        assert not weights[np.asarray(chances) < 0.5].any()


def test_sole_labels_show_who_is_an_expert():
    (data, result), (_, flat) = (fitted("experts", "idnt", 3, 1, own) for own in (False, True))
    assert accuracy(data, result) > accuracy(data, flat) + 0.01


@pytest.mark.parametrize("rare", [0.5, 0.05])
def test_algorithm_1_keeps_careful_sole_labels_against_weak_features(rare):
    random = np.random.default_rng(0)
    truth = (random.random(2000) < rare).astype(int)
    x = random.normal(size=(2000, 6)) + 0.4 * truth[:, None]
    answers = thinned(random, answers_of(random, truth, np.full(8, 0.99), 2), 1)
    labels = idnt.fit(answers, x, method="idnt", settings=idnt.Settings(epochs=20)).labels.label
    assert min((labels[truth == k] == k).mean() for k in (0, 1)) > 0.85


@pytest.mark.parametrize("method", METHODS)
def test_what_the_classifier_misses_does_not_explain_good_sole_labels_away(method):
    """In one corner the classes change places, which a linear classifier cannot follow."""
    random = np.random.default_rng(0)
    looks = random.integers(2, size=4000)
    x = np.c_[2.5 * looks, np.zeros((4000, 2))] + random.normal(size=(4000, 3))
    truth = looks ^ (x[:, 1:] > 0.5).all(1)
    answers = np.full((4000, 5), -1)
    answers[np.arange(4000), random.integers(5, size=4000)] = truth ^ (random.random(4000) < 0.05)
    results = [
        idnt.fit(answers, x, method=method, backbone=MLP(hidden=()), settings=settings)
        for settings in (idnt.Settings(epochs=9, transition={"constant": c}) for c in (False, True))
    ]
    varying, flat = ((own.labels.label == truth).mean() for own in results)
    assert results[0].summary["method_facts"]["instance_gain"] is not None
    assert varying >= flat - 0.002


def test_features_that_tell_nothing_of_the_class_still_show_who_is_good():
    data = item_dependent("experts", 3000, 3, 3)
    result = idnt.fit(data.answers, data.x[:, 3:], settings=idnt.Settings(epochs=3))
    assert accuracy(data, result) > accuracy(data, idnt.fit(data.answers)) + 0.03


def test_a_hundred_classes_and_annotators_with_few_labels():
    """The matrices are too many to hold whole."""
    random = np.random.default_rng(0)
    truth, x = random.integers(100, size=2000), random.normal(size=(2000, 4))
    answers = answers_of(random, truth, np.where(x[:, :1] > 0, 0.95, 0.3) * np.ones(500), 100)
    settings = idnt.Settings(epochs=3, cross_fitting={"folds": 2})
    result = idnt.fit(thinned(random, answers, 4), x, settings=settings)
    right = result.transition(x[:100], annotators=[0])[np.arange(100), 0, truth[:100], truth[:100]]
    assert right[x[:100, 0] > 0].mean() > right[x[:100, 0] < 0].mean() + 0.35
    assert all(
        own.size <= 16_000 for own in jax.tree.leaves(result.transition_model.params["units"])
    )
