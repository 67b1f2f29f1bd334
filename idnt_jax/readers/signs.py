"""The signs by which a reading of a file is checked against its data. Headings only suggest.

In a right reading the items are shared, each annotator meets an item once, a label varies between
annotators yet agrees above chance, and no annotator is computed from the others. The signs only
choose between readings: a crowd that lacks one is still read, as long as no other reading has it.

Everything here takes a bounded sample, as integer codes with MISSING for an empty cell.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.readers.tables.columns import as_text, trimmed

SAMPLE_ROWS = 4_000


def spread(n_rows: int, limit: int = SAMPLE_ROWS) -> np.ndarray:
    """At most `limit` rows, from all over the table."""
    if n_rows <= limit:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, limit, replace=False))


def codes_of(cells: pd.Series) -> np.ndarray:
    codes, values = trimmed(cells).factorize()
    return np.where(np.asarray(values == "")[codes], MISSING, codes)


def numbers_of(cells: Any) -> np.ndarray:
    """NaN for a cell that is no number."""
    texts = as_text(cells).str.replace(",", ".").str.removesuffix("%")
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    return np.where(np.abs(numbers) < 1e100, numbers, np.nan)


def is_numeric(cells: pd.Series) -> bool:
    return bool(np.isfinite(numbers_of(cells[:50])).mean() > 0.5)


def together(*columns: np.ndarray) -> np.ndarray:
    """One code for each combination."""
    codes = columns[0]
    for column in columns[1:]:
        codes = pd.factorize((codes.astype(np.int64) + 1) * (column.max(initial=0) + 2) + column)[0]
    return codes


def n_distinct(*columns: np.ndarray) -> int:
    return len(pd.unique(together(*columns)))


def n_repeats(*columns: np.ndarray) -> int:
    return len(columns[0]) - n_distinct(*columns)


def varies(column: np.ndarray, within: np.ndarray) -> bool:
    """Whether the filled cells of `column` ever differ where `within` is the same."""
    filled = column != MISSING
    return n_distinct(within[filled], column[filled]) > n_distinct(within[filled])


def same_grouping(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two columns name the same things, as a worker's id and name do."""
    return n_distinct(first) == n_distinct(second) == n_distinct(first, second)


def shared(item: np.ndarray) -> float:
    """The share of the rows whose item has another row."""
    sizes = np.bincount(item[item != MISSING])
    return float(sizes[sizes > 1].sum() / max(1, len(item)))


def _n_pairs(codes: np.ndarray) -> float:
    sizes = np.bincount(codes + 1).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def crossed(item: np.ndarray, annotator: np.ndarray) -> bool:
    """Whether an annotator meets an item twice far less often than unrelated columns would."""
    by_chance = _n_pairs(item) * _n_pairs(annotator) / max(1.0, math.comb(len(item), 2))
    return by_chance >= 2 and n_repeats(item, annotator) <= min(by_chance / 5, len(item) / 10)


def is_counter(cells: pd.Series) -> bool:
    """Whether the cells number the rows: 1, 2, 3 and so on, from any start."""
    top = trimmed(cells[:SAMPLE_ROWS])
    whole = bool(top.str.fullmatch(r"0|[1-9]\d{0,17}").all())
    return whole and bool((np.diff(top.astype(np.int64)) == 1).all())


@dataclass(frozen=True)
class Agreement:
    """Among pairs of labels for one item: how many are alike, and how many would be by chance."""

    pairs: float
    alike: float
    by_chance: float

    @property
    def kappa(self) -> float:
        """1 if all agree, and 0 at chance."""
        room = self.pairs - self.by_chance
        return (self.alike - self.by_chance) / room if room > 1e-6 else 0.0

    @property
    def error(self) -> float:
        """How far chance alone moves `kappa`."""
        room = self.pairs - self.by_chance
        return math.sqrt(max(self.by_chance, 1) / self.pairs / room) if room > 1e-6 else 1.0

    @property
    def z(self) -> float:
        return self.kappa / self.error

    @property
    def likely(self) -> bool:
        return self.z >= 2 and self.kappa >= 0.05

    @property
    def clear(self) -> bool:
        return self.z >= 3 and self.kappa >= 0.05

    def beats(self, other: Agreement) -> bool:
        return self.likely and self.kappa > max(2 * other.kappa, other.kappa + self.error)


def agreement(item: np.ndarray, label: np.ndarray) -> Agreement:
    given = (item != MISSING) & (label != MISSING)
    item, label = item[given], label[given]
    pairs, chance = _n_pairs(item), _n_pairs(label) / max(1, math.comb(len(label), 2))
    return Agreement(pairs, _n_pairs(together(item, label)), pairs * chance)


def match(first: np.ndarray, second: np.ndarray) -> Agreement:
    """Between two columns of the same codes, such as gold labels and the answers beside them."""
    chance = sum(np.mean(first == code) * np.sum(second == code) for code in np.unique(first))
    return Agreement(len(first), float(np.sum(first == second)), float(chance))


