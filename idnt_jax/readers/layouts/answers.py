"""What every layout is reduced to: one row for each answer, in the user's own words."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from idnt_jax.crowd import Kind
from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import REMARKS, free_name, name_key
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, is_among, is_blank, trimmed, value_text
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples, shown

#: Stands between the values of an item's input fields in its id.
FIELD_JOINER = " | "
#: The field in which the tasks that `idnt export` writes carry their item's id.
OWN_ID = "idnt_item"
UNUSABLE = (
    *("rejected", "skipped", "expired", "cancelled", "canceled", "abandoned", "returned"),
    *("discarded", "draft", "tainted"),
)


@dataclass(frozen=True, eq=False)
class About:
    """Columns that may describe the items, beside the item of each of their rows."""

    ids: pd.Series
    columns: Mapping[str, pd.Series]
    #: Whether the tool says that they do. Otherwise the data has to show it.
    sure: bool = False
    kind: Kind = "text"
    #: The fields within the columns' objects that are known not to, such as 'meta.annotator'.
    without: frozenset[str] = frozenset()

    @classmethod
    def of(cls, table: Table, ids: pd.Series, places: Iterable[int], sure: bool = False) -> About:
        """The table's columns at `places`, as its source holds them."""
        wanted = dict.fromkeys(place for place in places if table.names[place])
        if table.originals is None:
            return cls(
                ids,
                _told_apart((table.names[p], table.columns[p]) for p in wanted),
                sure,
                table.kind,
            )
        # A key holds the field of its own name, or else those whose names it begins.
        keys, within = {str(key).strip() for key in table.originals}, defaultdict(list)
        for place, name in enumerate(table.names):
            starts = (name, *(name[: dot.start()].strip() for dot in re.finditer(r"\.", name)))
            within[next((key for key in starts if key in keys), None)].append(place)
        chosen = any if table.kind == "json" else all
        columns = [
            (str(key), cells)
            for key, cells in table.originals.items()
            if not (own := within[str(key).strip()]) or chosen(place in wanted for place in own)
        ]
        columns += [(table.names[p], table.columns[p]) for p in within[None] if p in wanted]
        others = frozenset(table.names) - {table.names[place] for place in wanted}
        return cls(ids, _told_apart(columns), sure, table.kind, others)


def _told_apart(columns: Iterable[tuple[str, pd.Series]]) -> dict[str, pd.Series]:
    named: dict[str, pd.Series] = {}
    for name, cells in columns:
        named[free_name(name, named)] = cells
    return named


@dataclass(frozen=True, eq=False)
class Answers:
    """One file's answers to one question."""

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
    question: str | None = None
    #: Whether the file is known to hold another question than the other files do.
    own_question: bool = False
    #: The question that the headings point to, for a caller that wants only one.
    usual: str | None = None
    #: Set if --label has named nothing so far: what to say unless it names a question or a tag.
    unmatched: str | None = None
    #: When each answer was given, as the file spells it.
    time: pd.Series | None = None
    #: Whether an annotator's several rows for an item are its tags.
    tags_in_rows: bool = False
    #: Whether the file has a row for every item, even those that its annotator never saw.
    lists_all: bool = False
    about: About | None = None
    item_column: str | None = None

    def take(self, wanted: np.ndarray) -> Answers:
        return replace(self.mapped(lambda column: column[wanted], "time"), rows=self.rows[wanted])

    def by_question(self, questions: pd.Series) -> list[Answers]:
        codes, spellings = trimmed(questions).factorize()
        keys = [unicodedata.normalize("NFKC", str(s)).casefold().rstrip(".") for s in spellings]
        merged = pd.factorize(np.array([" ".join(key.split()) for key in keys], object))[0]
        codes, names = merged[codes], spellings[np.unique(merged, return_index=True)[1]]
        limits.check_limit(len(names), limits.MAX_QUESTIONS, "questions", self.source)
        return [replace(self.take(codes == n), question=name) for n, name in enumerate(names)]

    def mapped(self, change: Callable[[pd.Series], pd.Series], *also: str) -> Answers:
        """With `change` applied to each column of the answers, and to the fields in `also`."""
        columns = {
            name: getattr(self, name) for name in ("item", "annotator", "label", "gold", *also)
        }
        changed: dict[str, Any] = {n: change(c) for n, c in columns.items() if c is not None}
        return replace(self, **changed)


class Entry(NamedTuple):
    row: int
    question: str
    item: Any
    annotator: Any
    label: Any
    time: Any = None
    gold: Any = None


def no_answers(source: str, notes: tuple[str, ...]) -> Answers:
    """For an export whose work was all left out. Other files may still have some."""
    nothing = as_text([])
    return Answers(source, nothing, nothing, nothing, np.zeros(0, np.int64), notes)


def span_error(where: str, evidence: str) -> InputError:
    return InputError(
        f"{where}: this is a span or region task ({evidence}). Span tasks are not supported: "
        "each answer must be one class for a whole item."
    )


def without_unusable(table: Table, status: int | None, also: Sequence[str] = ()) -> Table:
    """Leave out and count the rows whose `status` says that the work was not accepted or done."""
    if status is None:
        return table
    present = {value_text(v).strip().lower() for v in table.text(status).unique()}
    for word in (word for word in (*UNUSABLE, *also) if word in present):
        table = leave_out(table, is_among(table.columns[status], [word]), f"{word} answer")
    return table


def leave_out(table: Table, unwanted: np.ndarray, noun: str, plural: str | None = None) -> Table:
    if not unwanted.any():
        return table
    return table.without_rows(unwanted).noting(f"left out {counted(unwanted.sum(), noun, plural)}.")


