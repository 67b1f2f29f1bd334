"""From a posterior to a decision: what gold labels do, and where Ω comes from."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.findings.findings import Findings
from idnt_jax.findings.guarantee import choose_threshold
from idnt_jax.methods.calibration import MIN_GOLD, Reweighing
from idnt_jax.methods.problem import clamp_to_gold
from idnt_jax.methods.settings import DEFAULT_THRESHOLD


def check_acceptance(threshold: float | None, target_precision: float | None) -> None:
    if threshold is not None and target_precision is not None:
        raise InputError("A target precision chooses the threshold, so give only one of the two.")
    if threshold is not None and not 1 <= threshold < math.inf:
        raise InputError(f"The threshold is a likelihood ratio of at least 1, not {threshold:g}.")
    if target_precision is not None and not 0 < target_precision < 1:
        raise InputError(
            f"The target precision lies between 0 and 1, such as 0.95, not {target_precision:g}."
        )


@dataclass(frozen=True, eq=False)
class Decision:
    """The part that each gold label plays. Three arrays hold class codes [N] or MISSING."""

    gold: np.ndarray
    #: Given to the method.
    steering: np.ndarray
    #: Compared with the method's posterior, to calibrate it or to choose Ω.
    checking: np.ndarray
    #: Marks the user's own [N]. The others are control questions, which tend to be easy.
    sampled: np.ndarray
    threshold: float = DEFAULT_THRESHOLD
    target_precision: float | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def without_gold(cls, crowd: Crowd) -> Decision:
        none = np.full(crowd.n_items, MISSING, np.int32)
        return cls(none, none, none, none != MISSING)

    @classmethod
    def plan(
        cls,
        crowd: Crowd,
        supplied: np.ndarray | None,
        method: str,
        threshold: float | None,
        target_precision: float | None,
        out_of_fold: bool,
    ) -> Decision:
        """`out_of_fold` says that an item's own gold label leaves its posterior alone."""
        none = np.full(crowd.n_items, MISSING, np.int32)
        own, controls = (none if g is None else g for g in (supplied, crowd.gold))
        gold = np.where(own == MISSING, controls, own)
        threshold, sampled = threshold or DEFAULT_THRESHOLD, own != MISSING
        if target_precision is not None and (gold == MISSING).all():
            raise InputError("A target precision needs gold labels drawn at random: pass --gold.")
        if target_precision is not None:
            checking, notes = np.where(controls == MISSING, own, MISSING), []
            if count := int((controls != MISSING).sum()):
                notes.append(
                    f"The export's {count:,} control questions steer the fit but do not count for "
                    "the guarantee, which needs gold labels drawn at random."
                )
            if supplied is None:
                notes.append("A target precision needs gold labels drawn at random: pass --gold.")
            steering = np.where(checking == MISSING, gold, MISSING)
            return cls(gold, steering, checking, sampled, threshold, target_precision, tuple(notes))

        steering, checking, rows = gold.copy(), gold.copy(), np.flatnonzero(gold != MISSING)
        if method == "clean" or not (out_of_fold or len(rows) >= 2 * MIN_GOLD):
            checking = none
        elif not out_of_fold:
            # A network that has trained on a label is no test of it, so the two jobs share them.
            rows = np.random.default_rng(0).permutation(rows)
            steering[rows[::2]], checking[rows[1::2]] = MISSING, MISSING
        return cls(gold, steering, checking, sampled, threshold)

    def apply(
        self,
        crowd: Crowd,
        log_posterior: np.ndarray,
        undiscounted: np.ndarray | None = None,
        reweighing: Reweighing | None = None,
        **rest: Any,
    ) -> tuple[Findings, Reweighing | None]:
        """The findings for a `Fit`'s two posteriors, and the reweighing that they went through.

        That is the one given, from a saved run, unless there is gold enough to fit another.
        """
        posteriors = log_posterior, log_posterior if undiscounted is None else undiscounted
        rows, threshold, guarantee = np.flatnonzero(self.checking != MISSING), self.threshold, None
        if random := bool(self.sampled[rows].sum() >= MIN_GOLD):
            rows = rows[self.sampled[rows]]
        votes, truth = crowd.take(rows).vote_counts(), self.checking[rows]
        # Control questions are too easy to overrule what a saved run learnt.
        refit = (
            self.target_precision is None and len(rows) >= MIN_GOLD and (random or not reweighing)
        )
        if refit:
            # Another method's labels are its own, and control questions may only lower confidence.
            power = "cool" if not random else "temper" if undiscounted is None else "relabel"
            reweighing = Reweighing.on_gold([own[rows] for own in posteriors], votes, truth, power)
        if reweighing:
            log_posterior = reweighing(posteriors, crowd.vote_counts())
        if self.target_precision is not None:
            raw = Findings(crowd, log_posterior, threshold, self.steering, "", 0)
            correct, population = raw.label[rows] == truth, self.steering == MISSING
            guarantee = choose_threshold(
                raw.margin[rows], correct, raw.margin[population], self.target_precision
            )
            threshold = guarantee.threshold or math.inf
        check = _check_on_gold(posteriors[0][rows], votes, truth)
        if (self.gold != MISSING).any():
            # A gold item's margin clears any finite Ω.
            ruled_out = -30 - (math.log(threshold) if threshold < math.inf else 0)
            log_posterior = clamp_to_gold(log_posterior.copy(), self.gold, ruled_out)
        if undiscounted is not None:
            rest["undiscounted"] = None if refit else clamp_to_gold(undiscounted, self.gold)
        findings = Findings(
            crowd,
            log_posterior,
            threshold,
            self.gold,
            guarantee=guarantee,
            gold_check=check,
            **rest,
        )
        notes = (*findings.notes, *self.notes)
        return replace(findings, notes=notes, calibrated=findings.calibrated or refit), reweighing


def _check_on_gold(
    log_posterior: np.ndarray, votes: np.ndarray, truth: np.ndarray
) -> dict[str, float] | None:
    """How many gold items the method and the vote get right. A tied vote earns its share."""
    voted = np.flatnonzero(votes.any(1))
    if not len(voted):
        return None
    leading = votes[voted] == votes[voted].max(1, keepdims=True)
    return {
        "n_items": len(voted),
        "model_right": int((log_posterior.argmax(1) == truth)[voted].sum()),
        "vote_right": round(
            float((leading[np.arange(len(voted)), truth[voted]] / leading.sum(1)).sum()), 1
        ),
    }
