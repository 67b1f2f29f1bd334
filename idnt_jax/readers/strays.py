"""Cells that stray from their item's other rows: a few slips, or a column that does vary."""

from __future__ import annotations

from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.readers import signs
from idnt_jax.readers.tables.columns import as_text, is_blank, taken

#: So many strays are few in a file of any size, and so many compared are enough to judge all.
_FEW, _COMPARED = 3, 50


def usual_rows(cells: pd.Series, item: np.ndarray) -> np.ndarray:
    """For each row, the row with its item's commonest cell. An empty cell is the last resort.

    `item` holds codes from 0. Ties go to the cell that is commoner in the column, then the first.
    """
    spelling = as_text(cells).factorize()[0]
    pair = signs.together(item, spelling)
    commonness = (np.bincount(codes)[codes] for codes in (spelling, pair))
    order = np.lexsort((*(-uses for uses in commonness), is_blank(cells), item))
    best = order[np.diff(item[order], prepend=MISSING) != 0]
    return best[np.searchsorted(item[best], item)]


def without_strays(cells: pd.Series, item: np.ndarray) -> pd.Series:
    cells = as_text(cells)
    return taken(cells, usual_rows(cells, item)) if count(signs.codes_of(cells), item) else cells


def count(codes: np.ndarray, item: np.ndarray) -> int:
    """How many different filled cells the items have, beyond one each."""
    filled = codes != MISSING
    return signs.n_distinct(item[filled], codes[filled]) - signs.n_distinct(item[filled])


def is_steady(cells: pd.Series, item: np.ndarray) -> bool:
    """Whether an item's filled cells are the same, but for stray spaces and a few slips.

    A rare near copy is a slip. Other strays must be far fewer than chance would make them, which
    sets them apart from a second answer or from a mark that annotators seldom use.
    """
    codes = signs.codes_of(cells)
    filled = np.flatnonzero((codes != MISSING) & (item != MISSING))
    cells, codes, item = cells.iloc[filled], codes[filled], item[filled]
    n_repeats, n_items = signs.n_repeats(item), signs.n_distinct(item)
    if not (n_spellings := count(codes, item)):
        return True
    if n_spellings > n_repeats / 2:
        return False
    usual, uses = usual_rows(cells, item), np.bincount(codes)
    strays = np.flatnonzero(codes != codes[usual])
    rare = strays[uses[codes[strays]] <= _FEW]
    compared = rare[signs.spread(len(rare), _COMPARED)]
    texts = (as_text(cells.iloc[rows]).tolist() for rows in (compared, usual[compared]))
    n_slips = sum(map(_are_alike, *texts)) * len(rare) / max(1, len(compared))
    by_chance = n_repeats * (1 - np.sum((uses / len(codes)) ** 2))
    few = _FEW if signs.n_distinct(codes[usual]) > max(2, n_items / 2) else 1
    return bool(len(strays) - n_slips <= max(by_chance / 50, min(few, by_chance / 4)))


def _are_alike(first: str, second: str) -> bool:
    return SequenceMatcher(None, first[:100].casefold(), second[:100].casefold()).ratio() >= 0.6
