"""Potato's folder for each annotator: user_state.json, or the older annotated_instances.jsonl."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts.answers import Answers, Entry, from_entries
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.records import Record, Records

_STATE, _OLDER = "instance_id_to_label_to_value", "label_annotations"
#: Controls whose value is the answer. The others, buttons and boxes, are named after theirs.
_VALUED = ("slider", "select-one", "number")
_TYPED = "text_box"


def is_potato(records: Records) -> bool:
    first = records.objects[0]
    return _STATE in first or {_OLDER, "span_annotations"} <= set(first)


def _controls(answer: Any) -> Iterator[tuple[str, str, Any]]:
    """The question, name and value of each control."""
    if isinstance(answer, dict):
        return ((schema, *pair) for schema, own in answer.items() for pair in own.items())
    return ((label["schema"], label["name"], value) for label, value in answer)


def _entries(record: Record, row: int) -> Iterator[Entry]:
    who = record.get("user_id", record.get("user"))
    answers = (
        record[_STATE]
        if _STATE in record
        else {record.get("id") or record["instance_id"]: record[_OLDER]}
    )
    for item, answer in answers.items():
        chosen: defaultdict[str, list[Any]] = defaultdict(list)
        for question, name, value in _controls(answer):
            if name in _VALUED:
                chosen[question].append(value)
            elif (
                name != _TYPED
                and value is not False
                and (value not in (None, "", "false") or value == name)
            ):
                chosen[question].append(name)
        for question, labels in chosen.items():
            yield Entry(row, question, item, who, labels if len(labels) > 1 else labels[0])


def read_potato(records: Records, options: Options) -> list[Answers]:
    entries: list[Entry] = []
    for record, row in zip(records.objects, records.numbers, strict=True):
        try:
            entries += _entries(record, row)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{records.source}, row {row}: this is not as Potato saves it."
            ) from None
    return from_entries(records.source, entries, records.notes, None, options)
