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
    """The share of the anchors' annotations that differ from their class. `classes` is [N]."""
    own = crowd.take(anchors)
    return float((own.label != classes[anchors][own.item]).sum() / max(own.n_annotations, 1))
