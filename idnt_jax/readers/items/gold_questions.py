"""Gold labels or decisions for a file of several questions: which of them answer which."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from idnt_jax.crowd import WITHDRAWN, Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import names, tags
from idnt_jax.readers.labels import PLACEHOLDERS, label_key
from idnt_jax.readers.tables.columns import is_blank, trimmed
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples, shown

GOLD_COLUMN = (names.GOLD, names.TRUTH, *names.LABEL)
_SAYS = dict.fromkeys(("false", "no", "n", "0"), "false")
_SAYS |= dict.fromkeys(("true", "yes", "y", "1"), "true")
#: The headings of audit.csv and review.csv, which people fill in and hand back.
_OUR_HEADINGS = {"item", "label", "text", "annotator", "confidence", "accepted"}


def of_question(table: Table, crowd: Crowd) -> Table | None:
    """The table's labels for the crowd's question. None if it does not say what it answers.

    It may have a column 'question', a column for each question, or a list of tags for each item.
    """
    if (place := _question_column(table, crowd)) is not None:
        codes, asked = table.text(place).factorize()
        rows = np.array([label_key(name) in _own_names(crowd) for name in asked], bool)[codes]
        columns = [p for p in range(len(table.names)) if p != place]
        return table.with_columns(table.pairs(columns)).take(rows)
    if (place := _own_column(table, crowd)) is not None:
        others = names.best_matches(table.names, (names.GOLD,))
        headings = [
            "gold" if p == place else "" if p in others else n for p, n in enumerate(table.names)
        ]
        return replace(table, heads=headings)
    found = names.best_matches(table.names, GOLD_COLUMN)
    if crowd.tag is None or len(found) != 1 or not _lists_tags(table, found[0], crowd):
        return None
    cells = trimmed(table.columns[found[0]])
    answers = {text: tags.says(text, crowd.tag) for text in _judged(cells, crowd)}
    answers |= {text: text for text in cells.unique() if label_key(text) == WITHDRAWN}
    said = cells.map(lambda text: answers.get(text, ""))
    table = replace(
        table, columns=[said if p == found[0] else c for p, c in enumerate(table.columns)]
    )
    if (cells == "").any():
        return table.noting("an empty cell is an item not yet judged. Write [] for 'no tags'.")
    return table


def names_question(table: Table, crowd: Crowd) -> bool:
    """Whether its headings say which question a label answers."""
    return (_question_column(table, crowd), _own_column(table, crowd)) != (None, None)


def as_class(text: str, crowd: Crowd) -> str:
    """For a tag, 'yes' and 1 are true, and 'no' and 0 are false."""
    return text if crowd.tag is None else _SAYS.get(label_key(text), text)


def _own_names(crowd: Crowd) -> set[str]:
    return {label_key(name) for name in (crowd.question, crowd.tag) if name}


def _is_plain(crowd: Crowd) -> bool:
    """Whether it was read alone, under a name such as 'answer' that any question may have."""
    return not crowd.related and bool(names.best_matches([str(crowd.question)], names.LABEL[:2]))


def _question_column(table: Table, crowd: Crowd) -> int | None:
    if crowd.question is None or (place := table.find("question")) is None:
        return None
    asked = set(map(label_key, table.text(place).unique()))
    if crowd.related or asked & _own_names(crowd):
        return place
    # Where --label only picked a column, 'question' may be the item's id or its text.
    is_items = names.name_key(crowd.item_column or "") == "question"
    return None if is_items or _is_plain(crowd) or len(asked) > max(1, len(table) / 2) else place


def _own_column(table: Table, crowd: Crowd) -> int | None:
    keys = [label_key(name) for name in table.names]
    if (place := next((p for p, k in enumerate(keys) if k in _own_names(crowd)), None)) is None:
        return None
    if not crowd.related:
        # A copy of the annotations may hold an annotator's answer beside the right one.
        surer = GOLD_COLUMN[: 3 if _is_plain(crowd) else 2]
        return None if names.best_matches(table.names, surer) else place
    is_ours = {"item", "label"} <= set(keys) and keys[place] in _OUR_HEADINGS
    has_others = set(keys) & set(map(label_key, crowd.related)) - _OUR_HEADINGS
    return None if is_ours and not has_others else place


def _lists_tags(table: Table, place: int, crowd: Crowd) -> bool:
    """Whether the cells list each item's tags, or else say if one tag applies. They must agree."""
    cells = trimmed(table.columns[place])
    known = {*map(label_key, crowd.related), *_own_names(crowd), "none"}
    texts = _judged(cells, crowd)
    says = [text for text in texts if label_key(text) in _SAYS]
    lists = [t for t in texts if label_key(t) in known or _keys_of_parts(t) <= known]
    if len(says) == len(texts) and (says != lists or {*map(label_key, says)} <= {*tags.CLASSES}):
        return False
    if lists == texts != says:
        return True
    if lists == texts:
        odd, cause = texts[0], "may be a tag, or say whether one applies"
    elif unknown := [text for text in texts if text not in says and text not in lists]:
        odd = unknown[0]
        cause = f"is neither true nor false, nor among the tags ({examples(crowd.related, 12)})"
    else:
        odd, cause = (
            next(t for t in lists if t not in says),
            "is a tag, but other rows say yes or no",
        )
    raise InputError(
        f"{table.where(int(np.argmax(cells == odd)))}: {shown(odd)} {cause}. Write true or false "
        f'in every row, or else the tags of every item, as in ["{crowd.tag}"].'
    )


def _judged(cells: pd.Series, crowd: Crowd) -> list[str]:
    no_label = {"", WITHDRAWN, *PLACEHOLDERS} - set(map(label_key, crowd.related))
    return [text for text in cells.unique() if label_key(text) not in no_label]


def _keys_of_parts(text: str) -> set[str]:
    return set(map(label_key, tags.parts_of(text)))


def has_labels(table: Table) -> bool:
    found = names.best_matches(table.names, GOLD_COLUMN)
    return len(table) > 0 and not (found and is_blank(table.columns[found[0]]).all())


def refuse_unknown_questions(table: Table, crowds: Collection[Crowd]) -> None:
    """A misspelt question or tag would lose its labels without a word."""
    if (place := table.find("question")) is None:
        return
    known = [name for crowd in crowds for name in (crowd.question, crowd.tag) if name]
    keys = {"", *map(label_key, known)}
    for text in trimmed(table.columns[place]).unique():
        if label_key(text) not in keys:
            row = int(np.argmax(trimmed(table.columns[place]) == text))
            raise InputError(
                f"{table.where(row)}: {shown(text)} is not among the questions and tags "
                f"({examples(dict.fromkeys(known), 12)})."
            )
