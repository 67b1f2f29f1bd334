"""A Reading and a Table give Answers. Nothing here looks at statistics, or guesses."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from idnt_jax.errors import InputError
from idnt_jax.readers import limits, reshaping, signs, strays
from idnt_jax.readers.answers import FIELD_JOINER, OWN_ID, About, Answers
from idnt_jax.readers.labels import label_key
from idnt_jax.readers.names import free_name, name_key
from idnt_jax.readers.reading import ROLES, Reading
from idnt_jax.readers.reshaping import HEADING, SIDE
from idnt_jax.readers.tables import nesting
from idnt_jax.readers.tables.columns import TEXT, as_text, is_among, is_blank, is_empty, trimmed
from idnt_jax.readers.tables.table import FILE, ROW, Head, Keys, Table
from idnt_jax.readers.tools import TOOLS
from idnt_jax.readers.tools.marks import UNUSABLE, present
from idnt_jax.wording import counted, examples

#: The roles of the columns that may describe an item.
_OF_ITEMS = ("item", "other", "time", "left side", "right side")


def unfolded(table: Table, format: str, opened: tuple[str, ...] = ()) -> list[Table]:
    """As its tool defines it, and with its JSON opened. The proposals share the result."""
    tool = TOOLS.get(format)
    if (key := (tool and format, opened)) not in table.memo:
        if opened:
            tables = [nesting.opened(t, opened[-1]) for t in unfolded(table, format, opened[:-1])]
        else:
            tables = tool.tables(table) if tool else [nesting.spread(table)]
        table.memo[key] = tables
    return table.memo[key]


def headings_of(table: Table, format: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for own in unfolded(table, format) for name in own.places))


def apply(reading: Reading, table: Table) -> list[Answers]:
    tables = unfolded(table, reading.format, reading.opened)
    answered = [own for own in tables if not set(reading.label).isdisjoint(own.places)]
    if not reading.label or not reading.annotator:
        raise InputError(f"{table.source}: a reading needs an 'annotator' and a 'label'.")
    # Beside numbered answers, one without a number is about the whole row.
    whole = tuple(
        c for c in reading.label if reading.stacked and c not in (*reading.stacked, *reading.ticked)
    )
    each = replace(reading, label=tuple(c for c in reading.label if c not in whole))
    readings = [own for own in (each, replace(reading, label=whole, stacked={})) if own.label]
    return [
        part for own in answered or tables[:1] for how in readings for part in _answers(how, own)
    ]


def with_ticks(table: Table, reading: Reading) -> Table:
    boxes = {new: {k: table[c] for k, c in own.items()} for new, own in reading.ticked.items()}
    return table.adding((Head(new), reshaping.ticked(own)) for new, own in boxes.items())


def _answers(reading: Reading, table: Table) -> Iterator[Answers]:
    for column, cells in reading.rows_left_out.items():
        found = present(table[column], cells)
        for cell in (cell for cell in found if cell in UNUSABLE):
            table = table.leave_out(is_among(table[column], [cell]), f"{cell} answer")
        unwanted, mark = is_among(table[column], list(map(str.lower, found))), examples(found)
        table = table.leave_out(unwanted, f"row with {mark}", f"rows with {mark}")
    whole = table.noting(*reading.notes)
    by_heading = bool(reading.split) or HEADING in (*reading.item, *reading.annotator)
    table = _reshaped(whole, reading, by_heading)
    item = item_ids(table, reading)
    who = _trimmed(joined([table[column] for column in reading.annotator]), reading, "annotator")
    base = Answers(reading, table.with_columns([]), item, _typed(who, table), item)
    base = replace(base, side=table[SIDE] if reading.sides else None)
    if times := [table[column] for column in reading.time]:
        base = replace(base, time=joined(times, " "))
    base = _described(base, whole if by_heading else table, by_heading)
    for label in [own for own in reading.label if own in table.places] or reading.label:
        gold = table[reading.gold[label]] if label in reading.gold else None
        part = replace(base, label=_typed(table[label], table), gold=gold)
        part = replace(part, question=table.head(label).name)
        has_gaps = by_heading and len(reading.stacked) != 1  # A lone series has lost its own.
        wanted = ~is_blank(part.label) if has_gaps else np.ones(len(table), bool)
        if by_heading and reading.missing:
            part, wanted = _without_missing(part, wanted)
        if reading.not_annotators:
            wanted &= ~trimmed(who).isin(list(reading.not_annotators)).to_numpy()
        if not reading.question:
            yield part.take(wanted)
            continue
        for question, rows in _questions(joined([table[c] for c in reading.question]), table):
            name = f"{question}: {part.question}" if reading.label[1:] else question
            yield replace(part.take(wanted & rows), question=name)


def _reshaped(table: Table, reading: Reading, by_heading: bool) -> Table:
    if by_heading:  # The columns that describe an item need not be repeated for each vote.
        used = {column for role in ROLES for column in getattr(reading, role)}
        used.update(reading.gold.values(), reading.split, reading.stacked_columns)
        table = table.without(table.places.keys() - used)
    if reading.stacked:
        table = reshaping.stack(table, reading.stacked)
    if reading.split:
        table = reshaping.split(table, reading.split, reading.annotator)
    for column in (column for own in reading.ticked.values() for column in own.values()):
        for row in np.flatnonzero(reshaping.ticks_in(table[column]) < 0)[:1]:
            raise InputError(f"{table.where(row, table.places[column])} is neither 0 nor 1.")
    table = with_ticks(table, reading)
    if reading.sides:
        table = reshaping.in_fixed_order(table, reading, [*reading.label, *reading.gold.values()])
    return table


def _without_missing(part: Answers, wanted: np.ndarray) -> tuple[Answers, np.ndarray]:
    codes, values = part.label.factorize(use_na_sentinel=False)
    keys = set(map(label_key, part.reading.missing or ()))
    gone = np.array([label_key(str(value)) in keys for value in values], bool)
    if n_gone := np.count_nonzero(gone[codes] & wanted):
        note = (
            f"read {examples(values[gone])} as no answer in {counted(n_gone, 'cell')} (--missing)."
        )
        part = replace(part, table=part.table.noting(note))
    return part, wanted & ~gone[codes]


def _questions(cells: pd.Series, table: Table) -> Iterator[tuple[str, np.ndarray]]:
    codes, spellings = trimmed(cells).factorize()
    merged = pd.factorize(np.array([label_key(str(s)).rstrip(".") for s in spellings], object))[0]
    names = spellings[np.unique(merged, return_index=True)[1]]
    limits.check_limit(len(names), limits.MAX_QUESTIONS, "questions", table.source)
    return ((name, merged[codes] == n) for n, name in enumerate(names))


def _described(base: Answers, table: Table, by_heading: bool) -> Answers:
    """With the items' own columns. `table` has a row for each item, or for each answer."""
    reading = base.reading
    if HEADING in reading.item:
        ids = reshaping.keys_of(table, reading.stacked)
        first = next(iter(reading.stacked.values()), {})
        texts = as_text([table.head(first[k]).wording if k in first else "" for k in as_text(ids)])
        about = About(ids, {} if is_blank(texts).all() else {("text",): texts}, sure=True)
        return replace(base, all_items=_typed(ids, table), about=about)
    ids = item_ids(table, reading) if by_heading else base.item
    roles, columns = reading.roles(), dict[Keys, pd.Series]()
    for heading in table.places:
        head, role = table.head(heading), roles.get(heading, "other")
        if head.keys and (role in _OF_ITEMS or head.mark == "field"):
            name = free_name(head.keys[0], {k[0] for k in columns}) if head.keys in columns else ""
            columns[(name,) if name else head.keys] = table[heading]
    sure = by_heading or bool(table.marked("input"))
    base = replace(base, about=About(ids, columns, sure, table.kind))
    if len(reading.item) == 1 and (head := table.head(reading.item[0])).keys and not head.mark:
        base = replace(base, item_column=head.name)
    if by_heading and reading.item == (ROW,):  # Empty rows count, so that the others keep theirs.
        ids = _typed(pd.Series(range(table.origins[:, 1].max(initial=-1) + 1)), table)
    return replace(base, all_items=ids) if by_heading else base


