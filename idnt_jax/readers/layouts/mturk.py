"""A batch results file from Amazon Mechanical Turk."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts.answers import (
    Answers,
    identify_items,
    multi_label_error,
    no_answers,
    pick_question,
    span_error,
    with_prefix,
    without_marked,
    without_unusable,
)
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, is_among, is_blank
from idnt_jax.readers.tables.records import text_columns
from idnt_jax.readers.tables.table import Table

_REGION_FIELDS = ("entities", "boundingboxes", "polygons", "keypoints", "labeledimage", "instances")


def is_mturk(table: Table) -> bool:
    dotted = any(name.lower().startswith("answer.") for name in table.names)
    has_hits = "hitid" in table.keys and bool(with_prefix(table, "answer"))
    return "workerid" in table.keys and (has_hits or (dotted and bool(with_prefix(table, "input"))))


def read_mturk(table: Table, options: Options) -> Answers:
    worker = table.require(options.annotator or "WorkerId", "--annotator")
    table = without_unusable(table, table.find("AssignmentStatus"))
    if (reject := table.find("Reject")) is not None:
        table = without_marked(table, ~is_blank(table.columns[reject]))
    if not len(table):
        return no_answers(table.source, table.notes)

    fields = _answer_fields(table)
    groups = _radio_groups(fields)
    grouped = {name for group in groups.values() for name in group.values()}
    questions = [*groups, *(name for name in fields if name not in grouped)]
    regions = [name for name in questions if name.lower().rpartition(".")[2] in _REGION_FIELDS]
    if regions and options.label in (None, *regions):
        raise span_error(table.source, f"Answer.{regions[0]}")
    question, notes = pick_question(questions, table.source, options)
    label = _ticked(table, groups[question], fields) if question in groups else fields[question]

    inputs = with_prefix(table, "input")
    hit = table.find("HITId")
    if hit is not None and (not inputs or table.find(options.item or "") == hit):
        inputs, options = {"HITId": table.columns[hit]}, replace(options, item=None)
    item, id_notes = identify_items(inputs, table.source, options)
    all_notes = (*table.notes, *notes, *id_notes)
    return Answers(table.source, item, table.columns[worker], label, table.rows, all_notes)


def _answer_fields(table: Table) -> dict[str, pd.Series]:
    """The Answer columns, with the JSON that Crowd HTML forms put in one of them spread out."""
    fields = with_prefix(table, "answer")
    packed = next((name for name in fields if name.lower() == "taskanswers"), None)
    if packed is not None:
        forms = []
        for row, text in enumerate(as_text(fields.pop(packed)).tolist()):
            try:
                form = json.loads(text.strip() or "{}")
                forms.append({**(form[0] if isinstance(form, list) else form)})
            except (ValueError, TypeError, IndexError, RecursionError):
                raise InputError(f"{table.where(row)}: Answer.taskAnswers is damaged.") from None
        fields.update(text_columns(forms))
    return {name: cells for name, cells in fields.items() if not is_blank(cells).all()}


def _radio_groups(fields: dict[str, pd.Series]) -> dict[str, dict[str, str]]:
    """Questions saved as a true/false field for each option: 'genre.pop', or 'pop.on'."""
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, cells in fields.items():
        if "." in name and is_among(cells, ["true", "false", ""]).all():
            question, _, option = name.partition(".")
            if option in ("on", question):
                question, option = "choice", question
            groups[question][option] = name
    return {question: group for question, group in groups.items() if len(group) > 1}


def _ticked(table: Table, group: dict[str, str], fields: dict[str, pd.Series]) -> pd.Series:
    options = np.array(list(group), object)
    ticks = np.stack([is_among(fields[name], ["true"]) for name in group.values()], axis=1)
    if (several := np.flatnonzero(ticks.sum(axis=1) > 1)).size:
        raise multi_label_error(table.where(several[0]), ", ".join(options[ticks[several[0]]]))
    return as_text(np.where(ticks.any(axis=1), options[ticks.argmax(axis=1)], ""))
