"""Anchor points: the items whose class a warmed classifier is sure of."""

import numpy as np

from idnt_jax.core.counts import confusion_counts
from idnt_jax.crowd import Crowd
from idnt_jax.methods.logspace import normalise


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


def anchor_confusions(crowd: Crowd, anchors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """How often each answer was given to the anchors of each class, [K, K]. `classes` is [N]."""
    own = crowd.take(anchors)
    return _counts(own, classes[anchors], np.zeros_like(own.annotator), 1)[0]  # type: ignore[no-any-return]


def _counts(crowd: Crowd, classes: np.ndarray, group: np.ndarray, n_groups: int) -> np.ndarray:
    certain = np.eye(crowd.n_classes, dtype=np.float32)[classes]
    return np.asarray(confusion_counts(certain, crowd.item, group, crowd.label, n_groups))


def error_rate(crowd: Crowd, anchors: np.ndarray, classes: np.ndarray) -> float:
    """The share of the anchors' annotations that differ from their class."""
    counts = anchor_confusions(crowd, anchors, classes).astype(float)
    return float((counts.sum() - counts.trace()) / max(counts.sum(), 1))


def log_confusions(crowd: Crowd, anchors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The log share of each answer by class [K, K] among the anchors, smoothed."""
    return normalise(np.log(anchor_confusions(crowd, anchors, classes) + 1))


def annotator_log_confusions(crowd: Crowd, anchors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The same for each annotator [R, K, K], whose every row starts from K answers of the crowd."""
    own, pooled = crowd.take(anchors), np.exp(log_confusions(crowd, anchors, classes))
    counts = _counts(own, classes[anchors], own.annotator, crowd.n_annotators)
    counts = counts + crowd.n_classes * pooled
    return np.log(counts / counts.sum(2, keepdims=True))  # type: ignore[no-any-return]
