"""Anchor points: the items whose class a warmed classifier is sure of."""

import numpy as np

from idnt_jax.crowd import Crowd


def select_anchors(log_probs: np.ndarray, threshold: float, share: float) -> np.ndarray:
    """Mark the items [n] over `threshold`, and the most confident `share` of each predicted class.

    A threshold alone starves: at an error rate ρ, a calibrated model's confidence ends near 1 − ρ.
    """
    predicted, confidence = log_probs.argmax(1), log_probs.max(1)
    order = np.lexsort((-confidence, predicted))
    sizes = np.bincount(predicted)
    rank = np.empty(len(order), int)
    rank[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[predicted[order]]
    return (confidence > np.log(threshold)) | (rank < share * sizes[predicted])  # type: ignore[no-any-return]


def error_rate(crowd: Crowd, anchors: np.ndarray, classes: np.ndarray) -> float:
    """The share of the anchors' annotations that differ from their class (`classes` is [N])."""
    _, index = crowd.annotations_of(anchors)
    wrong = crowd.label[index] != classes[crowd.item[index]]
    return float(wrong.mean()) if len(wrong) else 0.0


def log_confusions(crowd: Crowd, anchors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The log share of each answer by class [K, K] among the anchors, smoothed."""
    _, index = crowd.annotations_of(anchors)
    counts = np.ones((crowd.n_classes, crowd.n_classes), np.float32)
    np.add.at(counts, (classes[crowd.item[index]], crowd.label[index]), 1)
    return np.log(counts / counts.sum(1, keepdims=True))  # type: ignore[no-any-return]
