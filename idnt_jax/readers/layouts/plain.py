"""Choose the layout of tables that no tool has marked: long, wide, a survey or lists of votes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs
from idnt_jax.readers.files import short_names
from idnt_jax.readers.layouts import votes
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.layouts.long.reading import read_long
from idnt_jax.readers.layouts.long.roles import UnknownColumnsError, suggest
from idnt_jax.readers.layouts.sample import Sample
from idnt_jax.readers.layouts.wide.cells import Cells
from idnt_jax.readers.layouts.wide.reading import Wide
from idnt_jax.readers.options import FILE, Options
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples, shown

_MAX_LONG_COLUMNS = 40


def read_plain(tables: Sequence[Table], options: Options) -> list[Answers]:
    """The tables have the same headings, and are judged together."""
    if options.format == "long":
        return read_long(tables, options)
    if options.format is not None:
        return _read_wide([Wide(table, options) for table in tables], tables, options)
    if not _is_headed_long(tables, options):
        spread = list(map(votes.with_objects_spread, tables))
        if any(new is not old for new, old in zip(spread, tables, strict=True)):
            return [part for table in spread for part in read_plain([table], options)]
    lists = votes.find_lists(tables[0], options)
    if lists and not _is_side_column(tables, lists, options):
        return [part for table in tables for part in votes.read_lists(table, lists, options)]
    if _is_headed_long(tables, options):
        if people := _two_annotators(tables, options):
            options = replace(options, format="wide", annotator=people)
            note = f"read {examples(people.split(','))} as two annotators, since both hold labels."
            return read_plain([table.noting(note) for table in tables], options)
        return read_long(tables, options)
    first = Wide(tables[0], options)
    labelled = len(tables) > 1 and names.best_matches(tables[0].names, names.LABEL[:1])
    if len(tables[0].names) <= _MAX_LONG_COLUMNS and (labelled or not first.agrees):
        with suppress(UnknownColumnsError):
            if not labelled or not first.agrees or _share_items(tables):
                return read_long(tables, options, needs_annotator=True, needs_signs=not labelled)
    return _read_wide([first, *(Wide(table, options) for table in tables[1:])], tables, options)


def _is_side_column(tables: Sequence[Table], lists: votes.Lists, options: Options) -> bool:
    """Whether cells such as 'en/en' look like votes, in a table that has its labels elsewhere."""
    table = tables[0]
    if lists.people or (options.label is not None and table.find(options.label) in lists.votes):
        return False
    echoes = votes.echoes(table, lists)
    labels = [p for p in names.best_matches(table.names, names.LABEL) if p not in lists.votes]
    people = options.annotator or tables[1:] or names.best_matches(table.names, names.ANNOTATOR)
    long = labels and people and _is_headed_long(tables, options)
    if long and (_share_items(tables) or not (lists.headed or labels[0] in echoes)):
        return True
    if lists.headed:
        return False
    rest = [place for place in range(len(table.names)) if place not in echoes]
    return Wide(replace(table, frame=table.frame.iloc[:, rest]), options).agrees


def _is_headed_long(tables: Sequence[Table], options: Options) -> bool:
    """Whether the headings or the flags speak of one column of annotators or of labels."""
    table = tables[0]
    if options.annotator is not None:
        return True
    for name in filter(None, (options.label, options.question)):
        with suppress(InputError):
            return bool(table.require_all(name, ""))
    annotators, labels, items = (
        names.best_matches(table.names, words)
        for words in (names.ANNOTATOR, names.LABEL, names.ITEM)
    )
    if not annotators:
        others = [key for p, key in enumerate(table.keys) if p not in labels[:1]]
        return bool(labels) and sum(bool(k) and k not in names.NOT_ANNOTATORS for k in others) < 2
    roomy = len(table.names) > 5 and len(table) > 2 and not (labels and items)
    if roomy and table.text(annotators[0])[:1000].is_unique:  # A row for each annotator.
        return False
    if labels:
        return True
    # Otherwise 'expert' may be one annotator's column, or 'worker' the names of rows of answers.
    sure = table.keys[annotators[0]] not in names.ANNOTATOR[-1]
    return bool(items) and (sure or not table.text(items[0]).is_unique)


def _two_annotators(tables: Sequence[Table], options: Options) -> str | None:
    """Columns headed like 'annotator' and 'reviewer' may each hold one person's labels."""
    table = tables[0]
    if options.annotator or options.label or len(table) < 3:
        return None
    roles = suggest(Sample([table]), options)
    if not roles.annotator or not roles.item or not table.text(roles.item[0])[:1000].is_unique:
        return None
    top = replace(table, frame=table.frame[:1000])
    places = [p for p in (*roles.annotator, *roles.label, *roles.spare[:20]) if table.names[p]]
    places = [p for p in places if p in roles.label or table.keys[p] not in names.NOT_ANNOTATORS]
    cells = Cells(top, places)
    people = [p for p in sorted(places) if cells.counts(p)[2] >= max(1, 0.7 * cells.counts(p)[0])]
    if roles.annotator[0] not in people or len(people) < 2:
        return None
    if cells.counts(roles.annotator[0])[1] > max(5, len(top) / 2):
        return None
    alike = signs.Likeness(cells.votes(people)).among(np.ones((len(people),) * 2, bool))
    headed = bool(names.best_matches(table.names, names.LABEL))
    if cells.numbers(people) is None or (alike.clear and not headed):
        return table.flag_for(*people)
    if headed and not alike.clear:
        return None
    who = roles.annotator[0]
    long = {"annotator": table.flag_for(who)}
    readings = {
        f"{examples(table.names[p] for p in people)} each hold one person's labels": {
            "format": "wide",
            "annotator": table.flag_for(*people),
        },
        f"{shown(table.names[who])} names the annotator": long,
    }
    raise signs.undecided(table.source, readings)


