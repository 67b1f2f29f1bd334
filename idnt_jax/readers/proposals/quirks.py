"""What the exports of Mechanical Turk, Prodigy and Label Studio leave for the data to say."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

from idnt_jax.readers import names, signs, strays
from idnt_jax.readers.applying import item_ids
from idnt_jax.readers.options import Undecided
from idnt_jax.readers.proposals.series import numbered
from idnt_jax.readers.proposals.view import View, listing
from idnt_jax.readers.reading import Reading, Series
from idnt_jax.readers.tables.columns import as_text, count_distinct, is_blank
from idnt_jax.readers.tables.table import FILE, NoColumnError
from idnt_jax.readers.tools.prodigy import ACCEPTED, ASKED
from idnt_jax.wording import examples, shown

#: Numbered answers of these names may as well be different questions as one asked of each item.
_BARE_STEMS = {"q", "a", "question", "answer", "ans", "label", "choice", "response"}
#: What Prodigy calls a session that was given no name.
_SITTING = r"(.*-)?\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d"
#: Given to --annotator, it stands for a session's name without its dataset's.
_SESSION = "session"
#: What Label Studio puts before the name of an uploaded file: its project, and a random part.
_UPLOAD_MARK = r"/data/upload/(\d+/)?[0-9a-f]{8}-"


def numbered_items(view: View) -> Series:
    """If a HIT holds several items, its series of inputs and of answers."""
    table, question, free = view.table, view.options.question, set(view.free)
    inputs, answers = (
        numbered(c for c in table.marked(m) if c in free) for m in ("input", "answer")
    )
    asked, given = (max(own.values(), key=len, default={}) for own in (inputs, answers))
    if not given or len(given) > len(asked) or question or view.options.label in given.values():
        return {}
    if len(asked) == 2 and question is None:
        first, second = (table[column] for column in given.values())
        if set(first).isdisjoint(set(second) - {""}):  # Two questions about a pair.
            return {}
        vacant = is_blank(table[list(asked.values())[1]])
        is_single = vacant.any() and is_blank(second)[vacant].all()
        if not is_single and _BARE_STEMS.issuperset(map(names.name_key, answers)):
            offers = {"the questions are about the pair": view.flags(question=[*given.values()])}
            offers["they are two items, each with its answer"] = {"question": ""}
            raise Undecided(f"{table.source}: a HIT has {examples(asked.values())}.", offers)
    numbers = dict(zip(asked, asked, strict=True))
    if not (given.keys() <= asked.keys() and 2 * len(given) > len(asked)):
        if len(given) != len(asked):
            return {}
        numbers = dict(zip(given, asked, strict=True))  # One series counts from 0, and one from 1.
    series: Series = {}
    for stem, own in (*inputs.items(), *answers.items()):
        places = dict(zip(asked, asked, strict=True)) if inputs.get(stem) is own else numbers
        if shared := {places[number]: c for number, c in own.items() if number in places}:
            series[names.free_name(stem, {*table.places, *series})] = shared
    return series


def without_session(view: View) -> View:
    by_session = view.options.annotator == _SESSION and not view.table.heading(_SESSION)
    return view.plus(annotator="") if by_session else view


def prodigy(view: View, reading: Reading) -> Reading:
    """With its yes/no questions, and with the sessions that are one person joined."""
    table, wanted = view.table, view.options.label
    asked = sorted(set(as_text(table[ASKED]).unique()) - {""})
    if wanted:
        others = tuple(name for name in asked if names.name_key(name) != names.name_key(wanted))
        if len(others) == len(asked):
            raise table.lacks(wanted, "--label")
        reading = replace(reading, rows_left_out={ASKED: others})
    elif asked[1:]:
        gold = {ACCEPTED: f"gold {ACCEPTED}"}
        reading = replace(reading, label=(ACCEPTED,), question=(ASKED,), gold=gold)
    if reading.annotator == (FILE,) or without_session(view).options.annotator:
        return reading
    item, who = item_ids(table, reading), as_text(table[reading.annotator[0]])
    people = who.drop_duplicates()
    if people.str.fullmatch(_SITTING).all():  # One person's sittings hardly share items.
        is_alone = count_distinct(item, who, table[FILE]) <= 1.1 * count_distinct(item, table[FILE])
        by_file = 1 < len(table.files) < len(people) and is_alone and not item.is_unique
        return replace(reading, annotator=(FILE,)) if by_file else reading
    # A session's id is its dataset's name and its own. Either may have hyphens.
    starts = sorted({name.rpartition("-")[0] for name in people} - {""})
    datasets = [own for own in starts if not own.startswith(tuple(f"{s}-" for s in starts))]
    pattern = f"^({'|'.join(map(re.escape, datasets))})-"
    sessions = who.astype(object).str.replace(pattern, "", regex=True)
    if sessions.nunique() == len(people) or sessions.str.isdecimal().any():
        return reading
    overlap = count_distinct(item, sessions) < 0.95 * count_distinct(item, who)
    if overlap and not view.options.annotator:
        offers = {"they are one person": {"annotator": _SESSION}}
        offers["they are different people"] = {"annotator": "_annotator_id"}
        raise Undecided(f"{table.source}: sessions of one name answer the same items.", offers)
    note = "took sessions of one name in several datasets for one annotator."
    note += " To keep them apart, pass --annotator _annotator_id."
    return reading.noting(note, trim={"annotator": pattern})


def flat_answers(view: View) -> list[str]:
    """In Label Studio's CSV an input is the same in all of a task's rows, and an answer is not."""
    table, task = view.table, view.table.marked("task")[0]
    columns, rows = [c for c in table.marked("input") if c in view.free], view.rows(task)
    n_tasks = signs.n_distinct(tasks := rows.key(task, FILE))
    found = [column for column in columns if signs.n_distinct(tasks, rows[column]) > n_tasks]
    # Answers recur from task to task, so there even one that differs is no slip.
    distinct = [column for column in found if signs.n_distinct(rows[column]) > max(3, n_tasks / 2)]
    found = [c for c in found if c not in distinct or not strays.is_steady(rows.cells(c), tasks)]
    if not found and table.files[1:] and columns:  # Each project numbers its tasks anew.
        rows = view.rows(key := max(columns, key=lambda column: view[column].size))
        item = signs.codes_of(as_text(rows.cells(key)).str.replace(_UPLOAD_MARK, "", regex=True))
        own = signs.together(item, rows[FILE])
        found = [c for c in columns if c != key and not signs.varies(rows[c], own)]
        found = [
            c for c in found if signs.varies(rows[c], item) and signs.varies(rows[c], rows[FILE])
        ]
    # In JSON-MIN the answers follow the id, and a key that the first record lacks comes last.
    later = [column for column in columns if table.places[column] > table.places[task]]
    if table.kind == "json" and 0 < len(later) < len(columns):
        found += later
    with suppress(NoColumnError):  # It may name a tag instead.
        found += view.named("label")
    headed = [c for c in columns if view[c].label >= 2.5 or names.name_key(c) == "sentiment"]
    few = [column for column in columns if view[column].size <= view.scattered.size / 2]
    if found or len(likely := headed or few or columns) <= 1:
        return list(dict.fromkeys(found or likely))
    offers = {f"they are in {shown(column)}": view.flags(label=[column]) for column in likely[:6]}
    raise Undecided(f"{table.source}: nothing marks the answers among {listing(likely)}.", offers)


def with_uploads_matched(view: View, reading: Reading) -> Reading:
    """The same file gets another name in each project that it is uploaded to."""
    ids = as_text(item_ids(view.table, reading)).drop_duplicates()
    in_project = ids.str.replace(r"(/data/upload/\d+/)[0-9a-f]{8}-", r"\1", regex=True)
    if not in_project.is_unique or ids.str.replace(_UPLOAD_MARK, "", regex=True).is_unique:
        return reading
    note = "matched the items of several projects by the names under which they were uploaded."
    return reading.noting(note, trim={"item": _UPLOAD_MARK})
