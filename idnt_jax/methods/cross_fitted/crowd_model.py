"""The crowd model: from the answers and a prior, each item's evidence and each annotator's τ."""

from __future__ import annotations

from dataclasses import dataclass

import jax
import numpy as np

from idnt_jax.core import em
from idnt_jax.core.annotators import LEAST_RATE, Strengths
from idnt_jax.core.counts import Counts
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.copies import annotation_weights
from idnt_jax.methods.cross_fitted.prior import PRIOR, Prior
from idnt_jax.methods.cross_fitted.rules import rule_evidence, unvarying
from idnt_jax.methods.leaning import leaning_weights
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Problem
from idnt_jax.training.shapes import compiled, padded, padded_size

#: Beyond this many cells R·K², annotators' own confusions are left out: nearly all would be empty.
MAX_CELLS = 1 << 22
#: The share of its anchor that an item keeps, however much the features explain.
LEAST_ANCHOR = 0.2
_FLAT = np.zeros((1, 1), np.float32)


@dataclass(frozen=True, eq=False)
class CrowdModel:
    """A problem's answers, padded to one of a few sizes and kept on the device."""

    problem: Problem
    votes: em.Votes
    before: em.Tally
    #: [N], the anchor without features, and [N, K], the vote with copies counted once.
    anchor: np.ndarray
    counted: np.ndarray
    #: [M], each answer's weight in that vote, and whether a rule gave it.
    weight: np.ndarray
    is_rule: np.ndarray
    strengths: Strengths

    @classmethod
    def of(
        cls, problem: Problem, prior: Prior = PRIOR, record: em.Tally | None = None
    ) -> CrowdModel:
        """`record` has the counts of earlier batches, and the class shares that they had."""
        crowd, choices, k = problem.crowd, problem.settings.cross_fitting, problem.crowd.n_classes
        weight = leaning_weights(crowd)
        if choices.copies:
            weight *= annotation_weights(crowd, problem.copies[1])
        counted = crowd.vote_counts(weight)
        classified = problem.features is not None
        checked, is_rule, clue = problem.checked.copy(), np.zeros(len(weight), bool), _FLAT
        if choices.selection and crowd.scale is None:
            is_rule, clue = rule_evidence(crowd, counted, classified)
            checked[crowd.item[is_rule]] = True
        # Sole labels count too, or those that were sent on for a check would pass for all of them.
        # But where nothing at all is checked, the labels would only confirm themselves.
        say = np.full(crowd.n_items, checked.any() or record is not None, np.float32)
        if problem.sampled is not None:
            say[problem.sampled] = prior.gold
        # Raters are a step off and people forget tags, so there the plain rule is less of a guide.
        halved = classified or crowd.scale is not None or crowd.tag is not None
        anchor = checked * np.float32(choices.anchor / (1 + halved))

        n, m = padded_size(crowd.n_items + 1, k), padded_size(crowd.n_annotations)
        votes = (
            padded(crowd.item, m, n - 1),
            *(padded(own, m) for own in (crowd.annotator, crowd.label, weight * ~is_rule)),
            padded(_plain_rule(counted, crowd.places), n),
            padded(clue, n) if len(clue) > 1 else clue,
            padded(problem.known, n, MISSING),
            padded(say, n),
            padded(problem.folds(choices.folds).astype(np.int32), n, MISSING),
            crowd.places,
            np.float32(choices.selection * (crowd.labels_per_item > classified).mean()),
        )
        counts, shares = record or (no_counts(crowd), np.full(k, 1 / k))
        # A classifier keeps the class shares from drifting, and they must then be free to move.
        strength = prior.strengths.skill if classified else prior.shares
        before = em.Tally._make(jax.device_put((counts, np.float32(strength * k * shares))))
        placed = em.Votes._make(jax.device_put(votes))
        return cls(problem, placed, before, anchor, counted, weight, is_rule, prior.strengths)

    def init(self) -> np.ndarray:
        """The first belief: the plain rule, on the items that something checks.

        Those who never vary all but abstain, unless they are rules. If they started as the
        majority, EM would explain everything by one class.
        """
        crowd, checked = self.problem.crowd, self.problem.checked | (self.anchor > 0)
        idle = unvarying(crowd, self.counted) & ~self.is_rule
        counted = crowd.vote_counts(np.where(idle, np.float32(LEAST_RATE), self.weight))
        return _plain_rule(counted, crowd.places) * checked[:, None]  # type: ignore[no-any-return]

    def update(
        self,
        belief: np.ndarray,
        n_steps: int,
        log_prior: np.ndarray = _FLAT,
        explained: float = 0.0,
        by_shares: bool = True,
        held_out: bool = False,
    ) -> em.State:
        """EM under `log_prior` [N, K], to which the counted log shares are added `by_shares`.

        The more of the classes' variance that prior has `explained`, the less anchor is needed.
        With `held_out`, each item's evidence comes from counts in which it does not vouch.
        """
        size, crowd = len(self.votes.say), self.problem.crowd
        log_prior = np.broadcast_to(log_prior, belief.shape)
        anchor = self.anchor * np.float32(max((1 - explained) ** 2, LEAST_ANCHOR))
        belief, log_prior, anchor = (padded(own, size) for own in (belief, log_prior, anchor))
        given = belief, (log_prior, np.float32(by_shares)), anchor, self.before, self.strengths
        n_folds = held_out * self.problem.settings.cross_fitting.folds
        state = compiled(em.refine, self.votes, *given, n_steps, n_folds)
        state = state._replace(belief=state.belief[: crowd.n_items], losses=state.losses[:n_steps])
        return state._replace(evidence=state.evidence[: crowd.n_items])

    @property
    def modelled(self) -> np.ndarray:
        """Each answer's weight [M] in the likelihood under τ."""
        return self.weight * ~self.is_rule  # type: ignore[no-any-return]

    @property
    def clue(self) -> np.ndarray:
        """The evidence that does not depend on τ, [N, K] or [1, 1]."""
        return np.asarray(self.votes.clue)[: self.problem.crowd.n_items]

    def trusted_vote(self, state: em.State) -> np.ndarray:
        """The vote [N, K], weighted by skill². Rules have no τ, and count in full."""
        crowd = self.problem.crowd
        skill = np.where(self.is_rule, 1, state.skill[crowd.annotator])
        return crowd.vote_counts(self.weight * np.square(skill))

    def counted_under(self, belief: np.ndarray) -> np.ndarray:
        """The weights [N, K] with which the items enter the annotators' record."""
        known, say = self.problem.known[:, None], np.asarray(self.votes.say)[: len(belief), None]
        weights = np.where(known == MISSING, belief, known == np.arange(belief.shape[1]))
        return (weights * (say * self.problem.checked[:, None])).astype(np.float16)  # type: ignore[no-any-return]


def no_counts(crowd: Crowd) -> Counts:
    """Zeros for this crowd's annotators, padded."""
    k = crowd.n_classes
    with_cells = crowd.scale is not None or crowd.n_annotators * k**2 <= MAX_CELLS
    r = padded_size(crowd.n_annotators, k ** (1 + with_cells))
    shapes = [(r, k)] * 3 + [(k, k), (r, k, k) if with_cells else None]
    return Counts._make(shape and np.zeros(shape, np.float32) for shape in shapes)


def _plain_rule(counted: np.ndarray, places: np.ndarray | None) -> np.ndarray:
    """The vote's shares. For ratings, a bell around their mean, as wide as its standard error."""
    size = counted.sum(1, keepdims=True)
    shares = (counted + (size == 0)) / np.where(size > 0, size, counted.shape[1])
    if places is None:
        return shares.astype(np.float32)  # type: ignore[no-any-return]
    squares = np.square(places - (shares @ places)[:, None])
    variance = (counted * squares).sum() / max(np.maximum(size - 1, 0).sum(), 1)
    bell = np.exp(normalise(-squares / (2 * variance / np.maximum(size, 1) + 0.1)))
    return np.where(size > 0, bell, shares).astype(np.float32)
