"""What the adapters share."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.readers.labels import span_error
from idnt_jax.readers.tables.columns import as_text, is_among, trimmed
from idnt_jax.readers.tables.nesting import Record, columns_of, taken_apart
from idnt_jax.readers.tables.table import Head, Table
from idnt_jax.wording import counted, examples

Column = tuple[Head, pd.Series]
UNUSABLE = (
    *("rejected", "skipped", "expired", "cancelled", "canceled", "abandoned", "returned"),
    *("discarded", "draft", "tainted"),
)
#: The label of an answer that is a span, a drawing, a ranking or the like.
NO_CLASS = object()


def marked(mark: str, name: str, cells: pd.Series | list[Any]) -> Column:
    keys = (name,) if mark in ("input", "field") else ()
    return Head(name, keys, mark), cells if isinstance(cells, pd.Series) else as_text(cells)


def fields_of(records: list[Record], mark: str = "input") -> list[Column]:
    columns = (own for column in columns_of(records) for own in taken_apart(*column))
    return [(head._replace(mark=mark), cells) for head, cells in columns]


def copied(table: Table, **names: str) -> list[Column]:
    """The columns that the table has of these, each with its keyword as its mark."""
    headings = {mark: table.heading(name) for mark, name in names.items()}
    return [marked(mark, heading, table[heading]) for mark, heading in headings.items() if heading]


def with_prefix(table: Table, prefix: str, mark: str) -> list[Column]:
    """The columns such as 'Input.url' or 'INPUT:url', named by what follows the prefix."""
    return [
        marked(mark, name[len(prefix) + 1 :].strip(), column)
        for name, column in zip(table.names, table.columns, strict=True)
        if name.lower().startswith(prefix) and name[len(prefix) :][:1] in tuple(".:_ ")
    ]


def present(column: pd.Series, cells: Iterable[str]) -> list[str]:
    found = set(trimmed(as_text(column).drop_duplicates()).str.lower())
    return [cell for cell in cells if cell.lower() in found]


def without(table: Table, name: str, cells: Iterable[str], noun: str = "{} answer") -> Table:
    """Leave out and count the rows in which the column `name`, if any, holds one of the `cells`."""
    for heading in filter(None, [table.heading(name)]):
        for cell in present(table[heading], cells):
            table = table.leave_out(is_among(table[heading], [cell]), noun.format(cell))
    return table


def by_question(table: Table, entries: Iterable[Sequence[Any]], golden: Any = None) -> list[Table]:
    """A table for each question. An entry has its row, question, label and perhaps annotator."""
    found = defaultdict(list)
    for row, question, *rest in entries:
        found[question].append((row, *rest))
    odd = {q: own[0] for q, rows in found.items() for own in rows[::-1] if own[1] is NO_CLASS}
    if odd and len(odd) == len(found):
        raise span_error(table.where(min(odd.values())), examples(odd))
    if odd:
        table = table.noting(f"left out the spans, drawings and rankings of {examples(odd)}.")
    tables = []
    for question in (question for question in found if question not in odd):
        rows, labels, *people = map(list, zip(*found[question], strict=True))
        columns = [marked("answer", question, labels)]
        columns += [marked("annotator", "annotator", who) for who in people]
        if golden is not None and golden[rows].any():
            columns.append(
                marked("gold", f"gold {question}", columns[0][1].where(golden[rows], ""))
            )
        own = table.take(np.array(rows))
        tables.append(own.with_columns([*own.pairs(), *columns]))
    return tables or [table.take(np.zeros(0, int))]


def without_states(
    table: Table, states: Sequence[str], work: Sequence[Any], noun: str
) -> tuple[Table, list[Any]]:
    """Leave out and count the rows, and their `work`, that have a state such as "rejected"."""
    notes = (
        f"left out {counted(n, f'{own} {noun}')}." for own, n in Counter(states).items() if own
    )
    kept = [row for row, state in enumerate(states) if not state]
    return table.take(np.array(kept, int)).noting(*notes), [work[row] for row in kept]


def without_marked(table: Table, unwanted: np.ndarray) -> Table:
    return table.leave_out(unwanted, "answer marked to reject", "answers marked to reject")
