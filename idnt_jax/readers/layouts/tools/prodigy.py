"""The JSON Lines that `prodigy db-out` writes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers import signs
from idnt_jax.readers.layouts.answers import (
    About,
    Answers,
    identify_items,
    no_answers,
    pick,
    span_error,
)
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import (
    as_text,
    concatenate,
    count_distinct,
    is_blank,
    value_text,
)
from idnt_jax.readers.tables.records import Record, Records, as_given, flattened, text_columns
from idnt_jax.readers.tags import CLASSES
from idnt_jax.wording import counted, shown

_INPUT_FIELDS = ("text", "image", "audio", "video", "html", "input")
_SPAN_FIELDS = ("spans", "audio_spans", "relations")
_DECISIONS = ("accept", "reject", "ignore")
_OWN_FIELDS = (
    r"_.*|(answer|accept|options|config|versions|sessions|view_id|default|flagged|label)(\..*)?"
)
#: What Prodigy calls a session that was given no name.
_SITTING = r"(.*-)?\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d"
#: Given to --annotator, it stands for a session's name without its dataset's.
_SESSION = "session"


def is_prodigy(records: Records) -> bool:
    first = records.objects[0]
    marks = {"_input_hash", "_task_hash", "_view_id", "_session_id", "_annotator_id", "accept"}
    return first.get("answer") in _DECISIONS and bool(marks & set(first))


def read_prodigy(files: Sequence[Records], options: Options) -> list[Answers]:
    parts = [part for records in files for part in _read(_with_reviewed_work(records), options)]
    named = [part for part in parts if part.annotator is not None and len(part.rows)]
    if options.annotator is not None or not named:
        return parts
    work = [pd.DataFrame({"item": p.item.array, "who": p.annotator.array}) for p in named]  # type: ignore[union-attr]
    item, who = (concatenate([frame[column] for frame in work]) for column in ("item", "who"))
    if who.drop_duplicates().str.fullmatch(_SITTING).all():
        # One person's sittings follow each other, and so hardly share items.
        alone = all(len(own.drop_duplicates()) <= 1.1 * own["item"].nunique() for own in work)
        if len(files) > 1 and alone and who.nunique() > len(files) and not item.is_unique:
            return [replace(part, annotator=None) for part in parts]
        return parts
    sessions = _sessions(who)
    if sessions.nunique() == who.nunique() or sessions.str.isdecimal().any():
        return parts
    field = "_annotator_id" if "_annotator_id" in files[0].objects[0] else "_session_id"
    if count_distinct(item, sessions) < 0.95 * count_distinct(item, who):
        readings = {
            "sessions of one name in several datasets are one person": {"annotator": _SESSION},
            "they are different people": {"annotator": field},
        }
        raise signs.undecided(files[0].source, readings)
    note = (
        "Took sessions of one name in several datasets for one annotator. "
        f"To keep them apart, pass --annotator {field}."
    )
    return [
        p
        if p.annotator is None
        else replace(p, annotator=_sessions(p.annotator), notes=(*p.notes, note))
        for p in parts
    ]


def _sessions(who: pd.Series) -> pd.Series:
    return who.str.replace(r"^.*-", "", regex=True)


def _with_reviewed_work(records: Records) -> Records:
    """A review holds the annotators' answers under 'versions'. Its own answer is a gold label."""
    if not any("versions" in task for task in records.objects):
        return records

    def work(task: Record) -> Iterator[Record]:
        for version in task.get("versions") or [None]:
            if not isinstance(version, dict):
                yield task
                continue
            for who in version.get("sessions") or [
                version.get("_annotator_id") or version.get("_session_id")
            ]:
                yield task | version | {"_annotator_id": who, "_session_id": who, "_verdict": task}

    found = [
        (t, n) for task, n in zip(records.objects, records.numbers, strict=True) for t in work(task)
    ]
    tasks = [{k: v for k, v in task.items() if k != "versions"} for task, _ in found]
    return replace(records, objects=tasks, numbers=np.array([row for _, row in found]))


