"""Sort a crowd's items into groups by a field, such as their topic or their language."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING, Crowd, Grouping
from idnt_jax.errors import InputError
from idnt_jax.readers.items import item_ids
from idnt_jax.readers.items.joining import find_ids, mismatch_hint, noting
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, clean_ids
from idnt_jax.readers.tables.loading import as_path, is_path, open_source
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples, shown

MAX_GROUPS = 1000


class NoFieldError(InputError):
    """The items have no such column."""


def with_groups(
    crowd: Crowd, by: Any, tables: Sequence[Any] = (), known: Sequence[str] | None = None
) -> Crowd:
    """`by` is a Series or a dict by item, or a column of the annotations or of one of `tables`.

    The groups that a saved model has `known` keep their spelling.
    """
    if by is None:
        return crowd
    if isinstance(by, Mapping):
        by = pd.Series(list(by.values()), list(by), object)
    if isinstance(by, pd.Series):
        column = "group" if by.name is None else str(by.name)
        if by.index.name is None and len(by) == crowd.n_annotations > crowd.n_items:
            raise InputError(
                "by has a row for each annotation. Index it by item, or name its column, as in "
                f"by={column!r}."
            )
        cells = _joined(crowd, by.index.to_numpy(), by, "by")
    elif isinstance(by, str):
        column, cells = _column(crowd, by, tables)
    else:
        raise InputError(
            f"by is a column's name, or a Series or a dict by item, not {type(by).__name__}."
        )

    texts = as_text(clean_ids(cells))
    keys = _keys(texts)
    spellings = [*(known or ()), *texts[keys != ""].value_counts().index]
    usual = pd.Series(spellings, _keys(spellings), object).groupby(level=0).first()
    usual = usual[usual.index.isin(keys)]
    names, most = usual.to_numpy(object), MAX_GROUPS if known else max(crowd.n_items // 2, 1)
    if not 0 < len(names) <= min(most, MAX_GROUPS):
        raise InputError(
            f"{shown(column)} has {counted(len(names), 'value')} among {crowd.n_items:,} items, so "
            "it does not sort them into groups. Name a field such as a topic or a language."
        )
    code = usual.index.get_indexer(keys).astype(np.int32)
    if known and (new := sorted(set(names) - set(known))):
        crowd = noting(
            crowd, f"The saved model knows nothing of the {shown(column)} {examples(new)}."
        )
    if len(blank := crowd.items[code == MISSING]):
        note = f"{counted(len(blank), 'item has', 'items have')} no {shown(column)}"
        crowd = noting(crowd, f"{note}, and so no group ({examples(blank)}).")
    return replace(crowd, by=Grouping(column, names, code))


def codes_among(names: Sequence[Any], groups: np.ndarray) -> np.ndarray:
    """The place of each name in `groups`, or MISSING."""
    return _keys(groups).get_indexer(_keys(names)).astype(np.int32)


def _keys(names: Any) -> pd.Index:
    """Spellings such as "Law" and "law" are one group, and so are 1 and 1.0."""
    texts = as_text(clean_ids(pd.Series(list(names), dtype=object)))
    return pd.Index(texts.str.casefold().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True))


def _column(crowd: Crowd, wanted: str, tables: Sequence[Any]) -> tuple[str, pd.Series]:
    def named(names: Sequence[str]) -> str | None:
        loosely = (name for name in names if name.casefold() == wanted.strip().casefold())
        return wanted if wanted in names else next(loosely, None)

    known = [] if crowd.fields is None else [str(name) for name in crowd.fields]
    if crowd.fields is not None and (name := named(known)):
        return name, crowd.fields[name]
    for table in _opened(tables):
        if name := named(table.names):
            place = table.names.index(name)
            if (
                id_place := item_ids.find_id_column(table, crowd.item_column, [place], crowd)
            ) is None:
                raise InputError(
                    f"{table.source} needs a column 'item' to give each {shown(name)}."
                )
            ids = item_ids.read_ids(table, id_place)
            return name, _joined(crowd, ids, table.columns[place], table.source)
        known += table.names
    have = f"They have {examples(known, 12)}." if known else "They have none."
    if name := named([str(own) for own in crowd.annotators]):
        others = ",".join(str(own) for own in crowd.annotators if str(own) != name)
        raise InputError(
            f"The column {shown(name)} was read as an annotator. To make it a field, name the "
            f"annotators: --format wide --annotator {shlex.quote(others)}"
        )
    raise NoFieldError(
        f"The items have no field {shown(wanted)}. {have} A field is a column of the annotations, "
        "the texts or the features that is the same in all of an item's rows."
    )


def _opened(sources: Sequence[Any]) -> Iterator[Table]:
    for source in sources:
        is_table = isinstance(source, pd.DataFrame) or (
            is_path(source) and as_path(source).is_file()
        )
        if is_table and isinstance(table := open_source(source, Options("texts")), Table):
            yield table


def _joined(crowd: Crowd, ids: np.ndarray, cells: pd.Series, source: str) -> pd.Series:
    pairs = pd.DataFrame(
        {"id": as_text(clean_ids(ids)).to_numpy(), "cell": as_text(cells).to_numpy()}
    )
    pairs = pairs[pairs["cell"] != ""].drop_duplicates(ignore_index=True)
    if len(torn := pairs["id"][pairs["id"].duplicated()].unique()):
        raise InputError(
            f"{source} gives several groups to {counted(len(torn), 'item')} ({examples(torn)})."
        )
    rows = find_ids(crowd.items, pairs["id"])
    if (rows == MISSING).all():
        hint = mismatch_hint(crowd.items, ids)
        raise InputError(
            f"{source} gives a group to none of the items ({examples(crowd.items)}).{hint}"
        )
    return pairs["cell"].reindex(rows)
