"""How far annotators agree with each other."""

from __future__ import annotations

import numpy as np

from idnt_jax.crowd import Crowd


def krippendorff_alpha(crowd: Crowd) -> float:
    """1 - observed / expected disagreement: 1 is perfect and 0 is chance.

    For ratings it is the ordinal alpha, in which two classes differ by the squared distance between
    their mid-ranks. Otherwise any two differ by 1.

    Only items with two or more labels count. The result is NaN when there are none, or when all
    of their labels are the same. Time and memory follow the number of annotations.
    """
    paired = crowd.labels_per_item[crowd.item] >= 2
    item, label = crowd.item[paired].astype(np.int64), crowd.label[paired]
    n = len(item)
    per_class = np.bincount(label).astype(np.float64)
    expected = float(n) ** 2 - per_class @ per_class
    if expected == 0:
        return float("nan")
    if crowd.scale is not None:
        rank = (per_class.cumsum() - (per_class + n) / 2)[label]
        on_item = crowd.labels_per_item[item]
        within = np.square(rank - np.bincount(item, rank)[item] / on_item) * on_item / (on_item - 1)
        return float(1 - (n - 1) * within.sum() / (n * rank @ rank))
    cell, votes = np.unique(item * crowd.n_classes + label, return_counts=True)
    on_item = crowd.labels_per_item[cell // crowd.n_classes]
    observed = np.sum(votes * (on_item - votes) / (on_item - 1))
    return float(1 - (n - 1) * observed / expected)
