"""Label Studio's exports: JSON, and the flat CSV and JSON-MIN."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts.answers import (
    Answers,
    identify_items,
    multi_label_error,
    no_answers,
    pick_question,
    span_error,
)
from idnt_jax.readers.names import LABEL, best_matches
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, count_distinct, value_text
from idnt_jax.readers.tables.records import Record, Records, text_columns
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples

#: For each kind of control that picks a class, the field that holds it.
_CLASS_FIELDS = {
    "choices": "choices",
    "taxonomy": "taxonomy",
    "rating": "rating",
    "pairwise": "selected",
    "number": "number",
}
_REGION_FIELDS = {"start", "x", "points", "rle", "sequence", "ranges"}
_FLAT_COLUMNS = {
    "id",
    "annotator",
    "annotationid",
    "createdat",
    "updatedat",
    "leadtime",
    "agreement",
}


def is_label_studio(records: Records) -> bool:
    task = _as_task(records.objects[0])
    return isinstance(task.get("data"), dict) and ("annotations" in task or "completions" in task)


def is_flat_label_studio(table: Table) -> bool:
    return {"id", "annotator", "annotationid", "leadtime"} <= set(table.keys)


def read_label_studio(records: Records, options: Options) -> Answers:
    source, done, left_out = records.source, [], Counter[str]()
    for task, annotation, row in _annotations(records):
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            left_out["cancelled (skipped) annotation"] += 1
        elif annotation.get("last_action") == "rejected":
            left_out["rejected annotation"] += 1
        else:
            done.append((task, annotation, row))
    notes = [f"{source}: left out {counted(n, noun)}." for noun, n in left_out.items()]
    rows = np.array([row for _, _, row in done], np.int64)
    results = [_objects(annotation.get("result"), source, row) for _, annotation, row in done]
    if not any(results):
        return no_answers(source, (*records.notes, *notes))

    question, question_notes = _find_question(results, rows, source, options)
    labels = [
        _label(result, question, f"{source}, row {row}")
        for result, row in zip(results, rows, strict=True)
    ]
    inputs = text_columns([task["data"] for task, _, _ in done])
    if options.item == "id":
        inputs.setdefault("id", as_text([task.get("id") for task, _, _ in done]))
    item, id_notes = identify_items(inputs, source, options)
    who = [_annotator(annotation) for _, annotation, _ in done]
    gold = [
        label if a.get("ground_truth") else ""
        for label, (_, a, _) in zip(labels, done, strict=True)
    ]
    return Answers(
        source,
        item,
        as_text(who) if any(who) else None,
        as_text(labels),
        rows,
        (*records.notes, *notes, *question_notes, *id_notes),
        gold=as_text(gold) if any(gold) else None,
    )


def _as_task(record: Record) -> Record:
    """Cloud storage holds one annotation a file, with its task inside."""
    if isinstance(record.get("task"), dict) and "result" in record:
        return {**record["task"], "annotations": [record]}
    return record


def _objects(value: Any, source: str, row: int) -> list[Record]:
    if value and not (isinstance(value, list) and all(isinstance(part, dict) for part in value)):
        raise InputError(f"{source}, row {row}: this is not a task as Label Studio exports it.")
    return value or []


def _annotations(records: Records) -> Iterator[tuple[Record, Record, int]]:
    for record, row in zip(records.objects, records.numbers, strict=True):
        task = _as_task(record)
        if not isinstance(task.get("data"), dict):
            raise InputError(f"{records.source}, row {row}: a Label Studio task needs 'data'.")
        for entry in _objects(
            task.get("annotations", task.get("completions")), records.source, row
        ):
            yield task, entry, row


def _annotator(annotation: Record) -> str:
    who = annotation.get("completed_by")
    return value_text(who.get("email") or who.get("id") if isinstance(who, dict) else who)


def _value(entry: Record) -> Record:
    return entry["value"] if isinstance(entry.get("value"), dict) else {}


def _is_region(entry: Record) -> bool:
    return bool(_REGION_FIELDS & set(_value(entry))) or str(entry.get("type")).endswith("labels")


def _find_question(
    results: list[list[Record]], rows: np.ndarray, source: str, options: Options
) -> tuple[str, list[str]]:
    questions: dict[str, None] = {}
    regions: dict[str, int] = {}
    others: dict[str, None] = {}
    for result, row in zip(results, rows, strict=True):
        for entry in result:
            name = str(entry.get("from_name"))
            if _is_region(entry):
                regions.setdefault(name, row)
            else:
                (questions if str(entry.get("type")) in _CLASS_FIELDS else others)[name] = None
    if regions and (not questions or options.label in regions):
        name = options.label if options.label in regions else next(iter(regions))
        raise span_error(f"{source}, row {regions[name]}", f"the control '{name}'")
    if not questions:
        raise InputError(
            f"{source} has no choices, only free text or the like ({examples(others)})."
        )
    question, notes = pick_question(list(questions), source, options)
    if unread := [*regions, *others]:
        notes.append(f"{source}: left out the spans and free text of {examples(unread)}.")
    return question, notes


def _label(result: list[Record], question: str, where: str) -> str:
    chosen: list[Any] = []
    for entry in result:
        field = _CLASS_FIELDS.get(str(entry.get("type")))
        if field and str(entry.get("from_name")) == question and not _is_region(entry):
            value = _value(entry).get(field)
            chosen += value if isinstance(value, list) else [value]
    # A choice in a taxonomy is the path to it.
    names = [" > ".join(map(str, c)) if isinstance(c, list) else value_text(c) for c in chosen]
    if len(set(names)) > 1:
        raise multi_label_error(where, ", ".join(names))
    return names[0] if names else ""


def read_flat_label_studio(table: Table, options: Options) -> Answers:
    """Here nothing marks a column as input or answer, except that inputs never vary in a task."""
    task = table.text(table.require("id", "--format label-studio"))
    worker = table.require(options.annotator or "annotator", "--annotator")
    fields = {
        table.names[place]: table.text(place)
        for place, key in enumerate(table.keys)
        if key and key not in _FLAT_COLUMNS and place != worker
    }
    n_tasks, names = count_distinct(task), list(fields)
    varying = [name for name in names if count_distinct(task, fields[name]) > n_tasks]
    likely = varying or [names[place] for place in best_matches(names, LABEL)]
    if options.label is not None or not likely:
        likely = names
    question, notes = pick_question(likely, table.source, options)
    inputs = {name: fields[name] for name in names if name != question and name not in varying}
    if options.item == "id" or not inputs:
        inputs["id"] = task
    item, id_notes = identify_items(inputs, table.source, options)
    all_notes = (*table.notes, *notes, *id_notes)
    return Answers(
        table.source, item, table.columns[worker], fields[question], table.rows, all_notes
    )
