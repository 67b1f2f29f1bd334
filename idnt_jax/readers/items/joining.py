"""Match a crowd's items with the rows of features, texts or gold labels."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers.answers import FIELD_JOINER
from idnt_jax.readers.tables.columns import as_text, clean_ids, to_numpy
from idnt_jax.wording import counted, examples, shown

#: Ways in which two files come to spell the same ids differently.
_NEAR_MISSES: dict[str, Callable[[str], str]] = {
    "upper and lower case": str.casefold,
    "leading zeros, which spreadsheets drop": lambda text: text.lstrip("0"),
    "a final '.0'": lambda text: text.removesuffix(".0"),
    "a folder or a file extension": lambda text: re.sub(r"^.*[/\\]|\.\w{2,4}$", "", text),
}


def _id_texts(ids: Any) -> pd.Series:
    return as_text(clean_ids(ids))


def find_ids(wanted: Any, among: Any) -> np.ndarray:
    """The place of each id of `wanted` in `among`, or MISSING. They are compared as text."""
    places = pc.index_in(pa.array(_id_texts(wanted)), value_set=pa.array(_id_texts(among)))
    return np.array(places.fill_null(MISSING), np.int64)


def mismatch_hint(annotated: np.ndarray, others: np.ndarray) -> str:
    """A sentence on why the ids do not match, where that is plain to see."""
    sample = [str(name) for name in annotated[:100]]
    for cause, loosen in _NEAR_MISSES.items():
        loosened = {loosen(str(name)) for name in others[:200_000]}
        if sum(loosen(name) in loosened for name in sample) > len(sample) / 2:
            return f" The ids differ in {cause}; they are compared as text."
    if FIELD_JOINER in sample[0]:
        return " The export has several input fields: pass --item to choose the one that is the id."
    return ""


def noting(crowd: Crowd, *sentences: str) -> Crowd:
    return replace(crowd, notes=(*crowd.notes, *sentences))


def whole_numbers(ids: np.ndarray) -> np.ndarray | None:
    """The ids as integers, if that is how all of them are written: '7' is one, '007' is not."""
    texts = _id_texts(ids)
    if not texts.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        return None
    return to_numpy(texts.astype(np.int64))


def align_ids(
    crowd: Crowd, ids: np.ndarray | None, source_name: str, n_rows: int | None = None
) -> tuple[Crowd, np.ndarray]:
    """A crowd with exactly one item for each row of a source, and the row of each item.

    Rows that nobody labelled become new items at the end. An annotated item without a row is an
    error. A source without ids (`ids` is None) gives its length as `n_rows`.
    """
    if ids is None:
        crowd, ids = _ids_by_position(
            crowd, crowd.n_items if n_rows is None else n_rows, source_name
        )
    ids = np.asarray(ids)
    texts = _id_texts(ids)
    if not texts.is_unique:
        repeated = texts[texts.duplicated(keep=False)].unique()
        raise InputError(
            f"{source_name} has {counted(len(repeated), 'id')} more than once: "
            f"{examples(repeated)}."
        )
    rows = find_ids(crowd.items, ids)
    unused = np.ones(len(ids), bool)
    unused[rows[rows != MISSING]] = False
    lacking = (rows == MISSING) & (crowd.labels_per_item > 0)
    if lacking.any():
        absent, spare = crowd.items[lacking], ids[unused]
        instead = f" Its unmatched ids include {examples(spare)}." if len(spare) else ""
        raise InputError(
            f"{source_name} has nothing for {len(absent):,} of the "
            f"{counted(np.count_nonzero(crowd.labels_per_item), 'annotated item')}: "
            f"{examples(absent, 5)}.{instead}{mismatch_hint(absent, spare)}"
        )
    if (idle := rows == MISSING).any():
        note = f"Left out {counted(idle.sum(), 'item')} with no labels and no row in {source_name}."
        crowd, rows = noting(crowd.take(np.flatnonzero(~idle)), note), rows[~idle]
    if unused.any():
        crowd = noting(
            _with_items(crowd, ids[unused]),
            f"Added {counted(unused.sum(), 'item')} from {source_name} that nobody labelled "
            f"({examples(ids[unused])}).",
        )
    return crowd, np.concatenate([rows, np.flatnonzero(unused)])


def _ids_by_position(crowd: Crowd, n_rows: int, source_name: str) -> tuple[Crowd, np.ndarray]:
    numbers = whole_numbers(crowd.items)
    if numbers is not None and numbers.min() >= 0 and numbers.max() < n_rows:
        if crowd.items.dtype == object or crowd.n_items < n_rows:
            note = f"{source_name} has no ids, so item ids were read as its row numbers, from 0."
            crowd = noting(crowd, note)
        return crowd, np.arange(n_rows)
    if n_rows != crowd.n_items:
        raise InputError(
            f"{source_name} has {counted(n_rows, 'row')} and no item ids, but the annotations have "
            f"{counted(crowd.n_items, 'item')} ({examples(crowd.items)}). Add a column 'item', or "
            "give one row for each item in the order in which they first appear."
        )
    if numbers is not None and numbers.min() == 1 and numbers.max() == n_rows:
        note = f"{source_name} has no ids, so item ids were read as its row numbers, from 1."
        return noting(crowd, note), np.arange(1, n_rows + 1)
    note = (
        f"{source_name} has no ids, so its rows were matched with the items in the order in which "
        f"they first appear in the annotations, starting with {shown(crowd.items[0])}."
    )
    return noting(crowd, note), crowd.items


def _with_items(crowd: Crowd, ids: np.ndarray) -> Crowd:
    numbers = whole_numbers(ids) if crowd.items.dtype.kind in "iu" else None
    if numbers is None:
        items = np.concatenate([to_numpy(_id_texts(part)) for part in (crowd.items, ids)])
    else:
        items = np.concatenate([crowd.items.astype(np.int64), numbers])
    gold = crowd.gold
    if gold is not None:
        gold = np.pad(gold, (0, len(ids)), constant_values=MISSING)
    fields = None if crowd.fields is None else crowd.fields.reindex(range(len(items)))
    return replace(crowd, items=items, gold=gold, fields=fields)
