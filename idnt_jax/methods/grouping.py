"""The classes' shares within each group of items."""

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Problem

#: A group starts with this many items of each class that bear the prior out.
PRIOR_ITEMS = 5.0
STEPS = 8


def within_groups(problem: Problem, log_prior: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """The prior [N, K] with an offset for each group and class, fitted by EM on checked items.

    Without it, a class that is common in one group would pass for a habit of its annotators.
    """
    if (by := problem.crowd.by) is None:
        return log_prior
    counted, evidence = problem.checked & (by.code != MISSING), problem.with_gold(evidence.copy())
    offsets = np.zeros((len(by.names) + 1, evidence.shape[1]), np.float32)

    def totals(scores: np.ndarray) -> np.ndarray:
        sums = np.full(offsets.shape, PRIOR_ITEMS, np.float32)
        np.add.at(sums, by.code[counted], np.exp(normalise(scores[counted])))
        return sums

    for _ in range(STEPS):
        moved = log_prior + offsets[by.code]
        pull = PRIOR_ITEMS * np.expm1(offsets)
        offsets += np.log(totals(moved + evidence) / (totals(moved) + pull))
    return normalise(log_prior + offsets[by.code])
