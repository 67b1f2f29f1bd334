"""Headings with two parts, such as spam_ann and rude_ann: a question, and who answers it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs
from idnt_jax.readers.layouts.wide.cells import Cells
from idnt_jax.readers.options import FILE, Options
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples

#: For each question: the place of each of its columns, and the rest of that column's heading.
Questions = dict[str, dict[int, str]]

_WORD = re.compile(r"\d+|[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_EDGES = " _.-:/|[]()"
_MAX_COLUMNS = 600


@dataclass(frozen=True)
class Grid:
    places: list[int]
    #: [2, places]
    parts: np.ndarray

    def names(self, axis: int) -> list[str]:
        return list(dict.fromkeys(self.parts[axis].tolist()))

    def same(self, axis: int) -> np.ndarray:
        return self.parts[axis][:, None] == self.parts[axis]

    def questions(self, axis: int) -> Questions:
        found: Questions = defaultdict(dict)
        for place, parts in zip(self.places, self.parts.T.tolist(), strict=True):
            found[parts[axis]][place] = parts[1 - axis]
        return dict(found)

    def flag(self, axis: int) -> dict[str, str]:
        return {"question": ",".join(name.replace(",", "") for name in self.names(axis) if name)}


def _cuts(marks: Sequence[str], at_words: bool) -> Iterator[Callable[[str], int]]:
    for mark in marks:
        yield lambda name, mark=mark: name.rfind(mark)  # type: ignore[misc]
        yield lambda name, mark=mark: name.find(mark)  # type: ignore[misc]
    for n in (1, -1, 2, -2) if at_words else ():
        yield lambda name, n=n: next(iter([w.start() for w in _WORD.finditer(name)][n:]), -1)  # type: ignore[misc]


def find_grid(
    table: Table, places: Sequence[int], marks: Sequence[str] = "_.[(-: ", at_words: bool = True
) -> Grid | None:
    """The way to cut the headings in two that puts most of them in a nearly full grid."""
    best: dict[int, tuple[str, str]] = {}
    for cut in _cuts(marks, at_words) if 4 <= len(places) <= _MAX_COLUMNS else ():
        headings = {place: table.names[place] for place in places}
        halves = {
            p: (n[:at].strip(_EDGES), n[at:].strip(_EDGES))
            for p, n in headings.items()
            if (at := cut(n)) > 0
        }
        firsts, seconds = ({pair[axis] for pair in halves.values()} for axis in (0, 1))
        halves |= {p: (name, "") for p, name in headings.items() if name in firsts}
        halves |= {p: ("", name) for p, name in headings.items() if name in seconds}
        for _ in range(2):
            uses = Counter(
                (axis, part) for pair in halves.values() for axis, part in enumerate(pair)
            )
            halves = {
                p: (a, b) for p, (a, b) in halves.items() if uses[0, a] > 1 and uses[1, b] > 1
            }
        height, width = (len({pair[axis] for pair in halves.values()}) for axis in (0, 1))
        full = len(set(halves.values())) == len(halves) >= 0.7 * height * width
        if full and min(height, width) > 1 and len(halves) > len(best):
            best = dict(sorted(halves.items()))
    return (
        Grid(list(best), np.array(list(best.values())).T) if len(best) > len(places) / 2 else None
    )


def named_axis(grid: Grid | None, options: Options, source: str) -> int:
    wanted = set(map(names.name_key, str(options.question).split(",")))
    for axis in (0, 1) if grid else ():
        if grid and wanted <= set(map(names.name_key, grid.names(axis))):
            return axis
    raise InputError(
        f"{source}: the headings do not combine {examples(str(options.question).split(','))} "
        "with other names, as spam_ann and rude_ann would (--question)."
    )


def find_questions(cells: Cells, places: Sequence[int], options: Options) -> Questions | None:
    """Columns of one question agree with each other, and those of one annotator do not."""
    grid = None if options.question in ("", FILE) else find_grid(cells.table, places)
    axis = (
        named_axis(grid, options, cells.table.source)
        if options.question not in (None, "", FILE)
        else None
    )
    if grid is None:
        return None
    likeness = signs.Likeness(cells.votes(grid.places))
    if axis is None and (axis := _question_axis(grid, likeness, cells.table.source)) is None:
        return None
    found = {}
    for question in grid.names(axis):
        own = (grid.parts[axis] == question) & (grid.parts[1 - axis] != "")
        found[question] = likeness.among(own[:, None] & own)
    best = max(found, key=lambda question: found[question].z)
    plain = [q for q in found if not q or names.best_matches([q], names.LABEL[:2])]

    def is_aside(question: str) -> bool:
        """Whether it only accompanies the answers, as a confidence does."""
        agreement = found[question]
        if options.question or question in plain:
            return False
        if names.is_circumstance(question) or (plain and not agreement.clear):
            return True
        return (
            found[best].clear and not agreement.likely and agreement.kappa + agreement.error < 0.15
        )

    asked = [question for question in found if not is_aside(question)] or list(found)
    questions = grid.questions(axis)
    return {q: {place: who for place, who in questions[q].items() if who} for q in asked}


def _question_axis(grid: Grid, likeness: signs.Likeness, source: str) -> int | None:
    """None if all the columns answer one question."""
    asides = [any(map(names.is_circumstance, grid.names(axis))) for axis in (0, 1)]
    if sum(asides) == 1 and not all(map(names.is_circumstance, grid.names(asides.index(True)))):
        return asides.index(True)
    within = [likeness.among(grid.same(axis)) for axis in (0, 1)]
    across = likeness.among(~grid.same(0) & ~grid.same(1))
    best = int(within[1].kappa > within[0].kappa)
    # An annotator agrees with their own second round, ann_2, more than with anyone else.
    usual = within[1 - best if "" in grid.names(1 - best) else best]
    if across.likely and across.kappa >= 0.75 * usual.kappa:
        return None
    people = [
        all(re.search(r"\d|^.$", name) for name in grid.names(axis) if name) for axis in (0, 1)
    ]
    if sum(people) == 1 and not within[people.index(True)].beats(within[people.index(False)]):
        best = people.index(False)
        if within[best].kappa > max(0, 2 * across.kappa):
            return best
    ahead = within[best].kappa - within[1 - best].kappa > 0.7 * within[best].error
    if within[best].z >= 1.5 and ahead and within[best].kappa > 2 * across.kappa:
        return best
    readings = {
        f"{examples(filter(None, grid.names(axis)))} are questions": grid.flag(axis)
        for axis in (best, 1 - best)
    }
    raise signs.undecided(source, readings | {"each column is an annotator": {"question": ""}})


def numbered_slots(table: Table, places: Sequence[int]) -> tuple[Questions, dict[str, int]]:
    """For headings such as worker_1, label_1, time_1: the labels, and the workers by number."""
    stems: Questions = defaultdict(dict)
    for place in places:
        if parts := re.fullmatch(r"(\D+)(\d+)(\D*)", table.keys[place]):
            stems[parts[1] + parts[3]][place] = parts[2]
    keys = list(stems)
    labels, workers = (
        [keys[p] for p in names.best_matches(keys, v)] for v in (names.LABEL, names.ANNOTATOR)
    )
    if len(stems) < 2 or len(labels) != 1 or not (workers or any(map(names.is_circumstance, keys))):
        return {}, {}
    who = {number: place for place, number in stems[workers[0]].items()} if workers else {}
    return {labels[0]: stems[labels[0]]}, who
