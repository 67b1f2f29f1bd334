"""Columns of cells, with what a message to the user needs to know about their file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idnt_jax.crowd import Kind
from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import name_key
from idnt_jax.readers.tables.columns import as_text, is_among, taken
from idnt_jax.wording import counted, examples, shown

#: Every table has these columns too: a row's file or sheet, its folder, and its number from 0.
FILE, FOLDER, ROW = VIRTUAL = ":file", ":folder", ":row"
Keys = tuple[str, ...]


class Head(NamedTuple):
    """A heading, and the keys under which an export gives the column back, if it does."""

    name: str
    keys: Keys = ()
    #: What a tool's adapter says that the column is, and the full text of a survey's question.
    mark: str = ""
    wording: str = ""


class Dialect(NamedTuple):
    """How a file's bytes become a table. None is what does not apply to the kind of file."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    #: From 1. A table without a header has 0.
    header_row: int | None = None


class File(NamedTuple):
    source: str
    name: str
    folder: str


class NoColumnError(InputError):
    """A flag or a reading names a column that the table lacks."""

    flag = ""


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    #: Text, a `Head`, or whatever heads a DataFrame's column. They may be empty or repeat.
    heads: list[Any]
    #: Text, unless the source has types of its own.
    columns: list[pd.Series]
    #: [rows, 3]: the number by which the user finds each row, its `ROW`, and its place in `files`.
    origins: np.ndarray
    notes: tuple[str, ...] = ()
    in_memory: bool = False
    kind: Kind = "text"
    dialect: Dialect = field(default_factory=Dialect)
    files: tuple[File, ...] = ()

    def __post_init__(self) -> None:
        limits.check_table_size(len(self), len(self.columns), self.source)

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, heading: str) -> pd.Series:
        if heading in self.places:
            return self.columns[self.places[heading]]
        if heading == ROW:
            return pd.Series(self.origins[:, 1])
        if heading not in VIRTUAL:
            raise self.lacks(heading, "--reading")
        names = [file.name if heading == FILE else file.folder for file in self.files]
        return taken(as_text(names or [self.source]), self.origins[:, 2])

    @cached_property
    def names(self) -> list[str]:
        """An index, or a column with an empty heading, is called ""."""
        names = (head.name if isinstance(head, Head) else str(head) for head in self.heads)
        return ["" if name == "Unnamed: 0" else name.strip() for name in names]

    @cached_property
    def memo(self) -> dict[Any, list[Table]]:
        """For the tables that take long to make from this one."""
        return {}

    @cached_property
    def keys(self) -> list[str]:
        return list(map(name_key, self.names))

    @cached_property
    def places(self) -> dict[str, int]:
        """By headings that are neither empty nor repeated, such as 'column 1' and 'Which? (2)'."""
        uses, seen, places = Counter(self.names), Counter[str](), dict[str, int]()
        for place, name in enumerate(self.names):
            seen[name] += 1
            heading = name if uses[name] == 1 else f"{name} ({seen[name]})"
            heading = heading if name else f"column {place + 1}"
            places[f"{heading} ({place + 1})" if heading in places else heading] = place
        return places

    @property
    def headings(self) -> list[str]:
        return list(self.places)

    @property
    def rows(self) -> np.ndarray:
        return self.origins[:, 0]

    @property
    def has_header(self) -> bool:
        return self.dialect.header_row != 0

    @property
    def listing(self) -> str:
        return examples(self.names, 20)

    def has_integer_names(self, places: Iterable[int]) -> bool:
        return all(pd.api.types.is_integer(self.heads[place]) for place in places)

    def head(self, heading: str) -> Head:
        """It has no keys if the column has no heading, or was made from another."""
        if (place := self.places.get(heading)) is None:
            return Head(heading)
        head, name = self.heads[place], self.names[place]
        return (
            head
            if isinstance(head, Head)
            else Head(name, (name,) * (self.has_header and name != ""))
        )

    def marked(self, *marks: str) -> list[str]:
        heads = zip(self.places, self.heads, strict=True)
        return [heading for heading, head in heads if isinstance(head, Head) and head.mark in marks]

    def text(self, place: int) -> pd.Series:
        return as_text(self.columns[place])

    def where(self, row: int, place: int | None = None) -> str:
        source = self.files[self.origins[row, 2]].source if self.files else self.source
        column = "" if place is None else f", column {shown(self.names[place])}"
        return f"{source}, row {self.rows[row]}{column}"

    def find(self, name: str) -> int | None:
        """The place of the column `name`, however it is cased and spaced."""
        if name in self.places:
            return self.places[name]
        key = name_key(name)
        return self.keys.index(key) if key and key in self.keys else None

    def heading(self, name: str) -> str | None:
        return None if (place := self.find(name)) is None else self.headings[place]

    def named(self, given: str, flag: str) -> list[str]:
        """The columns that a flag lists: by name, by number, by a path's end, or with a *."""
        found: list[str] = []
        for name in [given] if given in self.places else map(str.strip, given.split(",")):
            if not (matches := self._matching(name)):
                raise self.lacks(name, flag)
            found += matches
        return list(dict.fromkeys(found))

    def lacks(self, name: str, flag: str) -> NoColumnError:
        cause = f"{self.source} has no column {shown(name)} ({flag})."
        error = NoColumnError(f"{cause} Its columns are {self.listing}.")
        error.flag = flag
        return error

    def _matching(self, name: str) -> list[str]:
        if name in VIRTUAL or name in self.places:
            return [name]
        if "*" in name:
            pattern = ".*".join(map(re.escape, name.split("*")))
            if found := [own for own in self.places if re.fullmatch(pattern, own, re.S)]:
                return found
        # An adapter has taken the prefixes off.
        bare = re.sub(r"(?i)^(input|output|answer|data|fields|metadata)[.:]", "", name)
        if heading := self.heading(name) or self.heading(bare) or self.heading(f"{bare}.label"):
            return [heading]
        if name.isdecimal():
            return self.headings[int(name) - 1 : int(name)] if int(name) else []
        ending = [h for h in self.places if re.search(rf"[.: ]{re.escape(name)}$", h, re.I)]
        return ending if len(ending) == 1 else []

    def flag_for(self, headings: Iterable[str]) -> str:
        """What to give a flag so that it names these columns."""
        plain = (h if h.isprintable() and "," not in h else self.places[h] + 1 for h in headings)
        return ",".join(map(str, plain))

    def noting(self, *sentences: str) -> Table:
        return replace(self, notes=(*self.notes, *(f"{self.source}: {s}" for s in sentences)))

    def take(self, rows: np.ndarray) -> Table:
        columns = [taken(column, rows) for column in self.columns]
        return replace(self, columns=columns, origins=self.origins[rows])

    def with_columns(self, columns: Iterable[tuple[Any, pd.Series]]) -> Table:
        pairs = list(columns)
        return replace(self, heads=[head for head, _ in pairs], columns=[own for _, own in pairs])

    def pairs(self, places: Iterable[int] | None = None) -> list[tuple[Any, pd.Series]]:
        wanted = range(len(self.heads)) if places is None else places
        return [(self.heads[place], self.columns[place]) for place in wanted]

    def without_rows(self, unwanted: np.ndarray) -> Table:
        return self.take(~unwanted) if unwanted.any() else self

    def without(self, headings: Iterable[str]) -> Table:
        """Without these columns. The others keep their headings."""
        unwanted = set(headings)
        kept = [heading for heading in self.places if heading not in unwanted]
        heads = [self.heads[self.places[heading]] for heading in kept]
        for place, heading in enumerate(kept):
            if (head := self.head(heading)).name != heading:
                heads[place] = head._replace(name=heading)
        return self.with_columns(zip(heads, map(self.__getitem__, kept), strict=True))

    def adding(self, columns: Iterable[tuple[Head, pd.Series]]) -> Table:
        """A column takes the place of one with the same heading."""
        pairs = dict(zip(self.places, self.pairs(), strict=True))
        return self.with_columns((pairs | {own[0].name: own for own in columns}).values())

    def leave_out(self, unwanted: np.ndarray, noun: str, plural: str | None = None) -> Table:
        if not unwanted.any():
            return self
        return self.take(~unwanted).noting(f"left out {counted(unwanted.sum(), noun, plural)}.")

    def without_total(self) -> Table:
        is_last = np.arange(len(self)) == len(self) - 1
        return self.without_rows(is_last).noting("left out the last row, a total.")


