"""A survey, as Google Forms saves it: a row for each annotator and a column for each item."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs
from idnt_jax.readers.layouts.answers import About, Answers
from idnt_jax.readers.layouts.array import warn_if_transposed
from idnt_jax.readers.layouts.wide import grid
from idnt_jax.readers.layouts.wide.cells import Cells
from idnt_jax.readers.layouts.wide.placeholders import without_placeholders
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, is_blank
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.times import find_times, is_time
from idnt_jax.wording import counted, examples

_PEOPLE = (*names.ANNOTATOR, frozenset({"email", "emailaddress", "responseid", "prolificpid"}))
_SURELY_ITEMS = (names.ITEM[0] | names.ITEM[1]) - {"id", "uid", "uuid"}
#: What Google Forms adds to a quiz.
_MARKING = re.compile(r"\[(score|feedback)\]$|^(total )?score$", re.IGNORECASE)
#: Questions and answers that are about the respondent.
_SCREENING = re.compile(
    r"^\W*(consent|attention|attn)[\W\d_]*$|attention[\W_]?check|\b(do you|i|informed) consent\b"
    r"|agree to (take part|participate)|you(['’]re| are) paying attention",
    re.IGNORECASE,
)
#: Columns of names, times and consent come first or last.
_EDGE = 12


def is_survey(cells: Cells, id_place: int | None, options: Options) -> bool:
    """Whether the rows are annotators: if so, labels agree down a column more than along a row."""
    table = cells.table
    if options.format == "survey" or options.item or options.annotator:
        return options.format == "survey"
    item_headed = bool(names.best_matches(table.names, names.ITEM))
    if any(table.keys[0] in words for words in names.ANNOTATOR[:2]) and not item_headed:
        return True
    places = [place for place in _item_columns(cells, id_place) if cells.counts(place)[2]]
    if options.format == "wide" or len(places) < 3 or len(table) < 2:
        return False
    votes = cells.votes(places[:500])
    if id_place is None and (not table.has_header or table.has_integer_names(places)):
        warn_if_transposed(votes, table.source)
        return False
    of_items = id_place is not None and table.keys[id_place] in _SURELY_ITEMS
    people = [place for place in names.best_matches(table.names, _PEOPLE) if place not in places]
    if not of_items and (people or is_time(table, 0)):
        verdict = _headings_say_survey(*signs.orientations(votes), len(places) > len(table))
    else:
        verdict = _data_says_survey(votes, len(places) > len(table), of_items)
    if verdict is not None:
        return verdict
    readings = {
        "each row is an annotator and each column an item": {"format": "survey"},
        "each row is an item and each column an annotator": {"format": "wide"},
    }
    raise signs.undecided(table.source, readings)


def _headings_say_survey(
    by_rows: signs.Agreement, by_columns: signs.Agreement, flat: bool
) -> bool | None:
    """`flat` says that columns outnumber rows, as items usually do annotators. None: undecided."""
    if by_columns.kappa > by_rows.kappa and (flat or by_columns.likely):
        return True
    return False if by_rows.beats(by_columns) or not flat else None


def _data_says_survey(votes: np.ndarray, flat: bool, of_items: bool) -> bool | None:
    by_rows, by_columns = signs.orientations(votes)
    if not by_columns.beats(by_rows) or by_columns.kappa < 0.1 or not by_rows.pairs:
        return False
    if flat and not of_items:
        return True if by_columns.clear and not by_rows.likely else None
    # Annotators' habits can outweigh their agreement, so a tall table has to look like a form.
    is_form = not of_items and votes.shape[1] >= 5 and np.mean(votes != MISSING) > 0.5
    strong = by_columns.clear and by_columns.kappa > 2.5 * by_rows.kappa
    return None if strong and (is_form or (flat and not by_rows.clear)) else False


def _item_columns(cells: Cells, id_place: int | None) -> list[int]:
    """Less the columns about the respondent, whose values the other columns do not use."""
    places = [
        p for p in cells.places if p != id_place and not _MARKING.search(cells.table.names[p])
    ]
    counts = {place: cells.counts(place) for place in places}
    sharing = [place for place, (n, _, shared) in counts.items() if n and shared >= n / 4]
    if len(sharing) < len(places) / 2:  # Each item has classes of its own.
        return [p for p, (n, different, _) in counts.items() if different < n or p in sharing]

    def is_item(place: int) -> bool:
        n_labels, n_different, n_shared = counts[place]
        if n_shared >= n_labels / 4:
            return True
        if n_labels > 2 and n_different == n_labels:
            return False
        return sharing[0] < place < sharing[-1] or (
            n_different == 1 and len(sharing) < _EDGE / 2 and not cells.stands_apart(place)
        )

    return list(filter(is_item, places))


def _find_checks(
    cells: Cells, places: Sequence[int], wording: Mapping[int, str]
) -> tuple[list[int], list[int]]:
    """The columns of consent and attention checks, and the items that may yet be such."""
    headings = cells.table.names
    lone = {place for place in places if cells.counts(place)[2] < cells.counts(place)[0] / 4}
    lone = lone if len(lone) <= len(places) / 2 else set()  # Each item has classes of its own.
    patterns = {names.pattern_of(headings[place]) for place in places if place not in lone}

    def is_check(place: int) -> bool:
        worded = _SCREENING.search(headings[place]) or _SCREENING.search(wording.get(place, ""))
        odd = len(patterns) == 1 and names.pattern_of(headings[place]) not in patterns
        if not worded and not (place in lone and odd):
            return False
        votes = cells.votes([place])
        uses = np.bincount(votes[votes != MISSING])
        return place in lone or uses.max(initial=0) >= 0.75 * uses.sum()

    checks = list(filter(is_check, places))
    return checks, sorted(lone.difference(checks))


def _find_people(table: Table, spare: Sequence[int], options: Options) -> int | None:
    if options.annotator is not None:
        return table.require(options.annotator, "--annotator")
    filled = [p for p in spare if not is_blank(table.columns[p]).any() and not is_time(table, p)]
    headed = names.best_matches([table.names[place] for place in filled], _PEOPLE)
    if headed:
        return filled[headed[0]]
    addresses = [p for p in filled if table.text(p).str.fullmatch(r"\S+@\S+").all()]
    filled = [
        p
        for p in filled
        if not _MARKING.search(table.names[p]) and not names.is_circumstance(table.names[p])
    ]
    return next(iter(addresses or [p for p in filled if table.text(p).is_unique]), None)


def read_survey(
    cells: Cells, id_place: int | None, options: Options, wording: Mapping[int, str] | None = None
) -> list[Answers]:
    """`wording` holds the text of each column's item, if its heading is only a code."""
    table = cells.table
    headed = names.best_matches(table.names, _PEOPLE)[:1] if not options.annotator else []
    people = _find_people(table, headed, options)
    places = [p for p in _item_columns(cells, id_place) if p != people]
    edges = {*places[:_EDGE], *places[-_EDGE:]}
    places = [place for place in places if place not in edges or not is_time(table, place)]
    checks, lone = _find_checks(cells, places, wording or {})
    places = [place for place in places if place not in checks]
    if not places:
        raise InputError(f"{table.source} has no columns of answers among {table.listing}.")
    spare = sorted(set(range(len(table.names))) - set(places))
    people = _find_people(table, spare, options) if people is None else people
    who = pd.Series(table.rows) if people is None else table.columns[people]
    notes = []
    if people is None or table.keys[people] not in names.ANNOTATOR[0]:
        named = "its number" if people is None else examples([table.names[people]])
        notes.append(
            f"read each row as an annotator, known by {named}, and each column as an item."
        )
    if unused := [table.names[p] for p in spare if p not in (people, *checks) and table.names[p]]:
        notes.append(f"left out {counted(len(unused), 'column')} ({examples(unused, 6)}).")
    if checks:
        named = examples((table.names[place] for place in checks), 6)
        notes.append(f"left out {named} as asking for consent or checking attention.")
    if lone:
        notes.append(
            f"kept {counted(len(lone), 'item')} whose answers no other item has "
            f"({examples(table.names[place] for place in lone)}). Delete any such column that "
            "asks for consent or checks attention."
        )
    table, times, parts = table.noting(*notes), find_times(table, spare[:_EDGE]), []
    for question, items in _questions(cells, places, options).items():
        ids = cells.headings(list(items)) if not question else as_text(list(items.values()))
        ids = ids if ids.is_unique else _numbered(ids)
        row_of, column_of, label, has_gaps = cells.melt(list(items))
        texts = {"text": as_text([wording[place] for place in items])} if wording else {}
        answers = Answers(
            table.source,
            ids.take(column_of),
            who.take(row_of),
            label,
            table.rows[row_of],
            table.notes,
            all_items=ids,
            question=question or None,
            time=None if times is None else times.take(row_of),
            about=About(ids, texts, sure=True),
        )
        parts.append(without_placeholders(answers, has_gaps, table.in_memory, options))
    return parts


