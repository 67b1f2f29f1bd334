import jax
import numpy as np
import pytest

from idnt_jax.core.annotators import (
    Strengths,
    log_likelihood,
    pool_annotators,
    pool_raters,
    tables_of,
)
from idnt_jax.core.counts import expected_counts
from idnt_jax.crowd import Crowd
from tests.crowds import blobs, ratings

both_regimes = pytest.mark.parametrize("with_cells", [True, False])
STRENGTHS = Strengths(10.0, 5.0, 80.0)


def pooled(counts, scale=None, credit=1.0):
    shares = counts.total.sum(0) / counts.total.sum()
    if scale is None:
        return pool_annotators(counts, shares, STRENGTHS, credit)
    return pool_raters(counts, shares, STRENGTHS, scale)


def log_transitions(counts, scale, annotators, credit=1.0):
    return tables_of(jax.device_get(jax.jit(pooled)(counts, scale, credit)), annotators)


def count(crowd, posterior, with_cells=True, n_annotators=6):
    codes = crowd.item, crowd.annotator, crowd.label
    return expected_counts(posterior.astype(np.float32), *codes, n_annotators, with_cells)


def random_case(seed):
    """Items count for more or less than 1, as gold and sole labels do."""
    random = np.random.default_rng(seed)
    posterior = random.dirichlet(np.ones(4), 40) * random.uniform(0, 3, (40, 1))
    return blobs(n=40, classes=4, per_item=3, seed=seed).crowd, posterior


@both_regimes
@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_brute_force(with_cells, seed):
    crowd, posterior = random_case(seed)
    table = np.zeros((6, 4, 4))
    for i, r, label in zip(crowd.item, crowd.annotator, crowd.label, strict=True):
        table[r, :, label] += posterior[i]
    wrong, counts = table * (1 - np.eye(4)), count(crowd, posterior, with_cells)
    expected = (table.sum(2), np.einsum("rkk->rk", table), wrong.sum(1), wrong.sum(0), wrong)
    for found, value in zip(counts[: 4 + with_cells], expected, strict=False):
        np.testing.assert_allclose(found, value, atol=1e-4)


@pytest.mark.parametrize(
    ("with_cells", "scale"), [(True, None), (False, None), (True, np.float32([0, 1, 2, 4]))]
)
def test_rows_are_distributions_and_the_likelihood_is_their_weighted_product(with_cells, scale):
    likelihood = jax.jit(lambda c, *a: log_likelihood(pooled(c, scale), *a[:3], 40, a[3]))
    for seed in range(3):
        crowd, posterior = random_case(seed)
        counts = count(crowd, posterior, with_cells)
        tables = np.asarray(log_transitions(counts, scale, np.arange(6)))
        np.testing.assert_allclose(np.exp(tables).sum(2), 1, atol=1e-5)
        weight, expected = np.linspace(0.2, 1, 120, dtype=np.float32), np.zeros((40, 4))
        np.add.at(expected, crowd.item, weight[:, None] * tables[crowd.annotator, :, crowd.label])
        found = likelihood(counts, crowd.item, crowd.annotator, crowd.label, weight)
        np.testing.assert_allclose(found, expected, atol=1e-4)


@both_regimes
def test_many_labels_recover_the_annotators_and_a_newcomer_is_typical(with_cells):
    data = blobs(n=6000, per_item=6)
    counts = count(data.crowd, np.eye(3)[data.truth], with_cells, n_annotators=7)
    accuracy = np.einsum("rkk->r", np.exp(log_transitions(counts, None, np.arange(7)))) / 3
    np.testing.assert_allclose(accuracy, [*data.accuracy, data.accuracy.mean()], atol=0.02)


def test_a_raters_shift_and_slope_are_recovered_from_few_ratings():
    crowd, truth, means = ratings(n=60, annotators=6, per_item=6)
    scale = np.arange(7, dtype=np.float32)
    tables = np.exp(log_transitions(count(crowd, np.eye(7)[truth]), scale, np.arange(6)))
    assert np.abs(means - scale)[:, 2:5].mean() > 0.4
    assert np.abs(tables @ scale - means)[:, 2:5].mean() < 0.15


def test_a_rater_who_often_guesses_keeps_a_peak_and_gets_a_floor():
    random, truth = np.random.default_rng(0), np.arange(1400) % 7
    answers = np.tile(truth[:, None], 6)
    answers[:, 0] = np.where(random.random(1400) < 0.5, random.integers(7, size=1400), truth)
    counts = count(Crowd.from_matrix(answers), np.eye(7)[truth])
    guesser, careful = np.exp(log_transitions(counts, np.arange(7, dtype="f4"), np.arange(2)))
    assert np.diagonal(guesser).mean() == pytest.approx(0.5 + 0.5 / 7, abs=0.08)
    assert guesser[np.triu_indices(7, 3)].mean() == pytest.approx(0.5 / 7, abs=0.02)
    assert careful[0, 4:].sum() < 0.02


def test_whoever_saw_one_class_is_taken_to_be_as_good_on_the_others():
    truth = np.arange(300) // 100
    answers = np.where(truth[:, None] == np.arange(6) % 3, truth[:, None], -1)
    belief = 0.9 * np.eye(3)[truth] + 0.1 / 3
    counts = count(Crowd.from_matrix(answers), belief)
    credited, plain = (np.exp(log_transitions(counts, None, 0, credit)) for credit in (1.0, 0.0))
    assert credited[1, 0] == pytest.approx(0.1 / 3, abs=0.02) and plain[1, 0] > 0.2
