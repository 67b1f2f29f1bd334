import numpy as np
import pytest

from idnt_jax.core.two_part import two_part_log_probs
from idnt_jax.methods.cross_fitted import annotator_model
from idnt_jax.methods.cross_fitted.annotator_model import AnnotatorModel, Answers
from tests.crowds import blobs


@pytest.fixture(params=["own confusions", "pooled only"])
def regime(request, monkeypatch):
    if request.param == "pooled only":
        monkeypatch.setattr(annotator_model, "MAX_CELLS", 0)


def random_case(seed):
    crowd = blobs(n=40, classes=4, per_item=3, seed=seed).crowd
    posterior = np.random.default_rng(seed).dirichlet(np.ones(4), 40).astype(np.float32)
    return crowd, posterior


@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_brute_force(regime, seed):
    crowd, posterior = random_case(seed)
    table = np.zeros((6, 4, 4))
    for i, r, label in zip(crowd.item, crowd.annotator, crowd.label, strict=True):
        table[r, :, label] += posterior[i]
    wrong, counts = table * (1 - np.eye(4)), Answers(crowd).count(posterior)
    expected = (table.sum(2), np.einsum("rkk->rk", table), wrong.sum(1), wrong.sum(0))
    for found, value in zip(counts[:4], expected, strict=True):
        np.testing.assert_allclose(found, value, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_rows_are_distributions_and_the_likelihood_is_their_product(regime, seed):
    crowd, posterior = random_case(seed)
    model = AnnotatorModel.from_counts(Answers(crowd).count(posterior))
    tables = model.log_transition(np.arange(6))
    np.testing.assert_allclose(np.exp(tables).sum(2), 1, atol=1e-5)
    terms, expected = tables[crowd.annotator, :, crowd.label], np.zeros((40, 4))
    np.add.at(expected, crowd.item, terms)
    np.testing.assert_allclose(model.terms(crowd.annotator, crowd.label), terms, atol=1e-5)
    np.testing.assert_allclose(model.log_likelihood(Answers(crowd)), expected, atol=1e-4)


def test_many_labels_recover_the_annotators_and_a_newcomer_is_typical(regime):
    data = blobs(n=6000, per_item=6)
    counts = Answers(data.crowd).count(np.eye(3, dtype=np.float32)[data.truth])
    model = AnnotatorModel.from_counts(counts.for_annotators(np.array([*range(6), -1])))
    accuracy = np.exp(model.right).mean(1)
    np.testing.assert_allclose(accuracy, [*data.accuracy, data.accuracy.mean()], atol=0.02)


def test_the_two_part_link_moves_only_the_wrong_answers():
    random = np.random.default_rng(0)
    base, effects = random.dirichlet(np.ones(4), (2, 4)), random.normal(size=(2, 4, 4))
    weights = base * np.exp(effects) * (1 - np.eye(4))
    right = base * np.eye(4)
    expected = right + (1 - right.sum(2, keepdims=True)) * weights / weights.sum(2, keepdims=True)
    found = np.exp(two_part_log_probs(np.log(base), effects))
    np.testing.assert_allclose(found, expected, atol=1e-5)
