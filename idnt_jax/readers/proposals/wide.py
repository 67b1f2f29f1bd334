"""A row for each item and a column for each annotator."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from idnt_jax.readers import names, signs
from idnt_jax.readers.answers import UNNAMED
from idnt_jax.readers.choice import Proposal
from idnt_jax.readers.options import Undecided
from idnt_jax.readers.proposals import grid
from idnt_jax.readers.proposals.cells import Cells, counts_error
from idnt_jax.readers.proposals.item_rows import find_footer, find_ids
from idnt_jax.readers.proposals.view import View, listing
from idnt_jax.readers.reading import Names, Reading, Series
from idnt_jax.readers.reshaping import HEADING
from idnt_jax.readers.tables.table import FILE, ROW
from idnt_jax.wording import counted, examples

FORMATS = ("wide",)


def propose(view: View) -> list[Proposal]:
    options, listed = view.options, [c for c in view.named("annotator") if c != FILE]
    if options.label and (options.format or not view.named("label")):
        raise view.table.lacks(options.label, "--label")
    if not options.format and (options.label or (options.annotator and not listed[1:])):
        return []
    columns = listed or [c for c in view.besides(*view.named("item")) if _may_be_person(view, c)]
    if len(columns) < 2 - bool(options.format):
        return []
    cells = Cells(view.table, columns)
    groups = [columns] if listed else _groups(view, cells, columns)
    return [proposal for group in groups for proposal in _proposals(view, cells, group, groups)]


def _may_be_person(view: View, column: str) -> bool:
    """A heading such as 'Song', 'GT' or 'Jo Mean' leaves it to the data."""
    name = view.table.head(column).name
    is_label = view.people and view[column].label >= 1.5 and names.count_known([name])
    is_other = names.name_key(name) in names.NOT_ANNOTATORS or names.sums_up(name) > 1
    return column in view.kept or not (is_label or is_other or name[-1:] in "#")


def _groups(view: View, cells: Cells, columns: list[str]) -> list[list[str]]:
    """The sets of columns that may be the annotators', each with its own classes."""
    ids = {c for c in columns if view[c].item and cells.shared[c] < 0.5}
    sharing = [c for c in columns if c in view.kept or not (c in ids or cells.stands_apart(c))]
    objects = defaultdict(list)  # In JSON, one object may hold the votes, and another their shares.
    for column in sharing if view.table.kind == "json" or view.start.opened else ():
        objects[column.partition(".")[0]].append(column)
    nested = [own for own in objects.values() if own[1:] and not cells.are_counts(own)]
    sharing = [c for own in nested if cells.agreement(own).kappa > 0 for c in own] or sharing
    if len(sharing) < 2:
        return [columns] if view.options.format or cells.are_counts(columns) else []
    if view.options.question == "" or len(sharing) >= 50 or grid.find_grid(sharing):
        return [sharing]
    others = [own for own in cells.groups(sharing) if own[1:] and cells.size[own[0]] >= 10][1:]
    return [[c for c in sharing if not any(c in own for own in others)], *others]


