"""A judge's leaning to the left or the right side of a pair, whatever is shown there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from idnt_jax.crowd import Crowd

#: A judge is named if their leaning is this large, and this many standard errors from none.
NOTABLE, PROOF = 0.15, 3.0
_ROUNDS = 5


class Leaning(NamedTuple):
    """Both are [R]."""

    #: From −1 to 1: the share of answers that go to the left (or right) side blindly.
    size: np.ndarray
    is_notable: np.ndarray


def _choices(crowd: Crowd) -> np.ndarray:
    """[M]: 1 for the first of the pair, −1 for the second, and 0 for anything else."""
    worth = [{"first": 1.0, "second": -1.0}.get(str(name), 0.0) for name in crowd.classes]
    return np.array(worth)[crowd.label]  # type: ignore[no-any-return]


def find_leaning(crowd: Crowd) -> Leaning:
    """How much more often each judge takes the left side than the others take what was there.

    So a left side that really is better shows no leaning. A leaning within one standard error is
    taken for none, which settles it where all judges see a pair in the same order.
    """
    assert crowd.side is not None
    choice, side, r = _choices(crowd), crowd.side.astype(float), crowd.n_annotators
    n = np.maximum(np.bincount(crowd.annotator, np.abs(side), r), 1)
    n_others, size = np.maximum(crowd.labels_per_item[crowd.item] - 1, 1), np.zeros(r)
    for _ in range(_ROUNDS):
        fair = choice - side * size[crowd.annotator]
        others = (np.bincount(crowd.item, fair)[crowd.item] - fair) / n_others
        excess = side * (choice - others)
        mean, square = (np.bincount(crowd.annotator, own, r) / n for own in (excess, excess**2))
        error = np.sqrt((square - mean**2 + 1 / n) / n)
        size = (size + np.sign(mean) * np.clip(np.abs(mean) - error, 0, 0.95)) / 2
    return Leaning(size, (np.abs(size) >= NOTABLE) & (np.abs(mean) >= PROOF * error))


def leaning_weights(crowd: Crowd) -> np.ndarray:
    """[M], the chance that an answer was a judgement.

    A judge who takes one side blindly with probability λ, and else either side half the time, has
    judged (1 − λ) / (1 + λ) of the answers for that side, and all of the others.
    """
    if crowd.side is None:
        return np.ones(crowd.n_annotations, np.float32)
    blind = np.maximum(find_leaning(crowd).size[crowd.annotator] * crowd.side * _choices(crowd), 0)
    return ((1 - blind) / (1 + blind)).astype(np.float32)  # type: ignore[no-any-return]