def _numbered(ids: pd.Series) -> pd.Series:
    """A form may show many pictures under the same words."""
    seen: Counter[str] = Counter()
    return as_text([(seen.update([name]), f"{name} ({seen[name]})")[1] for name in ids.tolist()])


def _questions(cells: Cells, places: list[int], options: Options) -> grid.Questions:
    """Headings such as 'Clip 1 [loudness]' may ask several things about each item."""
    table, one = cells.table, {"": dict.fromkeys(places, "")}
    found = (
        None
        if options.question == ""
        else grid.find_grid(table, places, ["[", " - ", ":", "_"], False)
    )
    if options.question:
        axis = grid.named_axis(found, options, table.source)
        return found.questions(axis) if found else one
    if found is None or len(found.places) < len(places):
        return one
    axis = int(len(found.names(1)) < len(found.names(0)))
    for side in (axis, 1 - axis):
        labels = [
            set(np.unique(cells.votes(list(own)))) - {MISSING}
            for own in found.questions(side).values()
        ]
        if min(map(len, labels)) > 1 and sum(map(len, labels)) == len(set().union(*labels)):
            return found.questions(side)
    if not re.search(r"\[| - |:", table.names[places[0]]):
        return one
    readings = {
        f"{examples(found.names(axis))} are questions about each item": found.flag(axis),
        "each column is an item": {"question": ""},
    }
    raise signs.undecided(table.source, readings)
