"""Label Studio's export in JSON. label_studio_flat.py reads its CSV and JSON-MIN."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts.answers import (
    About,
    Answers,
    for_each_question,
    identify_items,
    no_answers,
    span_error,
)
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, concatenate, is_text, value_text
from idnt_jax.readers.tables.records import Record, Records, as_given, text_columns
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
#: What Label Studio puts before the name of an uploaded file: its project, and a random part.
UPLOAD_MARK = r"/data/upload/(\d+/)?[0-9a-f]{8}-"


def is_label_studio(records: Records) -> bool:
    task = _as_task(records.objects[0])
    return isinstance(task.get("data"), dict) and ("annotations" in task or "completions" in task)


def read_label_studio(files: Sequence[Records], options: Options) -> list[Answers]:
    return [part for records in files for part in _read(records, options)]


def without_upload_marks(parts: list[Answers]) -> list[Answers]:
    """The same file gets another name in each project that it is uploaded to."""
    items = [part.item for part in parts if len(part.rows) and is_text(part.item)]
    if not items or not all("/data/upload/" in str(ids.iloc[0]) for ids in items):
        return parts
    ids = concatenate(items).drop_duplicates()
    in_project = ids.str.replace(r"(/data/upload/\d+/)[0-9a-f]{8}-", r"\1", regex=True)
    if not in_project.is_unique or ids.str.replace(UPLOAD_MARK, "", regex=True).is_unique:
        return parts

    def bare(cells: pd.Series) -> pd.Series:
        return as_text(cells).str.replace(UPLOAD_MARK, "", regex=True)

    note = "Matched the items of several projects by the names under which they were uploaded."
    return [
        replace(
            part,
            item=bare(part.item),
            about=part.about and replace(part.about, ids=bare(part.about.ids)),
            notes=(*part.notes, note),
        )
        for part in parts
    ]


def _is_rejected(annotation: Record, source: str, row: int) -> bool:
    reviews = _objects(annotation.get("reviews"), source, row)
    latest = sorted(reviews, key=lambda review: str(review.get("created_at")))[-1:]
    return annotation.get("last_action") == "rejected" or any(
        r.get("accepted") is False for r in latest
    )


def _read(records: Records, options: Options) -> list[Answers]:
    source, done, left_out = records.source, [], Counter[str]()
    for task, annotation, row in _annotations(records):
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            left_out["cancelled (skipped) annotation"] += 1
        elif _is_rejected(annotation, source, row):
            left_out["rejected annotation"] += 1
        else:
            done.append((task, annotation, row))
    notes = [f"{source}: left out {counted(n, noun)}." for noun, n in left_out.items()]
    rows = np.array([row for _, _, row in done], np.int64)
    results = [_objects(annotation.get("result"), source, row) for _, annotation, row in done]
    if not any(results):
        return [no_answers(source, (*records.notes, *notes))]

    questions, question_notes = _find_questions(results, rows, source, options)
    labels = {name: as_text([_label(result, name) for result in results]) for name in questions}
    data = [task["data"] for task, _, _ in done]
    inputs = text_columns(data, given := as_given(data))
    keys = {"id": as_text([task.get("id") for task, _, _ in done])} if options.item == "id" else {}
    item, id_notes = identify_items(keys | inputs, source, options)
    annotations = [annotation for _, annotation, _ in done]
    who = list(map(_annotator, annotations))
    base = Answers(
        source,
        item,
        as_text(who) if any(who) else None,
        item,
        rows,
        (*records.notes, *notes, *question_notes, *id_notes),
        time=as_text([a.get("updated_at") or a.get("created_at") for a in annotations]),
        about=About(item, dict(given), sure=True, kind="json"),
    )
    truth = np.array([bool(annotation.get("ground_truth")) for annotation in annotations])
    gold = {name: cells.where(truth, "") for name, cells in labels.items()} if truth.any() else {}
    return for_each_question(base, labels, options, gold)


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


def _find_questions(
    results: list[list[Record]], rows: np.ndarray, source: str, options: Options
) -> tuple[list[str], list[str]]:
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
    unread = [*regions, *others]
    note = f"{source}: left out the spans and free text of {examples(unread)}."
    return list(questions), [note] if unread else []


def _label(result: list[Record], question: str) -> Any:
    """The class, or a list of several."""
    chosen: list[Any] = []
    for entry in result:
        field = _CLASS_FIELDS.get(str(entry.get("type")))
        if field and str(entry.get("from_name")) == question and not _is_region(entry):
            value = _value(entry).get(field)
            chosen += value if isinstance(value, list) else [value]
    # A choice in a taxonomy is the path to it.
    names = [" > ".join(map(str, c)) if isinstance(c, list) else value_text(c) for c in chosen]
    return names if len(set(names)) > 1 else next(iter(names), "")
