"""Whether groups of rows answer different questions, though nobody answers an item twice."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.readers import signs
from idnt_jax.readers.labels import label_key, sort_key
from idnt_jax.readers.tables.columns import trimmed


def class_codes(cells: pd.Series) -> np.ndarray:
    """Codes in which the spellings of a class are one, as two batches may differ in them."""
    codes, spellings = trimmed(cells).factorize()
    keys = [sort_key(label_key(text)) for text in spellings]
    classes = [(text or None) if is_word else number for is_word, number, text in keys]
    return pd.Series(classes, dtype=object).factorize()[0][codes]


class Split:
    """The evidence on a sample of whole items, as codes."""

    def __init__(self, item: np.ndarray, group: np.ndarray, label: np.ndarray) -> None:
        given = (item != MISSING) & (group != MISSING) & (label != MISSING)
        self._item, self._group, self._label = item[given], group[given], label[given]
        self.within = signs.agreement(signs.together(self._item, self._group), self._label)

    @cached_property
    def across(self) -> signs.Agreement:
        """The agreement between the labels that an item has in different groups."""
        whole = signs.agreement(self._item, self._label)
        anywhere = signs.agreement(np.zeros_like(self._item), self._label)
        in_group = signs.agreement(self._group, self._label)
        chance = (anywhere.alike - in_group.alike) / max(1, anywhere.pairs - in_group.pairs)
        pairs = whole.pairs - self.within.pairs
        return signs.Agreement(pairs, whole.alike - self.within.alike, pairs * chance)

    @property
    def has_own_classes(self) -> bool:
        """Whether each group chooses among classes of its own, but for the odd 'unsure'."""
        n_groups = signs.n_distinct(self._group)
        firsts = np.unique(signs.together(self._group, self._label), return_index=True)[1]
        if n_groups < 2 or not 2 * n_groups <= len(firsts) <= len(self._label) / 3:
            return False
        return bool(np.mean(np.bincount(self._label[firsts])[self._label] == 1) >= 0.7)

    @property
    def agrees_less_across(self) -> bool:
        gap, error = self.within.kappa - self.across.kappa, self.within.error
        return self.within.likely and gap > max(0.1, 3 * math.hypot(error, self.across.error))

    @property
    def is_unrelated(self) -> bool:
        """Whether two groups each agree among themselves, and only by chance with each other.

        A group of careless annotators does not agree, and rows marked right or wrong disagree.
        """
        if not self.agrees_less_across or self.across.alike < self.across.by_chance / 2:
            return False
        members = (self._group == group for group in np.unique(self._group))
        own = [signs.agreement(self._item[rows], self._label[rows]) for rows in members]
        return sum(one.clear and one.kappa > 3 * self.across.kappa for one in own) > 1
