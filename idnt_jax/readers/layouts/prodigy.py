"""The JSON Lines that `prodigy db-out` writes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts.answers import (
    Answers,
    identify_items,
    multi_label_error,
    no_answers,
    pick,
    span_error,
)
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, count_distinct, is_blank, value_text
from idnt_jax.readers.tables.records import Record, Records, flattened, text_columns
from idnt_jax.wording import counted, examples

_INPUT_FIELDS = ("text", "image", "audio", "video", "html", "input")
_SPAN_FIELDS = ("spans", "audio_spans", "relations")
_DECISIONS = ("accept", "reject", "ignore")


def is_prodigy(records: Records) -> bool:
    first = records.objects[0]
    marks = {"_input_hash", "_task_hash", "_view_id", "_session_id", "_annotator_id", "accept"}
    return first.get("answer") in _DECISIONS and bool(marks & set(first))


def read_prodigy(records: Records, options: Options) -> Answers:
    source, tasks = records.source, records.objects
    has_options = any("accept" in task or "options" in task for task in tasks)
    if not has_options:
        _refuse_spans(tasks, records)
    question = None if has_options else _yes_no_question(tasks, source, options)

    kept, labels, left_out, n_elsewhere = [], [], Counter[str](), 0
    for place, task in enumerate(tasks):
        decision, chosen = value_text(task.get("answer")).strip().lower(), task.get("accept") or []
        chosen = chosen if isinstance(chosen, list) else [chosen]
        if decision not in _DECISIONS:
            raise InputError(
                f"{source}, row {records.numbers[place]}: 'answer' should be accept, reject or "
                "ignore."
            )
        if decision == "ignore":
            left_out["ignored (skipped) answer"] += 1
        elif question is not None and value_text(task.get("label")) != question:
            n_elsewhere += 1
        elif question is not None:
            kept.append(place)
            labels.append(_yes_or_no(question, decision))
        elif decision == "reject":
            left_out["rejected answer"] += 1
        elif len(chosen) > 1:
            raise multi_label_error(f"{source}, row {records.numbers[place]}", chosen)
        elif not chosen:
            left_out["empty answer"] += 1
        else:
            kept.append(place)
            labels.append(value_text(chosen[0]))

    notes = [f"{source}: left out {counted(n, noun)}." for noun, n in left_out.items()]
    if n_elsewhere:
        notes.append(f"{source}: left out {counted(n_elsewhere, 'answer')} to another question.")
    tasks, label = [tasks[place] for place in kept], as_text(labels)
    rows = records.numbers[np.array(kept, np.int64)]
    if not tasks:
        return no_answers(source, (*records.notes, *notes))
    item, id_notes = identify_items(_inputs(tasks, options), source, options)
    who = _annotators(tasks, source, options)
    return Answers(source, item, who, label, rows, (*records.notes, *notes, *id_notes))


def _refuse_spans(tasks: Sequence[Record], records: Records) -> None:
    for task, row in zip(tasks, records.numbers, strict=True):
        # In the classification interface, spans only highlight a part of the text.
        if task.get("_view_id") != "classification":
            for name in _SPAN_FIELDS:
                if task.get(name):
                    raise span_error(f"{records.source}, row {row}", f"it has '{name}'")


def _yes_no_question(tasks: Sequence[Record], source: str, options: Options) -> str:
    """The one label that annotators accepted or rejected."""
    asked = sorted({value_text(task.get("label")) for task in tasks})
    if options.label is not None:
        return pick(asked, options.label, "--label", source)
    if len(asked) > 1:
        raise InputError(
            f"{source} asks a yes/no question for each of several labels ({examples(asked, 12)}). "
            "Multi-label tasks are not supported: choose one question with --label."
        )
    return asked[0]


def _yes_or_no(question: str, decision: str) -> str:
    if not question:
        return decision
    return question if decision == "accept" else f"not {question}"


def _inputs(tasks: list[Record], options: Options) -> dict[str, pd.Series]:
    """The user's own id where it tells the inputs apart, and otherwise the inputs themselves."""
    if options.item is not None:
        return text_columns(tasks)
    fields = flattened(tasks)
    inputs = {name: fields[name] for name in _INPUT_FIELDS if name in fields}
    inputs = inputs or {"_input_hash": as_text([task.get("_input_hash") for task in tasks])}
    for name in ("id", "item", "meta.id", "path", "meta.file"):
        ids = fields.get(name)
        if ids is None or is_blank(ids).any():
            continue
        if count_distinct(ids) == count_distinct(ids, *inputs.values()):
            return {name: ids}
    return inputs


def _annotators(tasks: list[Record], source: str, options: Options) -> pd.Series | None:
    if options.annotator is not None:
        fields = text_columns(tasks)
        return fields[pick(list(fields), options.annotator, "--annotator", source)]
    who = [value_text(task.get("_annotator_id") or task.get("_session_id")) for task in tasks]
    return as_text(who) if any(who) else None
