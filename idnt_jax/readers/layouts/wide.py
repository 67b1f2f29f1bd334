"""A wide table: one row for each item and one column for each annotator."""

from __future__ import annotations

import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers import names
from idnt_jax.readers.labels import label_key
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.layouts.placeholders import without_placeholders
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, concatenate, count_distinct, is_blank
from idnt_jax.readers.tables.table import Table, is_called_total
from idnt_jax.wording import counted, examples, shown

#: With fewer labels than this, an annotator may by chance share none with the others.
_ENOUGH_TO_JUDGE = 10
_SAMPLE_CELLS = 2_000


def read_wide(table: Table, options: Options) -> Answers:
    if options.format is None and not table.has_header and len(table.names) <= 4:
        raise _unknown_layout(table)
    transposed = _rows_are_annotators(table, options)
    id_place = 0 if transposed else _find_ids(table, options)
    others = [place for place in range(len(table.names)) if place != id_place]
    slots = _numbered_slots(table, others) if options.annotator is None else {}
    places = list(slots) or _answer_columns(table, others, id_place is not None, options)
    gold = next((p for p in others if table.keys[p] in names.GOLD and p not in places), None)
    accounted_for = {gold, *places, *slots.values()}
    if unused := [table.names[p] for p in others if p not in accounted_for and table.names[p]]:
        table = table.noting(
            f"left out {counted(len(unused), 'column')} ({examples(unused, 6)}) as not being an "
            "annotator's. To list the annotators yourself, pass --format wide --annotator A,B,C."
        )

    table = _without_total(table, id_place, places)
    row_of, column_of, label, has_gaps = _melt(table, places)
    if id_place is None:  # Empty rows count, or the items below them would change their numbers.
        numbers = np.arange(len(table)) if table.first_row is None else table.rows - table.first_row
        ids, item = pd.Series(range(numbers[-1] + 1)), pd.Series(numbers[row_of])
    else:
        ids, item = table.columns[id_place], table.columns[id_place].take(row_of)
    annotator = _headings(table, places).take(column_of)
    if slots and None not in slots.values():
        who = concatenate([table.columns[place] for place in slots.values() if place is not None])
        annotator = who.take(column_of * len(table) + row_of)
    if transposed:
        item, annotator, ids = annotator, item, _headings(table, places)
    answers = Answers(
        table.source,
        item,
        annotator,
        label,
        table.rows[row_of],
        table.notes,
        gold=None if gold is None or transposed else table.columns[gold].take(row_of),
        all_items=ids,
    )
    if options.missing is not None:
        return answers
    return without_placeholders(answers, has_gaps, table.in_memory)


def _unknown_layout(table: Table) -> InputError:
    columns = f"Its columns are {table.listing}" if table.has_header else "It has no header"
    return InputError(
        f"{table.source}: cannot tell how the annotations are laid out. {columns}. "
        "For one row per annotation, give --item, --annotator and --label a column's name or "
        "number each. For one column per annotator, pass --format wide."
        + " If the columns were not told apart, pass --separator."
        * (len(table.names) == 1)
    )


def _rows_are_annotators(table: Table, options: Options) -> bool:
    return (
        options.item is None
        and any(table.keys[0] in words for words in names.ANNOTATOR[:2])
        and not names.best_matches(table.names, names.ITEM)
    )


def _find_ids(table: Table, options: Options) -> int | None:
    if options.item is not None:
        return table.require(options.item, "--item")
    named = names.best_matches(table.names, names.ITEM)
    if named and table.keys[named[0]] not in names.ITEM[-1]:
        return named[0]
    unnamed = [place for place, name in enumerate(table.names) if not name]
    for place in (*named, *unnamed):
        if count_distinct(table.columns[place]) > 0.5 * len(table):
            return place
    for place in (0, len(table.names) - 1):
        column = table.columns[place]
        if not is_blank(column).any() and count_distinct(column) > 0.9 * len(table):
            rest = (_vocabulary(c) for p, c in enumerate(table.columns[:50]) if p != place)
            own = set(_vocabulary(column))
            if len(own & set().union(*rest)) < len(own) / 2:
                return place
    return named[0] if named else None


