"""A DataFrame, with what a message to the user needs to know about its file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from idnt_jax.crowd import Kind
from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import name_key
from idnt_jax.readers.tables.columns import as_text, is_among
from idnt_jax.wording import examples, shown


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    #: Its index is the number by which the user would find each row. Its cells are text, unless
    #: the source has types of its own: Parquet, JSON or memory.
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    #: The number of the row under the header, in a file whose empty rows have been left out.
    first_row: int | None = None
    #: False when the names are the columns' numbers, for want of a header.
    has_header: bool = True
    in_memory: bool = False
    separator: str | None = None
    #: Whether a heading such as 'votes.ann' stands for a field within a JSON object.
    nested: bool = False
    #: The same rows as the source holds them, if `frame` has flattened them or made them text.
    originals: pd.DataFrame | None = None
    kind: Kind = "text"

    def __post_init__(self) -> None:
        limits.check_table_size(*self.frame.shape, self.source)

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def names(self) -> list[str]:
        """An index, or a column with an empty heading, is called ""."""
        return ["" if name == "Unnamed: 0" else str(name).strip() for name in self.frame.columns]

    @cached_property
    def keys(self) -> list[str]:
        return list(map(name_key, self.names))

    @cached_property
    def columns(self) -> list[pd.Series]:
        """By place, since a file's headings may be empty or repeat."""
        return [column for _, column in self.frame.items()]

    @property
    def rows(self) -> np.ndarray:
        return self.frame.index.to_numpy()

    @property
    def listing(self) -> str:
        return examples(self.names, 12)

    def has_integer_names(self, places: list[int]) -> bool:
        return all(map(pd.api.types.is_integer, self.frame.columns[places]))

    def text(self, place: int) -> pd.Series:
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

    def flag_for(self, *places: int) -> str:
        """What to give a flag so that it names these columns."""
        names = [self.names[place] for place in places]
        plain = all(n and "," not in n and self.names.count(n) == 1 for n in names)
        return ",".join(names if plain else (str(place + 1) for place in places))

    def require_all(self, names: str, flag: str) -> list[int]:
        """For a flag that may list several columns, separated by commas."""
        listed = [names] if names in self.names else names.split(",")
        return [self.require(name.strip(), flag) for name in listed]

    def noting(self, *sentences: str) -> Table:
        return replace(self, notes=(*self.notes, *(f"{self.source}: {s}" for s in sentences)))

    def without_rows(self, unwanted: np.ndarray) -> Table:
        if not unwanted.any():
            return self
        originals = None if self.originals is None else self.originals[~unwanted]
        return replace(self, frame=self.frame[~unwanted], originals=originals)

    def without_total(self) -> Table:
        is_last = np.arange(len(self)) == len(self) - 1
        return self.without_rows(is_last).noting("left out the last row, a total.")


def is_called_total(ids: pd.Series) -> bool:
    """Whether the last of the `ids` is what a spreadsheet calls its row of sums."""
    return bool(is_among(ids[-1:], ["total", "totals", "grand total", "sum", "count"]).any())


def from_frame(frame: pd.DataFrame, source: str, first_row: int) -> Table:
    """A DataFrame's columns, after its index unless that only counts the rows."""
    # A pivot without `values` puts the name of the values above each column's own.
    headings = frame.columns.get_level_values(-1).astype(object)
    if frame.columns.nlevels > 1 and not headings.is_unique:
        headings = pd.Index([" ".join(map(str, parts)).strip() for parts in frame.columns])
    frame = frame.set_axis(headings, axis=1)
    index = frame.index
    if any(index.names) or not index.equals(pd.RangeIndex(len(frame))):
        for level, name in reversed(list(enumerate(index.names))):
            if name is None or name not in frame.columns:
                frame.insert(0, name or "", index.get_level_values(level), allow_duplicates=True)
    rows = pd.RangeIndex(first_row, first_row + len(frame))
    return Table(source, frame.set_axis(rows), kind="typed")
