"""Exports that pack several responses into one record or cell."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.tables.columns import as_text, is_among, value_text
from idnt_jax.readers.tables.nesting import Record, records_of, spread, values_in
from idnt_jax.readers.tables.table import Head, Table
from idnt_jax.readers.tools.marks import NO_CLASS, by_question, copied, fields_of, marked
from idnt_jax.wording import counted

_NOT_INPUT = re.compile(
    r"(^|\.)(responses|suggestions?)(\.|$)|^vectors(\.|$)"
    r"|^(metadata|status|_server_id|inserted_at|updated_at|)$"
)
_STATE, _OLDER = "instance_id_to_label_to_value", "label_annotations"
#: Potato's controls whose value is the answer, and those that hold typed text.
_VALUED = {"slider", "select-one", "number", "selection", "scale_value"}
_TYPED = {"text_box", "free_response", "justification"}
_DECISIONS = r"RAYYAN-INCLUSION: \{(.*?)\}"


def is_argilla(table: Table) -> bool:
    nested = (
        table.kind == "json"
        and "responses" in table.names
        and {"_server_id", "fields"} & {*table.names}
    )
    return bool(nested) or any(name.endswith(".responses.users") for name in table.names)


def argilla(table: Table) -> list[Table]:
    """Its records, nested or flattened."""
    table, entries, left_out = spread(table), list[Any](), Counter[str]()
    for column in table.places:
        if column.startswith("responses.") or f"{column}.users" in table.places:
            question, found = re.sub(r"^responses\.|\.responses$", "", column), []
            for row, user, value, status in _responses(table, column):
                if status in ("draft", "discarded"):
                    left_out[f"{status} response"] += 1
                else:
                    found.append((row, question, value, user))
            is_class = _are_classes([value for _, _, value, _ in found])
            entries += found if is_class else [(found[0][0], question, NO_CLASS, "")]
    inputs = []
    for heading in (own for own in table.places if not _NOT_INPUT.search(table.head(own).name)):
        name, keys = re.sub(r"^(fields|metadata)\.", "", heading), table.head(heading).keys
        keys = keys if name == heading else keys[1:] or (name,)
        inputs.append((Head(name, keys, "id" if heading == "id" else "input"), table[heading]))
    table = table.noting(*(f"left out {counted(n, noun)}." for noun, n in left_out.items()))
    return by_question(table.with_columns(inputs), entries)


def _responses(table: Table, column: str) -> Iterator[tuple[int, Any, Any, Any]]:
    """The row, user, value and status of each response."""

    def lists(name: str) -> list[Any]:
        cells = values_in(table[name]) if name in table.places else [None] * len(table)
        return [own if isinstance(own, list) else [] for own in cells]

    rows = zip(lists(column), lists(f"{column}.users"), lists(f"{column}.status"), strict=True)
    for row, (values, users, states) in enumerate(rows):
        if not users:
            yield from ((row, own["user_id"], own["value"], own.get("status")) for own in values)
        elif len(users) == len(values) == len(states := states or [None] * len(users)):
            yield from ((row, *own) for own in zip(users, values, states, strict=True))
        else:
            raise InputError(f"{table.where(row)}: these are not Argilla's responses.")


def _are_classes(values: list[Any]) -> bool:
    """A span is an object. A ranking looks like tags, but always lists all of them."""
    lists = [value for value in values if isinstance(value, list)]
    if any(isinstance(part, dict) for value in lists for part in value):
        return False
    return len(lists) < 2 or len(lists[0]) < 2 or any({*own} != {*lists[0]} for own in lists)


def is_zooniverse(table: Table) -> bool:
    return {"classificationid", "annotations", "subjectids"} <= set(table.keys)


def zooniverse(table: Table) -> list[Table]:
    def cells(name: str) -> list[Any]:
        return values_in(table[own]) if (own := table.heading(name)) else [""] * len(table)

    entries, titles, workflows = [], dict[tuple[str, str], str](), cells("workflow_id")
    several = len(set(workflows)) > 1
    for row, (tasks, workflow) in enumerate(zip(cells("annotations"), workflows, strict=True)):
        if not isinstance(tasks, list):
            raise InputError(f"{table.where(row)}: its annotations are not Zooniverse's.")
        for task in _tasks(tasks):
            # A task's wording may change from one version of its workflow to the next.
            if (key := (workflow, task["task"])) not in titles:
                title = " ".join(str(task.get("task_label") or "").split())
                twin = any(w == workflow and own == title for (w, _), own in titles.items())
                code = f"{task['task']} of workflow {workflow}" if several else task["task"]
                titles[key] = f"{title} ({task['task']})" if twin else title or code
            entries.append((row, titles[key], _choice(task.get("value"))))
    subjects: list[Record] = [
        next(iter(own.values()), {}) if isinstance(own, dict) else {}
        for own in cells("subject_data")
    ]
    subjects = [{k: v for k, v in own.items() if not k.startswith("retired")} for own in subjects]
    columns = copied(
        table, id="subject_ids", annotator="user_name", time="created_at", own="user_id"
    )
    golden = is_among(as_text(cells("gold_standard")), ["true"])
    table = replace(table.with_columns([*columns, *fields_of(subjects, "field")]), kind="json")
    return by_question(table, entries, golden)


def _tasks(tasks: list[Record]) -> Iterator[Record]:
    """A combined task holds others."""
    for task in tasks:
        value = task.get("value")
        if isinstance(value, list) and value and isinstance(value[0], dict) and "task" in value[0]:
            yield from _tasks(value)
        else:
            yield task


def _choice(value: Any) -> Any:
    """A survey's choices and a dropdown's options are objects, and so are drawings."""
    parts = value if isinstance(value, list) else [value]
    if not any(isinstance(part, dict) for part in parts):
        return value
    if all("choice" in part for part in parts):
        return [part["choice"] for part in parts]
    if all({"select_label", "option", "selection"} & part.keys() for part in parts):
        names = (part.get("label") or part.get("value", part.get("selection")) for part in parts)
        return " > ".join(filter(None, map(value_text, names)))
    return NO_CLASS


def is_potato(table: Table) -> bool:
    return _STATE in table.names or {_OLDER, "span_annotations"} <= set(table.names)


def potato(table: Table) -> list[Table]:
    """A button's name is the answer, and it has one value. A grid's row has the answer as value."""
    rows: list[int] = []
    items, people, work = [], [], []
    for row, record in enumerate(records_of(table)):
        older = {record.get("id", record.get("instance_id")): record.get(_OLDER, {})}
        for item, answer in record.get(_STATE, older).items():
            work += [(len(rows), *control) for control in _controls(answer)]
            rows.append(row)
            items.append(item)
            people.append(record.get("user_id", record.get("user")))
    values: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for _, schema, name, value in work:
        values[schema][name].add("true" if value in (name, "on") else value)
    valued = {s for s, own in values.items() if any(n in _VALUED or len(own[n]) > 1 for n in own)}
    chosen = defaultdict(list)
    for row, schema, name, value in work:
        question = f"{schema}: {name}" if schema in valued and len(values[schema]) > 1 else schema
        chosen[row, question].append(value if schema in valued else name)
    columns = [marked("id", "id", items), marked("annotator", "user_id", people)]
    table = table.with_columns([]).take(np.array(rows, int)).with_columns(columns)
    return by_question(table, [(*key, own if own[1:] else own[0]) for key, own in chosen.items()])


def _controls(answer: Any) -> Iterator[tuple[str, str, str]]:
    """The question, name and value of each control that is set."""
    if isinstance(answer, dict):
        answer = [
            ({"schema": s, "name": n}, v) for s, own in answer.items() for n, v in own.items()
        ]
    for label, given in answer:
        name, value = label["name"], value_text(given)
        if name not in _TYPED and (value not in ("", "false") or given == name):
            yield label["schema"], name, value


def is_rayyan(table: Table) -> bool:
    notes = table.heading("notes")
    return bool(notes and as_text(table[notes]).str.contains("RAYYAN-INCLUSION", regex=False).any())


def rayyan(table: Table) -> list[Table]:
    notes = str(table.heading("notes"))
    entries = [
        (row, "inclusion", decision, who)
        for row, text in enumerate(as_text(table[notes]).tolist())
        for decisions in re.findall(_DECISIONS, text)
        for who, decision in re.findall(r'"(.*?)"\s*=>\s*"(.*?)"', decisions)
    ]
    heads = [
        table.head(own)._replace(mark="id" if own == "key" else "input") for own in table.places
    ]
    return by_question(
        table.with_columns(zip(heads, table.columns, strict=True)).without([notes]), entries
    )