def _share_items(tables: Sequence[Table]) -> bool:
    items = names.best_matches(tables[0].names, names.ITEM)[:1]
    return any(signs.shared(Sample(tables).of(place)[place]) > 0.5 for place in items)


def _read_wide(wides: Sequence[Wide], tables: Sequence[Table], options: Options) -> list[Answers]:
    by_file = options.question == FILE
    parts = [part for wide in wides for part in wide.read()]
    if options.label is not None and (options.format is None or len(parts) > len(tables)):
        unmatched = f"{tables[0].source} has no column {shown(options.label)} (--label)."
        parts = [
            replace(p, unmatched=f"{unmatched} Its columns are {tables[0].listing}.") for p in parts
        ]
    if len(parts) == len(tables) > 1 and options.question is None:
        role = _role_of_files(parts)
        if role == "annotator":
            return read_long(tables, replace(options, annotator=FILE))
        by_file = role == "question"
    if not by_file:
        return parts
    sources = [table.source for table in tables]
    questions = dict(zip(sources, short_names(sources), strict=True))
    return [replace(part, question=questions[part.source], own_question=True) for part in parts]


def _role_of_files(parts: Sequence[Answers]) -> str | None:
    """Files that fill the same cells differently are each an annotator, or each a question."""
    columns = ("item", "annotator", "label")
    frames = [pd.DataFrame({c: getattr(part, c).array for c in columns}) for part in parts]
    rows = Sample([Table("", frame) for frame in frames]).of(0)
    item, column, label, file = (rows[place] for place in range(4))
    n_repeats = signs.n_repeats(item, column)
    if n_repeats < len(item) / 4 or signs.n_repeats(item, column, label) > 0.9 * n_repeats:
        return None
    in_column, in_file = (signs.agreement(signs.together(item, c), label) for c in (column, file))
    if in_column.beats(in_file):
        return "annotator"
    if in_file.beats(in_column):
        return "question"
    readings = {
        "each file is an annotator and each column a question": {"annotator": FILE},
        "each file is a question and each column an annotator": {"question": FILE},
        "a later file corrects an earlier one": {"question": "", "tags": ""},
    }
    raise signs.undecided(f"{parts[0].source}, with the files like it,", readings)
