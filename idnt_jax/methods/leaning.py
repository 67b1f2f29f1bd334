"""A judge's leaning to the left or the right side of a pair, whatever is shown there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from idnt_jax.crowd import Crowd

#: A judge is named if their leaning is this large, and this many standard errors from none.
NOTABLE, PROOF = 0.15, 3.0
_ROUNDS = 10
#: Beyond this, a rare answer for the other side may be a slip as well as a judgement.
_MOST_WEIGHED = 0.6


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
        kept = np.maximum(1 - np.square(error) / np.maximum(np.square(mean), 1e-12), 0)
        size = (size + np.clip(kept * mean, -1, 1)) / 2
    return Leaning(size, (np.abs(size) >= NOTABLE) & (np.abs(mean) >= PROOF * error))


def leaning_weights(crowd: Crowd) -> np.ndarray:
    """[M], how much an answer says, beside its judge's average answer.

    A judge who takes one side blindly with probability λ gives it (1 + λ) / 2 of their answers.
    Their judgements are spread evenly over both sides, so an answer for that side holds
    1 / (1 + λ) of the average, and one for the other side 1 / (1 − λ).
    """
    if crowd.side is None:
        return np.ones(crowd.n_annotations, np.float32)
    size = find_leaning(crowd).size.clip(-_MOST_WEIGHED, _MOST_WEIGHED)[crowd.annotator]
    return (1 / (1 + size * crowd.side * _choices(crowd))).astype(np.float32)  # type: ignore[no-any-return]