def _proposals(
    view: View, cells: Cells, group: list[str], groups: list[list[str]]
) -> Iterator[Proposal]:
    table, options = view.table, view.options
    item = find_ids(view, view.besides(*(column for own in groups for column in own)))
    ids, is_long = cells.rows.key(*item), not set(view.people) <= set(group)
    headings = view[item[0]].item + 2.5 - 3 * is_long
    headings += sum(names.points("annotator", names.stem_of(column)) > 0 for column in group) > 1
    tried = (group, group[:-1], [column for column in cells.size if column not in item])
    counts = next((own for own in tried if not options.format and cells.are_counts(own[:200])), [])
    # Rows that share an id, or lack a header, may as well be those of a long table.
    is_unsure = item == (ROW,) and any(view[c].item >= 1.5 for c in view.besides(*group)[:50])
    is_unsure |= not (table.has_header or len(table.heads) > 4) or is_long
    is_unsure |= len({table.head(column).name for column in group}) < len(group)
    is_unsure |= not any(cells.shared[column] for column in group)
    is_odd = item == (ROW,) and view.free[0] not in group
    is_odd |= len(np.unique(cells.votes(group))) > max(20, cells.rows.size / 5)
    by_file: list[Names] = [(FILE,)] if options.question == FILE else [()]
    if options.question is None and table.files[1:] and signs.n_repeats(ids) >= len(ids) / 4:
        by_file = [(), (FILE,)]
    for meaning, flags, questions, points in _layouts(view, cells, group):
        for files in by_file[: 2 if len(questions) == 1 else 1]:
            unit = signs.together(ids, *(cells.rows[column] for column in files))
            own = flags | ({"question": FILE} if files else {})
            yield Proposal(
                meaning + " and each file a question" * len(files),
                view.flags(format="wide", **own, **({"annotator": group} if groups[1:] else {})),
                group,
                headings + points + 3 * bool(counts),
                [cells.melted(list(columns.values()), unit) for columns in questions.values()],
                partial(_reading, view, cells, item, questions, files, counts),
                is_unsure=is_unsure and not (options.format or (counts and not is_long)),
                needs_agreement=is_odd and not (options.format or counts),
            )


def _layouts(
    view: View, cells: Cells, group: list[str]
) -> Iterator[tuple[str, dict[str, str], Series, float]]:
    """Columns of one question agree with each other, and those of one annotator do not."""
    given, people = view.options.question, _without_asides(view, cells, group)
    one, pooled = f"each of {listing(people)} is an annotator", {UNNAMED: {c: c for c in people}}
    is_one = given in ("", FILE) or (view.options.annotator and not given)
    axes = [] if is_one else grid.find_grid(group)
    if given and not is_one:
        yield one, {}, _asked(cells, grid.named_axis(axes, given, view.table.source), False), 0
        return
    asides = [axis for axis in axes if 0 < sum(map(names.is_circumstance, axis)) < len(axis)]
    within, across = grid.agreements(cells, axes) if axes else (None, None)
    if (
        not within
        or not across
        or (not asides and across.likely and across.kappa >= 0.75 * within.kappa)
    ):
        yield one, {}, pooled, 0
        return
    for axis in asides[:1] or axes:
        is_numbered = all(re.search(r"\d|^.$", who) for who in next(iter(axis.values())) if who)
        points = is_numbered - 3.0 * any(names.points("annotator", name) == 3 for name in axis)
        flags = {"question": grid.flag_for(axis)}
        yield f"{examples(filter(None, axis))} are questions", flags, _asked(cells, axis), points
    yield one, {"question": ""}, pooled, -3 if asides or within.likely else 0


def _asked(cells: Cells, axis: Series, is_guess: bool = True) -> Series:
    """Less what only accompanies the answers, as a confidence does."""
    axis = {question: {who: c for who, c in own.items() if who} for question, own in axis.items()}
    found = {question: cells.agreement(list(own.values())) for question, own in axis.items()}
    plain = [name for name in axis if not name or names.points("label", name) >= 2.5]
    any_clear = any(own.clear for own in found.values())

    def is_aside(name: str, own: signs.Agreement) -> bool:
        is_weak = any_clear and not own.likely and own.kappa + own.error < 0.15
        is_other = names.is_circumstance(name) or (bool(plain) and not own.clear) or is_weak
        return is_guess and name not in plain and is_other

    asked = {q or UNNAMED: own for q, own in axis.items() if not is_aside(q, found[q])} or axis
    if len(asked) > 1:
        return asked
    # With one question, an annotator is known by the whole heading.
    return {question: {c: c for c in own.values()} for question, own in asked.items()}


