"""Label Studio: JSON, the files in its cloud storage, CSV and JSON-MIN."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.labels import CLASS_FIELDS, span_error
from idnt_jax.readers.names import name_key
from idnt_jax.readers.tables.columns import as_text
from idnt_jax.readers.tables.nesting import Record, records_of, taken_apart
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.tools.marks import fields_of, marked, without_states
from idnt_jax.wording import examples

_FLAT = {"id": "task", "annotator": "annotator", "annotationid": "own", "leadtime": "own"}
_MARKS = _FLAT | {"createdat": "time", "updatedat": "time", "agreement": "own"}
#: The paid editions log what was done to an annotation, in a column such as history or reviews.
_LOG = r'\[\{.*"(action|accepted|annotation_id|created_by)":'
_REGION_FIELDS = {"start", "x", "points", "rle", "sequence", "ranges"}


def fits(table: Table) -> bool:
    names = set(table.names) if table.kind == "json" else set()
    tasks = "data" in names and names & {"annotations", "completions"}
    inner = "data" if tasks else "task" if {"task", "result"} <= names else None
    return bool(inner and isinstance(table[inner][0], dict)) or set(table.keys) >= _FLAT.keys()


def adapt(table: Table) -> list[Table]:
    return [_flat(table) if set(table.keys) >= _FLAT.keys() else _nested(table)]


def _flat(table: Table) -> Table:
    """Nothing here marks a field as an input or an answer, so that is left to a proposal."""
    logs = [c for c in table.places if as_text(table[c][:200]).str.match(_LOG).any()]
    for log in logs:
        rejected = as_text(table[log]).str.contains(r'"action": ?"rejected"|"accepted": ?false')
        accepted = as_text(table[log]).str.contains(r'"action": ?"\w*accepted"|"accepted": ?true')
        table = table.leave_out((rejected & ~accepted).to_numpy(bool), "rejected annotation")
    columns = []
    for heading in (own for own in table.places if own not in logs and table.head(own).keys):
        head, cells = table.head(heading), table[heading]
        if mark := _MARKS.get(name_key(heading)):
            columns.append(marked(mark, heading, cells))
        elif cells.dtype == object and any(isinstance(c, dict) and "choices" in c for c in cells):
            columns.append(marked("input", heading, as_text(cells)))
        else:
            columns += taken_apart(head._replace(mark="input"), cells)
    return replace(
        table.with_columns(columns), kind="packed" if table.kind == "text" else table.kind
    )


def _nested(table: Table) -> Table:
    found: list[tuple[int, Record, Record]] = []
    for row, task in enumerate(records_of(table)):
        if "result" in task:  # Cloud storage holds one annotation a file, with its task inside.
            task = {**task["task"], "annotations": [task]}
        done = task.get("annotations", task.get("completions")) or []
        if not isinstance(task.get("data"), dict) or not all(isinstance(a, dict) for a in done):
            raise InputError(f"{table.where(row)}: this is not a task as Label Studio exports it.")
        found += [(row, task, annotation) for annotation in done]
    table = table.with_columns([]).take(np.array([row for row, _, _ in found], int))
    table, found = without_states(table, [_state(own) for *_, own in found], found, "annotation")
    work, others = [own for *_, own in found], dict[str, int | None]()
    chosen = [_classes(own, row, others) for row, own in enumerate(work)]
    questions = dict.fromkeys(name for own in chosen for name in own)
    if others and not questions:
        for name, row in ((name, row) for name, row in others.items() if row is not None):
            raise span_error(table.where(row), f"the control '{name}'")
        raise InputError(f"{table.source} has no choices, only free text ({examples(others)}).")
    columns = [
        marked("own", "task id", [task.get("id") for _, task, _ in found]),
        *fields_of([task["data"] for _, task, _ in found]),
        marked("annotator", "completed_by", list(map(_annotator, work))),
        marked("time", "updated_at", [a.get("updated_at") or a.get("created_at") for a in work]),
    ]
    truth = np.array([bool(own.get("ground_truth")) for own in work])
    for name in questions:
        columns.append(marked("answer", name, [own.get(name) for own in chosen]))
        columns.append(marked("gold", f"gold {name}", columns[-1][1].where(truth, "")))
    if others:
        table = table.noting(f"left out the spans and free text of {examples(others)}.")
    return table.with_columns(columns).without_rows(np.full(len(table), not questions))


def _state(annotation: Record) -> str:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return "cancelled (skipped)"
    reviews = sorted(annotation.get("reviews") or [], key=lambda own: str(own.get("created_at")))
    refused = any(review.get("accepted") is False for review in reviews[-1:])
    return "rejected" * (refused or annotation.get("last_action") == "rejected")


def _annotator(annotation: Record) -> Any:
    who = annotation.get("completed_by")
    return who.get("email") or who.get("id") if isinstance(who, dict) else who


def _classes(annotation: Record, row: int, others: dict[str, int | None]) -> dict[str, Any]:
    """Each control's class or classes. `others` gains the rest, a span with its first row."""
    chosen: dict[str, list[Any]] = {}
    for entry in annotation.get("result") or []:
        name, value = str(entry.get("from_name")), entry.get("value") or {}
        if _REGION_FIELDS & value.keys() or str(entry.get("type")).endswith("labels"):
            others.setdefault(name, row)
        elif field := next((field for field in value if field in CLASS_FIELDS), None):
            own = value[field]
            chosen.setdefault(name, []).extend(own if isinstance(own, list) else [own])
        else:
            others.setdefault(name, None)
    return {
        n: own[0] if len(own) == 1 and not isinstance(own[0], list) else own
        for n, own in chosen.items()
    }
