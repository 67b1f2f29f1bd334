"""Each annotator's accuracy, with an interval, and who is no better than chance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from idnt_jax.crowd import Crowd

INTERVAL = 0.95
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


def score_annotators(crowd: Crowd, log_posterior: np.ndarray) -> AnnotatorScores:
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

    posterior = np.exp(log_posterior)
    chance = total(posterior.mean(0, dtype=float)[crowd.label]) / divisor
    crowd_accuracy = float(n_right.sum() / max(crowd.n_annotations, 1))
    # Failing to beat chance is not enough: the labels must also rule out being any good, and
    # being as good as the crowd, which may itself be close to chance on a hard task.
    informedness, margin = _informedness(crowd, posterior, accuracy, n_effective)
    typical = n @ informedness / max(crowd.n_annotations, 1)
    ceiling = np.clip(typical - BELOW_THE_CROWD, NEAR_CHANCE, MAX_INFORMEDNESS)
    near_chance = low <= chance + NEAR_CHANCE * (1 - chance)
    flagged = (n >= MIN_LABELS_TO_FLAG) & near_chance & (informedness + margin < ceiling)

    accuracy[n == 0] = chance[n == 0] = np.nan
    low[n == 0], high[n == 0] = 0, 1
    return AnnotatorScores(n, n_effective, accuracy, low, high, chance, flagged, crowd_accuracy)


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
