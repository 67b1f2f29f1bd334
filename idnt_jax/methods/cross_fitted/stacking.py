"""Weigh out-of-fold classifiers by the held-out likelihood of the annotations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from idnt_jax.crowd import Crowd
from idnt_jax.methods.logspace import log_sum, normalise, spread_sample

MAX_WEIGHT = 8.0
#: Standard deviations of the log vote shares. Up to the first, annotators' bias could explain the
#: imbalance; from the second, it is taken to be real.
EVEN_SPREAD, UNEVEN_SPREAD = 0.25, 0.40


def evenness_of(crowd: Crowd) -> float:
    """How far, from 0 to 1, to pull the class shares towards equal.

    A classifier and a posterior that feed each other amplify any class that annotators favour, and
    the likelihood cannot tell that bias from a real imbalance. So a slight imbalance is discounted.
    """
    votes = np.bincount(crowd.label, 1 / crowd.labels_per_item[crowd.item], crowd.n_classes)
    spread = np.log(votes + 1).std(ddof=1)
    return float(np.interp(spread, [EVEN_SPREAD, UNEVEN_SPREAD], [1, 0]))


def class_shares(
    posterior: np.ndarray, evenness: float = 0.0, pseudo_count: float = 1.0
) -> np.ndarray:
    shares = (posterior.sum(0, dtype=float) + pseudo_count) ** (1 - evenness)
    return (shares / shares.sum()).astype(np.float32)  # type: ignore[no-any-return]


class Stacking(NamedTuple):
    """log h = Σ_j weights[j] log h_j + offset. The weights also act as temperatures."""

    weights: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(
        cls,
        predictions: Sequence[np.ndarray],
        likelihood: np.ndarray,
        shares: np.ndarray,
        previous: Stacking | None = None,
    ) -> Stacking:
        """Maximise Σ_i log Σ_k h_ik likelihood_ik, then shift h to predict the class `shares`."""
        rows = spread_sample(len(likelihood), likelihood.shape[1])
        # Classes first: NumPy reduces a short leading axis much faster than a short last one.
        heads = np.stack([prediction[rows].T for prediction in predictions])
        evidence, count = np.ascontiguousarray(normalise(likelihood[rows]).T), len(heads)

        def scores_of(weights: np.ndarray, offset: np.ndarray) -> np.ndarray:
            scores = np.tensordot(weights.astype(np.float32), heads, 1)
            return scores + offset.astype(np.float32)[:, None]  # type: ignore[no-any-return]

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            scores, drift = scores_of(point[:count], point[count:]), point[count:] - np.log(shares)
            prior, prior_total = _softmax(scores)
            posterior, total = _softmax(scores + evidence)
            residual = prior - posterior
            loss = (prior_total - total).sum(dtype=float) + drift @ drift / 2
            gradient = np.append(np.tensordot(heads, residual, 2), residual.sum(1) + drift)
            return loss / len(rows), gradient / len(rows)

        start = np.append(np.full(count, 1 / count), np.log(shares))
        if previous is not None and len(previous.weights) == count:
            start = np.append(*previous)
        bounds = [(0, MAX_WEIGHT)] * count + [(None, None)] * len(shares)
        options = {"maxiter": 30, "ftol": 1e-6}
        point = minimize(objective, start, jac=True, bounds=bounds, options=options).x
        weights, offset = point[:count], point[count:]
        for _ in range(15):
            offset += np.log(shares / (_softmax(scores_of(weights, offset))[0].mean(1) + 1e-9))
        return cls(weights.astype(np.float32), offset.astype(np.float32))

    def log_prior(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        return normalise(sum(map(np.multiply, self.weights, predictions), self.offset))


def _softmax(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities [K, n] and the log of their normaliser [n]."""
    total = log_sum(scores.T)
    return np.exp(np.maximum(scores - total, -50)), total
