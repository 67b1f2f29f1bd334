"""Choose Ω on gold labels so that the accepted labels reach a target precision.

Candidate thresholds accept growing shares of the items, and are set from the margins alone. Each
is put to Fisher's exact test of "the accepted items without gold miss the target". The tests run
from the strictest threshold to the loosest. Up to three of them share the risk to start with, and
a test that passes hands what it holds to the next (the fallback procedure), which keeps the
family-wise error within the risk.

Fisher's p-value is never below that of the hypergeometric test of the fixed hypothesis "all items
above this threshold, gold included, miss the target". For those the guarantee is therefore exact
at any sample size. The stricter test pays for the gold items being no part of what is left.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.wording import counted

#: The shares of the items that the candidate thresholds accept.
COVERAGES = np.concatenate([[0.01, 0.02, 0.035], np.arange(2, 41) / 40])
#: exp() of a larger margin is no longer a float.
MAX_LOG_THRESHOLD = 700.0


@dataclass(frozen=True)
class Guarantee:
    """The outcome of `choose_threshold`. `dataclasses.asdict` gives strict JSON."""

    target: float
    confidence: float
    #: Ω, or None if no threshold could be shown to reach the target.
    threshold: float | None
    n_gold: int
    #: Items without gold whose margin exceeds log Ω.
    n_accepted: int
    #: Gold items whose margin exceeds log Ω, and how many of those the model had right.
    n_gold_accepted: int
    n_gold_correct: int
    #: For the chosen threshold taken alone. Only the target allows for its having been chosen.
    precision_lower_bound: float | None
    #: An estimate; 0 if there is a threshold, None if more gold is unlikely to help.
    more_gold_needed: int | None
    sentence: str


def choose_threshold(
    gold_margin: np.ndarray,
    gold_correct: np.ndarray,
    all_margins: np.ndarray,
    target: float,
    confidence: float = 0.9,
) -> Guarantee:
    """The loosest Ω whose accepted labels have a precision of `target`, with this `confidence`.

    The gold items must be drawn at random and kept out of the fit. `gold_margin` and
    `gold_correct` are the model's margin and success on them. `all_margins` holds the model's
    margin for every item that they were drawn from, themselves included.
    """
    target, confidence = float(target), float(confidence)
    for name, value in (("target precision", target), ("confidence", confidence)):
        if not 0 < value < 1:
            raise InputError(f"The {name} must lie between 0 and 1, such as 0.95, not {value:g}.")
    gold_margin, all_margins = (np.asarray(m, np.float64) for m in (gold_margin, all_margins))
    n_gold, risk = len(gold_margin), 1 - confidence

    thresholds = _candidates(all_margins)
    n_items = _count_above(all_margins, thresholds)
    checked = _count_above(gold_margin, thresholds)
    wrong = _count_above(gold_margin[~np.asarray(gold_correct, bool)], thresholds)
    search = _Search(n_items, len(all_margins), _promising(all_margins, target), target, risk)
    promise = f"a precision of at least {100 * target:g}% with {100 * confidence:g}% confidence"

    if (passed := search.loosest_to_pass(n_gold, checked, wrong)) is None:
        more = search.more_gold_needed(n_gold, checked, wrong)
        sentence = _refusal(promise, n_gold, len(all_margins), more)
        return Guarantee(target, confidence, None, n_gold, 0, 0, 0, None, more, sentence)

    index, level = passed
    n_checked, n_wrong = int(checked[index]), int(wrong[index])
    n_others = int(n_items[index]) - n_checked
    ruled_out = bisect_left(
        range(n_others + 1),
        True,
        key=lambda bad: _p_value(n_checked, n_wrong, n_others, bad) <= level,
    )
    return Guarantee(
        target,
        confidence,
        threshold=float(thresholds[index]),
        n_gold=n_gold,
        n_accepted=n_others,
        n_gold_accepted=n_checked,
        n_gold_correct=n_checked - n_wrong,
        precision_lower_bound=1 - (ruled_out - 1) / n_others,
        more_gold_needed=0,
        sentence=(
            f"The accepted labels have {promise}, provided that the gold items were drawn at "
            f"random: the model was right on {n_checked - n_wrong:,} of the {n_checked:,} gold "
            "items that pass the same threshold."
        ),
    )


def _candidates(margins: np.ndarray) -> np.ndarray:
    """Values of Ω, strictest first, each halfway between two margins so rounding moves no item."""
    if not len(margins):
        return np.ones(1)
    margins = np.sort(np.minimum(margins, 2 * MAX_LOG_THRESHOLD))
    last_in = margins[np.minimum(((1 - COVERAGES) * len(margins)).astype(int), len(margins) - 1)]
    below = np.searchsorted(margins, last_in) - 1
    cuts = np.where(below >= 0, (last_in + margins[below]) / 2, 0)
    return np.exp(np.unique(np.clip(cuts, 0, MAX_LOG_THRESHOLD))[::-1])


def _promising(margins: np.ndarray, target: float) -> int:
    """How many of the surest items have, by their margins, half the target's error rate."""
    doubt = np.sort(np.exp(-np.logaddexp(0, margins)))
    return int((np.cumsum(doubt - (1 - target) / 2) <= 0).sum())


