from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import idnt_jax as idnt
from idnt_jax.crowd import Crowd
from idnt_jax.methods.cross_fitted import recipe as cross_fitted
from idnt_jax.methods.cross_fitted.classifier import Folds
from idnt_jax.methods.cross_fitted.crowd_model import CrowdModel
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import CrossFitting, Settings
from idnt_jax.reproduction.scoring import calibration_error
from idnt_jax.training import shapes
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer
from tests.crowds import blobs

QUICK = CrossFitting(folds=3, rounds=2, round_epochs=3, instance_terms=False)


def fit(crowd, x=None, **choices):
    inputs = None if x is None else Inputs.standardised(x)
    settings = Settings(cross_fitting=replace(QUICK, **choices))
    return cross_fitted.fit(Problem(crowd, inputs, settings=settings), Trainer())


def accuracy(fitted, truth):
    return (fitted.log_posterior.argmax(1) == truth).mean()


def ece(log_posterior, truth):
    return calibration_error(np.exp(log_posterior.max(1)), log_posterior.argmax(1) == truth)


@pytest.mark.parametrize("with_features", [False, True])
def test_data_from_the_model_get_a_wary_confidence_and_with_gold_a_calibrated_one(with_features):
    data = blobs(n=4000, classes=4, per_item=3, spread=2.0)
    x, settings = data.x if with_features else None, idnt.Settings(cross_fitting=vars(QUICK))
    for n_gold in (0, 200):
        gold = dict(enumerate(data.truth[:n_gold])) or None
        labels = idnt.fit(data.crowd, x, gold=gold, settings=settings).labels[n_gold:]
        right = labels.label == data.truth[n_gold:]
        assert 0.8 < right.mean() < 0.97
        assert (labels.accepted & ~right).sum() <= 0.05 * labels.accepted.sum()
        assert labels.confidence.mean() < right.mean() + 0.03
    assert labels.accepted.mean() > 0.3
    assert calibration_error(labels.confidence.to_numpy(), right.to_numpy()) <= 0.03


def test_annotators_who_err_together_lower_the_confidence():
    random, truth = np.random.default_rng(0), np.arange(1500) % 3
    appearance = softmax(2 * np.eye(3)[truth] + 1.5 * random.normal(size=(1500, 3)), 1)
    answers = (random.random((1500, 8, 1)) > appearance.cumsum(1)[:, None]).sum(2).clip(0, 2)
    crowd = Crowd.from_matrix(answers)
    tempered, plain = fit(crowd), fit(crowd, tempering=False)
    assert tempered.facts["dependence"] > 0.05
    assert ece(tempered.log_posterior, truth) < ece(plain.log_posterior, truth) - 0.03
    assert accuracy(tempered, truth) > accuracy(plain, truth) - 0.01


def test_one_label_per_item_and_items_with_none():
    data = blobs(per_item=1)
    data.answers[:60] = -1
    labels = fit(data.crowd, data.x).log_posterior.argmax(1)
    assert (labels == data.truth)[60:].mean() > 0.88
    assert (labels == data.truth)[:60].mean() > 0.85


def test_one_label_per_item_without_features_stands_as_given():
    data = blobs(annotators=40, per_item=1, shares=[0.7, 0.2, 0.1])
    fitted = fit(data.crowd)
    np.testing.assert_array_equal(fitted.log_posterior.argmax(1), data.answers.max(1))
    assert 0.55 < np.exp(fitted.log_posterior.max(1)).mean() < 0.85


@pytest.mark.slow
def test_thousands_of_annotators_with_one_label_each():
    data = blobs(n=1000, per_item=3)
    crowd = replace(
        data.crowd, annotator=np.arange(3000, dtype=np.int32), annotators=np.arange(3000)
    )
    assert accuracy(fit(crowd), data.truth) > (crowd.majority_vote() == data.truth).mean() - 0.02
    assert accuracy(fit(crowd, data.x), data.truth) > 0.95