def item_ids(table: Table, reading: Reading) -> pd.Series:
    """In an export, no columns stand for all of its input fields, so that batches agree."""
    inputs = sorted(table.marked("input"), key=name_key)
    names = [c for c in reading.item if c in table.places or c[:1] == ":" or not inputs]
    sent = as_text(table[OWN_ID]) if OWN_ID in inputs and not names else None
    unsent = np.ones(len(table), bool) if sent is None else is_blank(sent)
    inputs = [c for c in inputs if c not in (*reading.label, *reading.left_out)]
    names = (
        names
        or [c for c in inputs if not is_empty(table[c] if sent is None else table[c][unsent])]
        or inputs
    )
    if not names:
        raise InputError(f"{table.source} has no input field to identify its items (--item).")
    columns = [table[name] for name in names]
    for task in table.marked("task"):  # A stray cell would make an item of its own.
        codes = signs.together(signs.codes_of(table[task]) + 1, signs.codes_of(table[FILE]))
        columns = [strays.without_strays(cells, codes) for cells in columns]
    ids = joined(list(map(_shortened, columns)) if inputs or names[1:] else columns)
    ids = ids if sent is None else as_text(ids).where(unsent, sent)
    return _typed(_trimmed(ids, reading, "item"), table)


def joined(columns: Sequence[pd.Series], joiner: str = FIELD_JOINER) -> pd.Series:
    if len(columns) == 1:
        return columns[0]
    parts = [trimmed(cells) for cells in columns]
    empty = np.all([own == "" for own in parts], axis=0)
    parts = [
        own.map(_unmistakable) if own.str.contains("|", regex=False).any() else own for own in parts
    ]
    arrays = (pa.array(own.astype(TEXT).array) for own in parts)
    whole = pc.binary_join_element_wise(*arrays, pa.scalar(joiner, pa.large_string()))
    return pd.Series(pd.array(whole, TEXT)).mask(empty, "")


def _unmistakable(part: str) -> str:
    return json.dumps(part, ensure_ascii=False) if "|" in part else part


def _shortened(cells: pd.Series) -> pd.Series:
    """An image embedded in the export is known by its digest."""
    cells = as_text(cells)
    return cells.map(_digest) if cells.str.startswith("data:").any() else cells


def _digest(text: str) -> str:
    embedded = text.startswith("data:") and ";base64," in text[:100]
    return f"data:{hashlib.sha256(text.encode()).hexdigest()[:16]}" if embedded else text


def _trimmed(ids: pd.Series, reading: Reading, role: str) -> pd.Series:
    if role not in reading.trim:
        return ids
    return as_text(as_text(ids).astype(object).str.replace(reading.trim[role], "", regex=True))


def _typed(cells: pd.Series, table: Table) -> pd.Series:
    """Some kinds of file have integers, but a crowd should not depend on how it was saved."""
    return cells if table.in_memory else as_text(cells)
