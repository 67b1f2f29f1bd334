"""Headings with two parts, such as spam_ann and rude_ann: a question, and who or what it is of."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers import signs
from idnt_jax.readers.names import name_key
from idnt_jax.readers.proposals.cells import Cells
from idnt_jax.readers.reading import Series
from idnt_jax.wording import examples

_WORD = re.compile(r"\d+|[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_EDGES = " _.-:/|[]()"


def _cuts(headings: Sequence[str], marks: Sequence[str], at_words: bool) -> Iterator[list[int]]:
    for mark in marks:
        yield [name.rfind(mark) for name in headings]
        yield [name.find(mark) for name in headings]
    starts = [[word.start() for word in _WORD.finditer(name)] for name in headings]
    for n in (1, -1, 2, -2) if at_words else ():
        yield [next(iter(own[n:]), -1) for own in starts]


def find_grid(
    headings: Sequence[str], marks: Sequence[str] = "_.[(-: ", at_words: bool = True
) -> list[Series]:
    """The columns by their first part, and by their second, if most make a nearly full grid."""
    best: dict[str, tuple[str, str]] = {}
    for cuts in _cuts(headings, marks, at_words) if 4 <= len(headings) <= 600 else ():
        halves = {
            n: (n[:at].strip(_EDGES), n[at:].strip(_EDGES))
            for n, at in zip(headings, cuts, strict=True)
            if at > 0
        }
        firsts, seconds = ({pair[axis] for pair in halves.values()} for axis in (0, 1))
        halves |= {name: (name, "") for name in headings if name in firsts}
        halves |= {name: ("", name) for name in headings if name in seconds}
        for _ in range(2):
            uses = Counter(part for pair in halves.values() for part in enumerate(pair))
            halves = {
                n: (a, b) for n, (a, b) in halves.items() if uses[0, a] > 1 and uses[1, b] > 1
            }
        height, width = (len({pair[axis] for pair in halves.values()}) for axis in (0, 1))
        full = len(set(halves.values())) == len(halves) >= 0.7 * height * width
        if full and min(height, width) > 1 and len(halves) > len(best):
            best = halves
    axes: list[Series] = [defaultdict(dict), defaultdict(dict)]
    for name in (name for name in headings if name in best):
        axes[0][best[name][0]][best[name][1]] = axes[1][best[name][1]][best[name][0]] = name
    return list(map(dict, axes)) if len(best) > len(headings) / 2 else []


def flag_for(questions: Series) -> str:
    return ",".join(name.replace(",", "") for name in questions if name)


def named_axis(axes: Sequence[Series], given: str, source: str) -> Series:
    for axis in axes:
        if set(map(name_key, given.split(","))) <= set(map(name_key, axis)):
            return axis
    raise InputError(
        f"{source}: the headings do not combine {examples(given.split(','))} "
        "with other names, as spam_ann and rude_ann would (--question)."
    )


def agreements(cells: Cells, axes: Sequence[Series]) -> tuple[signs.Agreement, signs.Agreement]:
    """Among the columns of one question, and among those that share neither part."""
    parts = [{c: name for name, own in axis.items() for c in own.values()} for axis in axes]
    likeness = signs.Likeness(cells.votes(columns := list(parts[0])))
    codes = (np.array([own[column] for column in columns]) for own in parts)
    same = [own[:, None] == own for own in codes]
    # An annotator agrees with their own second round, ann_2, more than with anyone else.
    within = [likeness.among(own) for own, axis in zip(same, axes, strict=True) if "" in axis]
    best = max(within or map(likeness.among, same), key=lambda own: own.kappa)
    return best, likeness.among(~same[0] & ~same[1])
