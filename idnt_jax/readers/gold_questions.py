"""Gold labels or decisions for a file of several questions: which of them answer which."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import names, tags
from idnt_jax.readers.labels import label_key
from idnt_jax.readers.tables.columns import is_blank, trimmed
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples, shown

GOLD_COLUMN = (names.GOLD, names.TRUTH, *names.LABEL)
_YES_OR_NO = {*tags.CLASSES, "yes", "no", "y", "n", "1", "0"}


def of_question(table: Table, crowd: Crowd) -> Table | None:
    """The table's labels for the crowd's question. None if it does not say what it answers.

    It may have a column 'question', a column for each question, or a list of tags for each item.
    """
    if crowd.question is None:
        return None
    own = {label_key(name) for name in (crowd.question, crowd.tag) if name}
    headed = [place for place, name in enumerate(table.names) if label_key(name) in own]
    if headed and "question" not in table.keys:
        others = {*names.best_matches(table.names, (names.GOLD,))} - {headed[0]}
        headings = [
            "gold" if p == headed[0] else "" if p in others else n
            for p, n in enumerate(table.names)
        ]
        return replace(table, frame=table.frame.set_axis(headings, axis=1))
    if (place := table.find("question")) is not None:
        codes, asked = table.text(place).factorize()
        rows = np.array([label_key(name) in own for name in asked])[codes]
        columns = [p for p in range(len(table.names)) if p != place]
        return replace(table, frame=table.frame.iloc[rows, columns])
    found = names.best_matches(table.names, GOLD_COLUMN)
    if crowd.tag is None or len(found) != 1:
        return None
    cells = trimmed(table.columns[found[0]])
    answers = {text: tags.says(text, crowd.tag) for text in cells.unique() if text}
    if set(map(label_key, answers)) <= _YES_OR_NO:
        return None
    frame = table.frame.copy()
    frame.isetitem(found[0], cells.map(answers | {"": ""}).array)
    table = replace(table, frame=frame)
    if (cells == "").any():
        return table.noting("an empty cell is an item not yet judged. Write [] for 'no tags'.")
    return table


def has_labels(table: Table) -> bool:
    found = names.best_matches(table.names, GOLD_COLUMN)
    return len(table) > 0 and not (found and is_blank(table.columns[found[0]]).all())


def refuse_unknown_questions(table: Table, crowds: Collection[Crowd]) -> None:
    """A misspelt question or tag would lose its labels without a word."""
    known = [name for crowd in crowds for name in (crowd.question, crowd.tag) if name]
    keys, found = set(map(label_key, known)), names.best_matches(table.names, GOLD_COLUMN)
    if (place := table.find("question")) is None:
        if len(found) != 1 or not keys.isdisjoint(map(label_key, table.names)):
            return
        place, keys = found[0], keys | {"none"}
    for text in trimmed(table.columns[place]).unique():
        if label_key(text) not in keys and not set(map(label_key, tags.parts_of(text))) <= keys:
            row = int(np.argmax(trimmed(table.columns[place]) == text))
            raise InputError(
                f"{table.where(row)}: {shown(text)} is not among the questions and tags "
                f"({examples(dict.fromkeys(known), 12)})."
            )
