"""Each annotator's accuracy, with an interval, and who is no better than chance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from idnt_jax.crowd import MISSING, Crowd

INTERVAL = 0.95
#: The probabilities' own error in an accuracy, for each unit of mean p(1 − p). Set on real crowds.
MODEL_ERROR = 0.35
#: Nobody is flagged on fewer labels than this.
MIN_LABELS_TO_FLAG = 10
#: A flagged annotator's informedness is surely under this: 0 is guessing, and 1 is perfect.
MAX_INFORMEDNESS = 0.4
#: It is also this far under the crowd's, since estimates scatter where the classes are unclear.
BELOW_THE_CROWD = 0.12
#: And their interval reaches this close to chance, as a share of the way from there to perfect.
NEAR_CHANCE = 0.05


@dataclass(frozen=True, eq=False)
class AnnotatorScores:
    """Arrays of shape [R]. Accuracy and chance are NaN for an annotator without labels."""

    n_annotations: np.ndarray
    #: How many labels checked against a known truth would say as much.
    n_effective: np.ndarray
    accuracy: np.ndarray
    low: np.ndarray
    high: np.ndarray
    #: The accuracy of giving the same mix of answers without looking at the items.
    chance: np.ndarray
    no_better_than_chance: np.ndarray
    #: The expected share of all annotations that is right.
    crowd_accuracy: float
    #: For ratings: how far above the items' expected rating they rate, on average.
    shift: np.ndarray | None = None


class GroupScores(NamedTuple):
    """An entry for each annotator and each group in which they labelled something."""

    annotator: np.ndarray
    group: np.ndarray
    n_annotations: np.ndarray
    accuracy: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _expected_right(crowd: Crowd, log_posterior: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each annotator's accuracy, effective sample size, and that size less the model's error.

    By the missing-information principle, not knowing the truth costs Σ p(1 − p) / (a(1 − a))
    labels at an accuracy of a. So labels that nothing confirms or contradicts add nothing. The
    probabilities p also err together, and more labels do not average that out.
    """
    right = np.exp(np.minimum(log_posterior[crowd.item, crowd.label], 0), dtype=np.float64)
    n, n_right, doubt = (
        np.bincount(crowd.annotator, own, crowd.n_annotators)
        for own in (None, right, right * (1 - right))
    )
    smoothed, divisor = (n_right + 0.5) / (n + 1), np.maximum(n, 1)
    variance = smoothed * (1 - smoothed)
    size = np.maximum(n - doubt / variance, 0)
    shared = np.square(MODEL_ERROR * doubt / divisor) / variance
    return n_right / divisor, size, size / (1 + size * shared)


def _jeffreys(accuracy: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, ...]:
    from scipy.special import betaincinv

    shape = (size * accuracy + 0.5, size * (1 - accuracy) + 0.5)
    return tuple(betaincinv(*shape, (1 + side * INTERVAL) / 2) for side in (-1, 1))