def without_marked(table: Table, marked: np.ndarray) -> Table:
    """Leave out and count the rows that the requester has marked for rejection."""
    return leave_out(table, marked, "answer marked to reject", "answers marked to reject")


def with_prefix(table: Table, prefix: str) -> dict[str, pd.Series]:
    """The columns such as 'Input.url' or 'INPUT:url', by what follows the prefix."""
    return {
        name[len(prefix) + 1 :].strip(): column
        for name, column in zip(table.names, table.columns, strict=True)
        if name.lower().startswith(prefix) and name[len(prefix) :][:1] in tuple(".:_ ")
    }


def find_name(names: Sequence[str], wanted: str) -> str | None:
    """The field that the user named, with or without the export's prefix."""
    if wanted in names:
        return wanted
    key = name_key(wanted)
    for prefix in ("", "input", "output", "answer", "data"):
        for name in names:
            if key and key in (
                prefix + name_key(name),
                prefix + name_key(name).removesuffix("label"),
            ):
                return name
    return None


def pick(names: Sequence[str], wanted: str, flag: str, source: str) -> str:
    if (name := find_name(names, wanted)) is None:
        raise InputError(_no_field(names, wanted, flag, source))
    return name


def _no_field(names: Sequence[str], wanted: str, flag: str, source: str) -> str:
    return f"{source} has no field {shown(wanted)} ({flag}), only {examples(names, 12)}."


def for_each_question(
    base: Answers,
    labels: Mapping[str, pd.Series],
    options: Options,
    gold: Mapping[str, pd.Series] | None = None,
) -> list[Answers]:
    """`base` with each of an export's columns of answers, less those of remarks and free text."""
    names = list(labels)
    if not names:
        raise InputError(f"{base.source} holds no answers.")
    if options.label is not None and (name := find_name(names, options.label)):
        questions = [name]
    else:
        questions = [n for n in names if not any(word in name_key(n) for word in REMARKS)] or names
        questions = [n for n in questions if not is_free_text(labels[n])] or questions
        if others := [name for name in names if name not in questions]:
            note = (
                f"read the answers to {examples(questions, 6)}, not {examples(others)} (--label)."
            )
            base = replace(base, notes=(*base.notes, f"{base.source}: {note}"))
        if options.label is not None:
            base = replace(base, unmatched=_no_field(names, options.label, "--label", base.source))
    return [
        replace(base, question=name, label=labels[name], gold=(gold or {}).get(name))
        for name in questions
    ]


def is_free_text(cells: pd.Series) -> bool:
    """Whether the answers hardly ever recur. Sets of tags may not, but then their parts do."""
    top = trimmed(cells[:2000])
    top = top[top != ""]
    if len(top) < 5 or top.nunique() <= 0.8 * len(top):
        return False
    parts = top.str.split(r'","|", "|[|;#\n]', regex=True).explode().str.strip('[]" ')
    return parts.nunique() > 0.8 * len(parts)


def from_entries(
    source: str,
    entries: Sequence[Entry],
    notes: Sequence[str],
    about: About | None,
    options: Options,
) -> list[Answers]:
    """For exports in which each answer names its question."""
    if not entries:
        return [no_answers(source, tuple(notes))]
    rows, questions, *columns = zip(*entries, strict=True)
    item, annotator, label, time, gold = (as_text(list(column)) for column in columns)
    who = None if is_blank(annotator).all() else annotator
    whole = Answers(source, item, who, label, np.array(rows), gold=gold, time=time, about=about)
    parts = {str(part.question): part for part in whole.by_question(as_text(list(questions)))}
    labels = {name: part.label for name, part in parts.items()}
    return [
        replace(parts[str(chosen.question)], notes=chosen.notes, unmatched=chosen.unmatched)
        for chosen in for_each_question(replace(whole, notes=tuple(notes)), labels, options)
    ]


def identify_items(
    inputs: Mapping[str, pd.Series], source: str, options: Options
) -> tuple[pd.Series, list[str]]:
    """Ids made of all of an export's input fields, so that they agree between batches."""
    if options.item is not None:
        return _shortened(inputs[pick(list(inputs), options.item, "--item", source)]), []
    if OWN_ID in inputs and not is_blank(inputs[OWN_ID]).any():
        return as_text(inputs[OWN_ID]), []
    names = sorted((n for n, cells in inputs.items() if not is_blank(cells).all()), key=name_key)
    if not names:
        raise InputError(
            f"{source} has no input field to identify its items. Name one with --item."
        )
    if len(names) == 1:
        return _shortened(inputs[names[0]]), []
    note = (
        f"{source}: an item's id is its input fields together ({examples(names, 6)}). "
        "Pass --item to use one of them."
    )
    return joined_ids([inputs[name] for name in names]), [note]


def joined_ids(columns: Sequence[pd.Series]) -> pd.Series:
    rows = zip(*(trimmed(_shortened(column)).tolist() for column in columns), strict=True)
    return as_text([FIELD_JOINER.join(map(_unmistakable, r)) if any(r) else "" for r in rows])


def _unmistakable(part: str) -> str:
    return json.dumps(part, ensure_ascii=False) if "|" in part else part


def _shortened(cells: pd.Series) -> pd.Series:
    """An image embedded in the export is known by its digest."""
    cells = as_text(cells)
    return cells.map(_digest) if cells.str.startswith("data:").any() else cells


def _digest(text: str) -> str:
    embedded = text.startswith("data:") and ";base64," in text[:100]
    return f"data:{hashlib.sha256(text.encode()).hexdigest()[:16]}" if embedded else text
