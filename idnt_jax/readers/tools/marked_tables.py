"""Exports that are plain tables but for their marks."""

from __future__ import annotations

import re

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.names import name_key
from idnt_jax.readers.tables.columns import as_text, is_among, trimmed, value_text
from idnt_jax.readers.tables.nesting import spread
from idnt_jax.readers.tables.table import FOLDER, Head, Table
from idnt_jax.readers.tools import marks
from idnt_jax.readers.tools.marks import marked, with_prefix

_CROWDFLOWER = {"tainted", "golden", "trust", "missed", "channel", "trustedjudgments"}
_QUALTRICS = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|response(id|set)"
    r"|recipient.*|external(data)?reference|location.*|distributionchannel|userlanguage"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount)"
)
#: Display orders, typed text beside a choice, scores, and the fields that detect fraud.
_BESIDE_QUESTIONS = re.compile(r"_DO(_|$)|^DO-|_TEXT$|^SC\d+$|^Q_[A-Z][A-Za-z]{2,}")
#: The statuses of previews, tests and spam, as words and as numbers.
_NOT_REAL = r"(?i).*(preview|test|spam).*|1|2|8|9|12|17|40"
_ENTRY, _FORM_STATUS = r"--[12]$", r"(?i)(_|^)complete\??( \(\d+\))?$"


def is_toloka(table: Table) -> bool:
    prefixed = any(name.lower().startswith("output:") for name in table.names)
    return bool(with_prefix(table, "input", "")) and (
        prefixed or "assignmentworkerid" in table.keys
    )


def toloka(table: Table) -> list[Table]:
    table = marks.without(table, "ASSIGNMENT:status", [*marks.UNUSABLE, "active"])
    if verdict := table.heading("ACCEPT:verdict"):
        table = marks.without_marked(table, is_among(table[verdict], ["-"]))
    time = "ASSIGNMENT:submitted" if table.heading("ASSIGNMENT:submitted") else "ASSIGNMENT:started"
    columns = marks.copied(
        table, annotator="ASSIGNMENT:worker_id", time=time, own="ASSIGNMENT:task_id"
    )
    columns += with_prefix(table, "input", "input") + with_prefix(table, "output", "answer")
    columns += [marked("gold", f"gold {h.name}", c) for h, c in with_prefix(table, "golden", "")]
    return [table.with_columns(columns)]


def is_crowdflower(table: Table) -> bool:
    """A spreadsheet or a script may have respelled the headings."""
    marked = _CROWDFLOWER.intersection(table.keys) or {"_unit_id", "_worker_id"} <= set(table.names)
    return "unitid" in table.keys and bool(marked)


def crowdflower(table: Table) -> list[Table]:
    """_golden marks a test question and is not its answer, so it goes with the other marks."""
    if "workerid" not in table.keys:
        raise InputError(
            f"{table.source} is an aggregated report, which does not say who gave which "
            "label. Download the full report."
        )
    table = marks.without(spread(table), "_tainted", ["true", "1"], "tainted judgement")
    own = [c for c in table.places if c.startswith("_") or name_key(c) in _CROWDFLOWER]
    table = table.adding(marked("own", heading, table[heading]) for heading in own)
    table = table.adding(marks.copied(table, annotator="_worker_id", time="_created_at"))
    # The report gives each question a column for its right answers, even if that stays empty.
    questions = [c for c in table.places if f"{name_key(c)}gold" in table.keys]
    unit = str(table.heading("_unit_id"))
    table = table.adding([(Head(unit, (unit,), "id"), table[unit])])
    return [table.adding(marked("answer", heading, table[heading]) for heading in questions)]


def is_qualtrics(table: Table) -> bool:
    own = sum(bool(_QUALTRICS.fullmatch(key)) for key in table.keys)
    imported = value_text(table.columns[0].iloc[min(1, len(table) - 1)]).startswith('{"ImportId"')
    return imported or (own >= 4 and "responseid" in table.keys)


def qualtrics(table: Table) -> list[Table]:
    """The rows under the header hold each question's text and id."""
    top = [as_text(cells[:2]).tolist() for cells in table.columns]
    ids = [any(cell.startswith('{"ImportId"') for cell in row) for row in zip(*top, strict=True)]
    people = table.find("ResponseId")
    worded = not ids[0] and (ids[-1] or (people is not None and " " in top[people][0]))
    table = table.without_rows(np.arange(len(table)) < worded + sum(ids))
    if status := table.heading("Status"):
        unreal = trimmed(table[status]).str.fullmatch(_NOT_REAL).to_numpy(bool)
        table = table.leave_out(unreal, "preview, test or spam response")
    heads = []
    for place, name in enumerate(table.names):
        own = _QUALTRICS.fullmatch(table.keys[place]) or _BESIDE_QUESTIONS.search(name)
        mark = "annotator" if place == people else "own" if own else ""
        heads.append(Head(name, (), mark, top[place][0] if worded else ""))
    return [table.with_columns(zip(heads, table.columns, strict=True))]


def is_sagemaker(table: Table) -> bool:
    return {"answerContent", "workerId"} <= set(table.names)


def sagemaker(table: Table) -> list[Table]:
    """Ground Truth's worker responses, in a folder for each item that bears its line's number."""
    contents = [own if isinstance(own, dict) else {} for own in table["answerContent"]]
    columns = marks.copied(table, annotator="workerId", time="submissionTime")
    columns += [marked("answer", head.name, as_text(c)) for head, c in marks.fields_of(contents)]
    return [table.with_columns([marked("id", "folder", table[FOLDER]), *columns])]


def is_redcap(table: Table) -> bool:
    return bool(trimmed(table.columns[0][:200]).str.contains(_ENTRY).mean() > 0.6)


def redcap(table: Table) -> list[Table]:
    """In double data entry, two people's records end in --1 and --2. Their merger has no end."""
    name, is_entry = table.headings[0], trimmed(table.columns[0]).str.contains(_ENTRY)
    table = table.leave_out(~is_entry.to_numpy(bool), "merged record")
    ids = trimmed(table[name])
    columns = [marked("own", c, table[c]) for c in table.places if re.search(_FORM_STATUS, c)]
    columns += [marked("id", c, table[c]) for c in table.places if re.match("redcap_(ev|rep)", c)]
    columns += [marked("id", name, ids.str[:-3]), marked("annotator", "entered by", ids.str[-1:])]
    return [table.adding(columns)]
