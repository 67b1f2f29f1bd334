"""The default's running estimate: a prior, an annotator model, and the steps that improve them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from idnt_jax.core import em
from idnt_jax.core.annotators import log_transitions
from idnt_jax.core.calibration import discount, match_shares, pool
from idnt_jax.core.counts import Counts
from idnt_jax.methods.calibration import fit_pool
from idnt_jax.methods.cross_fitted import sole_labels
from idnt_jax.methods.cross_fitted.votes import no_tally, votes_of
from idnt_jax.methods.logspace import log_sum, normalise, spread_sample
from idnt_jax.methods.problem import Fit, Problem

#: The vote's share in the counts makes EM settle quickly, so the number of steps is fixed.
EM_STEPS = 20
#: People forget tags more often than they add them, so the vote anchors a tag only this much.
TAG_ANCHOR = 0.5
#: The final evidence for an item comes from counts without its fold, one of this many.
HELD_OUT_FOLDS = 10
#: Standard deviations of the log vote shares. Up to the first, annotators' bias could explain the
#: imbalance; from the second, it is taken to be real.
EVEN_TO_UNEVEN = (0.25, 0.4)


@dataclass(frozen=True, eq=False)
class Beliefs:
    problem: Problem
    votes: em.Votes
    #: log h, [N, K] or [1, K].
    log_prior: np.ndarray
    #: If h follows the counted class shares: the prior that is moved, and its own shares [K].
    unmoved: tuple[np.ndarray, np.ndarray] | None
    #: None before the first step, when the plain vote stands in for the evidence.
    tally: em.Tally | None = None
    #: The annotators' counts from an earlier batch.
    record: Counts | None = None
    #: The classifiers' weights and the offset that make h, once there are any.
    stacking: np.ndarray | None = None
    #: What the instance terms add to the evidence, [N, K].
    tilt: np.ndarray | None = None
    loss: float = np.nan
    #: The weights [N, K] that the last step counted.
    belief: np.ndarray | None = None

    @classmethod
    def from_votes(cls, problem: Problem, dependence: float) -> Beliefs:
        even = normalise(np.zeros((1, problem.crowd.n_classes)))
        return cls(problem, votes_of(problem, dependence), even, (even, np.exp(even[0])))

    @property
    def has_features(self) -> bool:
        return len(self.log_prior) > 1

    @cached_property
    def _expectation(self) -> tuple[np.ndarray, Any]:
        return jax.device_get(em.e_step(self.votes, self.tally, self.record))  # type: ignore[no-any-return]

    @cached_property
    def evidence(self) -> np.ndarray:
        """log P(the item's annotations | class), [N, K]."""
        if self.tally is None:
            return np.log(np.asarray(self.votes.plain) + np.float32(1e-6))
        found = self._expectation[0]
        return found if self.tilt is None else found + self.tilt

    @cached_property
    def explained(self) -> float:
        """The share of the classes' variance that the prior claims to explain."""
        prior = np.exp(self.log_prior[spread_sample(*self.log_prior.shape)])
        shares = prior.mean(0)
        return float(min(prior.var(0).sum() / max(1 - shares @ shares, 1e-6), 1))

    def posterior(self) -> np.ndarray:
        """Probabilities [N, K], certain for the items whose class is known."""
        scores = normalise(self.problem.with_gold(self.log_prior + self.evidence))
        return np.exp(np.maximum(scores, -50))

    def step(self, counted: np.ndarray | bool = True) -> Beliefs:
        """One round of EM on the items that are `counted` [N]."""
        problem, say, has_record = self.problem, np.asarray(self.votes.say), bool(self.record)
        if self.has_features or has_record:
            say = sole_labels.checked_say(problem, say)
        # The more the features explain, the less the vote has to anchor.
        shares = sole_labels.anchor_shares(problem, (1 - self.explained) ** 2, has_record)
        shares = shares if problem.crowd.tag is None else TAG_ANCHOR * shares
        anchors = np.float32(problem.settings.cross_fitting.anchor * shares)
        votes = self.votes._replace(say=jax.device_put(say * counted))
        given = self.tally or no_tally(problem.crowd), self.log_prior + self.evidence, anchors
        tally, loss, belief = jax.device_get(em.m_step(votes, *given))
        return replace(self, loss=float(loss), belief=belief).with_tally(tally)

    def with_tally(self, tally: em.Tally) -> Beliefs:
        if self.unmoved is None:
            return replace(self, tally=tally)
        log_prior, before = self.unmoved
        seen = np.asarray(tally.classes) + em.SHARE_PRIOR * len(before) * before + 0.5
        return replace(self, tally=tally, log_prior=normalise(log_prior + np.log(seen / before)))

    def restacked(self, predictions: Sequence[np.ndarray]) -> Beliefs:
        """Take as the prior the pool of out-of-fold predictions that best explains the answers."""
        assert self.tally is not None
        voted = np.asarray(self.votes.plain)[self.problem.crowd.labels_per_item > 0].sum(0)
        # A classifier and a posterior that feed each other amplify any class that annotators
        # favour, so a slight imbalance is not believed.
        real = np.interp(np.log(voted + 1).std(ddof=1), EVEN_TO_UNEVEN, [0, 1])
        real = real if self.problem.settings.cross_fitting.even_classes else 1
        shares = np.exp(normalise(real * np.log(np.asarray(self.tally.classes) + em.SHARE_PRIOR)))

        opinions, count = np.stack(predictions), len(predictions)
        rows = spread_sample(*self.evidence.shape)
        evidence = self.problem.with_gold(self.evidence.copy())[rows]
        centre = np.append(np.full(count, 1 / count), np.log(shares))
        spread = np.repeat([np.inf, 1], [count, len(shares)])
        point = fit_pool(opinions[:, rows], evidence, centre, spread, limits=(0, 8))
        point = np.asarray(match_shares(opinions[:, rows], point, shares))
        clue = sole_labels.selection_with_features(self.problem, np.asarray(self.votes.selection))
        votes = self.votes._replace(selection=jax.device_put(clue))
        log_prior = np.array(pool(opinions, point))
        return replace(self, votes=votes, log_prior=log_prior, stacking=point, unmoved=None)

    def gain_from_features(self) -> float:
        """The log-likelihood that the prior adds to its own mean."""
        evidence = self.problem.with_gold(self.evidence.copy())
        flat = np.log(np.exp(self.log_prior).mean(0) + 1e-30)
        return float(
            (log_sum(self.log_prior + evidence) - log_sum(flat + evidence)).sum(dtype=float)
        )

    def log_transition(self, rows: np.ndarray, annotators: np.ndarray) -> np.ndarray:
        """log τ [n, K, K], which is the same for all items."""
        if isinstance(tables := self._expectation[1], np.ndarray):
            return tables[annotators]  # type: ignore[no-any-return]
        return np.array(log_transitions(self.counts, self.votes.scale, annotators))

    @property
    def counts(self) -> Counts:
        assert self.tally is not None
        return self.tally.counts

    def conclude(self) -> Fit:
        """The discounted posterior, from counts in which an item does not vouch for itself."""
        fold, evidence = self.problem.folds(HELD_OUT_FOLDS), np.empty_like(self.evidence)
        log_prior = np.empty_like(evidence)
        for inside in (fold == number for number in range(fold.max() + 1)):
            others = self.step(counted=~inside)
            evidence[inside] = others.evidence[inside]
            log_prior[inside] = np.broadcast_to(others.log_prior, evidence.shape)[inside]
        sole = sole_labels.exponent_with_features(self.explained)
        if not self.has_features:
            say = np.asarray(self.votes.say)
            sole = sole_labels.exponent_without_features(self.problem, say, bool(self.record))
        raw = honest = normalise(log_prior + evidence)
        if self.problem.settings.cross_fitting.tempering:
            given = log_prior, evidence, self.votes.plain, self.votes.size
            honest = np.array(discount(*given, self.votes.dependence, np.float32(sole)))
        return Fit(
            honest,
            log_transition=self.log_transition,
            log_prior=self.log_prior,
            facts={"dependence": float(self.votes.dependence), "sole_exponent": sole},
            undiscounted=raw,
            counts=self.counts,
            # A run that resumes after its last step has only the counts.
            belief=self.step().belief if self.belief is None else self.belief,
            copies=self.problem.copies,
        )
