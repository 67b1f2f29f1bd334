"""Measure, on a crowd, who copies whom and whether annotators err together."""

import numpy as np
from scipy import sparse

from idnt_jax.core.dependence import copy_similarity, dependence
from idnt_jax.crowd import Crowd
from idnt_jax.methods.logspace import spread_sample

#: Copies are sought among this many of the busiest annotators, on this many pairs of answers.
MAX_COMPARED, MAX_PAIRS = 2048, 20_000_000
#: The least for ratings: an item that lies between two steps misleads every rater alike.
RATINGS_DEPENDENCE = 0.25


def find_copies(crowd: Crowd) -> sparse.csr_array:
    """How far each two annotators are copies of each other, from 0 to 1, [R, R]."""
    everyone = (crowd.n_annotators,) * 2
    if crowd.labels_per_item.max(initial=0) < 2:
        return sparse.csr_array(everyone, dtype=np.float32)
    busiest = np.argsort(-np.bincount(crowd.annotator), kind="stable")[:MAX_COMPARED]
    cost = crowd.labels_per_item.astype(float) ** 2
    cheap_first = np.argsort(cost * np.random.default_rng(0).random(len(cost)))
    crowd = crowd.take(cheap_first[: np.searchsorted(cost[cheap_first].cumsum(), MAX_PAIRS) + 1])

    def by_annotator(rows: np.ndarray) -> sparse.csc_array:
        entries = np.ones(len(rows), np.float32), (rows, crowd.annotator)
        return sparse.csc_array(entries, shape=(rows.max(initial=0) + 1, everyone[0]))[:, busiest]

    answer = np.unique(crowd.item * np.int64(crowd.n_classes) + crowd.label, return_inverse=True)[1]
    shared, same = ((x.T @ x).toarray() for x in map(by_annotator, (crowd.item, answer)))
    for pairs in (shared, same):
        np.fill_diagonal(pairs, 0)
    habits = by_annotator(crowd.label).toarray()
    habits /= np.maximum(habits.sum(0), 1)
    by_chance = shared * (1 - habits.T @ habits)
    similarity = np.asarray(copy_similarity(shared, shared - same, by_chance))
    one, other = np.nonzero(similarity)
    return sparse.csr_array((similarity[one, other], (busiest[one], busiest[other])), everyone)


def annotation_weights(crowd: Crowd, copies: sparse.csr_array) -> np.ndarray:
    """1 / (1 + an annotation's copies on its item), [M], so that copies count once."""
    ones = np.ones(crowd.n_annotations, np.float32)
    if not copies.nnz:
        return ones
    shape = crowd.n_items, crowd.n_annotators
    present = sparse.csr_array((ones, crowd.annotator, crowd.offsets), shape)
    cells = crowd.item.astype(np.intp), crowd.annotator.astype(np.intp)
    return 1 / (1 + (present @ copies).sorted_indices()[cells])  # type: ignore[no-any-return]


def measure_dependence(crowd: Crowd) -> float:
    """The probability that the annotators err together, judged on a sample of the items."""
    rows = np.flatnonzero(crowd.labels_per_item > 1)
    if not len(rows):
        return 0.0
    cells_each = crowd.n_classes * int(crowd.labels_per_item[rows].mean())
    crowd = crowd.take(rows[spread_sample(len(rows), cells_each, least=100)])
    counts = crowd.vote_counts()
    item, label = np.nonzero(counts)
    times, each = counts[item, label].astype(int), np.arange(crowd.n_annotations)
    seen, place = each - (times.cumsum() - times).repeat(times), each - crowd.offsets[crowd.item]
    earlier = seen.astype(np.float32), place.astype(np.float32)
    found = float(dependence(counts, crowd.item, label.repeat(times), *earlier))
    return found if crowd.scale is None else max(found, RATINGS_DEPENDENCE)
