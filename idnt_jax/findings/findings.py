"""What a run found: a crowd, a posterior for each item, and what follows from the two."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from idnt_jax.crowd import MISSING, Crowd, Teams
from idnt_jax.findings.agreement import krippendorff_alpha
from idnt_jax.findings.annotators import (
    AnnotatorScores,
    GroupScores,
    score_annotators,
    score_by_group,
)
from idnt_jax.findings.audit import Check, draw_audit
from idnt_jax.findings.classes import ClassScores, score_classes
from idnt_jax.findings.confusion import Confusions, count_confusions
from idnt_jax.findings.guarantee import Guarantee
from idnt_jax.findings.orders import Orders, plan_orders
from idnt_jax.findings.pairs import Pairs, pairs_of
from idnt_jax.findings.policies import Policy
from idnt_jax.findings.review import ReviewQueue, rank_for_review
from idnt_jax.findings.shares import Means, class_shares, mean_rating, win_rates
from idnt_jax.findings.specialists import Specialist, Specialities
from idnt_jax.methods.logspace import RULED_OUT, clamp_to_gold
from idnt_jax.methods.transition.aptitude import Aptitude

if TYPE_CHECKING:
    from scipy import sparse

#: How many of an item's classes count towards the confusion matrices.
TOP_CLASSES = 10
#: Stands for the infinite margin of a posterior that rules out every other class.
MAX_MARGIN = 1e6


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The input of every table, figure and page. Arrays follow the order of `crowd.items`."""

    crowd: Crowd
    #: Normalised, float32 [N, K], and (nearly) one-hot for gold items.
    log_posterior: np.ndarray
    #: Ω. Infinity accepts nothing.
    threshold: float
    #: Class codes [N] from gold labels, control questions and decisions. MISSING elsewhere.
    gold: np.ndarray
    method: str
    seed: int
    #: Rows with `stage`, `epoch`, `loss` and optionally `validation_loss`, `accepted_fraction`.
    history: tuple[dict[str, Any], ...] = ()
    notes: tuple[str, ...] = ()
    #: Whether gold labels calibrated the posterior.
    calibrated: bool = False
    guarantee: Guarantee | None = None
    bounds: dict[str, float] | None = None
    texts: Sequence[str] | None = None
    images: Sequence[Path] | None = None
    #: `n_items` gold items, how many of them are `model_right` and `vote_right`, and the like.
    gold_check: dict[str, float] | None = None
    #: The annotator model's own log-posterior. The discount would blur annotators' differences.
    undiscounted: np.ndarray | None = None
    #: Marks the items [N] whose known class is an expert's decision.
    decided: np.ndarray | None = None
    #: The gold labels and the decisions as the user gave them: class codes [2, N], or MISSING.
    settled: np.ndarray | None = None
    #: Marks the gold items [N] that are a random sample of all the items. None if all are.
    audited: np.ndarray | None = None
    #: By that sample, the share of the labels that is right where the class is not given.
    accuracy_interval: Sequence[float] | None = None
    #: Whether Ω was chosen for these items' confidence, and so does not suit another batch.
    threshold_is_chosen: bool = False
    #: What to spend, in labels or in the teams' money, and the most labels to ask of one annotator.
    budget: float | None = None
    capacity: int | None = None
    #: How far each two annotators are copies [R, R], where the method has measured that.
    copies: sparse.csr_array | None = None
    #: Who is good at which item, where the method has found that the item matters.
    aptitude: Aptitude | None = None
    #: None unless the audit is large enough to measure by.
    check: Check | None = None
    teams: Teams | None = None
    policies: tuple[Policy, ...] = ()

    def given(self, gold: np.ndarray) -> Findings:
        """With these classes [N] in the place of the model's, by a margin that clears Ω."""
        ruled_out = RULED_OUT - (math.log(self.threshold) if self.threshold < math.inf else 0)
        log_posterior, own = self.log_posterior, self.undiscounted
        if (gold != MISSING).any():
            log_posterior = clamp_to_gold(log_posterior.copy(), gold, ruled_out)
            own = None if own is None else clamp_to_gold(own.copy(), gold)
        return replace(self, gold=gold, log_posterior=log_posterior, undiscounted=own)

    def _blocks(self) -> Iterator[np.ndarray]:
        """The log-posterior, a few rows at a time, so that temporaries stay small."""
        step = max(1, 2**21 // self.crowd.n_classes)
        for start in range(0, self.crowd.n_items, step):
            yield self.log_posterior[start : start + step]

    @cached_property
    def top_classes(self) -> np.ndarray:
        """Each item's likeliest classes, best first: int32 [N, min(K, TOP_CLASSES)]."""
        ranked = (np.argsort(-block, axis=1, kind="stable") for block in self._blocks())
        return np.concatenate([order[:, :TOP_CLASSES].astype(np.int32) for order in ranked])

    @cached_property
    def top_log_posterior(self) -> np.ndarray:
        return np.take_along_axis(self.log_posterior, self.top_classes, axis=1)

    @cached_property
    def label(self) -> np.ndarray:
        return self.top_classes[:, 0].copy()

    @cached_property
    def confidence(self) -> np.ndarray:
        return np.exp(np.minimum(self.top_log_posterior[:, 0], 0), dtype=np.float64)

    @cached_property
    def margin(self) -> np.ndarray:
        """The log ratio of the two likeliest classes: float64 [N], always finite."""
        first, second = self.top_log_posterior[:, :2].T
        return np.minimum(first - second, MAX_MARGIN).astype(np.float64)

    @cached_property
    def accepted(self) -> np.ndarray:
        return (self.margin > math.log(self.threshold)) | self.is_gold

    @cached_property
    def is_gold(self) -> np.ndarray:
        """Whether the item's class was given: as gold, as a control question or as a decision."""
        return self.gold != MISSING

    @cached_property
    def is_decided(self) -> np.ndarray:
        return np.zeros(self.crowd.n_items, bool) if self.decided is None else self.decided

    @cached_property
    def settled_gold(self) -> np.ndarray:
        if self.settled is not None:
            return self.settled[0]  # type: ignore[no-any-return]
        is_control = self.crowd.gold is not None and self.crowd.gold == self.gold
        return np.where(self.is_decided | is_control, MISSING, self.gold)

    @cached_property
    def settled_decisions(self) -> np.ndarray:
        if self.settled is not None:
            return self.settled[1]  # type: ignore[no-any-return]
        return np.where(self.is_decided, self.gold, MISSING)

    @cached_property
    def is_sampled(self) -> np.ndarray:
        """Whether the item is among the gold labels that count as an audit of these labels."""
        return self.settled_gold != MISSING if self.audited is None else self.audited

    @cached_property
    def majority(self) -> np.ndarray:
        """The commonest answer, or MISSING. A tie goes to the item's label if that is in it."""
        crowd = self.crowd
        vote = crowd.majority_vote(self.seed)

        def votes_for(choice: np.ndarray) -> np.ndarray:
            agrees = crowd.label == choice[crowd.item]
            return np.bincount(crowd.item[agrees], minlength=crowd.n_items)

        tied = (vote != MISSING) & (votes_for(self.label) == votes_for(vote))
        return np.where(tied, self.label, vote)

    @cached_property
    def changed(self) -> np.ndarray:
        """Whether another class got more votes than the item's label."""
        return (self.majority != MISSING) & (self.majority != self.label)

    @cached_property
    def expected_value(self) -> np.ndarray | None:
        """For ratings, each item's mean over the scale."""
        scale = self.crowd.scale
        return (
            None if scale is None else np.concatenate([np.exp(b) @ scale for b in self._blocks()])
        )

    @cached_property
    def alpha(self) -> float:
        return krippendorff_alpha(self.crowd)

    @cached_property
    def confusions(self) -> Confusions:
        return count_confusions(self.crowd, self.top_classes, np.exp(self.top_log_posterior))

    @cached_property
    def annotator_scores(self) -> AnnotatorScores:
        return score_annotators(self.crowd, self.log_posterior, self.undiscounted)

    @cached_property
    def group_scores(self) -> GroupScores | None:
        return self.crowd.by and score_by_group(self.crowd, self.log_posterior, self.undiscounted)

    @cached_property
    def specialities(self) -> Specialities | None:
        return self.aptitude and Specialities(self.crowd, self.aptitude)

    @cached_property
    def specialists(self) -> list[Specialist]:
        """The annotators whose accuracy depends on the item. The audit's items stay unseen."""
        own = self.specialities
        return own.specialists(self.log_posterior, self.audit) if own else []

    @cached_property
    def copiers(self) -> list[np.ndarray]:
        """The groups of annotators who hand in the same answers, the largest first."""
        from scipy.sparse.csgraph import connected_components

        from idnt_jax.methods.copies import find_copies

        copies = find_copies(self.crowd)[0] if self.copies is None else self.copies
        group = connected_components(copies >= 0.5, directed=False)[1]
        groups = (np.flatnonzero(group == g) for g in np.flatnonzero(np.bincount(group) > 1))
        return sorted(groups, key=len, reverse=True)

    @cached_property
    def copies_of(self) -> dict[int, np.ndarray]:
        """For each annotator in such a group, the names of the others."""
        names = self.crowd.annotators
        return {int(r): names[group[group != r]] for group in self.copiers for r in group}

    @cached_property
    def review(self) -> ReviewQueue:
        return rank_for_review(
            self.crowd,
            self.top_classes,
            self.top_log_posterior,
            self.confusions,
            self.annotator_scores,
            skip=self.is_gold,
            specialities=self.specialities,
        )

    @cached_property
    def audit(self) -> np.ndarray:
        """Random items for a person to label: as many as the guarantee still needs, if more."""
        wanted = self.guarantee.more_gold_needed if self.guarantee else None
        return draw_audit(self.crowd.items, self.seed, self.is_gold, wanted or 0)

    @cached_property
    def class_scores(self) -> ClassScores:
        sizes = np.sum([np.exp(block).sum(0, dtype=float) for block in self._blocks()], axis=0)
        return score_classes(self.label, self.confidence, sizes)

    @cached_property
    def parts(self) -> dict[str | None, np.ndarray]:
        """The rows of all the items under None, and those of each group that has any."""
        by, rows = self.crowd.by, np.arange(self.crowd.n_items)
        groups = {name: rows[by.code == code] for code, name in enumerate(by.names)} if by else {}
        return {None: rows} | {name: own for name, own in groups.items() if len(own)}

    @cached_property
    def shares(self) -> dict[str | None, Means]:
        return {name: class_shares(self, rows) for name, rows in self.parts.items()}

    @cached_property
    def mean_ratings(self) -> dict[str | None, Means]:
        parts = {} if self.crowd.scale is None else self.parts
        return {name: mean_rating(self, rows) for name, rows in parts.items()}

    @cached_property
    def pairs(self) -> Pairs | None:
        return pairs_of(self.crowd)

    @cached_property
    def win_rates(self) -> dict[str | None, dict[str, tuple[int, Means]]] | None:
        if self.pairs is None or (models := self.pairs.models) is None:
            return None
        return {name: win_rates(self, rows, models) for name, rows in self.parts.items()}

    @property
    def costs(self) -> np.ndarray | None:
        return self.teams.cost if self.teams else None

    @cached_property
    def orders(self) -> Orders | None:
        return None if self.budget is None else plan_orders(self, self.budget, self.capacity)