def _count_above(margins: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    cuts = [math.log(threshold) for threshold in thresholds]
    return len(margins) - np.searchsorted(np.sort(margins), cuts, side="right")


def _p_value(checked: int, wrong: int, others: int, bad: int) -> float:
    """The chance of at most `wrong` errors in the gold, if `wrong + bad` fall at random."""
    from scipy.stats import hypergeom  # slow to import, and only a target precision needs it

    return float(hypergeom.cdf(wrong, checked + others, wrong + bad, checked))


@dataclass(frozen=True, eq=False)
class _Search:
    """The sequence of tests. Arrays have an entry for each candidate threshold."""

    n_items: np.ndarray
    population: int
    #: See `_promising`.
    promising: int
    target: float
    risk: float

    @property
    def fewest_gold(self) -> int:
        """How many gold items, all of them right, it takes to pass one test among many items."""
        return math.ceil(math.log(self.risk) / math.log(self.target))

    def starting_risk(self, n_gold: int) -> np.ndarray:
        """Where tests start. This may depend on how much gold there is, but not on which."""
        unit = self.population * self.fewest_gold / max(n_gold, 1)
        # Even the surest labels hold errors, so the first test waits for enough gold to forgive
        # a few, unless that takes it into doubtful items or past the model's own hopes.
        starts = [max(min(6 * unit, 0.4 * self.population, self.promising), 2 * unit)]
        # Plenty of gold can spare some risk for a precision barely above the target throughout.
        starts += [size * unit for size in (24, 96) if size * unit <= self.population]
        places = np.minimum(np.searchsorted(self.n_items, starts), len(self.n_items) - 1)
        shares = 0.5 ** np.arange(len(starts))
        return self.risk * np.bincount(places, shares / shares.sum(), len(self.n_items))

    def loosest_to_pass(
        self, n_gold: int, checked: np.ndarray, wrong: np.ndarray
    ) -> tuple[int, float] | None:
        """The index of the last threshold to pass its test, and the level of that test."""
        passed, level = None, 0.0
        for index, fresh in enumerate(self.starting_risk(n_gold)):
            level += fresh
            others = int(self.n_items[index] - checked[index])
            too_many = math.floor((1 - self.target) * others + 1e-9) + 1
            testable = level > 0 and too_many <= others
            if testable and _p_value(checked[index], wrong[index], others, too_many) <= level:
                passed = (index, level)
            else:
                level = 0.0
        return passed

    def more_gold_needed(self, n_gold: int, checked: np.ndarray, wrong: np.ndarray) -> int | None:
        """How much more gold would let a test pass, if its error rates were those seen so far."""
        # The strictest thresholds hold too little gold for a rate of their own.
        first = int(np.searchsorted(checked, min(2 * self.fewest_gold, n_gold / 2)))
        source = np.maximum(np.arange(len(checked)), min(first, len(checked) - 1))
        rate = wrong[source] / np.maximum(checked[source], 1)
        total = n_gold
        while (total := max(total + 1, round(1.05 * total))) < self.population:
            expected = self.n_items * total // self.population
            if self.loosest_to_pass(total, expected, np.rint(rate * expected).astype(int)):
                return total - n_gold
        return self.fewest_gold - n_gold if n_gold < self.fewest_gold else None


def _refusal(promise: str, n_gold: int, n_items: int, more: int | None) -> str:
    if n_gold >= n_items:
        return "Every item has a gold label, so no threshold is needed."
    labels = counted(n_gold, "gold label")
    if more is None:
        return (
            f"No label is accepted: on {labels}, no threshold shows {promise}, and more gold is "
            "unlikely to change that. Lower the target, or collect more annotations."
        )
    return (
        f"No label is accepted: {labels} cannot show {promise}. About {more:,} more, drawn at "
        "random, are needed if the model does as well on those. Or lower the target."
    )
