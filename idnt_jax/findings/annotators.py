"""Each annotator's accuracy, with an interval, and who is no better than chance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from idnt_jax.crowd import Crowd

INTERVAL = 0.95
#: Nobody is flagged on fewer labels than this.
MIN_LABELS_TO_FLAG = 10
#: A flagged annotator's whole interval lies below this share of the way from chance to perfect.
MAX_KAPPA_TO_FLAG = 0.4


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


def score_annotators(
    crowd: Crowd, log_posterior: np.ndarray, class_shares: np.ndarray
) -> AnnotatorScores:
    """Score each annotation by the posterior probability p that it is right.

    The interval is Jeffreys', on a sample size reduced by the missing-information principle:
    not knowing the truth costs Σ p(1 − p) / (a(1 − a)) labels at an accuracy of a. So labels
    that nothing confirms or contradicts do not narrow it.
    """
    from scipy.special import betaincinv

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(crowd.annotator, values, crowd.n_annotators)

    right = np.exp(np.minimum(log_posterior[crowd.item, crowd.label], 0), dtype=np.float64)
    n = np.bincount(crowd.annotator, minlength=crowd.n_annotators)
    n_right, divisor = total(right), np.maximum(n, 1)
    accuracy = n_right / divisor
    smoothed = (n_right + 0.5) / (n + 1)
    n_effective = np.maximum(n - total(right * (1 - right)) / (smoothed * (1 - smoothed)), 0)

    shape = (n_effective * accuracy + 0.5, n_effective * (1 - accuracy) + 0.5)
    low = np.minimum(betaincinv(*shape, (1 - INTERVAL) / 2), accuracy)
    high = np.maximum(betaincinv(*shape, (1 + INTERVAL) / 2), accuracy)

    chance = total(class_shares[crowd.label]) / divisor
    crowd_accuracy = float(n_right.sum() / max(crowd.n_annotations, 1))
    # Failing to beat chance is not enough: the labels must also rule out being any good, and
    # being as good as the crowd, which may itself be close to chance on a hard task.
    ceiling = np.minimum(chance + MAX_KAPPA_TO_FLAG * (1 - chance), crowd_accuracy)
    flagged = (n >= MIN_LABELS_TO_FLAG) & (low <= chance) & (high < np.maximum(ceiling, chance))

    accuracy[n == 0] = chance[n == 0] = np.nan
    low[n == 0], high[n == 0] = 0, 1
    return AnnotatorScores(n, n_effective, accuracy, low, high, chance, flagged, crowd_accuracy)