def _vocabulary(column: pd.Series) -> Counter[str]:
    sample = as_text(column).array[~is_blank(column)][:_SAMPLE_CELLS]
    counts: Counter[str] = Counter()
    for label, count in Counter(sample.to_numpy()).items():
        counts[label_key(label)] += count
    return counts


def _numbered_slots(table: Table, places: list[int]) -> dict[int, int | None]:
    """For headings such as worker_1, label_1, time_1: each label column and its worker column."""
    stems: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for place in places:
        if parts := re.fullmatch(r"(\D+)(\d+)(\D*)", table.keys[place]):
            stems[parts[1] + parts[3]][parts[2]] = place
    labels = names.best_matches(list(stems), names.LABEL)
    if len(stems) < 2 or len(labels) != 1:
        return {}
    groups = list(stems.values())
    workers = names.best_matches(list(stems), names.ANNOTATOR)
    who = groups[workers[0]] if workers else {}
    return {place: who.get(number) for number, place in groups[labels[0]].items()}


def _answer_columns(table: Table, places: list[int], has_ids: bool, options: Options) -> list[int]:
    """The columns that draw on a common set of labels, as ids, texts and remarks do not."""
    if options.annotator is not None:
        return [table.require(name.strip(), "--annotator") for name in options.annotator.split(",")]
    places = [p for p in places if table.names[p] and table.keys[p] not in names.NOT_ANNOTATORS]
    vocabularies = {place: _vocabulary(table.columns[place]) for place in places}
    n_users = Counter(key for vocabulary in vocabularies.values() for key in vocabulary)

    def stands_apart(vocabulary: Counter[str]) -> bool:
        shared = sum(count for key, count in vocabulary.items() if n_users[key] > 1)
        return vocabulary.total() >= _ENOUGH_TO_JUDGE and shared < vocabulary.total() / 4

    agreeing = [place for place in places if not stands_apart(vocabularies[place])]
    if options.format == "wide" and places:
        return agreeing if len(agreeing) > 1 else places
    if len(agreeing) < 2 or (n_users and max(n_users.values()) < 2):
        raise _unknown_layout(table)
    # A column that is neither labels nor one id a row may be the items of a long table.
    if not has_ids and places[0] not in agreeing:
        raise _unknown_layout(table)
    if repeated := [n for n, k in Counter(table.names[p] for p in agreeing).items() if k > 1]:
        raise InputError(
            f"{table.source} has several columns called {shown(repeated[0])}. Give each "
            "annotator a name of their own, or pass --format wide if they are one person."
        )
    return agreeing


def _without_total(table: Table, id_place: int | None, places: list[int]) -> Table:
    """A last row called Total is an item like any other only if it holds the usual labels."""
    if id_place is None or len(table) < 2 or not is_called_total(table.columns[id_place]):
        return table
    usual = set().union(*(_vocabulary(table.columns[place][:-1]) for place in places))
    if all(set(_vocabulary(table.columns[place][-1:])) <= usual for place in places):
        return table
    return table.without_total()


def _melt(table: Table, places: list[int]) -> tuple[np.ndarray, np.ndarray, pd.Series, bool]:
    """Each filled cell's row, place in `places` and value, and whether any cell is empty."""
    cells = concatenate([table.columns[place] for place in places])
    filled = ~is_blank(cells).reshape(len(places), len(table))
    column_of, row_of = np.nonzero(filled)
    has_gaps = bool((filled.any(axis=1) & ~filled.all(axis=1)).any())
    return row_of, column_of, cells[filled.ravel()], has_gaps


def _headings(table: Table, places: list[int]) -> pd.Series:
    headings = as_text([table.names[place] for place in places])
    return headings.astype("Int64") if table.has_integer_names(places) else headings
