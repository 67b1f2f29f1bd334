"""A survey, as Google Forms saves it: a row for each annotator and a column for each item."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.readers import names, signs
from idnt_jax.readers.answers import UNNAMED
from idnt_jax.readers.choice import Proposal
from idnt_jax.readers.options import Undecided
from idnt_jax.readers.proposals import grid
from idnt_jax.readers.proposals.cells import Cells
from idnt_jax.readers.proposals.view import View
from idnt_jax.readers.reading import Names, Reading, Series
from idnt_jax.readers.reshaping import HEADING
from idnt_jax.readers.tables.table import FILE, ROW
from idnt_jax.readers.times import find_times
from idnt_jax.wording import counted, examples, shown

FORMATS = ("survey",)
#: What Google Forms adds to a quiz.
_MARKING = re.compile(r"(?i)\[(score|feedback)\]( \(\d+\))?$|^(total )?score$")
_SCREENING = re.compile(
    r"(?im)^\W*(consent|attention|attn)[\W\d_]*$|attention[\W_]?check|\b(do you|i|informed) consent"
    r"|agree to (take part|participate)|you(['’]re| are) paying attention"
)
_PERSONAL = re.compile(r"(?im)(^|your )(age|gender|sex|education|degree)\b|how old are you")
_HOW_SURE = re.compile(r"(?i)how (sure|confident|certain)|(\b|_)(confidence|certainty)(\b|[_\d])")
#: Columns of names, times and consent come first or last.
_EDGE = 12


def propose(view: View) -> list[Proposal]:
    options, table, rows = view.options, view.table, view.scattered
    is_told = options.format == "survey" or view.start.format != "long"
    if options.label and is_told:
        raise table.lacks(options.label, "--label")
    if not is_told and (options.item or options.label or options.annotator or len(table) < 2):
        return []
    edges = [*view.free[:_EDGE], *view.free[_EDGE:][-_EDGE:]]
    times = [column for column in edges if view[column].is_time]
    headed = [c for c in edges if view[c].annotator and view[c].size > rows.size / 2]
    headed.sort(key=lambda column: -view[column].annotator)
    people = (*view.named("annotator"), *table.marked("annotator"), *headed)[:1]
    columns = [c for c in view.besides(*times, *people) if _may_be_item(view, c)]
    if len(columns) < (fewest := 1 if is_told else 3):
        return []
    left_out = _not_items(view, cells := Cells(table, columns), columns)
    if len(items := [column for column in columns if column not in left_out]) < fewest:
        return []
    who, place, label = cells.melted(items)
    is_timed = not set(times).isdisjoint(view.free[:3])
    headings = max([view[column].annotator for column in people] + [2.0 * is_timed])
    is_flat, is_headed, others = len(items) > len(table), headings > 0, {*view.people} - {*people}
    if not is_headed:  # Agreement down a column may then be no more than an annotator's habit.
        headings = 1 if is_flat and signs.agreement(place, label).clear else -1
    is_form = len(cells.groups(items)[0]) >= max(3 if is_timed else 5, len(items) / 4)
    headings -= 4 * (not (people or is_flat or is_form))
    headings -= 3 * any(column in others or view[column].item == 3 for column in edges)
    is_matrix = not table.has_header or table.has_integer_names(table.places[c] for c in items)
    is_unsure = is_matrix or bool(others) or not (is_headed or is_flat)
    proposal = Proposal(
        "each row is an annotator and each column an item",
        {"format": "survey"},
        items,
        headings + 2.5,
        [(place, cells.rows.key(*people)[who] if people else who, label)],
        partial(_reading, view, cells, people, items, left_out),
        is_unsure=is_unsure and not is_told,
        needs_agreement=not (is_headed or is_told),
    )
    return [proposal]


def _may_be_item(view: View, column: str) -> bool:
    is_other = names.name_key(column) in names.NOT_ANNOTATORS or names.sums_up(column) > 1
    is_item = view.table.head(column).name and not is_other and not _MARKING.search(column)
    return column in view.kept or bool(is_item)


def _not_items(view: View, cells: Cells, columns: list[str]) -> dict[str, str]:
    """The columns that are no items, and why. The items' answers have labels in common."""
    heads = {column: view.table.head(column) for column in columns}
    words = {column: f"{column}\n{head.wording}" for column, head in heads.items()}
    sure, personal = (
        [c for c in columns if own.search(words[c])] for own in (_HOW_SURE, _PERSONAL)
    )
    why = dict.fromkeys(sure * (2 * len(sure) <= len(columns)), "it says how sure an answer is")
    why |= dict.fromkeys(personal * (4 * len(personal) <= len(columns)), "it is about the person")
    rest = [column for column in columns if column not in why]
    main = cells.groups([c for c in rest if cells.size[c] and not cells.stands_apart(c)] or rest)[0]
    members, patterns = set(main), {names.pattern_of(heads[column].name) for column in main}
    inside = set(columns[columns.index(main[0]) : columns.index(main[-1])])
    for column in rest:
        votes = cells.votes([column])
        uses = np.bincount(votes[votes != MISSING], minlength=1)
        is_lone = len(main) > max(1, len(rest) / 3) and column not in members and uses.any()
        is_odd = names.pattern_of(heads[column].name) not in patterns
        if _SCREENING.search(words[column]) and (is_lone or uses.max() >= 0.75 * uses.sum()):
            why[column] = "it asks for consent or checks attention"
        elif column not in members and (uses.max() == 1 < uses.sum() - 1 or view[column].is_prose):
            why[column] = "its answers hardly recur"
        elif is_lone and is_odd and (len(patterns) == 1 or column not in inside):
            why[column] = "its answers are unlike the items'"
    return {column: reason for column, reason in why.items() if column not in view.kept}


