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
from idnt_jax.methods.cross_fitted.calibration import MIN_GOLD, Calibration, calibrate_on_gold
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
    """The part that each gold label plays. All three arrays are class codes [N] or MISSING."""

    gold: np.ndarray
    #: Given to the method.
    steering: np.ndarray
    #: Compared with the method's posterior, to calibrate it or to choose Ω.
    checking: np.ndarray
    threshold: float = DEFAULT_THRESHOLD
    target_precision: float | None = None
    #: Control questions tend to be easy, so on their own they may only lower the confidence.
    only_controls: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def without_gold(cls, crowd: Crowd) -> Decision:
        none = np.full(crowd.n_items, MISSING, np.int32)
        return cls(none, none, none)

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
        threshold = threshold or DEFAULT_THRESHOLD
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
            return cls(gold, steering, checking, threshold, target_precision, notes=tuple(notes))

        steering, checking, rows = gold.copy(), gold.copy(), np.flatnonzero(gold != MISSING)
        if method == "clean" or not (out_of_fold or len(rows) >= 2 * MIN_GOLD):
            checking = none
        elif not out_of_fold:
            # A network that has trained on a label is no test of it, so the two jobs share them.
            rows = np.random.default_rng(0).permutation(rows)
            steering[rows[::2]], checking[rows[1::2]] = MISSING, MISSING
        return cls(gold, steering, checking, threshold, only_controls=bool((own == MISSING).all()))

    def apply(
        self, crowd: Crowd, log_posterior: np.ndarray, **rest: Any
    ) -> tuple[Findings, Calibration | None]:
        """The findings for a method's posterior, and the calibration that gold gave it, if any."""
        rows = np.flatnonzero(self.checking != MISSING)
        threshold, calibration, guarantee = self.threshold, None, None
        if self.target_precision is not None:
            raw = Findings(crowd, log_posterior, threshold, self.steering, "", 0)
            correct, population = raw.label[rows] == self.checking[rows], self.steering == MISSING
            guarantee = choose_threshold(
                raw.margin[rows], correct, raw.margin[population], self.target_precision
            )
            threshold = guarantee.threshold or math.inf
        elif len(rows) >= MIN_GOLD:
            calibration = calibrate_on_gold(
                log_posterior[rows], self.checking[rows], not self.only_controls
            )
            log_posterior = calibration(log_posterior)
        if (self.gold != MISSING).any():
            # A gold item's margin clears any finite Ω.
            ruled_out = -30 - (math.log(threshold) if threshold < math.inf else 0)
            log_posterior = clamp_to_gold(log_posterior.copy(), self.gold, ruled_out)
        findings = Findings(crowd, log_posterior, threshold, self.gold, guarantee=guarantee, **rest)
        notes = (*findings.notes, *self.notes)
        calibrated = findings.calibrated or calibration is not None
        return replace(findings, notes=notes, calibrated=calibrated), calibration
