import numpy as np
import pytest

from idnt_jax.core.annotators import CROWD
from idnt_jax.core.selection import FLOOR, STRATUM_PRIOR, TEAMWORK, selection_clue
from tests.crowds import answers_of, thinned

N = 200


def vote_of(answers):
    counts = (answers[..., None] == np.arange(3)).sum(1) + 1e-9
    return counts / counts.sum(1, keepdims=True)


def clue(answers, say, stratum):
    given = answers >= 0
    arrays = map(np.float32, (given[given], vote_of(answers), say))
    return selection_clue(*np.nonzero(given), answers[given], *arrays, stratum, answers.shape[1])


def by_hand(i, answers, say, stratum):
    vote, others = vote_of(answers), say * (1 - np.eye(N))
    share = others @ vote / others.sum(1)[:, None]
    alike = others * (stratum[:, None] == stratum)
    expected = (alike @ vote + STRATUM_PRIOR * share) / (alike.sum(1)[:, None] + STRATUM_PRIOR)
    had = (answers >= 0).T[answers[i] >= 0] * others[i]
    seen, by_strata, by_chance = (
        had @ shares + CROWD * share[i] + FLOOR for shares in (vote, expected, 0 * vote + share[i])
    )
    leaning = np.log(by_strata / by_chance)
    common = np.median([leaning.min(0), np.zeros(3), leaning.max(0)], 0)
    return np.log(seen / by_strata).sum(0) / len(had) ** TEAMWORK + common * len(had) ** 0.5


def test_specialists_give_the_clue_of_counting_without_each_item():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=N)
    given = random.random((N, 9)) < np.where(truth[:, None] == np.arange(9) % 3, 0.7, 0.1)
    given[0] = False
    answers = np.where(given, answers_of(random, truth, [0.9] * 9, 3), -1)
    arguments = answers, random.random(N), random.choice(3, N)
    expected = [by_hand(i, *arguments) if given[i].any() else np.zeros(3) for i in range(N)]
    np.testing.assert_allclose(clue(*arguments), expected, atol=2e-5)


@pytest.mark.parametrize("each", [3, 9])
def test_habits_give_no_clue_where_items_are_dealt_at_random(each):
    random = np.random.default_rng(0)
    answers = answers_of(random, random.integers(3, size=N), [0.8] * 9, 3)
    answers[:, :3] = 0
    found = clue(thinned(random, answers, each), np.ones(N), np.ones(N, int))
    np.testing.assert_allclose(found, 0, atol=1e-3)
