"""A sample of a wide table's cells, looked at once for all of its thousands of columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from idnt_jax.crowd import MISSING
from idnt_jax.readers import signs
from idnt_jax.readers.choice import Votes
from idnt_jax.readers.labels import class_codes
from idnt_jax.readers.options import Undecided
from idnt_jax.readers.proposals.view import Rows
from idnt_jax.readers.tables.columns import as_text, concatenate, is_among
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples

#: With fewer labels than this, an annotator may by chance share none with the others.
_ENOUGH_TO_JUDGE = 10
_MOST_GROUPED, _ROWS_TO_SPARE = 1_000, 30


class Cells:
    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        size = min(2_000, max(100, 300_000 // len(columns)))
        self.rows = Rows(table, signs.spread(len(table), size))
        self._index = {column: place for place, column in enumerate(columns)}
        cells = as_text(concatenate([self.rows.cells(column) for column in columns]))
        if len(table) >= _ROWS_TO_SPARE:  # Columns that lack the same cells do not agree by that.
            cells = cells.mask(is_among(cells, ["na", "nan", "null", "n/a"]), "")
        codes = class_codes(cells)
        self._votes = codes.reshape(len(columns), -1).T
        given = codes != MISSING
        classes = cells[given].iloc[np.unique(codes[given], return_index=True)[1]]
        self._values = np.append(signs.numbers_of(classes), [np.nan])  # The last is for MISSING.
        row, place = np.nonzero(self._votes != MISSING)
        shape = (len(columns), len(self._values))
        self._uses = sparse.csr_array((np.ones(len(row)), (place, self._votes[row, place])), shape)
        uses, sizes, n_classes = self._uses, self._uses.sum(1), (self._uses > 0).sum(1)
        # Measurements and sentences may recur in another column, but not within their own.
        is_measured = (uses @ (self._values % 0.5 > 0) > sizes / 2) & (n_classes > 30)
        is_text = uses @ np.append(classes.str.count(" ") >= 3, False) > sizes / 2
        is_text &= n_classes > np.maximum(12, sizes / 5)
        shared = (uses @ ((uses > 0).sum(0) > 1)) * ~(is_measured | is_text)
        #: Each column's number of labels, and the share of them that other columns use too.
        self.size = dict(zip(columns, sizes, strict=True))
        self.shared = dict(zip(columns, shared / sizes.clip(1), strict=True))

    def votes(self, columns: Sequence[str]) -> np.ndarray:
        """Codes [some rows, columns]."""
        return self._votes[:, [self._index[column] for column in columns]]

    def melted(self, columns: Sequence[str], ids: np.ndarray | None = None) -> Votes:
        row, place = np.nonzero((votes := self.votes(columns)) != MISSING)
        return row if ids is None else ids[row], place, votes[row, place]

    def agreement(self, columns: Sequence[str]) -> signs.Agreement:
        return signs.row_agreement(self.votes(columns))

    def are_counts(self, columns: Sequence[str]) -> bool:
        numbers = self._values[votes := self.votes(columns)]
        return np.isfinite(numbers).sum() > 0.8 * np.sum(votes != MISSING) and signs.are_counts(
            numbers
        )

    def stands_apart(self, column: str) -> bool:
        """Whether a column does not draw on common labels, as ids, texts and remarks do not."""
        return bool(self.size[column] >= _ENOUGH_TO_JUDGE and self.shared[column] < 0.25)

    def groups(self, columns: Sequence[str]) -> list[list[str]]:
        """The columns that share their labels, the largest group first."""
        if len(columns) > _MOST_GROUPED or not columns:
            return [list(columns)]
        uses = self._uses[[self._index[column] for column in columns]]
        sizes = uses.sum(1)[:, None]
        within = (uses @ (uses > 0).T).toarray() / sizes.clip(1)
        is_narrow = ((uses > 0).sum(1)[:, None] <= 1) | (sizes < _ENOUGH_TO_JUDGE)
        linked = (np.minimum(within, within.T) >= 0.4) | (is_narrow & (within >= 0.5))
        group = pd.Series(columns).groupby(sparse.csgraph.connected_components(linked)[1])
        return sorted((own.tolist() for _, own in group), key=len, reverse=True)


def counts_error(table: Table, columns: Sequence[str], format: str) -> Undecided:
    cause = (
        f"{table.source} holds counts or shares of votes for each class ({examples(columns)}). "
        "They do not say who gave which label, and that is what is needed to tell good annotators "
        "from bad. Export the single votes."
    )
    return Undecided(cause, {"they are votes after all": {"format": format}}, plausible=False)
