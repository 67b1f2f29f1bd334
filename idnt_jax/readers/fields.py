"""The user's own columns that describe an item, as opposed to one annotation of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.readers import signs
from idnt_jax.readers.layouts.answers import About, Answers
from idnt_jax.readers.names import ANNOTATOR, REMARKS, TEXT, best_matches, is_circumstance, words_of
from idnt_jax.readers.tables.columns import as_names, as_text, clean_ids, concatenate, is_blank

_WORDS_IN_PROSE = 3
_PEOPLE = ANNOTATOR[0] | ANNOTATOR[1]
#: With fewer repeats of an item than this, a column's never varying says little.
_ENOUGH_REPEATS = 5


class Fields:
    """Finding them takes a pass over every column, so it waits until a crowd's are asked for."""

    def __init__(self, parts: Sequence[Answers]) -> None:
        self._abouts = [
            *{id(p.about): p.about for p in parts if p.about and p.about.columns}.values()
        ]

    @cached_property
    def _by_id(self) -> pd.DataFrame:
        abouts, self._abouts = self._abouts, []
        return _gather(abouts)

    def of(self, items: np.ndarray, id_column: str | None) -> pd.DataFrame:
        columns = {}
        if len(self._by_id.columns):
            ids = pa.array(items).cast(pa.large_string())
            rows = np.asarray(pc.index_in(ids, pa.array(self._by_id.index)).fill_null(MISSING))
            columns = {n: c.array.take(rows, allow_fill=True) for n, c in self._by_id.items()}
        if id_column not in (None, "item", *columns):
            columns = {id_column: as_names(items).array} | columns
        return pd.DataFrame(columns, pd.RangeIndex(len(items)))


def _gather(abouts: Sequence[About]) -> pd.DataFrame:
    """The columns that are the same in all of an item's rows, indexed by the items' ids."""
    if not abouts:
        return pd.DataFrame()
    codes, spellings = concatenate([as_text(about.ids) for about in abouts]).factorize()
    merged, ids = clean_ids(pd.Series(spellings)).factorize()
    codes = merged[codes]
    ends = np.cumsum([len(about.ids) for about in abouts])
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for number, about in enumerate(abouts):
        for name in about.columns:
            holders[name].append(number)
    fields, firsts = {}, {}
    for name, numbers in holders.items():
        if (key := tuple(numbers)) not in firsts:
            item = np.concatenate([codes[ends[n] - len(abouts[n].ids) : ends[n]] for n in numbers])
            first = np.full(len(ids) + 1, MISSING)
            first[item[::-1]] = np.arange(len(item))[::-1]
            firsts[key] = first[:-1], np.where(item == MISSING, np.arange(len(item)), first[item])
        (first, head), cells = firsts[key], _joined([abouts[n].columns[name] for n in numbers])
        sure = all(abouts[n].sure for n in numbers)
        if (sure or _describes_item(name, cells, head)) and not (blank := is_blank(cells)).all():
            source, filled = np.arange(len(head)), np.flatnonzero(~blank)[::-1]
            source[head[filled]] = filled  # An item's first cell that is not empty.
            fields[name] = cells.array.take(np.append(source, MISSING)[first], allow_fill=True)
    return pd.DataFrame(fields, index=pd.Index(ids))


def _joined(columns: Sequence[pd.Series]) -> pd.Series:
    """Numbers and truth values keep their type, and everything else is text."""
    kinds = {column.dtype.kind for column in columns}
    if kinds == {"b"} or kinds <= set("iuf"):
        return pd.concat(columns).convert_dtypes()
    return pd.concat(map(as_text, columns))


def _describes_item(name: str, cells: pd.Series, head: np.ndarray) -> bool:
    """`head` holds the first row of each row's item. Stray spaces and empty cells do not count."""
    is_head = head == np.arange(len(head))
    repeats = np.flatnonzero(~is_head)
    top = np.union1d(repeats[:200], head[repeats[:200]])  # Most that vary show it at once.
    if signs.varies(signs.codes_of(cells.take(top)), head[top]):
        return False
    if not _may_describe_item(name, cells, len(repeats)):
        return False
    if cells.array.equals(cells.array.take(head)):
        return True
    codes = signs.codes_of(cells)
    filled = codes != MISSING
    if signs.varies(codes, head):
        return False
    # A remark here and there never clashes either. Merged cells fill just each item's first row.
    n_gaps = np.sum(~filled & np.isin(head, head[filled]))
    return bool(n_gaps <= signs.n_repeats(head[filled]) or np.array_equal(filled, is_head))


def _may_describe_item(name: str, cells: pd.Series, n_repeats: int) -> bool:
    """A status or a time that happens not to vary is still an annotation's."""
    words = words_of(name)
    if not is_circumstance(name) and _PEOPLE.isdisjoint(words):
        return True
    top = as_text(cells[:1000])
    if n_repeats >= _ENOUGH_REPEATS:
        return top.nunique() > 1 and not is_blank(top).mean() > 0.5
    # A comment in every row is what was labelled, rather than a remark on the label.
    return not REMARKS.isdisjoint(words) and not is_blank(top).any()


def item_texts(crowd: Crowd) -> list[str] | None:
    """What the annotators read, if the annotations' file holds it: each item's fields of prose."""
    if crowd.fields is None:
        return None
    columns = {str(name): as_text(cells) for name, cells in crowd.fields.items()}
    named = [list(columns)[place] for place in best_matches(list(columns), TEXT)]
    prose = [
        name
        for name, cells in columns.items()
        if name in named or cells[:200].str.count(r"\S+").mean() >= _WORDS_IN_PROSE
    ]
    if len(prose) < 2:
        return columns[prose[0]].tolist() if prose else None
    rows = zip(*(columns[name].tolist() for name in prose), strict=True)
    return ["\n".join(f"{n}: {t}" for n, t in zip(prose, row, strict=True) if t) for row in rows]
