"""A new batch: the annotators' record so far, in which old work fades and none counts twice."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from scipy import sparse

from idnt_jax.core.counts import Counts
from idnt_jax.crowd import Crowd
from idnt_jax.methods.cross_fitted.crowd_model import no_counts
from idnt_jax.methods.keys import keys_of

#: An annotator's work fades by a factor of e over this many further labels for each class.
MEMORY = 50.0
#: Two batches hold the same items, and do not just reuse their ids, if annotators changed at most
#: this share of the answers that would differ by chance.
MAX_REVISED = 0.25
#: The newest batches are remembered up to this many numbers.
MAX_REMEMBERED = 50_000_000


class Batch(NamedTuple):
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
    #: Once another batch follows it: each annotator's labels, accuracy and interval, [4, R].
    scores: np.ndarray | None = None

    @classmethod
    def of(cls, crowd: Crowd, belief: np.ndarray, fitted: bool) -> Batch:
        codes = crowd.item, crowd.annotator, crowd.label
        return cls(keys_of(crowd.items), *codes, np.asarray(belief, "f2"), fitted)


class Record(NamedTuple):
    annotators: np.ndarray
    #: The oldest first.
    batches: tuple[Batch, ...]

    def welcoming(self, crowd: Crowd) -> tuple[Record, Crowd]:
        """The record with the newcomers, and the crowd with all of the record's annotators."""
        place = {str(name): row for row, name in enumerate(self.annotators)}
        codes = np.array([place.setdefault(str(name), len(place)) for name in crowd.annotators])
        names, annotator = np.array(list(place), object), codes.astype(np.int32)[crowd.annotator]
        return Record(names, self.batches), replace(crowd, annotators=names, annotator=annotator)

    def without(self, crowd: Crowd) -> tuple[Record, int, bool]:
        """As if it had not seen these annotations; how many it had, and whether in the fit."""
        keys = keys_of(crowd.items)[crowd.item] + crowd.annotator.astype(np.uint64)
        distinct = np.flatnonzero(~pd.Index(keys).duplicated())
        index, batches, count, fitted = pd.Index(keys[distinct]), [], 0, False
        for batch in self.batches:
            place = index.get_indexer(batch.items[batch.item] + batch.annotator.astype(np.uint64))
            before, now = batch.label[place >= 0], crowd.label[distinct[place[place >= 0]]]
            if len(now) and _same_items(before, now, crowd.n_classes):
                count, fitted = count + len(now), fitted or batch.fitted
                batch = Batch._make(
                    (batch.items, *(own[place < 0] for own in batch[1:4]), *batch[4:])
                )
            batches += [batch] if len(batch.item) else []
        return Record(self.annotators, tuple(batches)), count, fitted

    def plus(self, batch: Batch) -> Record:
        sizes = np.cumsum([own.belief.size + own.item.size for own in self.batches[::-1]])
        kept = self.batches[len(sizes) - int((sizes <= MAX_REMEMBERED).sum()) :]
        return Record(self.annotators, (*kept, batch))

    def scored(self, annotators: np.ndarray, scores: np.ndarray) -> Record:
        """With the `scores` [4, n] that these annotators had in the newest batch."""
        codes = pd.Index(self.annotators).astype(str).get_indexer(pd.Index(annotators).astype(str))
        table = np.zeros((len(scores), len(self.annotators)), np.float32)
        table[:, codes] = scores
        newest = (own._replace(scores=table) for own in self.batches[-1:])
        return self._replace(batches=(*self.batches[:-1], *newest))

    def earlier_scores(self, annotator: object) -> list[tuple[int, np.ndarray]]:
        """For each earlier batch that they worked in, its number from 1 and their four scores."""
        tables = [(n, b.scores) for n, b in enumerate(self.batches, 1) if b.scores is not None]
        code = [*map(str, self.annotators)].index(str(annotator)) if tables else 0
        return [(n, table[:, code]) for n, table in tables if table[0, code : code + 1].any()]

    def was_fitted_on(self, items: np.ndarray) -> np.ndarray:
        """For each of these ids, whether it is in a batch that the model was fitted on."""
        fitted = [np.empty(0, np.uint64), *(own.items for own in self.batches if own.fitted)]
        return np.isin(keys_of(items), np.concatenate(fitted))

    def counts(self, crowd: Crowd, checked: np.ndarray) -> Counts:
        """What is left of the record once the crowd's `checked` items [N] have been labelled."""
        counts, k = no_counts(crowd), crowd.n_classes
        r, memory = len(counts.total), MEMORY * k
        age = np.bincount(crowd.annotator, checked[crowd.item], r)
        for batch in self.batches[::-1]:
            belief = batch.belief.astype(np.float32)
            work = np.bincount(batch.annotator, belief.sum(1).clip(0, 1)[batch.item], r) + 1e-9
            weight = np.exp(-age / memory) * -np.expm1(-work / memory) * memory / work
            counts = jax.tree.map(np.add, counts, count(batch, belief, weight.astype("f4"), counts))
            age = age + work
        return counts


def count(batch: Batch, belief: np.ndarray, weight: np.ndarray, like: Counts) -> Counts:
    """`core.counts.expected_counts` on the host, with a `weight` [R] for each annotator."""
    (r, k), weight = like.total.shape, weight[batch.annotator]

    def summed(rows: np.ndarray, length: int) -> np.ndarray:
        return sparse.csr_array((weight, (rows, batch.item)), (length, len(belief))) @ belief  # type: ignore[no-any-return]

    answer, wrong = batch.annotator * np.int64(k) + batch.label, ~np.eye(k, dtype=bool)
    agrees, whole = belief[batch.item, batch.label], belief.sum(1)[batch.item]
    right, given = (
        np.float32(np.bincount(answer, weight * own, r * k).reshape(r, k))
        for own in (agrees, whole - agrees)
    )
    cells = None if like.cells is None else summed(answer, r * k).reshape(r, k, k).mT * wrong
    return Counts(summed(batch.annotator, r), right, given, summed(batch.label, k).T * wrong, cells)  # type: ignore[arg-type]


def _same_items(before: np.ndarray, now: np.ndarray, n_classes: int) -> bool:
    one, other = (np.bincount(own, minlength=n_classes) / len(own) for own in (before, now))
    return bool((before != now).mean() <= MAX_REVISED * (1 - one @ other))
