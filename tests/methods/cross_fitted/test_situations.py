"""Ordinary situations in which a model of annotators can be wrong and sure of itself."""

from dataclasses import replace

import numpy as np
import pytest

import idnt_jax as idnt
from tests.crowds import answers_of, thinned

N = 900


@pytest.fixture(params=[0, 1])
def random(request):
    return np.random.default_rng(request.param)


def accuracy(result, truth):
    labels = result.labels[result.labels.n_annotations > 0]
    return (labels.label == truth[labels.item]).mean()


def vote(answers, truth):
    found = idnt.Crowd.from_matrix(answers).majority_vote()
    return (found == truth)[found >= 0].mean()


@pytest.mark.parametrize("purity", [1.0, 0.7])
def test_batches_posted_in_folder_order(random, purity):
    truth = np.where(random.random(N) < purity, np.arange(N) * 3 // N, random.integers(3, size=N))
    answers = answers_of(random, truth, [0.85] * 45, 3)
    answers[np.arange(N)[:, None] // 60 != np.arange(45) // 3] = -1
    result = idnt.fit(answers)
    assert accuracy(result, truth) > vote(answers, truth) - 0.01
    assert not result.annotators.no_better_than_chance.any()


def test_rules_that_give_one_class_or_keep_silent():
    random = np.random.default_rng(0)
    truth, says = random.choice(3, N, p=[0.45, 0.3, 0.25]), np.arange(12) % 3
    fires = random.random((N, 12)) < np.where(truth[:, None] == says, 0.5, 0.05)
    answers = np.where(fires, says, -1)
    result = idnt.fit(answers)
    assert accuracy(result, truth) > vote(answers, truth) - 0.01
    assert not result.annotators.no_better_than_chance.any()


def test_cloned_models_count_once_and_are_named(random):
    truth = random.integers(3, size=N)
    people = thinned(random, answers_of(random, truth, [0.92] * 10, 3), 2)
    clones = answers_of(random, answers_of(random, truth, [0.8], 3)[:, 0], [0.98] * 4, 3)
    result = idnt.fit(np.c_[people, clones])
    assert accuracy(result, truth) > vote(np.c_[people, clones[:, :1]], truth) - 0.01
    assert result.summary["copiers"] == [[10, 11, 12, 13]]
    assert result.annotators.copies.fillna("").tolist()[9:11] == ["", "11; 12; 13"]
    assert "4 annotators seem to copy each other" in repr(result)


def test_two_who_hand_in_the_same_guesses(random, tmp_path):
    truth, guesses = random.integers(2, size=(2, N))
    honest = thinned(random, answers_of(random, truth, [0.85] * 30, 2), 2)
    result = idnt.fit(np.c_[honest, guesses, guesses])
    assert accuracy(result, truth) > vote(honest, truth) - 0.03
    assert result.summary["copiers"] == [[30, 31]]
    result.save(tmp_path / "run")
    assert "same answers<span" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.95, 0.05]])
def test_careful_sole_labels_stand_against_weak_features(shares):
    random = np.random.default_rng(0)
    truth = random.choice(2, 1500, p=shares)
    answers = thinned(random, answers_of(random, truth, [0.99] * 8, 2), 1)
    features = random.normal(size=(1500, 6)) + 1.2 * np.eye(6)[0] * truth[:, None]
    right = idnt.fit(answers, features).labels.label == truth
    assert right.mean() > 0.975
    assert right[truth == 1].mean() > 0.9


def test_honest_annotators_are_not_flagged_because_a_class_is_rare(random):
    truth = (random.random(N) < 0.02).astype(int)
    answers = thinned(random, answers_of(random, truth, [0.85] * 10, 2), 3)
    assert not idnt.fit(answers).annotators.no_better_than_chance.any()


def test_constant_answerers_are_flagged_even_as_the_majority(random):
    answers = answers_of(random, random.integers(3, size=N), [0.8] * 10, 3)
    answers[:, :6] = 0
    result = idnt.fit(thinned(random, answers, 3))
    assert result.annotators.no_better_than_chance.tolist() == [True] * 6 + [False] * 4
    assert result.summary["copiers"] == []


def test_sparse_annotators_of_many_classes_do_not_vouch_for_themselves():
    random = np.random.default_rng(0)
    truth = random.integers(30, size=N)
    result = idnt.fit(thinned(random, answers_of(random, truth, [0.6] * 150, 30), 3))
    right = result.labels.label == truth
    assert right[result.labels.confidence.nlargest(100).index].mean() > 0.95
    assert result.labels.confidence.mean() < right.mean() + 0.02


def test_lures_are_noticed_among_many_classes():
    random = np.random.default_rng(0)
    truth, lure = random.integers(40, size=(2, 400, 1))
    misled = (random.random((400, 1)) < 0.6) & (random.random((400, 6)) < 0.6)
    answers = np.where(misled, lure, answers_of(random, truth[:, 0], [0.9] * 6, 40))
    assert idnt.fit(answers).summary["method_facts"]["dependence"] > 0.05


def test_a_rare_class_is_not_swollen_by_stray_votes_and_a_batch_remembers_it():
    random = np.random.default_rng(0)
    truth = (random.random(3000) < 0.03).astype(int)
    answers = answers_of(random, truth, [0.85] * 20, 2)
    result = idnt.fit(thinned(random, answers, 5))
    assert accuracy(result, truth) > 0.985
    # It has 17% of the votes. Without gold, the probabilities are wary of independent annotators.
    assert (result.labels.label == 1).mean() < 0.04 and result.probabilities[1].mean() < 0.1
    assert accuracy(result.correct(thinned(random, answers, 1)), truth) > 0.96