def _reading(
    view: View, cells: Cells, people: Names, items: list[str], left_out: dict[str, str]
) -> Reading:
    table, rows, stacked = view.table, view.scattered, _questions(view, cells, items)
    spare = view.besides(*(column for own in stacked.values() for column in own.values()))
    ids = [c for c in spare if view[c].size == rows.size and MISSING not in rows[c]]
    ids = [c for c in ids if not view[c].is_aside and not _MARKING.search(c)]
    who = people or tuple(ids[:1]) or (FILE,) * bool(table.files[1:]) + (ROW,)
    format = "survey" if view.start.format == "long" else view.start.format
    reading = view.reading(left_out, format=format, stacked=stacked, item=(HEADING,), annotator=who)
    notes = []
    if view[who[0]].annotator < 3:
        known = "its number" if ROW in who else shown(who[0])
        notes.append(
            f"read each row as an annotator, known by {known}, and each column as an item."
        )
    if unused := [column for column in spare if column not in who and table.head(column).name]:
        notes.append(f"left out {counted(len(unused), 'column')} ({examples(unused, 6)}; --keep).")
    lone = [column for column in items if cells.size[column] and cells.shared[column] < 0.25]
    if 0 < len(lone) <= len(items) / 2:
        kept = f"{counted(len(lone), 'item')} whose answers no other item has ({examples(lone)})"
        notes.append(f"kept {kept}. Give --ignore any that is a check of attention.")
    return replace(reading, label=tuple(stacked), time=find_times(table, spare[:_EDGE])).noting(
        *notes
    )


def _questions(view: View, cells: Cells, items: list[str]) -> Series:
    """Headings such as 'Clip 1 [loudness]', or a loop's 1_Q1, may ask several things of an item."""
    given, one = view.options.question, {UNNAMED: {column: column for column in items}}
    looped = [c for c in items if view.start.format == "qualtrics" and re.match(r"\d+_\D", c)]
    marks = ["_"] if looped else ["[", " - ", ":", "_", "-"]
    axes = grid.find_grid(looped or items, marks, at_words=False)
    if given is not None:
        return grid.named_axis(axes, given, view.table.source) if given else one
    if looped and axes:
        return axes[1]
    if not axes or sum(map(len, axes[0].values())) < len(items):
        # A run of questions with classes of their own, again and again, is about one item.
        groups = cells.groups(items)
        runs = [items[n :: len(groups)] for n in range(len(groups))]
        if not 1 < len(groups) < len(items) or groups != runs or len(items) % len(groups):
            return one
        return {own[0]: dict(zip(groups[0], own, strict=True)) for own in groups}
    for axis in (axes := sorted(axes, key=len)):
        classes = [{*cells.votes(list(own.values())).flat} - {MISSING} for own in axis.values()]
        if min(map(len, classes)) > 1 and sum(map(len, classes)) == len(set().union(*classes)):
            return axis
    if not re.search(r"\[|-|:", items[0]):
        return one
    offers = {f"{examples(axes[0])} are questions": {"question": grid.flag_for(axes[0])}}
    offers["each column is an item"] = {"question": ""}
    raise Undecided(f"{view.table.source} has headings in two parts.", offers)
