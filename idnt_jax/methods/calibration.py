"""What gold labels add to any method's confidence, and the threshold that suits a confidence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idnt_jax.methods.logspace import clamp_to_gold, lead, log_sum, normalise, spread_sample

#: How far gold is expected to move the weight of a posterior or of the vote, and a class's offset.
MODEL_SPREAD, GOLD_SPREAD = 0.25, 0.5
#: A posterior's share that is spread over all classes, so that no gold label is impossible.
DOUBT = 1e-3


def threshold_for(log_posterior: np.ndarray, sure: float) -> float:
    """The whole Ω that no more labels pass than have a confidence of `sure`.

    With many classes, the doubt is spread so thinly that an unsure label can have a high ratio.
    """
    margins = np.sort(lead(log_posterior))[: (log_posterior.max(1) < np.log(sure)).sum()]
    return float(np.ceil(np.exp(margins.max(initial=np.log(sure / (1 - sure))))))


def pool(opinions: np.ndarray, point: np.ndarray) -> np.ndarray:
    """log softmax(Σⱼ weightⱼ · opinionsⱼ + offset) for [J, N, K]. `point` has J + K numbers."""
    weights, offset = np.split(point.astype(np.float32), [len(opinions)])
    return normalise(np.tensordot(weights, opinions, 1) + offset)


def with_shares(opinions: np.ndarray, point: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
    """The point with the offsets under which the pool predicts these shares [K] on average."""
    sample, point = opinions[:, spread_sample(*opinions.shape[1:])], point.copy()
    for _ in range(15):
        point[len(opinions) :] += log_shares - np.log(np.exp(pool(sample, point)).mean(0) + 1e-9)
    return point


def fit_pool(
    opinions: np.ndarray,
    evidence: np.ndarray,
    centre: np.ndarray,
    spread: np.ndarray,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> np.ndarray:
    """The point that maximises Σᵢ log Σₖ poolᵢₖ · exp(evidenceᵢₖ) under a normal prior."""
    from scipy.optimize import minimize  # slow to import

    evidence, count = evidence - evidence.max(1, keepdims=True), len(evidence)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        prior = pool(opinions, point)
        total = log_sum(prior + evidence)
        excess = np.exp(prior) - np.exp(prior + evidence - total[:, None])
        gradient = np.append(np.tensordot(opinions, excess), excess.sum(0))
        pull = (point - centre) / np.where(spread > 0, spread, 1) ** 2
        loss = pull @ (point - centre) / 2 - total.sum(dtype=float)
        return loss / count, (gradient + pull) / count

    bounds = np.array([limits] * len(opinions) + [(-np.inf, np.inf)] * evidence.shape[1])
    bounds[spread == 0] = centre[spread == 0, None]
    found = minimize(objective, centre, jac=True, bounds=bounds, options={"maxiter": 40}, tol=1e-6)
    return found.x.astype(np.float32)  # type: ignore[no-any-return]


class Reweighing(NamedTuple):
    """What gold adds: a pool of a method's posterior, its undiscounted one, and the vote."""

    #: Their weights, and an offset for each class.
    point: np.ndarray
    doubt: float = DOUBT

    @classmethod
    def on_gold(
        cls, posteriors: Sequence[np.ndarray], votes: np.ndarray, gold: np.ndarray, power: str
    ) -> Reweighing:
        """Fit on the rows [n, K] of gold items. `power` is what the gold labels may do.

        They "relabel" by moving the model, the vote and the offsets. Otherwise only the exponent
        of the posterior moves, which keeps its labels: up or down to "temper", down to "cool".
        """
        centre = np.append([1.0], np.zeros(2 + votes.shape[1]))
        spread, limits = centre * GOLD_SPREAD, (0.02, 1.0 if power == "cool" else 4.0)
        if power == "relabel":
            spread, limits = np.full(len(centre), GOLD_SPREAD), (-np.inf, np.inf)
            spread[:2] = MODEL_SPREAD
        evidence = clamp_to_gold(np.zeros_like(votes), gold)
        return cls(fit_pool(_pooled(posteriors, votes, DOUBT), evidence, centre, spread, limits))

    def __call__(self, posteriors: Sequence[np.ndarray], votes: np.ndarray) -> np.ndarray:
        return pool(_pooled(posteriors, votes, self.doubt), self.point)


def _pooled(posteriors: Sequence[np.ndarray], votes: np.ndarray, doubt: float) -> np.ndarray:
    floor = np.float32(np.log(max(doubt / votes.shape[1], 1e-37)))
    return np.stack([*(np.logaddexp(own, floor) for own in posteriors), np.log(votes + 0.5)])