def test_sole_labels_that_nothing_checks_are_not_accepted():
    random = np.random.default_rng(0)
    answers = answers_of(random, random.integers(12, size=N), [0.5] * 10, 12)
    assert not idnt.fit(thinned(random, answers, 1)).labels.accepted.any()


@pytest.mark.parametrize(
    ("first", "reviewers", "sent_on"),
    [
        pytest.param(2, 1, lambda positives: positives == 1, id="ties-are-broken"),
        pytest.param(2, 3, lambda positives: positives > 0, id="a-panel-sees-the-flagged"),
        pytest.param(1, 2, lambda positives: positives > 0, id="sole-flags-are-checked"),
    ],
)
def test_reviewers_who_see_only_the_doubtful_items(first, reviewers, sent_on):
    random = np.random.default_rng(0)
    truth = (random.random(N) < 0.12).astype(int)
    answers = thinned(random, answers_of(random, truth, [0.85] * 10, 2), first)
    reviews = answers_of(random, truth, [0.85] * reviewers, 2)
    answers = np.c_[answers, np.where(sent_on((answers == 1).sum(1))[:, None], reviews, -1)]
    assert accuracy(idnt.fit(answers), truth) > vote(answers, truth) - 0.015


@pytest.mark.parametrize("first", [1, 2])
def test_the_first_answers_choose_which_team_checks_an_item(first):
    random = np.random.default_rng(0)
    truth = (random.random(N) < 0.12).astype(int)
    answers, seniors, juniors = (
        thinned(random, answers_of(random, truth, [0.85] * size, 2), each)
        for size, each in ((10, first), (3, 3 - first), (5, 3 - first))
    )
    doubtful = (answers == 1).sum(1, keepdims=True) == 1
    answers = np.c_[answers, np.where(doubtful, seniors, -1), np.where(doubtful, -1, juniors)]
    assert accuracy(idnt.fit(answers), truth) > vote(answers, truth) - 0.015


def test_folders_with_teams_of_different_sizes():
    random, truth = np.random.default_rng(0), np.arange(N) * 2 // N
    answers, seat = answers_of(random, truth, [0.85] * 50, 2), np.arange(50)
    answers[(np.arange(N)[:, None] // 90 != seat // 5) | (seat % 5 >= 3 + 2 * truth[:, None])] = -1
    assert accuracy(idnt.fit(answers), truth) > vote(answers, truth) - 0.015


def test_many_rules_for_one_class_and_two_for_the_other(random):
    truth, says = random.integers(2, size=N), np.array([0] * 18 + [1] * 2)
    fires = random.random((N, 20)) < np.where(truth[:, None] == says, 0.15 + 0.15 * says, 0.02)
    answers = np.where(fires, says, -1)
    assert accuracy(idnt.fit(answers), truth) > vote(answers, truth) - 0.01


def test_with_gold_models_that_err_alike_do_not_outvote_better_people(random):
    truth = random.integers(4, size=N)
    people = thinned(random, answers_of(random, truth, [0.85] * 8, 4), 2)
    models = answers_of(random, answers_of(random, truth, [0.65], 4)[:, 0], [0.85] * 6, 4)
    gold = np.where(np.arange(N) < 50, truth, -1)
    both, alone = (idnt.fit(answers, gold=gold) for answers in (np.c_[people, models], people))
    assert accuracy(both, truth) > accuracy(alone, truth)
    assert both.annotators.accuracy[:8].min() > both.annotators.accuracy[8:].max()
    assert both.summary["copiers"] == []


def test_labels_bought_for_the_doubtful_items_do_not_swell_a_rare_class(random):
    truth = (random.random(N) < 0.04).astype(int)
    answers = thinned(random, answers_of(random, truth, [0.9] * 12, 2), 2)
    before = idnt.fit(answers)
    asked = before.labels.confidence.rank(method="first").to_numpy()[:, None] <= N // 4
    bought = np.where(asked & (answers[:, :2] < 0), answers_of(random, truth, [0.9] * 2, 2), -1)
    answers[:, :2] = np.maximum(answers[:, :2], bought)
    assert accuracy(idnt.fit(answers), truth) > accuracy(before, truth) - 0.005


def test_an_annotator_who_starts_to_guess_is_flagged_at_once(random):
    result = None
    for week, best in enumerate([0.95, 0.95, 1 / 3]):
        truth = random.integers(3, size=N)
        answers = thinned(random, answers_of(random, truth, [best, 0.85, 0.85, 0.85], 3), 2)
        crowd = replace(idnt.Crowd.from_matrix(answers), items=np.arange(N) + week * N)
        result = idnt.fit(crowd) if result is None else result.correct(crowd)
    assert result.annotators.no_better_than_chance.tolist() == [True, False, False, False]
    assert (result.labels.label == truth).mean() > accuracy(idnt.fit(answers), truth) - 0.02


def test_steady_raters_are_described_and_only_the_guesser_is_flagged(random):
    truth, shifts = random.integers(5, size=(400, 1)), np.array([0, 0, 0, -1, 1])
    answers = np.rint(truth + shifts + random.normal(0, 0.35, (400, 5))).clip(0, 4).astype(int)
    result = idnt.fit(np.c_[answers, random.integers(5, size=400)])
    assert result.summary["ordered"]
    assert result.annotators.no_better_than_chance.tolist() == [False] * 5 + [True]
    np.testing.assert_allclose(result.annotators["shift"][:5], (answers - truth).mean(0), atol=0.1)
    assert "steadily harsh (3)" in repr(result) and "steadily generous (4)" in repr(result)