def is_called_total(ids: pd.Series) -> bool:
    """Whether the last of the `ids` is what a spreadsheet calls its row of sums."""
    return bool(is_among(ids[-1:], ["total", "totals", "grand total", "sum", "count"]).any())


def origins_of(rows: Sequence[int] | np.ndarray) -> np.ndarray:
    origins = np.zeros((len(rows), 3), np.int32)
    origins[:, 0], origins[:, 1] = rows, np.arange(len(rows), dtype=np.int32)
    return origins


def from_frame(frame: pd.DataFrame, source: str, first_row: int) -> Table:
    """A DataFrame's columns, after its index unless that only counts the rows."""
    # A pivot without `values` puts the name of the values above each column's own.
    heads = list(frame.columns.get_level_values(-1))
    if frame.columns.nlevels > 1 and len(set(heads)) < len(heads):
        heads = [" ".join(map(str, parts)).strip() for parts in frame.columns]
    columns, index = [cells for _, cells in frame.reset_index(drop=True).items()], frame.index
    if any(index.names) or not index.equals(pd.RangeIndex(len(frame))):
        for level, name in reversed(list(enumerate(index.names))):
            if name is None or name not in heads:
                heads.insert(0, name or "")
                columns.insert(0, pd.Series(index.get_level_values(level)))
    origins = origins_of(np.arange(len(frame)) + first_row)
    return Table(source, heads, columns, origins, kind="typed")
