"""The instance-free part of the cross-fitted recipe's τ: a two-part model with pooled effects.

P(right | r, k) has an annotator, a class and an annotator-by-class effect. The wrong answers share
the rest by the crowd's confusions, the annotator's liking for each answer, and the annotator's own
confusions. Each level is the prior mean of the next, so an annotator with few labels resembles the
crowd. The priors are conjugate: a fit is one pass over expected counts, and counts add up.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from idnt_jax.crowd import Crowd

#: Before anything is known about them, annotators are taken to be right this often.
STARTING_ACCURACY = 0.7
#: How many annotations that assumption is worth.
CROWD_PRIOR = 20.0
#: Beyond this many cells R·K², annotators' own confusions are left out: nearly all would be empty.
MAX_CELLS = 1 << 22
TINY = np.float32(1e-6)


class Pooling(NamedTuple):
    """How many annotations each level's prior is worth."""

    annotator: float
    true_class: float = 1e9
    annotator_by_class: float = 1e9
    shared_confusion: float = 1e9
    liking: float = 1e9
    own_confusion: float = 1e9


#: From tight to loose. Saved models hold these names.
POOLINGS = {
    "alike": Pooling(100),
    "skills": Pooling(8),
    "classes": Pooling(8, 20, 16, 1, 20, 50),
    "individual": Pooling(4, 4, 2, 1, 10, 16),
}
LOOSEST = "individual"
#: The poolings under which annotators can favour a class.
BIASED = ("classes", "individual")


class Counts(NamedTuple):
    """Expected numbers of annotations under a posterior."""

    #: [R, K] by annotator and true class: all answers, and the right ones.
    total: np.ndarray
    right: np.ndarray
    #: [R, K] wrong answers by annotator and answer.
    given: np.ndarray
    #: [K, K] wrong answers by true class and answer.
    shared: np.ndarray
    #: [R, K, K] wrong answers by annotator, true class and answer, or None beyond MAX_CELLS.
    cells: np.ndarray | None

    def plus(self, other: Counts, weight: float = 1.0) -> Counts:
        pairs = zip(self, other, strict=True)
        sums = (None if a is None or b is None else np.maximum(a + weight * b, 0) for a, b in pairs)
        return Counts(*sums)  # type: ignore[arg-type]

    def for_annotators(self, known: np.ndarray) -> Counts:
        """The rows `known`, in that order, where -1 stands for an annotator with no record."""

        def rows(table: np.ndarray) -> np.ndarray:
            return np.concatenate([table, np.zeros_like(table[:1])])[known]

        fits = self.cells is not None and len(known) * self.shared.size <= MAX_CELLS
        cells = rows(self.cells) if self.cells is not None and fits else None
        return Counts(rows(self.total), rows(self.right), rows(self.given), self.shared, cells)


@dataclass(frozen=True, eq=False)
class Answers:
    """A crowd as sparse item-by-something matrices, so that cost follows the annotations."""

    crowd: Crowd

    def _by(self, codes: np.ndarray, width: int) -> sparse.csr_array:
        ones, offsets = np.ones(len(codes), np.float32), self.crowd.offsets.astype(np.int32)
        return sparse.csr_array((ones, codes, offsets), (self.crowd.n_items, width))

    @cached_property
    def by_annotator(self) -> sparse.csr_array:
        return self._by(self.crowd.annotator, self.crowd.n_annotators)

    @cached_property
    def by_label(self) -> sparse.csr_array:
        return self._by(self.crowd.label, self.crowd.n_classes)

    @cached_property
    def by_pair(self) -> sparse.csr_array:
        crowd = self.crowd
        pair = crowd.annotator * np.int32(crowd.n_classes) + crowd.label
        return self._by(pair, crowd.n_annotators * crowd.n_classes)

    def count(self, posterior: np.ndarray) -> Counts:
        """Expected counts under the probabilities [N, K]."""
        crowd, diagonal = self.crowd, np.arange(self.crowd.n_classes)
        shape = (crowd.n_annotators, crowd.n_classes)
        if shape[0] * shape[1] ** 2 <= MAX_CELLS:
            cells = (self.by_pair.T @ posterior).reshape(*shape, -1).swapaxes(1, 2).copy()
            total, right = cells.sum(2), cells[:, diagonal, diagonal].copy()
            cells[:, diagonal, diagonal] = 0
            return Counts(total, right, cells.sum(1), cells.sum(0), cells)
        agrees, pair = posterior[crowd.item, crowd.label], self.by_pair.indices
        right, given = (
            np.bincount(pair, weights, shape[0] * shape[1]).reshape(shape).astype(np.float32)
            for weights in (agrees, 1 - agrees)
        )
        shared = (self.by_label.T @ posterior).T.copy()
        shared[diagonal, diagonal] = 0
        return Counts(self.by_annotator.T @ posterior, right, given, shared, None)


