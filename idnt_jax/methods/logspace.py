"""Log-probabilities on the host, where shapes vary and compiling would cost more than it saves."""

from collections.abc import Sequence

import numpy as np

from idnt_jax.crowd import MISSING

#: The log-probability left to the other classes of an item whose class is known.
RULED_OUT = -30.0


def clamp_to_gold(scores: np.ndarray, gold: np.ndarray, ruled_out: float = RULED_OUT) -> np.ndarray:
    rows = np.flatnonzero(gold != MISSING)
    scores[rows] = ruled_out
    scores[rows, gold[rows]] = 0
    return scores


def log_sum(scores: np.ndarray) -> np.ndarray:
    """log Σ exp over the last axis."""
    top = scores.max(-1, keepdims=True)
    shifted = scores - top
    return np.log(np.exp(shifted, out=shifted).sum(-1)) + top[..., 0]  # type: ignore[no-any-return]


def normalise(scores: np.ndarray) -> np.ndarray:
    """Log-softmax over the last axis, as float32."""
    return (scores - log_sum(scores)[..., None]).astype(np.float32, copy=False)


def log_mean(log_probs: Sequence[np.ndarray]) -> np.ndarray:
    """The log of the mean of several arrays of probabilities."""
    return np.logaddexp.reduce(log_probs) - np.float32(np.log(len(log_probs)))  # type: ignore[no-any-return]


def lead(scores: np.ndarray) -> np.ndarray:
    """How far the best of each row's scores [N, K] is ahead of the next."""
    second, first = np.partition(scores, -2)[:, -2:].T
    return first - second  # type: ignore[no-any-return]


def mean_loss(log_probs: np.ndarray, labels: np.ndarray) -> float:
    """The mean cross-entropy of hard labels; infinite if there are none."""
    return float(-log_probs[np.arange(len(labels)), labels].mean()) if len(labels) else np.inf


def spread_sample(
    count: int, cells_each: int, budget: int = 400_000, least: int = 2_000
) -> np.ndarray:
    """All of `count` rows, or as many as the budget of cells allows, the same on every call."""
    size = max(budget // cells_each, least)
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))
