"""Whose accuracy depends on the item, and on which items they do best and worst."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.methods.transition.aptitude import Aptitude

#: An annotator is named if they have this many labels, and their accuracy on the best fifth of
#: their items is this far above that on the worst fifth.
MIN_LABELS, MIN_GAP = 30, 0.15
EXAMPLES = 3


class Specialist(NamedTuple):
    annotator: int
    #: Their expected accuracy on the best and on the worst fifth of their items.
    high: float
    low: float
    best_items: np.ndarray
    worst_items: np.ndarray


@dataclass(frozen=True, eq=False)
class Specialities:
    crowd: Crowd
    aptitude: Aptitude

    @cached_property
    def _expected(self) -> np.ndarray:
        """The chance that each annotation [M] is right, before it is seen."""
        return self.aptitude.accuracy(self.crowd.item, self.crowd.annotator)

    @cached_property
    def _usual(self) -> np.ndarray:
        who, count = self.crowd.annotator, self.crowd.n_annotators
        return np.bincount(who, self._expected, count) / np.bincount(who, None, count).clip(1)

    def advantage(self, items: np.ndarray, annotators: np.ndarray) -> np.ndarray:
        """How much likelier they are to be right on these items than on their usual one."""
        return self.aptitude.accuracy(items, annotators) - self._usual[annotators]  # type: ignore[no-any-return]

    def specialists(self, log_posterior: np.ndarray, unlisted: np.ndarray) -> list[Specialist]:
        """The busiest first. The items `unlisted` serve as no example."""
        crowd, found = self.crowd, []
        # Among items of one kind, an example of good work is one that they did get right.
        merit = self._expected + 1e-3 * np.exp(log_posterior[crowd.item, crowd.label])
        order, sizes = np.lexsort((merit, crowd.annotator)), np.bincount(crowd.annotator)
        for annotator, own in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
            if len(own) < MIN_LABELS:
                continue
            low, *_, high = (float(part.mean()) for part in np.array_split(self._expected[own], 5))
            if high - low >= MIN_GAP:
                items = crowd.item[own][~np.isin(crowd.item[own], unlisted)]
                found.append(
                    Specialist(annotator, high, low, items[::-1][:EXAMPLES], items[:EXAMPLES])
                )
        return sorted(found, key=lambda own: -sizes[own.annotator])
