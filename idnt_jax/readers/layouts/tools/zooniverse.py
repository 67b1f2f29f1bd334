"""Zooniverse's export of classifications, in which one cell holds the answers to all tasks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from idnt_jax.errors import InputError
from idnt_jax.readers.labels import parse_literal
from idnt_jax.readers.layouts.answers import About, Answers, Entry, from_entries, span_error
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import is_among
from idnt_jax.readers.tables.records import Record, as_given, text_columns
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples


def is_zooniverse(table: Table) -> bool:
    return {"classificationid", "annotations", "subjectids"} <= set(table.keys)


def _tasks(tasks: Any) -> Iterator[Record]:
    """A combined task holds others."""
    for task in tasks:
        value = task.get("value")
        if isinstance(value, list) and value and isinstance(value[0], dict) and "task" in value[0]:
            yield from _tasks(value)
        else:
            yield task


def _label(value: Any) -> Any:
    """A survey's choices and a dropdown's options are objects. None for a drawing."""
    if not isinstance(value, list) or not any(isinstance(part, dict) for part in value):
        return "" if value is None else value
    if all("choice" in part for part in value):
        return [part["choice"] for part in value]
    if all("select_label" in part for part in value):
        return " > ".join(filter(None, (part.get("label") or part.get("value") for part in value)))
    return None


def read_zooniverse(table: Table, options: Options) -> list[Answers]:
    def cells(name: str) -> list[str]:
        place = table.find(name)
        return [""] * len(table) if place is None else table.text(place).tolist()

    subjects = [_subject(text) for text in cells("subject_data")]
    ids = text_columns(subjects).get(options.item) if options.item else None
    if ids is None:
        ids = table.text(table.require(options.item or "subject_ids", "--item"))
    users = table.text(table.require(options.annotator or "user_name", "--annotator")).tolist()
    mark = table.find("gold_standard")
    golden = [False] * len(table) if mark is None else is_among(table.columns[mark], ["true"])
    rows = zip(
        ids.tolist(),
        users,
        cells("annotations"),
        cells("created_at"),
        cells("workflow_id"),
        strict=True,
    )
    entries, drawings = [], {}
    titles: dict[tuple[str, str], str] = {}
    for row, (item, user, text, time, workflow) in enumerate(rows):
        try:
            tasks = [
                (task["task"], task.get("task_label"), _label(task.get("value")))
                for task in _tasks(parse_literal(text))
            ]
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"{table.where(row)}: its annotations are not Zooniverse's.") from None
        for task, title, label in tasks:
            # A task's wording may change from one version of its workflow to the next.
            if (workflow, task) not in titles:
                twin = any(w == workflow and t == title for (w, _), t in titles.items())
                name = " ".join(str(title).split()) if title else task
                titles[workflow, task] = f"{name} ({task})" if twin else name
            question = titles[workflow, task]
            if label is None:
                drawings[question] = table.where(row)
            entries.append(
                Entry(
                    table.rows[row],
                    question,
                    item,
                    user,
                    label,
                    time,
                    label if golden[row] else None,
                )
            )
    entries = [entry for entry in entries if entry.question not in drawings]
    if drawings and not entries:
        raise span_error(next(iter(drawings.values())), examples(drawings))
    table = table.noting(f"left out the drawings of {examples(drawings)}.") if drawings else table
    about = About(ids, dict(as_given(subjects)), kind="json")
    return from_entries(table.source, entries, table.notes, about, options)


def _subject(text: str) -> Record:
    data = parse_literal(text) if text else None
    own = next(iter(data.values()), None) if isinstance(data, dict) else None
    pairs = own.items() if isinstance(own, dict) else ()
    return {name: value for name, value in pairs if not str(name).startswith("retired")}
