import numpy as np
import pytest

from idnt_jax.crowd import Crowd
from idnt_jax.methods.copies import annotation_weights, find_copies
from tests.crowds import answers_of

N = 800


def copies_in(answers):
    return find_copies(Crowd.from_matrix(answers))[0].toarray()


@pytest.mark.parametrize("seed", range(3))
def test_copies_share_one_vote_wherever_they_meet(seed):
    random = np.random.default_rng(seed)
    answers = answers_of(random, random.integers(3, size=N), [0.7] + [0.85] * 5, 3)
    answers[:, 1:3] = answers[:, :1]
    answers[: N // 2, 2] = -1
    crowd = Crowd.from_matrix(answers)
    weight = annotation_weights(crowd, find_copies(crowd)[1])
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
def test_gold_shows_who_errs_alike_without_calling_them_copies(seed):
    random = np.random.default_rng(seed)
    truth = random.integers(4, size=N)
    models = answers_of(random, answers_of(random, truth, [0.65], 4)[:, 0], [0.85] * 4, 4)
    crowd = Crowd.from_matrix(np.c_[models, answers_of(random, truth, [0.85] * 3, 4)])
    copies, alike = find_copies(crowd, np.where(np.arange(N) < 60, truth, -1))
    weight = annotation_weights(crowd, alike)
    assert copies.max() < 0.5 and not find_copies(crowd)[1].toarray().any()
    assert weight[crowd.annotator < 4].max() < 0.6 < 0.8 < weight[crowd.annotator >= 4].mean()
