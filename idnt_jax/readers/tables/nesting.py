"""JSON objects as a column for each innermost key, such as 'meta.id', and the way back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.readers.tables.exact import is_absent

Keys = tuple[str, ...]


def taken_apart(cells: pd.Series, keys: Keys) -> Iterator[tuple[Keys, pd.Series]]:
    """Unlike `json_normalize`, it keeps empty objects, and tells a dot in a key from nesting."""
    if cells.dtype != object or dict not in set(map(type, values := cells.to_numpy())):
        yield keys, cells
        return
    objects = [value if type(value) is dict else {} for value in values]
    if (
        not (rest := _column([np.nan if o else v for o, v in zip(objects, values, strict=True)]))
        .map(is_absent)
        .all()
    ):
        yield keys, rest
    for key in dict.fromkeys(key for own in objects for key in own):
        yield from taken_apart(_column([own.get(key, np.nan) for own in objects]), (*keys, key))


def put_together(columns: Mapping[Keys, list[Any]]) -> pd.Series:
    """One column of objects, from those of the keys within it."""
    rows = []
    for row in zip(*columns.values(), strict=True):
        whole: dict[str, Any] = {}
        for keys, cell in zip(columns, row, strict=True):
            if not is_absent(cell):
                whole = _with(whole, keys, cell)
        rows.append(next(iter(whole.values()), np.nan))
    return _column(rows)


def _with(node: Any, keys: Keys, cell: Any) -> Any:
    """Where an item's rows differ in whether a key holds an object, the object counts."""
    own = node if isinstance(node, dict) else {}
    return own | {keys[0]: _with(own.get(keys[0]), keys[1:], cell)} if keys else own or cell


def _column(cells: list[Any]) -> pd.Series:
    return pd.Series(cells, dtype=object)
