import numpy as np
import pytest

from idnt_jax.crowd import Crowd
from idnt_jax.methods.dependence import annotation_weights, find_copies, measure_dependence
from tests.crowds import answers_of, thinned

N = 800


def copies_in(answers):
    return find_copies(Crowd.from_matrix(answers)).toarray()


@pytest.mark.parametrize("seed", range(3))
def test_copies_share_one_vote_wherever_they_meet(seed):
    random = np.random.default_rng(seed)
    answers = answers_of(random, random.integers(3, size=N), [0.7] + [0.85] * 5, 3)
    answers[:, 1:3] = answers[:, :1]
    answers[: N // 2, 2] = -1
    crowd = Crowd.from_matrix(answers)
    weight = annotation_weights(crowd, find_copies(crowd))
    assert (weight[crowd.annotator > 2] == 1).all()
    np.testing.assert_allclose(np.bincount(crowd.item, weight * (crowd.annotator < 3)), 1, 1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("accuracy", "shares"),
    [
        ([0.99, 0.99, 0.7, 0.7, 0.7, 0.7], [0.5, 0.5]),
        ([0.99] * 6, [0.5, 0.5]),
        ([0.99] * 4 + [0.5] * 2, [0.5, 0.5]),
        ([0.99] * 5 + [0.6], [0.5, 0.5]),
        ([0.98] * 6, [0.98, 0.02]),
    ],
    ids=["two experts", "an easy task", "two guessers", "one outsider", "a rare class"],
)
def test_those_who_agree_because_they_are_right_are_not_copies(seed, accuracy, shares):
    random = np.random.default_rng(seed)
    assert copies_in(answers_of(random, random.choice(2, N, p=shares), accuracy, 2)).max() < 0.5


def test_a_few_shared_items_prove_nothing():
    random = np.random.default_rng(0)
    answers = answers_of(random, random.integers(3, size=N), [0.4] + [0.85] * 5, 3)
    answers[:, 1] = np.where(np.arange(N) < 20, answers[:, 0], -1)
    assert not copies_in(answers).any()


@pytest.mark.parametrize("seed", range(3))
def test_dependence_tells_misleading_items_from_independent_mistakes(seed):
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=N)
    independent = answers_of(random, truth, np.linspace(0.6, 0.9, 20), 3)
    lure = (truth + random.integers(1, 3, N))[:, None] % 3
    misled = np.where(random.random((N, 20)) < random.beta(0.5, 1.5, (N, 1)), lure, truth[:, None])
    low, high = (
        measure_dependence(Crowd.from_matrix(thinned(random, answers, 6)))
        for answers in (independent, misled)
    )
    assert low < 0.1 < 0.99 < high