def _without_asides(view: View, cells: Cells, group: list[str]) -> list[str]:
    """A column headed like 'confidence' or 'batch' is an annotator only if it agrees like one."""
    named = [c for c in group if names.is_circumstance(c) or view[c].item or names.is_verdict(c)]
    doubted = [column for column in named if column not in view.kept]
    plain = [column for column in group if column not in doubted][:50]
    if view.options.annotator or len(plain) < 2 or not 0 < len(doubted) <= 200:
        return group
    likeness = signs.Likeness(cells.votes([*plain, *doubted]))
    places = np.arange(len(plain) + len(doubted))
    is_plain = places[:, None] < len(plain)
    usual = max(0, likeness.among(is_plain & is_plain.T).kappa)
    for place, column in enumerate(doubted, len(plain)):
        own = likeness.among(is_plain & (places == place))
        if own.kappa <= usual / 2 or (names.is_circumstance(column) and not own.likely):
            group = [other for other in group if other != column]
    return group


def _reading(
    view: View, cells: Cells, item: Names, questions: Series, files: Names, counts: Sequence[str]
) -> Reading:
    table, used = view.table, [column for own in questions.values() for column in own.values()]
    if counts:
        raise counts_error(table, counts, "wide")
    if len(questions) == 1 and not view.options.annotator and view.options.question is None:
        _refuse_two_crowds(view, cells, used)
    spare, personal = view.besides(*used, *item), {}
    stacked = {names.free_name(name, item): own for name, own in questions.items()}
    gold = {q: c for q in stacked if (c := names.gold_of(q, spare, len(stacked) == 1)) and c != q}
    people = {tuple(names.words_of(who)) for own in stacked.values() for who in list(own)[:1000]}
    for column in spare:  # Such as ann_confidence, or time_2.
        words = tuple(names.words_of(column))
        ends = {part for n in range(1, len(words)) for part in (words[:n], words[n:])}
        if people & ends or (names.is_circumstance(column) and re.search(r"\d", column)):
            personal[column] = "it goes with one annotator"
    reading = view.reading(personal, format="wide", stacked=stacked, gold=gold, question=files)
    reading = replace(reading, item=item, annotator=(HEADING,), label=tuple(stacked))
    reading = replace(reading, rows_left_out=find_footer(table, item[0], used))
    if unused := [c for c in spare if table.head(c).name and c not in gold.values()]:
        columns = f"{counted(len(unused), 'column')} ({examples(unused, 6)})"
        return reading.noting(f"left out {columns} as not being an annotator's (--keep).")
    return reading


def _refuse_two_crowds(view: View, cells: Cells, columns: Sequence[str]) -> None:
    """Two sets of columns that have nothing to do with each other answer different questions."""
    if not 4 <= len(columns) <= 24:
        return
    likeness = signs.Likeness(cells.votes(columns))
    kappas = likeness.kappas * (1 - np.eye(len(columns)))
    leader = np.argmax(np.sort(kappas)[:, -2:].sum(1))
    first = (kappas[leader] > kappas[leader].max() / 2) | (np.arange(len(columns)) == leader)
    one, two = (likeness.among(side[:, None] & side) for side in (first, ~first))
    across = likeness.among(first[:, None] != first)
    sides = [np.array(columns, object)[side].tolist() for side in (first, ~first)]
    stems = [set(map(names.stem_of, side)) for side in sides]
    # Those who answer at random or copy each other are annotators, unless their headings differ.
    low, high = sorted((one.kappa, two.kappa))
    rival = two.clear and high < 0.9 and across.kappa < low / 3
    series = len(sides[0]) == len(sides[1]) and len(stems[1]) == 1 and not stems[1] & stems[0]
    if one.clear and across.pairs >= one.pairs / 2 and (rival or (series and not across.likely)):
        flags = [view.flags(format="wide", annotator=own) for own in sides[: 1 + rival]]
        offers = {
            f"only {listing(own)} count": flags[n] for n, own in enumerate(sides[: len(flags)])
        }
        offers["all answer one question"] = {"format": "wide", "question": ""}
        raise Undecided(f"{view.table.source}: {listing(sides[0])} agree with no others.", offers)
