"""A long table: one row for each annotation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from idnt_jax.errors import InputError
from idnt_jax.readers.files import short_names
from idnt_jax.readers.layouts.answers import About, Answers, joined_ids, without_unusable
from idnt_jax.readers.layouts.long import marks, repeats
from idnt_jax.readers.layouts.long.roles import (
    Roles,
    agrees,
    settle_item_and_annotator,
    settle_labels,
    suggest,
    unknown_columns,
)
from idnt_jax.readers.layouts.sample import Sample
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import is_blank
from idnt_jax.readers.tables.table import Table, is_called_total
from idnt_jax.readers.times import find_times
from idnt_jax.wording import examples, shown


def read_long(
    tables: Sequence[Table],
    options: Options,
    questions: Sequence[int] = (),
    needs_annotator: bool = False,
    needs_signs: bool = False,
) -> list[Answers]:
    """The tables have the same headings. `questions` are the columns that a tool marks so."""
    unmatched = None
    if options.label is not None:
        try:
            tables[0].require_all(options.label, "--label")
        except InputError as error:  # It may yet name a question or a tag.
            unmatched, options = str(error), replace(options, label=None)
    roles = suggest(Sample(tables), options, questions)
    try:
        settle_item_and_annotator(roles)
        if needs_annotator and not roles.annotator:
            raise unknown_columns(roles)
        marks.refuse_spans(roles)
        repeats.settle_question(roles)
        if len(questions) < 2:
            settle_labels(roles)
        if needs_signs and not agrees(roles):
            raise unknown_columns(roles)
    except InputError as error:
        if unmatched and "--label" in str(error):
            raise InputError(unmatched) from None
        raise
    status, tagged = marks.find_status(roles), repeats.has_tags_in_rows(roles)
    notes = _what_was_read(roles)
    gold = {label: marks.find_gold(roles, label) for label in roles.label}
    parts = []
    for table, name in zip(tables, short_names([table.source for table in tables]), strict=True):
        table = without_unusable(_without_total(table, roles), status)
        for part in _read(table, roles, gold):
            if roles.question == [roles.sample.file]:
                part = replace(part, question=name)
            part = replace(
                part, notes=(*part.notes, *notes), unmatched=unmatched, tags_in_rows=tagged
            )
            parts.append(part)
    return parts


def _read(table: Table, roles: Roles, gold: dict[int, int | None]) -> list[Answers]:
    ids = [table.columns[place] for place in roles.item]
    item = ids[0] if len(ids) == 1 else joined_ids(ids)
    named = roles.annotator not in ([], [roles.sample.file])
    described = sorted([*roles.item[: len(ids) * (table.has_header or len(ids) > 1)], *roles.spare])
    base = Answers(
        table.source,
        item,
        table.columns[roles.annotator[0]] if named else None,
        item,
        table.rows,
        table.notes,
        no_annotator=f"has no annotator column among {table.listing}. Name it with --annotator",
        usual=None if roles.inferred or roles.options.label else table.names[roles.label[0]],
        own_question=bool(roles.question),
        time=find_times(table, roles.spare, roles.varies_within_items),
        lists_all=not named,
        about=About.of(table, item, described),
        item_column=(table.names[roles.item[0]] or None)
        if table.has_header and not ids[1:]
        else None,
    )
    parts = []
    for place, known in gold.items():
        right = None if known is None else table.columns[known]
        part = replace(base, label=table.columns[place], gold=right, question=table.names[place])
        if roles.question in ([], [roles.sample.file]):
            parts.append(part)
            continue
        for own in part.by_question(joined_ids([table.columns[p] for p in roles.question])):
            name = f"{own.question}: {part.question}" if len(gold) > 1 else own.question
            parts.append(replace(own, question=name))
    return parts


def _what_was_read(roles: Roles) -> list[str]:
    table, file = roles.table, roles.sample.file
    found = {role: getattr(roles, role) for role in ("item", "annotator", "label", "question")}
    found = {role: places for role, places in found.items() if places not in ([], [file])}
    unused = [table.names[place] for place in roles.spare if table.names[place]]
    guessed = any(
        getattr(roles.options, role) is None and table.keys[places[0]] != role
        for role, places in found.items()
    )
    if not (roles.inferred or (guessed and unused)):
        return []
    reading = ", ".join(
        f"{' and '.join(shown(table.names[p]) for p in places)} as the {role}"
        for role, places in found.items()
    )
    ground = "going by the data, " * roles.inferred
    return [f"{table.source}: {ground}read {reading}{f'; not {examples(unused)}' * bool(unused)}."]


def _without_total(table: Table, roles: Roles) -> Table:
    places = {*roles.item, *roles.annotator, *roles.label} - {roles.sample.file}
    incomplete = any(is_blank(table.columns[place][-1:]).any() for place in places)
    return table.without_total() if incomplete and is_called_total(table.columns[0]) else table