def row_agreement(votes: np.ndarray) -> Agreement:
    """For votes [items, annotators]."""
    rows, columns = np.nonzero(votes != MISSING)
    return agreement(rows, votes[rows, columns])


class Likeness:
    """The agreement of each two columns of votes [items, columns], given their own habits."""

    def __init__(self, votes: np.ndarray) -> None:
        given = (votes != MISSING).astype(np.float32)
        self._pairs = given.T @ given
        self._alike, self._chance = np.zeros((2, *self._pairs.shape), np.float32)
        for label in np.argsort(-np.bincount(votes[votes != MISSING]))[:100]:
            chosen = (votes == label).astype(np.float32)
            habit = chosen.sum(0) / given.sum(0).clip(1)
            self._alike += chosen.T @ chosen
            self._chance += self._pairs * np.outer(habit, habit)

    def among(self, which: np.ndarray) -> Agreement:
        """Over the pairs of columns that the symmetric mask `which` marks."""
        upper = np.triu(which, 1)
        return Agreement(*(float(n[upper].sum()) for n in (self._pairs, self._alike, self._chance)))

    @property
    def kappas(self) -> np.ndarray:
        return (self._alike - self._chance) / (self._pairs - self._chance).clip(1)


class Split:
    """Whether groups of rows answer different questions about the same items."""

    def __init__(self, item: np.ndarray, group: np.ndarray, label: np.ndarray) -> None:
        given = (item != MISSING) & (group != MISSING) & (label != MISSING)
        self._item, self._group, self._label = item[given], group[given], label[given]
        self.within = agreement(together(self._item, self._group), self._label)

    @cached_property
    def across(self) -> Agreement:
        """The agreement between the labels that an item has in different groups."""
        whole = agreement(self._item, self._label)
        anywhere = agreement(np.zeros_like(self._item), self._label)
        in_group = agreement(self._group, self._label)
        chance = (anywhere.alike - in_group.alike) / max(1, anywhere.pairs - in_group.pairs)
        pairs = whole.pairs - self.within.pairs
        return Agreement(pairs, whole.alike - self.within.alike, pairs * chance)

    @property
    def has_own_classes(self) -> bool:
        """Whether each group chooses among classes of its own, but for the odd 'unsure'."""
        n_groups = n_distinct(self._group)
        firsts = np.unique(together(self._group, self._label), return_index=True)[1]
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
        own = [agreement(self._item[rows], self._label[rows]) for rows in members]
        return sum(one.clear and one.kappa > 3 * self.across.kappa for one in own) > 1


def are_counts(numbers: np.ndarray) -> bool:
    """Whether numbers [items, columns], NaN where empty, count the votes for each class.

    Raters rise and fall together. Counts compete for the same votes, and often have a fixed sum.
    """
    given = numbers[~np.isnan(numbers)]
    if len(numbers) < 5 or numbers.shape[1] < 2 or len(np.unique(given)) < 2 or given.min() < 0:
        return False
    counts, full = np.nan_to_num(numbers), len(given) == numbers.size
    totals = counts.sum(1)
    if np.ptp(totals) <= 0.02 * totals.max() and counts.var(0).any():
        return full or (len(np.unique(given)) > 2 and (counts > 0).sum(1).max() > 1)
    if not full or given.min() > 0 or given.max() < 2 or not (apart := counts.var(0).sum()):
        return False
    return bool(totals.var() / apart < min(0.7, 1 - 2 * math.sqrt(2 / len(counts))))


def outvoted(column: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The rows in which `column` holds none of the commonest of the `others`' labels."""
    given = others != MISSING
    support = ((others[:, :, None] == others[:, None, :]) & given[:, None, :]).sum(2) * given
    own = ((others == column[:, None]) & given).sum(1)
    return (column != MISSING) & (own < support.max(1))


def computed_from(column: np.ndarray, others: np.ndarray) -> str | None:
    """The statistic of the numbers `others` [items, raters] that `column` holds, if it is one."""
    rows = ~np.isnan(column) & ((~np.isnan(others)).sum(1) > 1)
    column, others = column[rows], others[rows]
    if len(column) < 5:
        return None
    mean, low, high = np.nanmean(others, 1), np.nanmin(others, 1), np.nanmax(others, 1)
    statistics = {
        "mean": mean,
        "median": np.nanmedian(others, 1),
        "sum": np.nansum(others, 1),
        "minimum": low,
        "maximum": high,
        "range": high - low,
        "standard deviation": np.nanstd(others, 1, ddof=1),
        "spread": np.nanstd(others, 1),
        "variance": np.nanvar(others, 1, ddof=1),
        "count of agreeing votes": (others[:, :, None] == others[:, None, :]).sum(2).max(1),
    }
    if np.count_nonzero(high > low) >= 3:
        for name, values in statistics.items():
            if np.abs(values - column).max() <= 0.051:  # Rounded to one decimal.
                return name
    return "rounded mean" if np.abs(mean - column).max() <= 0.5 and (high - low > 1).any() else None
