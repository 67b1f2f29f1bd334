"""A problem's annotations and gold labels, weighted for EM."""

import jax
import numpy as np

from idnt_jax.core.counts import Counts
from idnt_jax.core.em import Tally, Votes
from idnt_jax.core.selection import selection_clue
from idnt_jax.crowd import Crowd
from idnt_jax.methods.cross_fitted.sole_labels import unchecked_say
from idnt_jax.methods.cross_fitted.strata import strata_of
from idnt_jax.methods.dependence import annotation_weights
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Problem

#: Beyond this many cells R·K², annotators' own confusions are left out: nearly all would be empty.
MAX_CELLS = 1 << 22
#: In a crowd that errs together, a random gold label counts as up to this many more items.
GOLD_BONUS = 19.0


def with_cells(crowd: Crowd) -> bool:
    return crowd.scale is not None or crowd.n_annotators * crowd.n_classes**2 <= MAX_CELLS


def no_tally(crowd: Crowd) -> Tally:
    """The state before anything is counted."""
    r, k = crowd.n_annotators, crowd.n_classes
    shapes = [(r, k)] * 3 + [(k, k), (r, k, k) if with_cells(crowd) else None]
    counts = Counts._make(shape and np.zeros(shape, np.float32) for shape in shapes)
    return Tally(counts, np.zeros(k, np.float32))  # type: ignore[arg-type]


def votes_of(problem: Problem, dependence: float) -> Votes:
    crowd, choices = problem.crowd, problem.settings.cross_fitting
    weight = np.ones(crowd.n_annotations, np.float32)
    if choices.copies:
        weight = annotation_weights(crowd, problem.copies)
    plain = crowd.vote_counts(weight)
    size = plain.sum(1)
    plain[size == 0] = 1
    plain /= plain.sum(1, keepdims=True)
    if (places := crowd.places) is not None:
        plain = _around_the_mean(plain, size, places)

    codes, say = (crowd.item, crowd.annotator, crowd.label), unchecked_say(problem)
    selection = np.zeros((crowd.n_items, 1), np.float32)
    # A harsh rater looks just like one who was given poor items, and is the likelier of the two.
    # A rare tag says so little that the team which was given an item would take over its class.
    if choices.selection and places is None and crowd.tag is None:
        counted = (say * (size > 0)).astype(np.float32)
        strata = strata_of(crowd, plain, counted)
        selection = selection_clue(*codes, weight, plain, counted, strata, crowd.n_annotators)
    if problem.sampled is not None:
        say += problem.sampled * dependence * GOLD_BONUS
    by_item = size, selection, plain, problem.known, np.float32(say)
    votes = Votes._make((*codes, weight, *by_item, np.float32(dependence), places))
    return jax.device_put(votes)  # type: ignore[no-any-return]


def _around_the_mean(shares: np.ndarray, size: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The plain rule for ratings: a bell around an item's mean, as wide as its standard error."""
    squares = np.square(places - (shares @ places)[:, None])
    variance = size @ (shares * squares).sum(1) / max(np.maximum(size - 1, 0).sum(), 1)
    bell = np.exp(normalise(-squares / (2 * variance / np.maximum(size, 1)[:, None] + 0.1)))
    return np.where(size[:, None] > 0, bell, shares)
