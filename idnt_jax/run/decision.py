"""From a posterior to a decision: what each given label does, and where Ω comes from."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from idnt_jax.crowd import MIN_GOLD, MISSING, Crowd, Teams
from idnt_jax.errors import InputError
from idnt_jax.findings import sampling
from idnt_jax.findings.audit import Check, accuracy_interval, check_on_gold, lottery, representative
from idnt_jax.findings.findings import Findings
from idnt_jax.findings.guarantee import choose_threshold
from idnt_jax.methods.calibration import Reweighing, threshold_for
from idnt_jax.methods.logspace import lead
from idnt_jax.methods.settings import DEFAULT_THRESHOLD
from idnt_jax.wording import counted, examples

NEEDS_GOLD = "A target precision needs gold labels drawn at random: pass --gold."
#: The gold items are scored a fold at a time, by a model that has only the other folds' gold.
GOLD_FOLDS = 5

#: (gold items) -> a `Fit`'s two posteriors [N, K] without those items' classes.
Unaided = Callable[[np.ndarray], list[np.ndarray]]


def check_acceptance(threshold: float | None, target_precision: float | None) -> None:
    if threshold is not None and target_precision is not None:
        raise InputError("A target precision chooses the threshold, so give only one of the two.")
    if threshold is not None and not 1 <= threshold < math.inf:
        raise InputError(f"The threshold is a likelihood ratio of at least 1, not {threshold:g}.")
    if target_precision is not None and not 0 < target_precision < 1:
        raise InputError(
            f"The target precision lies between 0 and 1, such as 0.95, not {target_precision:g}."
        )


def check_budget(budget: float | None, capacity: int | None, teams: Teams | None) -> None:
    if budget is None and capacity is not None:
        raise InputError("A capacity limits how a budget is spent, so give a budget too.")
    counts = {"budget": budget, "capacity": capacity}
    if budget is not None and teams and teams.cost is not None:
        is_number = isinstance(counts.pop("budget"), numbers.Real) and not isinstance(budget, bool)
        if not (is_number and 0 < budget < math.inf):
            raise InputError(f"The budget is an amount of money above 0, not {budget!r}.")
    for name, value in counts.items():
        whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        if value is not None and not (whole and value >= 1):
            raise InputError(f"The {name} is a whole number of labels from 1 up, not {value!r}.")


@dataclass(frozen=True, eq=False)
class Decision:
    """The part that each given label plays. Three arrays hold class codes [N] or MISSING."""

    #: The user's gold labels, as far as they can pass for a random sample.
    sample: np.ndarray
    #: An expert's verdicts on other items. They steer, and check nothing.
    decisions: np.ndarray
    #: The answers to an export's control questions, which tend to be easy.
    controls: np.ndarray
    method: str = ""
    #: Whether an item's own gold label leaves its posterior alone.
    out_of_fold: bool = True
    threshold: float | None = None
    target_precision: float | None = None
    seed: int = 0
    notes: tuple[str, ...] = ()
    #: The gold labels and decisions as they were given [2, N], and the items' cohorts [N].
    settled: np.ndarray | None = None
    cohort: np.ndarray | int = 0
    #: Marks the gold labels [N] that a saved model has learnt, so that they cannot check it.
    spent: np.ndarray | bool = False

    @classmethod
    def without_gold(cls, crowd: Crowd) -> Decision:
        none = np.full(crowd.n_items, MISSING, np.int32)
        return cls(none, none, none)

    @classmethod
    def plan(
        cls,
        crowd: Crowd,
        gold: np.ndarray | None,
        method: str,
        threshold: float | None,
        target_precision: float | None,
        out_of_fold: bool,
        decisions: np.ndarray | None = None,
        seed: int = 0,
        cohort: np.ndarray | int = 0,
    ) -> Decision:
        none = np.full(crowd.n_items, MISSING, np.int32)
        own, verdicts, controls = (none if g is None else g for g in (gold, decisions, crowd.gold))
        if target_precision is not None and (_first_of(own, controls) == MISSING).all():
            raise InputError(NEEDS_GOLD)
        # An item of the sample stays in it. Taking out those that an expert looked at again would
        # take out the model's mistakes.
        sample = np.where(own == MISSING, MISSING, _first_of(verdicts, own))
        notes = []
        if len(overruled := crowd.items[sample != own]):
            notes.append(
                f"Gold labels and decisions differ on {counted(len(overruled), 'item')} "
                f"({examples(overruled)}). The decisions stand."
            )
        settled = np.stack([own, verdicts])
        verdicts = np.where(own == MISSING, verdicts, MISSING)
        rules = method, out_of_fold, threshold, target_precision, seed
        plan = cls(sample, verdicts, controls, *rules, tuple(notes), settled, cohort)
        if not plan.sampled.any():
            return plan
        late = sampling.added_since(lottery(crowd.items, seed), plan.sampled, plan.gold >= 0)
        plan = replace(plan, cohort=2 * cohort + late)
        return plan._tested(crowd, sampling.tests_on_votes(crowd, target_precision is not None))

    def in_view_of(self, crowd: Crowd, log_posterior: np.ndarray) -> Decision:
        """Itself, unless the method's own doubts show that gold items were picked for them."""
        if not self.sampled.any():
            return self
        unaided = self.out_of_fold | (self.steering == MISSING)
        margin = np.where(unaided, lead(log_posterior), np.nan)
        return self._tested(crowd, [sampling.sureness_test(margin)])

    def _tested(self, crowd: Crowd, tests: list[sampling.Test]) -> Decision:
        """Gold that is plainly not random becomes decisions."""
        plan, total = self, counted(self.sampled.sum(), "gold label")
        order, cohort = lottery(crowd.items, self.seed), self._cohorts
        for part, how in sampling.picked(order, self.sampled, self.gold >= 0, cohort, tests):
            which = "The" if (part == self.sampled).all() else f"{part.sum():,} of the"
            note = (
                f"{which} {total} are plainly not a random sample: their items {how}. They are "
                "treated as decisions, which fix those labels and teach the model, but neither "
                "calibrate it nor count toward a guarantee. Pass such labels as --decisions, and "
                "a filled audit.csv as --gold."
            )
            plan = replace(
                plan,
                sample=np.where(part, MISSING, plan.sample),
                decisions=np.where(part, plan.sample, plan.decisions),
                notes=(*plan.notes, note),
            )
        return plan

    @cached_property
    def gold(self) -> np.ndarray:
        """Every class that is given."""
        return _first_of(self.sample, _first_of(self.decisions, self.controls))

    @cached_property
    def sampled(self) -> np.ndarray:
        return self.sample != MISSING

    @property
    def _cohorts(self) -> np.ndarray:
        return np.broadcast_to(self.cohort, self.sample.shape)

    @property
    def steering(self) -> np.ndarray:
        """The classes that the method is given."""
        return self._roles[0]

    @property
    def checking(self) -> np.ndarray:
        """Those that are compared with its posterior, to calibrate it or to choose Ω."""
        return self._roles[1]

    @cached_property
    def _roles(self) -> tuple[np.ndarray, np.ndarray]:
        if self.target_precision is not None:
            checking = np.where((self.controls != MISSING) | self.spent, MISSING, self.sample)
            return np.where(checking == MISSING, self.gold, MISSING), checking
        steering = self.gold.copy()
        checking = np.where((self.decisions != MISSING) | self.spent, MISSING, self.gold)
        rows = np.flatnonzero(checking != MISSING)
        if self.method == "clean" or not (self.out_of_fold or len(rows) >= 2 * MIN_GOLD):
            checking[:] = MISSING
        elif not self.out_of_fold:
            # A network that has trained on a label is no test of it, so the two jobs share them.
            rows = np.random.default_rng(0).permutation(rows)
            steering[rows[::2]], checking[rows[1::2]] = MISSING, MISSING
        return steering, checking

    def apply(
        self,
        crowd: Crowd,
        log_posterior: np.ndarray,
        undiscounted: np.ndarray | None = None,
        reweighing: Reweighing | None = None,
        unaided: Unaided | None = None,
        sure: float | None = None,
        **rest: Any,
    ) -> tuple[Findings, Reweighing | None]:
        """The findings for a `Fit`'s two posteriors, and the reweighing that they went through.

        That is the one given, from a saved run, unless there is gold enough to fit another.
        Unless the user has set Ω, it lets pass as many labels as have a confidence of `sure`.
        """
        posteriors = [log_posterior, log_posterior if undiscounted is None else undiscounted]
        rows, guarantee = np.flatnonzero(self.checking != MISSING), None
        if random := bool(self.sampled[rows].sum() >= MIN_GOLD):
            rows = rows[self.sampled[rows]]
        rows = rows[lottery(crowd.items[rows], self.seed)]
        votes, truth = crowd.take(rows).vote_counts(), self.checking[rows]
        # Control questions are too easy to overrule what a saved run learnt.
        refit = (
            self.target_precision is None and len(rows) >= MIN_GOLD and (random or not reweighing)
        )
        # Another method's labels are its own, and control questions may only lower confidence.
        power = "cool" if not random else "temper" if undiscounted is None else "relabel"

        def reweighed(own: list[np.ndarray], known: np.ndarray) -> Reweighing | None:
            return Reweighing.on_gold(own, votes, known, power) if refit else reweighing

        held_out, fold = log_posterior[rows], np.arange(len(rows)) % GOLD_FOLDS
        for inside in (fold == number for number in np.unique(fold)):
            steered = unaided and random and (self.steering[rows] != MISSING).any()
            own = [p[rows] for p in (unaided(rows[inside]) if unaided and steered else posteriors)]
            weigh = reweighed(own, np.where(inside, MISSING, truth))
            held_out[inside] = (weigh(own, votes) if weigh else own[0])[inside]
        if reweighing := reweighed([own[rows] for own in posteriors], truth):
            log_posterior = reweighing(posteriors, crowd.vote_counts())

        threshold = self.threshold or DEFAULT_THRESHOLD
        if chosen := bool(sure) and self.threshold is None and self.target_precision is None:
            threshold = threshold_for(log_posterior[self.gold == MISSING], sure or 0)
        audited = self._audit(crowd)
        fair, right = audited[rows], held_out.argmax(1) == truth
        if self.target_precision is not None:
            margin = Findings(crowd, log_posterior, threshold, self.steering, "", 0).margin
            others = (self.gold == MISSING) | audited
            guarantee = choose_threshold(
                margin[rows[fair]], right[fair], margin[others], self.target_precision
            )
            threshold = guarantee.threshold or math.inf
        check = None
        if fair.sum() >= MIN_GOLD:
            # Where many items sit at Ω, a fold's calibration would accept quite other ones.
            verdicts = held_out[fair].argmax(1), lead(log_posterior[rows[fair]]) > np.log(threshold)
            check = Check(rows[fair], *verdicts, self._blind(crowd, posteriors[0], unaided))
        scored = fair if fair.sum() >= MIN_GOLD else np.ones_like(fair)
        findings = Findings(
            crowd,
            log_posterior,
            threshold,
            self.gold,
            guarantee=guarantee,
            gold_check=check_on_gold(held_out[scored], votes[scored], truth[scored], threshold),
            undiscounted=None if refit else undiscounted,
            decided=self.decisions != MISSING,
            settled=self.settled,
            audited=audited,
            check=check,
            threshold_is_chosen=chosen,
            accuracy_interval=self._interval(crowd, log_posterior, right[fair]),
            **rest,
        ).given(self.gold)
        notes = (*findings.notes, *self.notes, *self._limits_of_the_audit(audited))
        notes += tuple(self._limits_of_the_guarantee())
        return replace(findings, notes=notes, calibrated=findings.calibrated or refit), reweighing

    def _blind(
        self, crowd: Crowd, log_posterior: np.ndarray, unaided: Unaided | None
    ) -> np.ndarray:
        taught = np.flatnonzero(self.steering != MISSING)
        chances = np.exp(unaided(taught)[0] if unaided and len(taught) else log_posterior)
        if not (unaided or self.out_of_fold):  # A network has learnt these by heart.
            votes = crowd.take(taught).vote_counts() + 1e-3
            chances[taught] = votes / votes.sum(1, keepdims=True)
        return chances.astype(np.float16)  # type: ignore[no-any-return]

    @property
    def _fit_to_audit(self) -> np.ndarray:
        return self.sampled & ~((self.controls != MISSING) | self.spent)  # type: ignore[no-any-return]

    def _audit(self, crowd: Crowd) -> np.ndarray:
        """Marks the gold labels [N] that speak for all the items whose class is not given."""
        gold = self._fit_to_audit
        if not gold.any():
            return gold
        drawn_from = np.flatnonzero(gold | (self.gold == MISSING))
        order, audited = lottery(crowd.items[drawn_from], self.seed), np.zeros_like(gold)
        audited[drawn_from] = representative(order, gold[drawn_from], self._cohorts[drawn_from])
        return audited

    def _interval(
        self, crowd: Crowd, log_posterior: np.ndarray, right: np.ndarray
    ) -> list[float] | None:
        if len(right) < MIN_GOLD or not (n_open := int((self.gold == MISSING).sum())):
            return None
        rows = np.flatnonzero(self.decisions != MISSING)
        # Another method has learnt the decisions by heart, so the vote stands in for it.
        scores = log_posterior[rows] if self.out_of_fold else crowd.take(rows).vote_counts()
        return accuracy_interval(right, scores.argmax(1) == self.decisions[rows], n_open)

    def _limits_of_the_audit(self, audited: np.ndarray) -> list[str]:
        notes = []
        if spent := int((self.sampled & self.spent).sum()):
            notes.append(
                f"The saved model has learnt from {counted(spent, 'gold label')} of this batch, so "
                "they cannot also measure it. Leave out --model, or fill in the new audit."
            )
        if (n_gold := int(self._fit_to_audit.sum())) > audited.sum():
            notes.append(
                f"Items were added after the gold labels were drawn, so only {audited.sum():,} of "
                f"the {n_gold:,} count as an audit of all the items. The others still fix their "
                "labels and teach the model. The new audit makes up for it."
            )
        return notes

    def _limits_of_the_guarantee(self) -> list[str]:
        if self.target_precision is None:
            return []
        notes = [] if self.sampled.any() else [NEEDS_GOLD]
        if count := int((self.controls != MISSING).sum()):
            notes.insert(
                0,
                f"The export's {count:,} control questions steer the fit but do not count for "
                "the guarantee, which needs gold labels drawn at random.",
            )
        return notes


def _first_of(codes: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(codes == MISSING, otherwise, codes)
