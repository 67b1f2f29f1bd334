"""A bounded sample of whole items, from one or more tables that have the same headings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from idnt_jax.readers import signs
from idnt_jax.readers.tables.columns import concatenate
from idnt_jax.readers.tables.table import Table


def _taken(column: pd.Series, rows: np.ndarray) -> pd.Series:
    """By a mask, since `take` first copies a column that Arrow holds in pieces."""
    wanted = np.zeros(len(column), bool)
    wanted[rows] = True
    return pd.Series(column.array[wanted])


class Rows(dict[int, np.ndarray]):
    """The codes of some rows, by the column's place. Each column is coded when first asked for."""

    def __init__(self, sample: Sample, rows: np.ndarray) -> None:
        self._sample, self._rows = sample, rows

    def cells(self, place: int) -> pd.Series:
        return self._sample.cells(place, self._rows)

    def __missing__(self, place: int) -> np.ndarray:
        self[place] = signs.codes_of(self.cells(place))
        return self[place]


class Sample:
    def __init__(self, tables: Sequence[Table]) -> None:
        self.table, self._tables = tables[0], tables
        #: The place of a further column, which says which of several tables a row is from.
        self.file = len(self.table.names) if len(tables) > 1 else None
        self._starts = np.cumsum([0, *map(len, tables)])
        #: Rows from all over the tables, with no regard to items.
        self.scattered = Rows(self, signs.spread(self._starts[-1]))
        self._by_item: dict[int, Rows] = {}

    def cells(self, place: int, rows: np.ndarray) -> pd.Series:
        if place == self.file:
            return pd.Series(np.searchsorted(self._starts, rows, "right"))
        shares = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        parts = zip(self._tables, shares, self._starts, strict=False)
        return concatenate(
            [_taken(table.columns[place], own - start) for table, own, start in parts]
        )

    def of(self, item: int) -> Rows:
        """All the rows of some items, if the column `item` names the items."""
        if self._starts[-1] <= signs.SAMPLE_ROWS:
            return self.scattered
        if item not in self._by_item:
            ids = concatenate([table.columns[item] for table in self._tables])
            chosen = _taken(ids, signs.spread(len(ids), signs.SAMPLE_ROWS // 4)).unique()
            rows = np.flatnonzero(ids.isin(chosen))
            if (
                len(rows) > 2 * signs.SAMPLE_ROWS
            ):  # Fewer items, of which the last may be cut short.
                order = np.argsort(_taken(ids, rows).factorize()[0], kind="stable")
                rows = np.sort(rows[order[: 2 * signs.SAMPLE_ROWS]])
            self._by_item[item] = Rows(self, rows)
        return self._by_item[item]
