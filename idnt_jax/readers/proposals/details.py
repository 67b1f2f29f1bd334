"""The rest of a long table's Reading: a status, gold labels, times, tags, and signs of spans."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from idnt_jax.readers import names, signs
from idnt_jax.readers.labels import span_error
from idnt_jax.readers.options import Undecided
from idnt_jax.readers.proposals.splits import with_question
from idnt_jax.readers.proposals.view import View, listing
from idnt_jax.readers.reading import EVERY, ROLES, Names, Reading
from idnt_jax.readers.tables.columns import is_among, is_blank, trimmed
from idnt_jax.readers.tables.table import FILE, is_called_total
from idnt_jax.readers.tags import ROWS
from idnt_jax.readers.times import find_times
from idnt_jax.readers.tools.marks import UNUSABLE
from idnt_jax.wording import examples, shown

_SPAN_ENDS = "start end,startoffset endoffset,spanstart spanend,startchar endchar,xmin xmax"
_OF_WORK = ("approved", "accepted", "submitted", "completed", "complete", "done", "ok", "valid")
#: These are said of orders and tickets as readily as of work.
_OF_THINGS = ("cancelled", "canceled", "returned", "expired", "abandoned", "draft", "discarded")


def complete(view: View, item: Names, who: Names, labels: Names) -> Reading:
    table, rows, used = view.table, view.rows(item[0]), (*item, *who, *labels)
    ticked = {name: own for name, own in view.start.ticked.items() if name in labels}
    reading = view.reading(item=item, annotator=who, label=labels, question=view.named("question"))
    _refuse_spans(view, reading)
    reading = with_question(view, reading, view.besides(*used, *reading.question))
    if not view.options.item:  # As in an export, so that the columns' order changes no id.
        reading = replace(reading, item=tuple(sorted(reading.item, key=names.name_key)))
    spare = view.besides(*reading.item, *who, *labels, *reading.question)
    marks: dict[str, Names] = dict.fromkeys(_status(view, reading, spare), UNUSABLE)
    if is_called_total(table.columns[0]) and any(is_blank(table[c][-1:]).any() for c in used):
        marks[table.headings[0]] = tuple(trimmed(table.columns[0][-1:]))
    times = find_times(table, spare, lambda column: signs.varies(rows[column], rows.key(*item)))
    reading = replace(reading, ticked=ticked, rows_left_out=marks, gold=_gold(view, reading, spare))
    reading = replace(reading, time=tuple(table.marked("time")) or times)
    if view.options.tags is None and not labels[1:] and _has_tags_in_rows(view, reading, spare):
        reading = replace(reading, tags={EVERY: ROWS})
    unused = [c for c in spare if table.head(c).name and c not in reading.gold.values()]
    found = {role: getattr(reading, role) for role in ROLES[:4] if getattr(reading, role)}
    guessed = {r: c[0] for r, c in found.items() if not getattr(view.options, r) and c != (FILE,)}
    if all(names.name_key(c) == r if unused else names.points(r, c) for r, c in guessed.items()):
        return reading
    roles = ", ".join(f"{listing(own)} as the {role}" for role, own in found.items())
    rest = f"; not {examples(unused)}" * bool(unused)
    return reading.noting(f"going by the data and the headings, read {roles}{rest}.")


def _status(view: View, reading: Reading, spare: Sequence[str]) -> Names:
    """A status that is the same in all of an item's rows may be the item's own."""
    column = view.table.heading("status")
    if view.options.status is not None or column is None or column not in spare:
        return view.named("status")
    rows = view.rows(reading.item[0])
    cells, item = rows.cells(column), rows.key(*reading.item)
    unusable = is_among(cells, UNUSABLE)
    if not unusable.any() or signs.varies(unusable.astype(int), item):
        return (column,)
    of_work = is_among(cells, _OF_WORK).any() or (unusable | is_among(cells, [""])).all()
    whole_items = signs.n_repeats(item[unusable]) >= 2 and signs.n_distinct(item[unusable]) > 1
    if not whole_items and (of_work or not is_among(cells, _OF_THINGS).any()):
        return (column,)
    if whole_items and not of_work:
        return ()
    offers = {"that marks work to leave out": view.flags(status=[column])}
    offers["it is said of the items, and their labels count"] = {"status": ""}
    words = examples(trimmed(cells[unusable]).unique())
    raise Undecided(f"{view.table.source}: {shown(column)} holds {words}.", offers)


def _gold(view: View, reading: Reading, spare: Sequence[str]) -> dict[str, str]:
    """The columns of right answers, as opposed to a flag that marks the test questions."""
    rows, found = view.rows(reading.item[0]), {}
    for label in reading.label:
        if column := names.gold_of(label, spare, is_alone=not reading.label[1:]):
            gold, said = (trimmed(rows.cells(c)).str.lower().to_numpy() for c in (column, label))
            crowd = signs.agreement(rows.key(*reading.item), rows[label])
            # Annotators agree with the truth more than they do with each other.
            is_flag = set(gold) <= {"true", "false", "0", "1"} and crowd.clear
            if not is_flag or signs.match(gold, said).kappa >= crowd.kappa / 2:
                found[label] = column
    return found


def _refuse_spans(view: View, reading: Reading) -> None:
    """A start and an end that are the same in all of an item's rows only describe the item."""
    table, rows = view.table, view.rows(reading.item[0])
    by_key = {names.name_key(column.rpartition(".")[2]): column for column in view.free}
    for keys in () if view.options.item else _SPAN_ENDS.split(","):
        if len(ends := [by_key[key] for key in keys.split() if key in by_key]) < 2:
            continue
        own = [column for column in reading.item if column not in ends] or list(reading.item)
        item = rows.key(*own)
        # Offsets, as opposed to the times at which the work began and ended.
        is_offset = trimmed(table[ends[0]][:100]).str.fullmatch(r"\d{0,7}(\.\d+)?").all()
        if is_offset and (signs.shared(item) <= 0.25 or signs.varies(rows.key(*ends), item)):
            is_whole = not signs.n_repeats(item, rows.key(*reading.annotator))
            unit = "a whole item" if is_whole else "a stretch that was fixed beforehand"
            offers = {f"each row labels {unit}": view.flags(item=own + ends * (not is_whole))}
            cause = span_error(table.source, f"it has the columns {examples(ends)}")
            raise Undecided(str(cause), offers, plausible=False)


def _has_tags_in_rows(view: View, reading: Reading, spare: Sequence[str]) -> bool:
    """Whether an annotator's rows for an item always differ in their label, and in nothing else."""
    rows = view.rows(reading.item[0])
    pairs = rows.key(*reading.item, *reading.annotator, *reading.question)
    n_repeats = signs.n_repeats(pairs)
    if n_repeats < 5 or signs.n_repeats(pairs, rows[reading.label[0]]) or reading.sides:
        return False
    others = [c for c in spare if (signs.n_repeats(rows[c]) or view[c].is_time) and c[-1] != "#"]
    if any(signs.varies(rows[column], pairs) for column in (*others, FILE)):
        return False
    adjacent = np.count_nonzero(np.diff(pairs) == 0) >= 0.9 * n_repeats
    if n_repeats >= max(10, signs.n_distinct(pairs) / 4):
        return bool(adjacent or np.bincount(pairs).max() > 2)
    if adjacent and n_repeats >= signs.n_distinct(pairs) / 20:
        offers = {"those are its tags": {"tags": ROWS}, "the later one counts": {"tags": ""}}
        raise Undecided(f"{view.table.source}: an annotator has several rows for an item.", offers)
    return False
