"""Whether a column of a long table, or the file that a row is in, names questions."""

from __future__ import annotations

from dataclasses import replace

from idnt_jax.readers import names, signs
from idnt_jax.readers.labels import class_codes
from idnt_jax.readers.options import Undecided
from idnt_jax.readers.proposals.view import View
from idnt_jax.readers.reading import Names, Reading
from idnt_jax.readers.tables.table import FILE
from idnt_jax.wording import shown

#: A column with more values than this is a part of the item's id, rather than its question.
_MANY_QUESTIONS = 30


def with_question(view: View, reading: Reading, spare: list[str]) -> Reading:
    """The item comes with whatever tells an annotator's rows apart, which may be a question."""
    # What a flag or the heading 'item' names is the whole of the id.
    whole = view.named("item") or reading.item[: names.name_key(reading.item[0]) == "item"]
    if view.options.question == "":
        return replace(reading, item=whole or reading.item)
    parts = [column for column in reading.item if column not in whole and reading.item[1:]]
    others = [
        c
        for c in spare[:40] + [FILE] * view.among_files
        if c not in reading.annotator and not view[c].is_aside
    ]
    for column in sorted(parts + others, key=lambda c: (not names.asks(c), c not in parts)):
        most = 500 if names.asks(column) and whole else _MANY_QUESTIONS
        if 1 < view[column].size <= most and _asks(view, reading, column, whole):
            rest = tuple(own for own in reading.item if own != column)
            reading = replace(reading, item=rest, question=(*reading.question, column))
    return replace(reading, item=view.named("item") or reading.item)


def _asks(view: View, reading: Reading, column: str, whole: Names) -> bool:
    rows = view.rows(reading.item[0])
    is_part, is_headed = column in reading.item, names.asks(column)
    if not (rest := [own for own in reading.item if own != column]):
        return False
    item, who = rows.key(*rest, *reading.question), rows.key(*reading.annotator)
    codes, labels = rows[column], class_codes(rows.cells(reading.label[0]))
    if not signs.varies(codes, item) or (column != FILE and signs.same_grouping(codes, who)):
        return False
    split, is_free = signs.Split(item, codes, labels), not reading.question
    if is_headed and is_part and view[column].size <= _MANY_QUESTIONS and not names.is_id(column):
        return True
    if is_headed and split.agrees_less_across:
        return True
    if split.has_own_classes and is_free:
        # The family of the chosen class has classes of its own too, but annotators agree on it.
        return is_part or not signs.varies(codes, who) or signs.agreement(item, codes).kappa < 0
    before, after = (
        signs.n_distinct(own, who, labels) - signs.n_distinct(own, who)
        for own in (item, signs.together(item, codes))
    )
    is_key = before >= 10 and 10 * after <= before and signs.varies(codes, labels)
    is_apart = is_free and (split.is_unrelated or (is_headed and not split.across.likely))
    if not (bool(whole) if is_part else is_key or is_apart) or (view.options.question and whole):
        return False
    asked = reading.question
    offers = {"it names questions": view.flags(item=rest, question=(*asked, column))}
    if is_part or is_key or column == FILE:
        offers["it is a part of the item's id"] = view.flags(item=(*rest, column), question=asked)
    offers["it is neither"] = view.flags(item=rest, question=asked, tags="")
    raise Undecided(f"{view.table.source}: {shown(column)} divides an item's answers.", offers)
