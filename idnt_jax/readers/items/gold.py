"""Read trusted labels for some of a crowd's items."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING, TAKEN_BACK, WITHDRAWN, Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import labels, names, signs
from idnt_jax.readers.items import item_ids
from idnt_jax.readers.items.gold_questions import GOLD_COLUMN, as_class, of_question
from idnt_jax.readers.items.joining import align_ids, find_ids, mismatch_hint, noting
from idnt_jax.readers.items.new_classes import check_taken_in, with_classes
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_names, as_text, value_text
from idnt_jax.readers.tables.header import header_as_row, is_number
from idnt_jax.readers.tables.loading import is_path, open_source
from idnt_jax.readers.tables.table import Table, from_frame
from idnt_jax.wording import counted, examples, shown


def read_gold(
    source: Any,
    crowd: Crowd,
    *,
    item: str | None = None,
    role: str = "gold labels",
    new_classes: bool = False,
) -> tuple[Crowd, np.ndarray]:
    """The crowd with notes added, and class codes int32 [N] with MISSING for items without gold.

    `source` is a table of items and labels (a file or a DataFrame), a Series or a dict by item,
    or one label for each of `crowd.items`, with None, NaN or -1 for none. A label that no
    annotator used is an error, unless it is one of the `new_classes`: leaving it out would make
    the crowd look more accurate than it is. The label WITHDRAWN has the code TAKEN_BACK.
    """
    wider, codes = _read(source, crowd, item, role, new_classes)
    check_taken_in(crowd, wider, codes, str(source) if is_path(source) else f"The {role}")
    return wider, codes


def _read(
    source: Any, crowd: Crowd, item: str | None, role: str, new_classes: bool
) -> tuple[Crowd, np.ndarray]:
    if isinstance(source, Mapping):
        source = pd.DataFrame(
            {"item": list(source), "label": pd.Series(source.values(), dtype=object)}
        )
    elif isinstance(source, pd.Series):
        source = source.to_frame("label")
    content = open_source(source, Options("gold"))
    if not isinstance(content, Table):
        name = str(source) if is_path(source) else "the gold array"
        table = _array_table(source if content is None else content, crowd, name)
        crowd, codes = _class_codes(table, 0, crowd, new_classes)
        return _checked(noting(crowd, *table.notes), codes, table, role)

    own = of_question(content, crowd)
    table = _restore_first_row(content, crowd) if own is None else own
    if not len(table):
        asked = "" if own is None else f" for the question {shown(crowd.question)}"
        raise InputError(f"{table.source} holds no {role}{asked}.")
    label_place = _find_labels(table, item, role)
    crowd, codes = _class_codes(table, label_place, crowd, new_classes)
    id_place = _find_ids(table, label_place, codes, item or crowd.item_column, crowd)
    if id_place is None:
        joined, rows = align_ids(crowd, None, table.source, len(table))
        crowd = replace(crowd, notes=joined.notes[: len(crowd.notes) + 1])
        return _checked(noting(crowd, *table.notes), codes[rows[: crowd.n_items]], table, role)
    if blank := np.count_nonzero(codes == MISSING):
        table = table.without_rows(codes == MISSING)
        table, codes = (
            table.noting(f"left out {counted(blank, 'row')} with no label."),
            codes[codes != MISSING],
        )
    return _checked(*_join(table, id_place, codes, crowd), table, role)


def _array_table(source: Any, crowd: Crowd, name: str) -> Table:
    array = np.array(source, object) if isinstance(source, list | tuple) else np.asanyarray(source)
    if array.shape != (crowd.n_items,):
        raise InputError(
            f"{name} has shape {array.shape}, but there are {counted(crowd.n_items, 'item')}. Give "
            "one label for each, with -1 or None for none, or a table of items and labels."
        )
    table = from_frame(as_names(array).to_frame("label"), name, 0)
    codes = [MISSING if value_text(code) == "" else code for code in array.tolist()]
    named_classes = not any(is_number(str(name)) for name in crowd.classes)
    if named_classes and all(code in range(MISSING, crowd.n_classes) for code in codes):
        by_code = np.append(crowd.classes.astype(object), "")[np.array(codes, np.int64)]
        note = f"read numbers as places in the list of classes ({examples(crowd.classes)})."
        return replace(table, columns=[as_text(by_code)]).noting(note)
    return table


def _restore_first_row(table: Table, crowd: Crowd) -> Table:
    """What looked like a header is a row if it holds one of the crowd's classes and items."""
    if not table.dialect.header_row or names.count_known(table.names) > 1:
        return table
    is_class = labels.match_classes(table.names, crowd.classes) != MISSING
    is_item = find_ids(np.array(table.names, object), crowd.items) != MISSING
    if is_class.any() and (is_item.any() or len(table.names) == 1):
        return header_as_row(table)
    return table