@dataclass(frozen=True, eq=False)
class AnnotatorModel:
    """log τ[r, k, k] = right[r, k]; otherwise wrong[r, k] + shared[k, l] + liking[r, l] + own."""

    right: np.ndarray
    wrong: np.ndarray
    shared: np.ndarray
    liking: np.ndarray
    own: np.ndarray | None

    @classmethod
    def from_counts(cls, counts: Counts, pooling: str = LOOSEST) -> AnnotatorModel:
        prior = POOLINGS[pooling]
        accuracy = _accuracy(counts, prior)
        mistakes = np.maximum(counts.total - counts.right, 0)
        shared = counts.shared + prior.shared_confusion * (
            1 - np.eye(len(counts.shared), dtype=np.float32)
        )
        shared /= shared.sum(1, keepdims=True)
        liking = (counts.given + prior.liking) / (mistakes @ shared + prior.liking)
        normaliser = liking @ shared.T
        wrong, own = (1 - accuracy) / normaliser, None
        np.fill_diagonal(shared, 1)  # never used; this keeps its log finite
        if counts.cells is not None:
            expected = prior.own_confusion * shared * liking[:, None] / normaliser[:, :, None]
            own = np.log1p(counts.cells / expected)
            wrong *= prior.own_confusion / (prior.own_confusion + mistakes)
        return cls(np.log(accuracy), np.log(wrong), np.log(shared), np.log(liking), own)

    def log_transition(self, annotators: np.ndarray) -> np.ndarray:
        """log τ of the given annotators, [n, K, K]."""
        table = self.wrong[annotators, :, None] + self.shared + self.liking[annotators, None]
        if self.own is not None:
            table += self.own[annotators]
        diagonal = np.arange(len(self.shared))
        table[:, diagonal, diagonal] = self.right[annotators]
        return table  # type: ignore[no-any-return]

    def terms(self, annotator: np.ndarray, label: np.ndarray) -> np.ndarray:
        """log τ[annotator, k, label] for each annotation and true class, [m, K]."""
        terms = self.wrong[annotator] + self.shared.T[label] + self.liking[annotator, label, None]
        if self.own is not None:
            terms += self.own[annotator, :, label]
        terms[np.arange(len(label)), label] = self.right[annotator, label]
        return terms  # type: ignore[no-any-return]

    def log_likelihood(self, answers: Answers) -> np.ndarray:
        """The sum of each item's `terms`, [N, K], without building them."""
        crowd = answers.crowd
        if self.own is not None:
            table = self.log_transition(np.arange(crowd.n_annotators)).swapaxes(1, 2)
            return answers.by_pair @ table.reshape(-1, crowd.n_classes)  # type: ignore[no-any-return]
        total = answers.by_annotator @ self.wrong
        total += answers.by_label @ np.ascontiguousarray(self.shared.T)
        total += (answers.by_pair @ self.liking.ravel())[:, None]
        when_right = (self.right - self.wrong - self.liking)[crowd.annotator, crowd.label]
        np.add.at(total, (crowd.item, crowd.label), when_right)
        return total  # type: ignore[no-any-return]


def _accuracy(counts: Counts, prior: Pooling) -> np.ndarray:
    """P(right | annotator, true class), [R, K]."""
    right, total = counts.right, counts.total
    overall = right.sum(dtype=float) + CROWD_PRIOR * STARTING_ACCURACY
    overall /= total.sum(dtype=float) + CROWD_PRIOR
    # The typical annotator, rather than the typical annotation: a few people give most labels.
    hits, tries = right.sum(1), total.sum(1)
    say = tries / (tries + 10) + TINY
    typical = np.average((hits + 2 * overall) / (tries + 2), weights=say)
    by_annotator = (hits + prior.annotator * typical) / (tries + prior.annotator)
    by_class = (right.sum(0) + prior.true_class * overall) / (total.sum(0) + prior.true_class)
    effects = [logit(np.clip(p, TINY, 1 - TINY)) for p in (by_annotator, by_class, overall)]
    expected = expit(effects[0][:, None] + effects[1] - effects[2]).astype(np.float32)
    accuracy = (right + prior.annotator_by_class * expected) / (total + prior.annotator_by_class)
    return accuracy.clip(TINY, 1 - TINY)  # type: ignore[no-any-return]