def _with_interval(
    crowd: Crowd, log_posterior: np.ndarray, undiscounted: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """Each annotator's accuracy, its lower and upper end, and their effective sample size."""
    accuracy, n_effective, size = _expected_right(crowd, log_posterior)
    low, high = _jeffreys(accuracy, size)
    if undiscounted is not None:
        accuracy, n_effective, _ = _expected_right(crowd, undiscounted)
    return accuracy, np.minimum(low, accuracy), np.maximum(high, accuracy), n_effective


def score_by_group(
    crowd: Crowd, log_posterior: np.ndarray, undiscounted: np.ndarray | None = None
) -> GroupScores:
    """Score an annotator's work in each group as if it were an annotator's of its own."""
    assert crowd.by is not None
    group, width = crowd.by.code[crowd.item], len(crowd.by.names)
    grouped = group != MISSING
    pairs, pair, n = np.unique(
        crowd.annotator[grouped] * np.int64(width) + group[grouped],
        return_inverse=True,
        return_counts=True,
    )
    parts = replace(
        crowd,
        item=crowd.item[grouped],
        annotator=pair,
        label=crowd.label[grouped],
        annotators=pairs,
    )
    accuracy, low, high, _ = _with_interval(parts, log_posterior, undiscounted)
    who = pairs // width

    def deviations(values: np.ndarray) -> np.ndarray:
        return values - np.bincount(who, n * values)[who] / np.bincount(who, n)[who]  # type: ignore[no-any-return]

    # The calibrated probabilities, which allow for answers that err together, tell better where
    # someone is strong. But they blur by how much, so the level and the size stay as they were.
    plain, pattern = deviations(accuracy), deviations(_expected_right(parts, log_posterior)[0])
    size = np.sqrt((n @ np.square(plain) + 1e-12) / (n @ np.square(pattern) + 1e-12))
    accuracy = (accuracy - plain + size * pattern).clip(0, 1)
    low, high = np.minimum(low, accuracy), np.maximum(high, accuracy)
    return GroupScores(who, pairs % width, n, accuracy, low, high)


def score_annotators(
    crowd: Crowd, log_posterior: np.ndarray, undiscounted: np.ndarray | None = None
) -> AnnotatorScores:
    """Score each annotation by the probability that it is right.

    The discount blurs the differences between annotators, so they are compared without it, and
    without the model's error, which moves them all alike. Their intervals allow for both.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(crowd.annotator, values, crowd.n_annotators)

    n = np.bincount(crowd.annotator, minlength=crowd.n_annotators)
    accuracy, low, high, n_effective = _with_interval(crowd, log_posterior, undiscounted)
    log_posterior, divisor = (
        log_posterior if undiscounted is None else undiscounted,
        np.maximum(n, 1),
    )

    posterior = np.exp(log_posterior)
    chance = total(posterior.mean(0, dtype=float)[crowd.label]) / divisor
    crowd_accuracy = float(n @ accuracy / max(crowd.n_annotations, 1))
    # Failing to beat chance is not enough: the labels must also rule out being any good, and
    # being as good as the crowd, which may itself be close to chance on a hard task.
    least = np.minimum(_jeffreys(accuracy, n_effective)[0], accuracy)
    near_chance, shift = least <= chance + NEAR_CHANCE * (1 - chance), None
    if crowd.scale is None:
        informedness, margin = _informedness(crowd, posterior, accuracy, n_effective)
    else:  # A rater who is always a step off is seldom right, and still tells the items apart.
        shift, informedness = _shift_and_correlation(crowd, posterior @ crowd.scale)
        margin, near_chance = 2 / np.sqrt(divisor), informedness < MAX_INFORMEDNESS
    typical = n @ informedness / max(crowd.n_annotations, 1)
    ceiling = np.clip(typical - BELOW_THE_CROWD, NEAR_CHANCE, MAX_INFORMEDNESS)
    flagged = (n >= MIN_LABELS_TO_FLAG) & near_chance & (informedness + margin < ceiling)

    accuracy[n == 0] = chance[n == 0] = np.nan
    shift = None if shift is None else np.where(n == 0, np.nan, shift)
    low[n == 0], high[n == 0] = 0, 1
    return AnnotatorScores(
        n, n_effective, accuracy, low, high, chance, flagged, crowd_accuracy, shift
    )


def _shift_and_correlation(crowd: Crowd, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each rater's answers with the `expected` ratings [N] of their items, [R]."""
    assert crowd.scale is not None
    n = np.maximum(np.bincount(crowd.annotator, minlength=crowd.n_annotators), 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(crowd.annotator, values, len(n)) / n  # type: ignore[no-any-return]

    given, due = crowd.scale[crowd.label], expected[crowd.item]
    x, y = (own - mean(own)[crowd.annotator] for own in (given, due))
    return mean(given - due), mean(x * y) / np.sqrt(mean(x * x) * mean(y * y) + 1e-12)


def _informedness(
    crowd: Crowd, posterior: np.ndarray, accuracy: np.ndarray, n_effective: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far an annotator's answers follow the class, and the margin of error of that, [R].

    With two classes it is Youden's sensitivity + specificity − 1, which is the same however rare a
    class is, and is 0 for someone who always gives one answer.
    """
    from scipy import sparse

    def mean_by_annotator(columns: np.ndarray, width: int) -> sparse.csr_array:
        share = 1 / np.bincount(crowd.annotator).astype(np.float32)[crowd.annotator]
        return sparse.csr_array((share, (crowd.annotator, columns)), (crowd.n_annotators, width))

    classes = mean_by_annotator(crowd.item, crowd.n_items) @ posterior
    answers = mean_by_annotator(crowd.label, crowd.n_classes)
    variety = np.maximum(1 - np.square(classes).sum(1), 1e-6)
    informedness = (accuracy - (answers * classes).sum(1)) / variety
    # Where a class is rare, only its few items tell. The last term covers those who never vary.
    telling = np.maximum(n_effective * variety, 1e-6)
    spread = np.maximum(1 - (answers * answers).sum(1), 0)
    return informedness.clip(-1, 1), 2 * np.sqrt(spread / telling) + 3 / telling