def _find_labels(table: Table, item: str | None, role: str) -> int:
    named = [place for place, name in enumerate(table.names) if name]
    found = names.best_matches(table.names, GOLD_COLUMN)
    if not found and len(named) <= 2:
        id_place = item_ids.find_id_column(table, item)
        found = [place for place in named if place != id_place][-1:]
    if len(found) != 1:
        raise InputError(
            f"{table.source}: cannot tell which column holds the {role} among "
            f"{table.listing}. Call it 'label'."
        )
    return found[0]


def _find_ids(
    table: Table, taken: int, codes: np.ndarray, item: str | None, crowd: Crowd
) -> int | None:
    def agreement(place: int) -> signs.Agreement:
        rows = signs.spread(len(table))
        items, known = find_ids(table.columns[place].take(rows), crowd.items), codes[rows]
        both = (items != MISSING) & (known >= 0)
        row, answers = crowd.annotations_of(items[both])
        return signs.match(known[both][row], crowd.label[answers])

    id_place = item_ids.find_id_column(table, item, [taken], crowd, agreement)
    spare = [place for place, name in enumerate(table.names) if name and place != taken]
    if id_place is None and spare:
        hits = [np.sum(find_ids(np.asarray(table.text(p)), crowd.items) != MISSING) for p in spare]
        id_place = spare[int(np.argmax(hits))]
    if id_place is None and len(table.names) > 1 and len(table) != crowd.n_items:
        id_place = table.names.index("")
    return id_place


def _class_codes(
    table: Table, place: int, crowd: Crowd, new_classes: bool
) -> tuple[Crowd, np.ndarray]:
    codes, values = table.text(place).factorize()

    def where(spelling: int) -> str:
        return table.where(int(np.argmax(codes == spelling)))

    texts = [
        labels.single_label(text, lambda n=n: where(n))  # type: ignore[misc]
        for n, text in enumerate(map(str, values))
    ]
    texts, keys = [as_class(text, crowd) for text in texts], [*map(labels.label_key, texts)]
    blank = np.isin(keys, ["", WITHDRAWN, *labels.PLACEHOLDERS])
    unknown = np.flatnonzero((labels.match_classes(texts, crowd.classes) == MISSING) & ~blank)
    if len(unknown) and not new_classes:
        raise InputError(f"{where(unknown[0])}: no annotator used {shown(texts[unknown[0]])}.")
    share = np.isin(codes, unknown).sum() / max((~blank[codes]).sum(), 1)
    crowd = with_classes(crowd, [texts[n] for n in unknown], share, lambda n: where(unknown[n]))
    class_of = labels.match_classes(texts, crowd.classes)
    class_of[[key == WITHDRAWN for key in keys]] = TAKEN_BACK
    return crowd, class_of[codes]


def _join(table: Table, place: int, codes: np.ndarray, crowd: Crowd) -> tuple[Crowd, np.ndarray]:
    gold = np.full(crowd.n_items, MISSING, np.int32)
    if not len(table):
        return crowd, gold
    ids = item_ids.read_ids(table, place)
    rows, table = item_ids.distinct_rows(table, place, lambda a, b: codes[a] == codes[b], "labels")
    ids, items = ids[rows], find_ids(ids[rows], crowd.items)
    known = items != MISSING
    if not known.any():
        raise InputError(
            f"{table.source}: none of its {counted(len(ids), 'item')} ({examples(ids)}) is among "
            f"the annotated ones ({examples(crowd.items)}).{mismatch_hint(ids, crowd.items)}"
        )
    if not known.all():
        strangers = ids[~known]
        table = table.noting(
            f"left out {counted(len(strangers), 'item')} not in the annotations "
            f"({examples(strangers)}).{mismatch_hint(strangers, crowd.items)}"
        )
    gold[items[known]] = codes[rows][known]
    return noting(crowd, *table.notes), gold


def _checked(crowd: Crowd, gold: np.ndarray, table: Table, role: str) -> tuple[Crowd, np.ndarray]:
    if (gold == MISSING).all():
        raise InputError(f"{table.source} holds no {role}.")
    return crowd, gold
