"""A wide table: one row for each item and one column for each annotator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs
from idnt_jax.readers.layouts.answers import About, Answers
from idnt_jax.readers.layouts.wide import columns, grid, rows, survey
from idnt_jax.readers.layouts.wide.cells import Cells
from idnt_jax.readers.layouts.wide.placeholders import without_placeholders
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, concatenate
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples, shown


class Wide:
    """A table that may be wide. `agreement` says how likely that is, and `read` reads it so."""

    def __init__(self, table: Table, options: Options) -> None:
        self._options = options
        self._ids = rows.find_ids(table, options)
        others = [place for place in range(len(table.names)) if place != self._ids]
        self._listed = options.annotator is not None and options.format != "survey"
        self._slots, self._workers = (
            ({}, {}) if self._listed else grid.numbered_slots(table, others)
        )
        if self._listed:
            places = table.require_all(str(options.annotator), "--annotator")
        elif self._slots:
            places = list(*self._slots.values())
        else:
            places = [
                p for p in others if table.names[p] and table.keys[p] not in names.NOT_ANNOTATORS
            ]
        self._table = rows.without_footer(table, self._ids, places) if places else table
        self._cells = Cells(self._table, places) if places else None

    @cached_property
    def _sharing(self) -> list[int]:
        """The columns that draw on a common set of labels."""
        cells = self._cells
        return [place for place in cells.places if not cells.stands_apart(place)] if cells else []

    @property
    def agrees(self) -> bool:
        if self._cells is None or len(self._sharing) < 2:
            return False
        return bool(self._slots) or signs.row_agreement(self._cells.votes(self._sharing)).clear

    def read(self) -> list[Answers]:
        table, cells, options = self._table, self._cells, self._options
        if cells is None or (
            options.format is None and not table.has_header and len(table.names) <= 4
        ):
            raise _unknown_layout(table)
        if self._listed or self._slots:
            return self._answers(cells, self._slots or {"": dict.fromkeys(cells.places, "")})
        places = columns.one_nested_field(cells, cells.places) if table.nested else cells.places
        if options.format is None:
            self._refuse_counts(cells, places)
        if survey.is_survey(cells, self._ids, options):
            return survey.read_survey(cells, self._ids, options)
        places = self._checked(cells, places)
        apart = sorted(set(cells.places) - set(places))
        questions = grid.find_questions(cells, places, options) or {"": dict.fromkeys(places, "")}
        chosen = {}
        for question, own in questions.items():
            people = columns.annotators_among(cells, list(own), apart, question)
            # With one question, an annotator is known by the whole heading.
            chosen[question] = {place: own[place] * (len(questions) > 1) for place in people}
        return self._answers(cells, chosen)

    def _refuse_counts(self, cells: Cells, places: Sequence[int]) -> None:
        numeric = [place for place in places[:200] if cells.numbers([place]) is not None]
        sharing = [place for place in numeric if place in self._sharing]
        for own in (numeric, sharing, numeric[:-1]):
            if 2 * len(own) > len(places) - 2 and columns.are_counts(cells, own):
                listed = examples(cells.table.names[place] for place in own)
                advice = "If those columns are annotators after all, pass: --format wide"
                raise InputError(f"{columns.counts_error(cells.table.source, listed)} {advice}")

    def _checked(self, cells: Cells, places: Sequence[int]) -> list[int]:
        table, wanted = cells.table, set(places)
        sharing = [place for place in self._sharing if place in wanted]
        if self._options.format == "wide":
            return sharing if len(sharing) > 1 else list(places)
        if len(sharing) < 2 or (len(cells.keys) and not any(cells.counts(p)[2] for p in sharing)):
            raise _unknown_layout(table)
        # A column that is neither labels nor one id a row may be the items of a long table.
        if self._ids is None and places[0] not in sharing:
            raise _unknown_layout(table)
        if repeated := [n for n, k in Counter(table.names[p] for p in sharing).items() if k > 1]:
            raise InputError(
                f"{table.source} has several columns called {shown(repeated[0])}. Give each "
                "annotator a name of their own, or pass --format wide if they are one person."
            )
        return sharing

    def _answers(self, cells: Cells, questions: grid.Questions) -> list[Answers]:
        table, used = cells.table, {place for own in questions.values() for place in own}
        spare = [
            p for p, name in enumerate(table.names) if name and p != self._ids and p not in used
        ]
        spare = [place for place in spare if place not in self._workers.values()]
        golden = [
            place for place in spare if names.GOLD.intersection(names.words_of(table.names[place]))
        ]
        gold = {q: _gold_of(table, golden, q if len(questions) > 1 else None) for q in questions}
        if unused := [table.names[place] for place in spare if place not in gold.values()]:
            table = table.noting(
                f"left out {counted(len(unused), 'column')} ({examples(unused, 6)}) as not being "
                "an annotator's. To list the annotators yourself, pass --format wide "
                "--annotator A,B,C."
            )
        item, ids = rows.item_ids(table, self._ids)
        headed = [self._ids] if self._ids is not None and table.has_header else []
        about = About.of(table, item, [*headed, *_of_items(table, spare, sorted(used))], sure=True)
        parts = []
        for question, own in questions.items():
            row_of, column_of, label, has_gaps = cells.melt(list(own))
            who = (
                as_text(list(own.values()))
                if all(own.values()) and not self._slots
                else cells.headings(list(own))
            )
            annotator = who.take(column_of)
            if self._workers and set(own.values()) <= set(self._workers):
                workers = concatenate([table.columns[self._workers[n]] for n in own.values()])
                annotator = workers.take(column_of * len(table) + row_of)
            known = gold[question]
            answers = Answers(
                table.source,
                item.take(row_of),
                annotator,
                label,
                table.rows[row_of],
                table.notes,
                gold=None if known is None else table.columns[known].take(row_of),
                all_items=ids,
                question=question or None,
                about=about,
            )
            if self._ids is not None and table.has_header:
                answers = replace(answers, item_column=table.names[self._ids] or None)
            parts.append(without_placeholders(answers, has_gaps, table.in_memory, self._options))
        return parts


def _gold_of(table: Table, places: Sequence[int], question: str | None) -> int | None:
    key = names.name_key(question or "")
    return next(
        (
            p
            for p in places
            if table.keys[p].replace(key, "", 1) in names.GOLD and key in table.keys[p]
        ),
        None,
    )


def _of_items(table: Table, spare: Sequence[int], answers: Sequence[int]) -> list[int]:
    """Less the columns that go with one annotator, such as ann_confidence or time_2."""
    found = grid.find_grid(
        table, [*answers, *(p for p in spare if names.is_circumstance(table.names[p]))]
    )
    people = {tuple(names.words_of(table.names[place])) for place in answers[:1000]} - {()}

    def is_personal(place: int) -> bool:
        words = tuple(names.words_of(table.names[place]))
        ends = {part for n in range(1, len(words)) for part in (words[:n], words[n:])}
        return bool(found and place in found.places) or not people.isdisjoint(ends)

    return [place for place in spare if not is_personal(place)]


def _unknown_layout(table: Table) -> InputError:
    found = f"Its columns are {table.listing}" if table.has_header else "It has no header"
    return InputError(
        f"{table.source}: cannot tell how the annotations are laid out. {found}. "
        "For one row per annotation, give --item, --annotator and --label a column's name or "
        "number each. For one column per annotator, pass --format wide."
        + " If the columns were not told apart, pass --separator."
        * (len(table.names) == 1)
    )
