"""What a proposal looks at: a table, the flags, and bounded samples of whole items."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.readers import names, signs
from idnt_jax.readers.options import Flags, Options
from idnt_jax.readers.reading import Reading
from idnt_jax.readers.tables.columns import as_names, as_text, taken
from idnt_jax.readers.tables.table import FILE, NoColumnError, Table
from idnt_jax.readers.times import is_time
from idnt_jax.wording import shown


class Rows(dict[str, np.ndarray]):
    """The codes of some rows, by heading. Each column is coded when first asked for."""

    def __init__(self, table: Table, rows: np.ndarray) -> None:
        # A mask, since `take` first copies a column that Arrow holds in pieces.
        self._table, self._wanted = table, np.zeros(len(table), bool)
        self._wanted[rows] = True
        self.size = len(rows)

    def cells(self, heading: str) -> pd.Series:
        return taken(self._table[heading], self._wanted)

    def __missing__(self, heading: str) -> np.ndarray:
        self[heading] = signs.codes_of(self.cells(heading))
        return self[heading]

    def key(self, *headings: str) -> np.ndarray:
        return signs.together(*(self[heading] for heading in headings))


class Column:
    """What a column looks like on its own."""

    def __init__(self, view: View, heading: str) -> None:
        self._view, self._heading = view, heading
        #: Its heading's points for each role.
        self.item, self.label = names.points("item", heading), names.points("label", heading)

    @cached_property
    def annotator(self) -> float:
        points = 2 if self._heading == FILE else names.points("annotator", self._heading)
        return 0 if points and self.is_prose else points

    @cached_property
    def size(self) -> int:
        """How many different cells the sample has."""
        return signs.n_distinct(self._view.scattered[self._heading])

    @cached_property
    def is_time(self) -> bool:
        return is_time(self._heading, self._view.table[self._heading])

    @cached_property
    def is_aside(self) -> bool:
        """Whether it says how or when an answer was given."""
        return names.is_circumstance(self._heading) or self.is_time

    @cached_property
    def is_prose(self) -> bool:
        texts = as_text(self._view.scattered.cells(self._heading)[:200]).drop_duplicates()
        return len(texts) > 12 and bool(texts.str.count(r"\S+").mean() >= 3.5)

    @cached_property
    def may_be_labels(self) -> bool:
        """Whether it has a few values that recur, and no heading that says otherwise."""
        heading, codes = self._heading, self._view.scattered[self._heading]
        if names.is_verdict(heading) or names.best_matches([heading], names.TEXT):
            return False
        given = codes[codes != MISSING]
        few = 1 < signs.n_distinct(given) <= max(6, len(given) / 3)
        is_own = self._view.table.head(heading).name and heading[-1] != "#" and not self.annotator
        return bool(few and is_own) and not self.is_aside


@dataclass(frozen=True)
class View:
    table: Table
    #: The steps that led to the table.
    start: Reading
    options: Options
    among_files: bool = False
    _columns: dict[str, Column] = field(default_factory=dict, init=False)
    _by_item: dict[str, Rows] = field(default_factory=dict, init=False)

    def __getitem__(self, heading: str) -> Column:
        if heading not in self._columns:
            self._columns[heading] = Column(self, heading)
        return self._columns[heading]

    def of(self, table: Table, start: Reading) -> View:
        return replace(self, table=table, start=start)

    def flags(self, **given: str | Sequence[str]) -> Flags:
        """A sequence lists columns."""
        return {n: v if isinstance(v, str) else self.table.flag_for(v) for n, v in given.items()}

    def plus(self, **given: str | Sequence[str]) -> View:
        return replace(self, options=self.options.plus(self.flags(**given)))

    def named(self, flag: str) -> tuple[str, ...]:
        given = getattr(self.options, flag)
        return tuple(self.table.named(given, f"--{flag}")) if given else ()

    def _listed(self, flag: str) -> set[str]:
        """The columns in --ignore or --keep, which may also name annotators and files."""
        found: set[str] = set()
        for name in getattr(self.options, flag):
            with suppress(NoColumnError):
                found.update(self.table.named(name, flag))
        return found

    @cached_property
    def kept(self) -> set[str]:
        return self._listed("keep")

    @cached_property
    def free(self) -> list[str]:
        ticks = (column for own in self.start.ticked.values() for column in own.values())
        gone = {*self._listed("ignore"), *self.table.marked("own"), *self.start.opened, *ticks}
        return [heading for heading in self.table.places if heading not in gone]

    def besides(self, *used: str) -> list[str]:
        unwanted = set(used)
        return [column for column in self.free if column not in unwanted]

    @cached_property
    def people(self) -> list[str]:
        """The columns that are surely headed as naming the annotator."""
        return [column for column in self.free[:100] if self[column].annotator == 3]

    def reading(self, left_out: dict[str, str] | None = None, **fields: Any) -> Reading:
        ignored = dict.fromkeys(sorted(self._listed("ignore")), "--ignore")
        return replace(self.start, left_out=ignored | (left_out or {}), **fields)

    @cached_property
    def scattered(self) -> Rows:
        """Rows from all over the table, with no regard to items."""
        return Rows(self.table, signs.spread(len(self.table)))

    def rows(self, item: str) -> Rows:
        """All the rows of some items, if the column `item` names the items."""
        if len(self.table) <= (most := signs.SAMPLE_ROWS):
            return self.scattered
        if item not in self._by_item:
            ids = as_names(self.table[item])
            chosen = Rows(self.table, signs.spread(len(ids), most // 4)).cells(item)
            rows = np.flatnonzero(ids.isin(as_names(chosen).unique()))
            if len(rows) > 2 * most:  # Fewer items, of which the last may be cut short.
                rows = rows[np.argsort(taken(ids, rows).factorize()[0], kind="stable")[: 2 * most]]
            self._by_item[item] = Rows(self.table, rows)
        return self._by_item[item]


def listing(columns: Sequence[str]) -> str:
    return " and ".join(map(shown, columns[:3])) + " and others" * (len(columns) > 3)
