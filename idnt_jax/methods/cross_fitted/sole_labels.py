"""The rules for an item with one label, which no other annotator confirms or contradicts.

Only features, or the annotator's record from earlier batches, can check such a label.
"""

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.methods.problem import Problem

#: The share of its anchor that a sole label keeps, however much the features explain.
LEAST_ANCHOR = 0.15
#: The posterior's exponent where the features explain nothing, and where nothing checks it at all.
EXPONENT_WITH_FEATURES, EXPONENT_UNCHECKED = 0.46, 0.7
#: The first rises to 1 with this power of the explained share: once the features all but decide.
STEEPNESS = 20


def is_sole(problem: Problem) -> np.ndarray:
    return problem.crowd.labels_per_item == 1


def unchecked_say(problem: Problem) -> np.ndarray:
    """Each item's weight in the counts [N]: together, sole labels get no more than the others."""
    known, sole = problem.known != MISSING, is_sole(problem)
    checked = known | (problem.crowd.labels_per_item > 1)
    return np.where(checked, 1.0, sole * min(checked.sum() / max((sole & ~known).sum(), 1), 1))


def checked_say(problem: Problem, say: np.ndarray) -> np.ndarray:
    """Features or a record give sole labels their whole weight back."""
    return np.maximum(say, is_sole(problem))  # type: ignore[no-any-return]


def anchor_shares(problem: Problem, usual: float, has_record: bool) -> np.ndarray:
    """The share of the anchor that each item keeps [N]. A record takes its place for sole ones."""
    return np.where(is_sole(problem), 0 if has_record else max(usual, LEAST_ANCHOR), usual)


def selection_with_features(problem: Problem, selection: np.ndarray) -> np.ndarray:
    """Who gave a sole label is no clue: it would let that annotator's habits pass for the class."""
    return selection * ~is_sole(problem)[:, None]  # type: ignore[no-any-return]


def exponent_with_features(explained: float) -> float:
    """It makes up for the anchor, which flatters sole labels."""
    return EXPONENT_WITH_FEATURES + (1 - EXPONENT_WITH_FEATURES) * explained**STEEPNESS


def exponent_without_features(problem: Problem, say: np.ndarray, has_record: bool) -> float:
    """The confidence is an assumption, as far as no other labels check the annotators."""
    checked = 1.0 if has_record else float(say[is_sole(problem)].min(initial=1))
    return EXPONENT_UNCHECKED + (1 - EXPONENT_UNCHECKED) * checked
