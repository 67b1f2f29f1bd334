"""A table with named columns that remembers where each row came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import name_key
from idnt_jax.readers.tables.cells import Cells, as_cells, as_text, is_among, is_blank, plain
from idnt_jax.wording import examples, shown


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    #: An index, or a column with an empty heading, is called "".
    names: tuple[str, ...]
    columns: tuple[Cells, ...]
    #: The number by which the user would find each row.
    rows: np.ndarray
    notes: tuple[str, ...] = ()
    #: The number of the row under the header, in a file whose empty rows have been left out.
    first_row: int | None = None
    #: False when the names are the columns' numbers, for want of a header.
    has_header: bool = True
    in_memory: bool = False
    separator: str | None = None
    #: The names that were integers in a DataFrame.
    integer_names: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(name_key, self.names))

    @property
    def listing(self) -> str:
        return examples(self.names, 12)

    def has_integer_names(self, places: Sequence[int]) -> bool:
        return self.integer_names.issuperset(self.names[place] for place in places)

    def text(self, place: int) -> Cells:
        return as_text(self.columns[place])

    def where(self, row: int, place: int | None = None) -> str:
        column = "" if place is None else f", column {shown(self.names[place])}"
        return f"{self.source}, row {self.rows[row]}{column}"

    def find(self, name: str) -> int | None:
        """The place of the column `name`, however it is cased and spaced."""
        if name in self.names:
            return self.names.index(name)
        key = name_key(name)
        return self.keys.index(key) if key and key in self.keys else None

    def require(self, name: str, flag: str) -> int:
        """The place of the column that the user gave to `flag`, by name or by number."""
        place = self.find(name)
        if place is None and name.isdecimal() and 1 <= int(name) <= len(self.names):
            place = int(name) - 1
        if place is None:
            raise InputError(
                f"{self.source} has no column {shown(name)} ({flag}). "
                f"Its columns are {self.listing}."
            )
        return place

    def noting(self, *sentences: str) -> Table:
        return replace(self, notes=(*self.notes, *(f"{self.source}: {s}" for s in sentences)))

    def without_rows(self, unwanted: np.ndarray) -> Table:
        if not unwanted.any():
            return self
        kept = pa.array(~unwanted)
        columns = tuple(column.filter(kept) for column in self.columns)
        return replace(self, columns=columns, rows=self.rows[~unwanted])

    def without_total(self) -> Table:
        is_last = np.arange(len(self)) == len(self) - 1
        return self.without_rows(is_last).noting("left out the last row, a total.")

    def with_columns(self, places: Sequence[int]) -> Table:
        names, columns = (tuple(part[p] for p in places) for part in (self.names, self.columns))
        return replace(self, names=names, columns=columns)

    def blank_rows(self) -> np.ndarray:
        blank = np.ones(len(self), bool)
        for column in self.columns:
            blank &= is_blank(column)
            if not blank.any():
                break
        return blank


def is_called_total(ids: Cells) -> bool:
    """Whether the last of the `ids` is what a spreadsheet calls its row of sums."""
    return bool(is_among(ids[-1:], ["total", "totals", "grand total", "sum", "count"]).any())


def from_columns(source: str, columns: Sequence[tuple[str, Cells]], first_row: int = 1) -> Table:
    n_rows = len(columns[0][1]) if columns else 0
    limits.check_table_size(n_rows, len(columns), source)
    # The headings under which pandas saves an index that has no name.
    names = ("" if n in ("__index_level_0__", "Unnamed: 0") else n.strip() for n, _ in columns)
    cells = tuple(plain(column) for _, column in columns)
    return Table(source, tuple(names), cells, np.arange(first_row, first_row + n_rows))


def from_frame(frame: pd.DataFrame, source: str) -> Table:
    """A DataFrame's columns, after its index unless that only counts the rows."""
    # A pivot without `values` puts the name of the values above each column's own.
    columns = [(name[-1] if isinstance(name, tuple) else name, c) for name, c in frame.items()]
    index = frame.index
    levels = []
    if any(index.names) or not index.equals(pd.RangeIndex(len(frame))):
        levels = [
            (str(name or ""), as_cells(index.get_level_values(level)))
            for level, name in enumerate(index.names)
            if name is None or name not in frame.columns
        ]
    named = [(str(name), as_cells(column)) for name, column in columns]
    integers = frozenset(str(name) for name, _ in columns if pd.api.types.is_integer(name))
    table = from_columns(source, levels + named, first_row=0)
    return replace(table, in_memory=True, integer_names=integers)
