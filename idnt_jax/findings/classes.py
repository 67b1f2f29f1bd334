"""How well the final labels are expected to do on each class."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class ClassScores:
    """Arrays of shape [K]. A share of nothing is NaN."""

    count: np.ndarray
    #: The expected share of the items with this label that are of the class.
    precision: np.ndarray
    #: The expected share of the items of the class that have this label.
    recall: np.ndarray


def score_classes(label: np.ndarray, confidence: np.ndarray, sizes: np.ndarray) -> ClassScores:
    """`sizes` [K] is the expected number of items in each class."""
    count, right = (np.bincount(label, weight, len(sizes)) for weight in (None, confidence))
    precision, recall = (right / np.where(n > 1e-6, n, np.nan) for n in (count, sizes))
    return ClassScores(count, precision, np.minimum(recall, 1))
