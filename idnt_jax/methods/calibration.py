"""Fit a pool of opinions: of classifiers on the annotations, and of the model and vote on gold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from idnt_jax.core.calibration import pool, pool_loss
from idnt_jax.methods.logspace import clamp_to_gold

#: How far gold is expected to move the weights of the model and the vote, and a class's offset.
GOLD_SPREADS = (0.15, 0.5, 0.5)
#: A posterior's share that is spread over all classes, so that no gold label is impossible.
DOUBT = 1e-3


def fit_pool(
    opinions: np.ndarray,
    evidence: np.ndarray,
    centre: np.ndarray,
    spread: np.ndarray,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> np.ndarray:
    """The likeliest point of `pool` under a normal prior. `limits` bound the weights."""
    from scipy.optimize import minimize  # slow to import

    given = jax.device_put((opinions, evidence - evidence.max(1, keepdims=True)))

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = jax.device_get(pool_loss(point.astype(np.float32), *given))
        pull = (point - centre) / np.where(spread > 0, spread, 1) ** 2
        return (loss + pull @ (point - centre) / 2) / len(evidence), (gradient + pull) / len(
            evidence
        )

    bounds = np.array([limits] * len(opinions) + [(-np.inf, np.inf)] * evidence.shape[1])
    bounds[spread == 0] = centre[spread == 0, None]
    options = {"maxiter": 40, "ftol": 1e-6}
    return minimize(objective, centre, jac=True, bounds=bounds, options=options).x.astype(  # type: ignore[no-any-return]
        np.float32
    )


class Reweighing(NamedTuple):
    """A pool of three opinions: a method's posterior, its undiscounted one, and the vote."""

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
        n_classes = votes.shape[1]
        centre = np.append(1.0, np.zeros(2 + n_classes))
        spread, limits = centre / 2, (0.02, 1.0 if power == "cool" else 4.0)
        if power == "relabel":
            spread, limits = np.repeat([0, *GOLD_SPREADS], [1, 1, 1, n_classes]), (-np.inf, np.inf)
        evidence = clamp_to_gold(np.zeros_like(votes), gold)
        return cls(fit_pool(_opinions(posteriors, votes, DOUBT), evidence, centre, spread, limits))

    def __call__(self, posteriors: Sequence[np.ndarray], votes: np.ndarray) -> np.ndarray:
        return np.array(pool(_opinions(posteriors, votes, self.doubt), self.point))


def _opinions(posteriors: Sequence[np.ndarray], votes: np.ndarray, doubt: float) -> np.ndarray:
    floor = np.float32(np.log(max(doubt / votes.shape[1], 1e-37)))
    return np.stack([*(np.logaddexp(own, floor) for own in posteriors), np.log(votes + 0.5)])