def _read(records: Records, options: Options) -> list[Answers]:
    source, tasks = records.source, records.objects
    has_options = any("accept" in task or "options" in task for task in tasks)
    if not has_options:
        _refuse_spans(tasks, records)
    asked = [] if has_options else sorted({value_text(task.get("label")) for task in tasks})
    if asked and options.label is not None:
        asked = [pick(asked, options.label, "--label", source)]
    tagged = any(isinstance(task.get("accept"), list) and len(task["accept"]) > 1 for task in tasks)

    kept, left_out, n_elsewhere = [], Counter[str](), 0
    for place, task in enumerate(tasks):
        if (decision := _decision(task)) not in _DECISIONS:
            raise InputError(
                f"{source}, row {records.numbers[place]}: 'answer' should be accept, reject or "
                "ignore."
            )
        if decision == "ignore":
            left_out["ignored (skipped) answer"] += 1
        elif asked and value_text(task.get("label")) not in asked:
            n_elsewhere += 1
        elif not asked and decision == "reject":
            left_out["rejected answer"] += 1
        elif not (asked or tagged or task.get("accept")):
            left_out["empty answer"] += 1
        else:
            kept.append(place)

    notes = [f"{source}: left out {counted(n, noun)}." for noun, n in left_out.items()]
    if n_elsewhere:
        notes.append(f"{source}: left out {counted(n_elsewhere, 'answer')} to another question.")
    tasks = [tasks[place] for place in kept]
    if not tasks:
        return [no_answers(source, (*records.notes, *notes))]
    gold = [_label(task.pop("_verdict", {}), asked) for task in tasks]
    fields = flattened(tasks, given := as_given(tasks))
    own = {str(n): cells for n, cells in given.items() if not re.fullmatch(_OWN_FIELDS, str(n))}
    item, id_notes = identify_items(_inputs(tasks, fields, options), source, options)
    answers = Answers(
        source,
        item,
        _annotators(tasks, source, options),
        as_text([_label(task, asked) for task in tasks]),
        records.numbers[np.array(kept, np.int64)],
        (*records.notes, *notes, *id_notes),
        gold=as_text(gold) if any(gold) else None,
        time=fields.get("_timestamp"),
        about=About(item, own, kind="json"),
    )
    if tagged and options.label is not None:
        answers = replace(
            answers, unmatched=f"{source} has no tag {shown(options.label)} (--label)."
        )
    return answers.by_question(fields["label"]) if len(asked) > 1 else [answers]


def _decision(task: Record) -> str:
    return value_text(task.get("answer")).strip().lower()


def _label(task: Record, asked: Sequence[str]) -> str:
    """`asked` are the labels that annotators accepted or rejected, if they had no options."""
    accepted = _decision(task) == "accept"
    if not asked:
        chosen = task.get("accept") if accepted else None
        return value_text(
            chosen[0] if isinstance(chosen, list) and len(chosen) == 1 else chosen or ""
        )
    if _decision(task) not in ("accept", "reject"):
        return ""
    if len(asked) > 1:
        return CLASSES[accepted]
    return (asked[0] if accepted else f"not {asked[0]}") if asked[0] else _decision(task)


def _refuse_spans(tasks: Sequence[Record], records: Records) -> None:
    for task, row in zip(tasks, records.numbers, strict=True):
        # In the classification interface, spans only highlight a part of the text.
        if task.get("_view_id") != "classification":
            for name in _SPAN_FIELDS:
                if task.get(name):
                    raise span_error(f"{records.source}, row {row}", f"it has '{name}'")


def _inputs(tasks: list[Record], fields: pd.DataFrame, options: Options) -> dict[str, pd.Series]:
    """The user's own id where it tells the inputs apart, and otherwise the inputs themselves."""
    if options.item is not None:
        return text_columns(tasks)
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
    if options.annotator is not None and (options.annotator != _SESSION or _SESSION in tasks[0]):
        fields = text_columns(tasks)
        return fields[pick(list(fields), options.annotator, "--annotator", source)]
    who = [value_text(task.get("_annotator_id") or task.get("_session_id")) for task in tasks]
    if not any(who):
        return None
    return _sessions(as_text(who)) if options.annotator else as_text(who)
