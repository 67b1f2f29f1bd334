"""What every layout is reduced to: one row for each answer, in the user's own words."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.names import REMARKS, name_key
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, is_among, is_blank, trimmed
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples, shown

#: Stands between the values of an item's input fields in its id.
FIELD_JOINER = " | "
_UNUSABLE = ("rejected", "skipped", "expired", "cancelled", "canceled", "abandoned", "returned")


@dataclass(frozen=True, eq=False)
class Answers:
    source: str
    item: pd.Series
    #: None when the file does not say: it may be one annotator's own file.
    annotator: pd.Series | None
    label: pd.Series
    #: The row of the file that gave each answer.
    rows: np.ndarray
    notes: tuple[str, ...] = ()
    #: The right answer beside each answer to a control question, and blank elsewhere.
    gold: pd.Series | None = None
    #: Where rows are items: all of them in order, those that nobody labelled included.
    all_items: pd.Series | None = None
    #: Where columns are annotators and their places matter, likewise.
    all_annotators: pd.Series | None = None
    #: What to tell the user if `annotator` is None and the file is on its own.
    no_annotator: str = "does not say who gave each label"

    def mapped(self, change: Callable[[pd.Series], pd.Series], *also: str) -> Answers:
        """With `change` applied to each column of the answers, and to the fields in `also`."""
        columns = {
            name: getattr(self, name) for name in ("item", "annotator", "label", "gold", *also)
        }
        changed: dict[str, Any] = {n: change(c) for n, c in columns.items() if c is not None}
        return replace(self, **changed)


def no_answers(source: str, notes: tuple[str, ...]) -> Answers:
    """For an export whose work was all left out. Other files may still have some."""
    nothing = as_text([])
    return Answers(source, nothing, nothing, nothing, np.zeros(0, np.int64), notes)


def multi_label_error(where: str, labels: object) -> InputError:
    return InputError(
        f"{where}: {shown(labels)} is several labels at once. Multi-label tasks are not supported: "
        "each answer must be one class. Correct each class as a yes/no task of its own."
    )


def span_error(where: str, evidence: str) -> InputError:
    return InputError(
        f"{where}: this is a span or region task ({evidence}). Span tasks are not supported: "
        "each answer must be one class for a whole item."
    )


def without_unusable(table: Table, status: int | None, also: Sequence[str] = ()) -> Table:
    """Leave out and count the rows whose `status` says that the work was not accepted or done."""
    if status is None:
        return table
    for word in (*_UNUSABLE, *also):
        table = _leave_out(table, is_among(table.columns[status], [word]), f"{word} answer")
    return table


def _leave_out(table: Table, unwanted: np.ndarray, noun: str, plural: str | None = None) -> Table:
    if not unwanted.any():
        return table
    return table.without_rows(unwanted).noting(f"left out {counted(unwanted.sum(), noun, plural)}.")


def without_marked(table: Table, marked: np.ndarray) -> Table:
    """Leave out and count the rows that the requester has marked for rejection."""
    return _leave_out(table, marked, "answer marked to reject", "answers marked to reject")


def with_prefix(table: Table, prefix: str) -> dict[str, pd.Series]:
    """The columns such as 'Input.url' or 'INPUT:url', by what follows the prefix."""
    return {
        name[len(prefix) + 1 :].strip(): column
        for name, column in zip(table.names, table.columns, strict=True)
        if name.lower().startswith(prefix) and name[len(prefix) :][:1] in tuple(".:_ ")
    }


def pick(names: Sequence[str], wanted: str, flag: str, source: str) -> str:
    """The field that the user gave to `flag`, with or without the export's prefix."""
    if wanted in names:
        return wanted
    key = name_key(wanted)
    for prefix in ("", "input", "output", "answer", "data"):
        for name in names:
            if key in (prefix + name_key(name), prefix + name_key(name).removesuffix("label")):
                return name
    raise InputError(f"{source} has no field {shown(wanted)} ({flag}), only {examples(names, 12)}.")


def pick_question(names: Sequence[str], source: str, options: Options) -> tuple[str, list[str]]:
    """The question to read, and a note if the export has others."""
    if not names:
        raise InputError(f"{source} holds no answers.")
    if options.label is not None:
        return pick(names, options.label, "--label", source), []
    questions = [n for n in names if not any(word in name_key(n) for word in REMARKS)] or names
    if len(questions) > 1:
        raise InputError(
            f"{source} has answers to several questions ({examples(questions, 12)}). "
            "Choose one with --label."
        )
    others = [name for name in names if name != questions[0]]
    note = f"{source}: read the answers to {shown(questions[0])}, not {examples(others)} (--label)."
    return questions[0], [note] if others else []


def identify_items(
    inputs: Mapping[str, pd.Series], source: str, options: Options
) -> tuple[pd.Series, list[str]]:
    """Ids made of all of an export's input fields, so that they agree between batches."""
    if options.item is not None:
        return _shortened(inputs[pick(list(inputs), options.item, "--item", source)]), []
    names = sorted((n for n, cells in inputs.items() if not is_blank(cells).all()), key=name_key)
    if not names:
        raise InputError(
            f"{source} has no input field to identify its items. Name one with --item."
        )
    if len(names) == 1:
        return _shortened(inputs[names[0]]), []
    rows = zip(*(trimmed(_shortened(inputs[name])).tolist() for name in names), strict=True)
    ids = [FIELD_JOINER.join(map(_unmistakable, row)) if any(row) else "" for row in rows]
    note = (
        f"{source}: an item's id is its input fields together ({examples(names, 6)}). "
        "Pass --item to use one of them."
    )
    return as_text(ids), [note]


def _unmistakable(part: str) -> str:
    return json.dumps(part, ensure_ascii=False) if "|" in part else part


def _shortened(cells: pd.Series) -> pd.Series:
    """An image embedded in the export is known by its digest."""
    cells = as_text(cells)
    return cells.map(_digest) if cells.str.startswith("data:").any() else cells


def _digest(text: str) -> str:
    embedded = text.startswith("data:") and ";base64," in text[:100]
    return f"data:{hashlib.sha256(text.encode()).hexdigest()[:16]}" if embedded else text
