import numpy as np
import pytest
from scipy.stats import beta


def scores_of_one(findings_of, n_right, n, certainty=40.0):
    """The scores of an annotator with `n_right` of `n` right, beside a perfect one."""
    truth = np.arange(200) % 2
    answers = np.where(np.arange(200) < n_right, truth, 1 - truth)
    answers[n:] = -1
    return findings_of(np.c_[answers, truth], certainty * np.eye(2)[truth]).annotator_scores


def test_a_known_truth_gives_jeffreys_interval(findings_of):
    scores = scores_of_one(findings_of, 30, 40)
    assert scores.accuracy[0] == pytest.approx(0.75)
    assert (scores.low[0], scores.high[0]) == pytest.approx(beta.interval(0.95, 30.5, 10.5))


def test_an_unsure_posterior_widens_the_interval(findings_of):
    sure, unsure = (scores_of_one(findings_of, 50, 100, certainty) for certainty in (40, 1))
    assert unsure.accuracy[0] == pytest.approx(sure.accuracy[0])
    assert unsure.high[0] - unsure.low[0] > 1.8 * (sure.high[0] - sure.low[0])


def test_no_number_of_doubtful_labels_narrows_the_interval_to_nothing(findings_of):
    truth = np.arange(100_000) % 2
    scores = findings_of(np.c_[truth, truth], np.log(4) * np.eye(2)[truth]).annotator_scores
    assert scores.accuracy == pytest.approx(0.8, abs=1e-4)
    assert (scores.high - scores.low > 2 * 1.9 * 0.35 * 0.8 * 0.2).all()


def test_intervals_cover_the_true_accuracy(simulate):
    accuracies = np.linspace(0.55, 0.9, 300)
    scores = simulate(accuracies, n_items=4000, n_classes=2)[0].annotator_scores
    assert np.mean((scores.low <= accuracies) & (accuracies <= scores.high)) >= 0.93
    assert np.median(scores.high - scores.low) < 0.5


@pytest.mark.parametrize(
    ("n_right", "n", "flagged"),
    [
        (0, 3, False),
        (0, 9, False),
        (6, 12, False),
        (50, 100, True),
        (2, 30, True),
        (66, 100, False),
    ],
)
def test_who_is_flagged(findings_of, n_right, n, flagged):
    assert scores_of_one(findings_of, n_right, n).no_better_than_chance.tolist() == [flagged, False]


def test_always_giving_the_common_class_is_no_better_than_chance(findings_of):
    truth = (np.arange(400) % 5 == 0).astype(int)
    scores = findings_of(np.c_[0 * truth, truth], 40 * np.eye(2)[truth]).annotator_scores
    assert scores.accuracy[0] == pytest.approx(0.8)
    assert scores.no_better_than_chance.tolist() == [True, False]


def test_guessers_are_found_in_a_simulated_crowd(simulate):
    accuracies = np.array([0.85] * 12 + [0.65] * 4 + [0.25] * 4)
    scores = simulate(accuracies, n_items=600, n_classes=4, per_item=5)[0].annotator_scores
    assert scores.no_better_than_chance.tolist() == (accuracies == 0.25).tolist()
