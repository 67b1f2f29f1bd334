"""The calibration: from the crowd model's posterior to what such answers are worth in real crowds.

It runs on the host, where shapes vary and compiling would cost more than it saves.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.methods.logspace import normalise, spread_sample


class Opinions(NamedTuple):
    """What the crowd model makes of the items, [N, K], and what tells how far to believe it."""

    log_prior: np.ndarray
    evidence: np.ndarray
    log_vote: np.ndarray
    #: [N, 1], the number of answers, in which copies count once.
    size: np.ndarray
    #: [N, 8]: 1; 1 / size; a sole label; how much more the annotators agree on the item's class
    #: than on others; 1 / √annotators; the share of answers against; ratings; `explained`.
    signs: np.ndarray
    #: The correlation that is left between two answers to an item, given its class.
    dependence: float
    #: The share of the classes' variance that the prior explains.
    explained: float


def opinions_of(
    crowd: Crowd,
    counted: np.ndarray,
    log_prior: np.ndarray,
    evidence: np.ndarray,
    trusted: np.ndarray,
    explained: float,
) -> Opinions:
    """`counted` and `trusted` [N, K] are the votes, plain and weighted by skill."""
    scores, total = log_prior + evidence, counted.sum(1, keepdims=True)
    label, size = scores.argmax(1)[:, None], np.maximum(total, 1)
    rows = np.flatnonzero(total > 1.5)
    rows = rows[spread_sample(len(rows), crowd.n_classes)]
    shares, others = counted[rows] / size[rows], size[rows] - 1
    agreeing = shares * np.maximum(counted[rows] - 1, 0) / others
    usual = (agreeing.sum() + 1) / (len(rows) + 2)
    by_class = (agreeing.sum(0) + 2 * usual) / (shares.sum(0) + 2)
    clear = np.log(by_class / (1 - by_class) * (1 - usual) / usual).clip(-3, 3)

    posterior = np.exp(normalise(scores[rows]))
    confusion = posterior.T @ shares / (posterior.sum(0)[:, None] + 1e-6)
    expected = posterior @ np.square(confusion).sum(1, keepdims=True)
    excess = (others * (agreeing.sum(1, keepdims=True) - expected)).sum()
    dependence = max(float(excess / ((others * (1 - expected)).sum() + 20)), 0)

    against = (total - np.take_along_axis(counted, label, 1)) / size
    few, ratings = crowd.n_annotators**-0.5, crowd.scale is not None
    signs = 1, 1 / size, size < 1.5, clear[label], few, against, ratings, explained
    table = np.hstack(np.broadcast_arrays(*signs), dtype=np.float32)
    return Opinions(log_prior, evidence, np.log(trusted + 0.25), size, table, dependence, explained)


class Discount(NamedTuple):
    """softmax(T · [b · log posterior + (1 − b) · (vote · log vote + prior · log prior)]).

    b = 1 / (1 + ρ (size − 1)) is the design effect of answers with the correlation ρ, and
    T = exp(signs · sharpness).
    """

    correlation: float
    per_dependence: float
    vote: float
    prior: float
    prior_explained: float
    sharpness: Sequence[float]
    #: The confidence from which a label is accepted by default. None leaves that to a fixed Ω.
    sure: float | None

    @classmethod
    def plain(cls, correlation: float, per_dependence: float = 0.0, sole: float = 0.0) -> Discount:
        """One that knows nothing of real crowds, for a run that was not calibrated by them."""
        return cls(correlation, per_dependence, 0.0, 1.0, 0.0, (0, 0, sole, 0, 0, 0, 0, 0), None)

    def __call__(self, own: Opinions) -> np.ndarray:
        correlation = min(self.correlation + self.per_dependence * own.dependence, 1)
        kept = 1 / (1 + np.float32(correlation) * (own.size - 1))
        prior = np.float32(self.prior + self.prior_explained * own.explained)
        rest = np.float32(self.vote) * own.log_vote + prior * own.log_prior
        sharpness = np.exp(own.signs @ np.array(self.sharpness, np.float32))[:, None]
        return normalise(sharpness * (kept * (own.log_prior + own.evidence) + (1 - kept) * rest))
