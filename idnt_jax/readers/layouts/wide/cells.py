"""A wide table's cells, looked at once for all of its columns, of which there may be thousands."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.readers import signs
from idnt_jax.readers.labels import label_key
from idnt_jax.readers.tables.columns import as_text, concatenate, is_blank
from idnt_jax.readers.tables.table import Table

#: With fewer labels than this, an annotator may by chance share none with the others.
_ENOUGH_TO_JUDGE = 10
_CELLS_OF_A_COLUMN, _CELLS_OF_ALL_ROWS = 2_000, 300_000


class Cells:
    def __init__(self, table: Table, places: Sequence[int]) -> None:
        self.table, self.places = table, list(places)
        self._index = {place: number for number, place in enumerate(places)}
        self._cells = concatenate([table.columns[place] for place in places])
        self._filled = ~is_blank(self._cells).reshape(len(places), len(table))

        # Whole rows show the agreement, and each column's first cells show its labels.
        rows = signs.spread(len(table), min(2_000, max(100, _CELLS_OF_ALL_ROWS // len(places))))
        column, row = np.nonzero(self._filled)
        sizes = self._filled.sum(axis=1)
        early = np.arange(len(column)) - (np.cumsum(sizes) - sizes)[column] < _CELLS_OF_A_COLUMN
        sampled = np.isin(np.arange(len(table)), rows)[row]
        column, row, sampled = (part[early | sampled] for part in (column, row, sampled))
        wanted = np.zeros_like(self._filled)
        wanted[column, row] = True
        codes, spellings = as_text(self._cells[wanted.ravel()]).factorize()
        keys = list(map(str, spellings.tolist()))
        keys = list(map(label_key, keys)) if len(keys) < 20_000 else keys
        merged, self.keys = pd.factorize(np.array(keys, object))
        self._codes, self._column = merged[codes], column
        self._votes = np.full((len(rows), len(places)), MISSING, np.int32)
        self._votes[np.searchsorted(rows, row[sampled]), column[sampled]] = self._codes[sampled]

    def _columns(self, places: Sequence[int]) -> list[int]:
        return [self._index[place] for place in places]

    def votes(self, places: Sequence[int]) -> np.ndarray:
        """Codes [some rows, places]."""
        return self._votes[:, self._columns(places)]

    @cached_property
    def _values(self) -> np.ndarray:
        keys = pd.Series(self.keys, dtype="str").str.replace(",", ".").str.removesuffix("%")
        values = np.append(pd.to_numeric(keys, errors="coerce").to_numpy(float), np.nan)
        return np.where(np.abs(values) < 1e100, values, np.nan)

    def numbers(self, places: Sequence[int]) -> np.ndarray | None:
        """The `votes` as numbers, with NaN for a gap. None if they are words."""
        votes = self.votes(places)
        numbers = self._values[votes]
        return numbers if np.isfinite(numbers).sum() > 0.8 * np.sum(votes != MISSING) else None

    @cached_property
    def _counts(self) -> np.ndarray:
        """For each column: its labels, its different labels, and its labels that others use too."""
        pairs = pd.unique(self._column * max(1, len(self.keys)) + self._codes)
        column, code = np.divmod(pairs, max(1, len(self.keys)))
        shared = np.bincount(code)[self._codes] > 1
        parts = (self._column, column, self._column[shared])
        return np.stack([np.bincount(part, minlength=len(self.places)) for part in parts], axis=1)

    def counts(self, place: int) -> tuple[int, int, int]:
        return tuple(self._counts[self._index[place]])

    def stands_apart(self, place: int) -> bool:
        """Whether a column does not draw on the common labels, as ids, texts and remarks do not."""
        n_labels, _, n_shared = self.counts(place)
        return n_labels >= _ENOUGH_TO_JUDGE and n_shared < n_labels / 4

    def melt(self, places: Sequence[int]) -> tuple[np.ndarray, np.ndarray, pd.Series, bool]:
        """Each filled cell's row, place in `places` and value, and whether any cell is empty."""
        filled, cells = self._filled[self._columns(places)], self._cells
        if list(places) != self.places:  # Integers stay integers only apart from columns of text.
            cells = concatenate([self.table.columns[place] for place in places])
        column_of, row_of = np.nonzero(filled)
        has_gaps = bool((filled.any(axis=1) & ~filled.all(axis=1)).any())
        return row_of, column_of, cells[filled.ravel()], has_gaps

    def headings(self, places: Sequence[int]) -> pd.Series:
        headings = as_text([self.table.names[place] for place in places])
        return headings.astype("Int64") if self.table.has_integer_names(list(places)) else headings
