"""The steps that turn any layout into a table with a row for each answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.labels import label_key
from idnt_jax.readers.reading import Reading, Series
from idnt_jax.readers.tables.columns import (
    as_text,
    concatenate,
    is_blank,
    parse_literal,
    taken,
    trimmed,
    value_text,
)
from idnt_jax.readers.tables.nesting import places_within
from idnt_jax.readers.tables.table import Head, Table
from idnt_jax.wording import examples, shown

#: The column that holds the name of a stacked column, or a vote's place in its list.
HEADING = ":heading"
#: The column that is 1 where the first of a pair was shown on the left, and otherwise -1.
SIDE = ":side"
PREFERENCES = ("first", "second", "tie")
_BOXES = dict.fromkeys(("1", "true", "x", "yes", "on", "checked"), 1)
_BOXES |= dict.fromkeys(("0", "false", "", "no", "off", "unchecked", "na", "nan"), 0)
#: The joiner of a list as JSON or Python writes it.
BRACKETS = "["


def keys_of(table: Table, series: Series) -> pd.Series:
    """The names of the stacked columns: integers, if a DataFrame has such headings."""
    keys = as_text(list(dict.fromkeys(chain(*series.values()))))
    numbered = table.has_integer_names(
        table.places.get(c, 0) for c in chain(*map(dict.values, series.values()))
    )
    return keys.astype("Int64") if numbered and keys.str.fullmatch(r"-?\d+").all() else keys


def stack(table: Table, series: Series) -> Table:
    """A row for each name under which any of the `series` has a filled cell."""
    blank, old = as_text([""] * len(table)), set(chain(*map(dict.values, series.values())))
    names = list(dict.fromkeys(chain(*series.values())))
    columns = {
        new: concatenate([table[own[name]] if name in own else blank for name in names])
        for new, own in series.items()
    }
    heads = {new: table.head(next(iter(own.values()))) for new, own in series.items()}
    inputs = [new for new in series if heads[new].mark == "input"]  # A last HIT has empty places.
    filled = ~np.all([is_blank(columns[new]) for new in inputs or series], axis=0)
    place, row = np.divmod(np.flatnonzero(filled), max(1, len(table)))
    added = [(Head(HEADING), taken(keys_of(table, series), place))]
    for new, head in heads.items():
        added.append(
            (
                Head(new, head.keys and (new,), head.mark),
                columns[new] if filled.all() else taken(columns[new], filled),
            )
        )
    return table.without(old).take(row).adding(added)


def listed(cells: pd.Series, joiner: str) -> list[list[str]]:
    def parts(text: str) -> list[str]:
        if joiner != BRACKETS:
            return [part.strip() for part in text.split(joiner.strip(" ") or None)]
        # NumPy prints its arrays without commas.
        value = parse_literal(text if "," in text else ",".join(text.replace("[ ", "[").split()))
        return list(map(value_text, value)) if isinstance(value, list | tuple) else [text]

    codes, texts = trimmed(cells).factorize()
    lists = [parts(str(text)) if text else [] for text in texts.tolist()]
    return [lists[code] for code in codes]


def split(table: Table, joiners: Mapping[str, str], people: Sequence[str]) -> Table:
    """A row for each place in the lists. The list of `people` has a name for every vote."""
    lists = {column: listed(table[column], joiner) for column, joiner in joiners.items()}
    sizes = {column: np.array(list(map(len, own)), int) for column, own in lists.items()}
    for who, column in ((who, column) for who in people if who in lists for column in lists):
        for row in np.flatnonzero((sizes[column] != sizes[who]) & (sizes[column] > 0))[:1]:
            cause = f"it has {sizes[column][row]} votes and {sizes[who][row]} annotators"
            raise InputError(f"{table.where(row, table.places[column])}: {cause}.")
    longest = np.max(list(sizes.values()), axis=0)
    added = [(Head(HEADING), pd.Series(places_within(longest)))]
    for column, own in lists.items():
        padded = (cell + [""] * (n - len(cell)) for cell, n in zip(own, longest, strict=True))
        added.append((Head(column), as_text(list(chain.from_iterable(padded)))))
    return table.without(lists).take(np.repeat(np.arange(len(table)), longest)).adding(added)


def ticks_in(cells: pd.Series) -> np.ndarray:
    """1 for a ticked box, 0 for an empty one, and -1 for a cell that is neither."""
    codes, spellings = as_text(cells).factorize()
    return np.array([_BOXES.get(label_key(str(own)), -1) for own in spellings], int)[codes]


def ticked(boxes: Mapping[str, pd.Series]) -> pd.Series:
    """The name of the box that is ticked in each row, or a list of several."""
    names, ticks = np.array(list(boxes), object), [ticks_in(own) > 0 for own in boxes.values()]
    patterns, codes = np.unique(ticks, axis=1, return_inverse=True)
    chosen = [names[pattern].tolist() for pattern in patterns.T]
    return taken(as_text([own[0] if len(own) == 1 else own or "" for own in chosen]), codes.ravel())


def in_fixed_order(table: Table, reading: Reading, labels: Sequence[str]) -> Table:
    """With the two sides swapped where the left sorts later, and labels that follow them."""
    sides, wins = reading.sides, reading.wins | dict.fromkeys(reading.missing or (), "none")
    pairs = [(trimmed(table[left]), trimmed(table[right])) for left, right in sides.items()]
    swapped = np.zeros(len(table), bool)
    for left, right in reversed(pairs):
        swapped = np.where(left == right, swapped, left > right)
    columns = {SIDE: pd.Series(np.where(swapped, -1, 1))}
    for one, other in (*sides.items(), *zip(sides.values(), sides, strict=True)):
        columns[one] = as_text(table[one]).mask(swapped, as_text(table[other]))
    meanings = {label_key(label): side for label, side in wins.items()}
    for label in labels:
        said = trimmed(table[label])
        side = said.map({text: meanings.get(label_key(text), "") for text in said.unique()})
        for name, cells in zip(("left", "right"), pairs[0], strict=True):
            side = side.mask((said == cells) & (side == ""), name)
        for row in np.flatnonzero((said != "") & ~side.isin(["left", "right", "tie", "none"]))[:1]:
            raise InputError(
                f"{table.where(row)}: {shown(said[row])} names neither of the sides "
                f"({examples(next(iter(sides.items())))}) nor a tie. Give --wins or --missing."
            )
        classes = np.where(side == "tie", 2, (side == "left") == swapped)
        columns[label] = taken(as_text(list(PREFERENCES)), classes).mask(
            (said == "") | (side == "none"), ""
        )
    return table.adding((table.head(name), cells) for name, cells in columns.items())
