"""The annotators' record over all batches so far, in which no annotation counts twice."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from idnt_jax.core.counts import Counts, expected_counts
from idnt_jax.crowd import Crowd
from idnt_jax.methods.keys import keys_of

#: Two batches hold the same items, and do not just reuse their ids, if annotators changed at most
#: this share of the answers that would differ by chance.
MAX_REVISED = 0.25
#: The newest batches are remembered up to this many numbers. Older ones stay in the counts.
MAX_REMEMBERED = 50_000_000


class Batch(NamedTuple):
    """What a batch added to the counts, so that it can be taken out again."""

    #: The keys of the items' ids [N].
    items: np.ndarray
    #: Codes [M]. Annotators have the record's.
    item: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    #: The weight with which each item counted for each class, float16 [N, K].
    belief: np.ndarray
    #: Whether the model was fitted on it.
    fitted: bool

    @classmethod
    def of(cls, crowd: Crowd, belief: np.ndarray, fitted: bool) -> Batch:
        codes = crowd.item, crowd.annotator, crowd.label
        return cls(keys_of(crowd.items), *codes, np.asarray(belief, "f2"), fitted)

    def only(self, rows: np.ndarray) -> Batch:
        return self._replace(
            item=self.item[rows], annotator=self.annotator[rows], label=self.label[rows]
        )


class Repeats(NamedTuple):
    """What a new batch shares with earlier ones."""

    n_annotations: int
    #: Whether the model was fitted on any of it.
    fitted: bool


class Record(NamedTuple):
    annotators: np.ndarray
    counts: Counts
    batches: tuple[Batch, ...] = ()

    def welcoming(self, annotators: np.ndarray) -> tuple[Record, np.ndarray]:
        """The record with a blank row for each newcomer, and these annotators' codes in it."""
        place = {str(name): row for row, name in enumerate(self.annotators)}
        codes = np.array([place.setdefault(str(name), len(place)) for name in annotators], np.int32)
        blank = len(place) - len(self.annotators)
        counts = by_annotator(
            self.counts, lambda table: np.pad(table, [(0, blank)] + [(0, 0)] * (table.ndim - 1))
        )
        return Record(np.array(list(place), object), counts, self.batches), codes

    def without(self, crowd: Crowd) -> tuple[Record, Repeats]:
        """The record as if it had not seen these annotations. `crowd` has the record's codes."""
        keys = _pair_keys(keys_of(crowd.items)[crowd.item], crowd.annotator)
        distinct = np.flatnonzero(~pd.Index(keys).duplicated())
        index, counts, batches = pd.Index(keys[distinct]), self.counts, []
        count, fitted = 0, False
        for batch in self.batches:
            place = index.get_indexer(_pair_keys(batch.items[batch.item], batch.annotator))
            again, new = batch.only(place >= 0), distinct[place[place >= 0]]
            if len(new) and _same_items(again.label, crowd.label[new], crowd.n_classes):
                counts = jax.tree.map(lambda a, b: np.maximum(a - b, 0), counts, self._sum(again))
                count, fitted = count + len(new), fitted or batch.fitted
                batches += [batch.only(place < 0)] if (place < 0).any() else []
            else:
                batches.append(batch)
        return Record(self.annotators, counts, tuple(batches)), Repeats(count, fitted)

    def was_fitted_on(self, items: np.ndarray) -> np.ndarray:
        """For each of these ids, whether it is in a batch that the model was fitted on."""
        fitted = [np.empty(0, np.uint64), *(own.items for own in self.batches if own.fitted)]
        return np.isin(keys_of(items), np.concatenate(fitted))

    def plus(self, batch: Batch) -> Record:
        sizes = np.cumsum([own.belief.size + own.item.size for own in self.batches[::-1]])
        kept = self.batches[len(sizes) - int((sizes <= MAX_REMEMBERED).sum()) :]
        counts = jax.tree.map(np.add, self.counts, self._sum(batch))
        return Record(self.annotators, counts, (*kept, batch))

    def _sum(self, batch: Batch) -> Counts:
        given = np.float32(batch.belief), batch.item, batch.annotator, batch.label
        counts = expected_counts(*given, len(self.annotators), self.counts.cells is not None)
        return jax.device_get(counts)  # type: ignore[no-any-return]


def by_annotator(counts: Counts, change: Callable[[Any], Any]) -> Counts:
    """Apply `change` to the tables that have a row for each annotator."""
    own = jax.tree.map(change, counts._replace(shared=None))  # type: ignore[arg-type]
    return own._replace(shared=counts.shared)  # type: ignore[no-any-return]


def _pair_keys(item_keys: np.ndarray, annotator: np.ndarray) -> np.ndarray:
    return item_keys + annotator.astype(np.uint64)  # type: ignore[no-any-return]


def _same_items(before: np.ndarray, now: np.ndarray, n_classes: int) -> bool:
    one, other = (np.bincount(own, minlength=n_classes) / len(own) for own in (before, now))
    return bool((before != now).mean() <= MAX_REVISED * (1 - one @ other))