def test_a_rare_class_is_found_and_not_inflated():
    data = blobs(n=1500, per_item=3, shares=[0.78, 0.19, 0.03])
    labels = fit(data.crowd, data.x).log_posterior.argmax(1)
    assert (labels[data.truth == 2] == 2).mean() > 0.7
    assert (data.truth[labels == 2] == 2).mean() > 0.7


def test_useless_features_give_the_labels_of_no_features():
    data = blobs(per_item=3)
    shuffled = fit(data.crowd, np.random.default_rng(0).permutation(data.x))
    assert not shuffled.facts["features_help"]
    assert (
        shuffled.log_posterior.argmax(1) == fit(data.crowd).log_posterior.argmax(1)
    ).mean() > 0.99


def test_a_folds_prior_does_not_depend_on_its_own_labels():
    data = blobs()
    settings = Settings(cross_fitting=replace(QUICK, round_epochs=1))
    problem = Problem(data.crowd, Inputs.standardised(data.x), settings=settings)
    own, evidence, predictions = problem.folds(3) == 0, 3 * data.crowd.vote_counts(), []
    for given in (evidence, np.where(own[:, None], np.roll(evidence, 1, axis=1), evidence)):
        (folds := Folds(problem, Trainer())).refit(1, np.zeros((1, 3), np.float32), given)
        predictions.append(folds.predictions.values())
    first, second = predictions
    assert len(first) == 2
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a[own], b[own], atol=1e-4)
        assert np.abs(a[~own] - b[~own]).mean() > 0.05


def test_the_closing_epochs_do_not_learn_the_classes_that_check_them():
    data, settings = blobs(), Settings(cross_fitting=replace(QUICK, rounds=1, final_epochs=20))
    contrary = np.where(np.arange(300) < 30, (data.truth + 1) % 3, -1)
    # Each of these items has a feature of its own, by which it could be learnt by heart.
    inputs = Inputs.standardised(np.c_[data.x, np.eye(300, 30, dtype="f4")])
    problem = Problem(data.crowd, inputs, settings=settings, gold=contrary)
    fitted = cross_fitted.fit(problem, Trainer())
    assert (fitted.log_prior.argmax(1) == contrary)[:30].mean() < 0.4
    assert not np.allclose(fitted.held_out, fitted.log_prior, atol=0.1)


def test_copies_of_an_item_stay_in_one_fold_and_one_split():
    problem = Problem(blobs().crowd, groups=np.arange(300) % 50)
    assert (np.ptp(problem.folds(5).reshape(6, 50), axis=0) == 0).all()
    assert not set(problem.train_rows % 50) & set(problem.validation_rows % 50)


def test_crowds_of_many_sizes_share_a_few_programs():
    def fitted(n):
        model = CrowdModel.of(Problem(blobs(n=n, per_item=3).crowd))
        return model.update(model.init(), 3, held_out=True)

    fitted(260)
    compiled = shapes._program.cache_info().misses
    assert [len(fitted(n).evidence) for n in range(270, 340, 7)] == list(range(270, 340, 7))
    assert shapes._program.cache_info().misses == compiled


@pytest.mark.parametrize("scale", [None, np.arange(3.0)])
def test_padding_changes_nothing(monkeypatch, scale):
    crowd = replace(blobs(per_item=3).crowd, scale=scale)
    usual = fit(crowd)
    monkeypatch.setattr("idnt_jax.methods.cross_fitted.crowd_model.padded_size", lambda n, *_: n)
    np.testing.assert_allclose(fit(crowd).log_posterior, usual.log_posterior, atol=1e-4)


def test_an_items_evidence_comes_from_counts_without_its_fold():
    data = blobs(per_item=3)
    model = CrowdModel.of(problem := Problem(data.crowd))
    belief, own = model.init(), problem.folds(5) == 0
    turned = np.where(own[:, None], np.roll(belief, 1, axis=1), belief)
    first, second = (model.update(b, 0, held_out=True).evidence for b in (belief, turned))
    np.testing.assert_allclose(first[own], second[own], atol=1e-5)
    assert np.abs(first - second)[~own].mean() > 0.1
