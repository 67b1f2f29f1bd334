"""How likely each annotator is to be right on each item, in a form that needs no JAX."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Aptitude(NamedTuple):
    """The log-odds of a right answer: level + ψ(x) · by_unit + by_group[the item's group]."""

    #: [N, P] and [N]: each item's ψ(x), and its group or -1.
    units: np.ndarray
    group: np.ndarray
    #: [R], [R, P] and [R, G + 1], whose last column is for the items without a group.
    level: np.ndarray
    by_unit: np.ndarray
    by_group: np.ndarray

    def accuracy(self, items: np.ndarray, annotators: np.ndarray) -> np.ndarray:
        """For two arrays of codes that broadcast together."""
        odds = np.einsum("...p,...p->...", self.units[items], self.by_unit[annotators])
        odds += self.level[annotators] + self.by_group[annotators, self.group[items]]
        return (1 + np.tanh(odds / 2)) / 2  # type: ignore[no-any-return]

    def of_annotators(self, annotators: np.ndarray) -> Aptitude:
        """A code past the last is a newcomer's, who is as good at one item as at another."""
        places = np.minimum(annotators, len(self.level))
        level, by_unit, by_group = (np.append(own, 0 * own[:1], 0)[places] for own in self[2:])
        return self._replace(level=level, by_unit=by_unit, by_group=by_group)

    def taken(self, items: np.ndarray) -> Aptitude:
        return self._replace(units=self.units[items], group=self.group[items])
