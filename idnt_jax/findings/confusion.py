"""Expected confusion counts for every annotator, stored sparsely."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from idnt_jax.crowd import Crowd

#: Classes less likely than this are dropped, which keeps the counts sparse.
NEGLIGIBLE = 1e-5
#: A confusion is worth naming once it has more likely happened than not.
MIN_MISTAKES = 0.5


@dataclass(frozen=True, eq=False)
class Confusions:
    """How often each annotator gave each answer to each true class, averaged over the posterior.

    `keys` are sorted flat indices into [R, K, K] (annotator, truth, answer); other cells are 0.
    """

    keys: np.ndarray
    counts: np.ndarray
    n_annotators: int
    n_classes: int

    def at(self, annotator: np.ndarray, truth: np.ndarray, answer: np.ndarray) -> np.ndarray:
        """The counts at three index arrays that broadcast together."""
        wanted = (annotator.astype(np.int64) * self.n_classes + truth) * self.n_classes + answer
        if not len(self.keys):
            return np.zeros(wanted.shape)
        place = np.minimum(np.searchsorted(self.keys, wanted), len(self.keys) - 1)
        return np.where(self.keys[place] == wanted, self.counts[place], 0)

    def cells_of(self, annotator: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One annotator's non-zero cells: truth, answer and count."""
        size = self.n_classes**2
        start, stop = np.searchsorted(self.keys, [annotator * size, (annotator + 1) * size])
        truth, answer = np.divmod(self.keys[start:stop] % size, self.n_classes)
        return truth, answer, self.counts[start:stop]

    @cached_property
    def pooled(self) -> np.ndarray:
        """The counts of all annotators together: [K, K]."""
        size = self.n_classes**2
        return np.bincount(self.keys % size, self.counts, size).reshape(self.n_classes, -1)

    @cached_property
    def _row_totals(self) -> Confusions:
        rows, starts = np.unique(self.keys // self.n_classes, return_index=True)
        totals = np.add.reduceat(self.counts, starts)
        return Confusions(rows * self.n_classes, totals, self.n_annotators, self.n_classes)

    def seen(self, annotator: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """How many items of the class `truth` the annotator labelled."""
        return self._row_totals.at(annotator, truth, np.array(0))

    @cached_property
    def commonest_mistakes(self) -> list[tuple[int, int] | None]:
        """For each annotator the largest cell off the diagonal, as (truth, answer), if any."""
        found: list[tuple[int, int] | None] = []
        for annotator in range(self.n_annotators):
            truth, answer, counts = self.cells_of(annotator)
            mistakes = np.where(truth != answer, counts, 0)
            if mistakes.max(initial=0) < MIN_MISTAKES:
                found.append(None)
            else:
                worst = mistakes.argmax()
                found.append((int(truth[worst]), int(answer[worst])))
        return found


def count_confusions(crowd: Crowd, classes: np.ndarray, probabilities: np.ndarray) -> Confusions:
    """Spread each annotation over its item's likeliest `classes`, by their `probabilities`."""
    from scipy import sparse

    n_classes = crowd.n_classes
    kept = probabilities > NEGLIGIBLE
    posterior = sparse.csr_array(
        (probabilities[kept], classes[kept], np.concatenate([[0], np.cumsum(kept.sum(1))])),
        shape=(crowd.n_items, n_classes),
    )
    # One row for each (annotator, answer) that occurs, so nothing here grows as R × K.
    pairs, pair = np.unique(
        crowd.annotator.astype(np.int64) * n_classes + crowd.label, return_inverse=True
    )
    gave = sparse.csr_array(
        (np.ones(len(pair)), pair, crowd.offsets), shape=(crowd.n_items, len(pairs))
    )
    cells = (gave.T.tocsr() @ posterior).tocoo()
    annotator, answer = np.divmod(pairs[cells.row], n_classes)
    keys = (annotator * n_classes + cells.col) * n_classes + answer
    order = np.argsort(keys)
    return Confusions(keys[order], cells.data[order], crowd.n_annotators, n_classes)
