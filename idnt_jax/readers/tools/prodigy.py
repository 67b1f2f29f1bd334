"""The JSON Lines that `prodigy db-out` writes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.labels import span_error
from idnt_jax.readers.tables.columns import count_distinct, is_blank, trimmed, value_text
from idnt_jax.readers.tables.nesting import Record, records_of
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.tags import CLASSES
from idnt_jax.readers.tools.marks import Column, fields_of, marked, without_states

_INPUTS = ("text", "image", "audio", "video", "html", "input")
_DECISIONS = ("accept", "reject", "ignore")
_MARKS = {"_input_hash", "_task_hash", "_view_id", "_session_id", "_annotator_id", "accept"}
_OWN_FIELDS = r"_.*|answer|accept|options|config|versions|sessions|view_id|default|flagged|label"
#: The columns that say, if the tasks had no options, which label was put and whether it applies.
ASKED, ACCEPTED = "asked", "accepted"


def fits(table: Table) -> bool:
    marks = table.kind == "json" and "answer" in table.names and _MARKS.intersection(table.names)
    return bool(marks) and value_text(table["answer"][0]) in _DECISIONS


def adapt(table: Table) -> list[Table]:
    found = [(row, own) for row, task in enumerate(records_of(table)) for own in _work(task)]
    table = table.with_columns([]).take(np.array([row for row, _ in found]))
    tasks = [task for _, task in found]
    has_options = any("accept" in task or "options" in task for task in tasks)
    tagged = any(isinstance(task.get("accept"), list) and task["accept"][1:] for task in tasks)
    states = []
    for row, task in enumerate(tasks):
        if (decision := _decision(task)) not in _DECISIONS:
            raise InputError(f"{table.where(row)}: 'answer' should be accept, reject or ignore.")
        # In the classification interface, spans only highlight a part of the text.
        if not has_options and task.get("_view_id") != "classification":
            for name in filter(task.get, ("spans", "audio_spans", "relations")):
                raise span_error(table.where(row), f"it has '{name}'")
        unusable = (
            "rejected" if decision == "reject" else "empty" * (not (tagged or task.get("accept")))
        )
        states.append("ignored (skipped)" if decision == "ignore" else unusable * has_options)
    table, tasks = without_states(table, states, tasks, "answer")
    verdicts = [task.get("_verdict", {}) for task in tasks]
    people = [task.get("_annotator_id") or task.get("_session_id") for task in tasks]
    columns = [
        marked("annotator", "_annotator_id", people),
        marked("own", "_session_id", [task.get("_session_id") for task in tasks]),
        marked("time", "_timestamp", [task.get("_timestamp") for task in tasks]),
        marked("answer", "label", [_label(task, has_options) for task in tasks]),
        marked("gold", "gold label", [_label(task, has_options) for task in verdicts]),
        marked("own", ASKED, [None if has_options else task.get("label") for task in tasks]),
        marked("own", ACCEPTED, list(map(_truth, tasks))),
        marked("gold", f"gold {ACCEPTED}", list(map(_truth, verdicts))),
    ]
    return [table.with_columns([*_inputs(tasks), *columns])]


def _work(task: Record) -> Iterator[Record]:
    """A review holds the annotators' answers under 'versions'. Its own answer is a gold label."""
    for version in task.get("versions") or ():
        people = version.get("sessions") or [
            version.get("_annotator_id") or version.get("_session_id")
        ]
        for who in people:
            yield task | version | {"_annotator_id": who, "_session_id": who, "_verdict": task}
    if not task.get("versions"):
        yield task


def _decision(task: Record) -> str:
    return value_text(task.get("answer")).strip().lower()


def _truth(task: Record) -> str:
    return dict(zip(("reject", "accept"), CLASSES, strict=True)).get(_decision(task), "")


def _label(task: Record, has_options: bool) -> Any:
    accepted, asked = _decision(task) == "accept", value_text(task.get("label"))
    if has_options:
        chosen = task.get("accept") if accepted else None
        return chosen[0] if isinstance(chosen, list) and len(chosen) == 1 else chosen or ""
    if _decision(task) not in ("accept", "reject"):
        return ""
    return (asked if accepted else f"not {asked}") if asked else _decision(task)


def _inputs(tasks: list[Record]) -> list[Column]:
    """The user's own id where it tells the inputs apart, and otherwise the inputs themselves."""
    names = {name for task in tasks for name in task if not re.fullmatch(_OWN_FIELDS, name)}
    columns = fields_of([{k: v for k, v in task.items() if k in names} for task in tasks], "field")
    cells = {head.name: own for head, own in columns}
    hashes = marked("own", "_input_hash", [task.get("_input_hash") for task in tasks])
    shown = [name for name in _INPUTS if name in cells]
    inputs = [trimmed(cells[name]) for name in shown] or [hashes[1]]
    for name in ("id", "item", "meta.id", "path", "meta.file"):
        ids = cells.get(name)
        if (
            ids is not None
            and not is_blank(ids).any()
            and count_distinct(ids) == count_distinct(ids, *inputs)
        ):
            shown = [name]
            break
    columns = [(h._replace(mark="id") if h.name in shown else h, own) for h, own in columns]
    return [*columns, hashes if shown else marked("id", "_input_hash", hashes[1])]
