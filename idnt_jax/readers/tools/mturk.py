"""A batch results file from Amazon Mechanical Turk."""

from __future__ import annotations

import json
from collections import defaultdict

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.labels import span_error
from idnt_jax.readers.reshaping import ticked
from idnt_jax.readers.tables.columns import as_text, is_among, is_blank, is_empty
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.tools import marks
from idnt_jax.readers.tools.marks import marked, with_prefix

_REGION_FIELDS = ("entities", "boundingboxes", "polygons", "keypoints", "labeledimage", "instances")


def fits(table: Table) -> bool:
    dotted = any(name.lower().startswith("answer.") for name in table.names)
    has_hits = "hitid" in table.keys and with_prefix(table, "answer", "")
    return "workerid" in table.keys and bool(
        has_hits or (dotted and with_prefix(table, "input", ""))
    )


def adapt(table: Table) -> list[Table]:
    table = marks.without(table, "AssignmentStatus", marks.UNUSABLE)
    if reject := table.heading("Reject"):
        table = marks.without_marked(table, ~is_blank(table[reject]))
    answers = _with_buttons_joined(_answer_fields(table))
    regions = [name for name in answers if name.lower().rpartition(".")[2] in _REGION_FIELDS]
    if regions and len(regions) == len(answers):
        raise span_error(table.source, f"Answer.{regions[0]}")
    inputs = with_prefix(table, "input", "input")
    own = marks.copied(
        table, annotator="WorkerId", time="SubmitTime", **{"own" if inputs else "id": "HITId"}
    )
    given = [
        marked("own" if name in regions else "answer", name, cells)
        for name, cells in answers.items()
    ]
    return [table.with_columns([*own, *inputs, *given, *marks.copied(table, own="AssignmentId")])]


def _answer_fields(table: Table) -> dict[str, pd.Series]:
    """The Answer columns, with the JSON that Crowd HTML forms put in one of them spread out."""
    fields = {head.name: cells for head, cells in with_prefix(table, "answer", "")}
    for packed in [name for name in fields if name.lower() == "taskanswers"]:
        forms = []
        for row, text in enumerate(as_text(fields.pop(packed)).tolist()):
            try:
                form = json.loads(text.strip() or "{}")
                forms.append({**(form[0] if isinstance(form, list) else form)})
            except (ValueError, TypeError, IndexError, RecursionError):
                raise InputError(f"{table.where(row)}: Answer.taskAnswers is damaged.") from None
        fields |= {head.name: as_text(cells) for head, cells in marks.fields_of(forms)}
    return {name: cells for name, cells in fields.items() if not is_empty(cells)}


def _with_buttons_joined(fields: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Buttons and boxes are saved as a true/false field each: 'genre.pop', or 'pop.on'."""
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, cells in fields.items():
        if "." in name and is_among(cells, ["true", "false", ""]).all():
            question, _, option = name.partition(".")
            groups[question][option] = name
    joined = {question: own for question, own in groups.items() if len(own) > 1}
    lone = [name for own in groups.values() if len(own) == 1 for name in own.values()]
    sets = [_options(names) for names in _exclusive_sets(lone, fields)] if len(lone) > 1 else []
    joined |= {f"choice{n + 1}" if len(sets) > 1 else "choice": own for n, own in enumerate(sets)}
    used = {name for own in joined.values() for name in own.values()}
    chosen = {q: ticked({k: fields[name] for k, name in own.items()}) for q, own in joined.items()}
    return chosen | {name: cells for name, cells in fields.items() if name not in used}


def _exclusive_sets(buttons: list[str], fields: dict[str, pd.Series]) -> list[list[str]]:
    """Runs of buttons of which exactly one is on in every answer, or else all of them as one."""
    ticks = {name: is_among(fields[name], ["true"]) for name in buttons}

    def is_complete(names: list[str]) -> bool:
        return bool(np.all(np.sum([ticks[name] for name in names], axis=0) == 1))

    sets: list[list[str]] = [[]]
    for name in buttons:
        if is_complete(sets[-1]) and ticks[name].any():
            sets.append([])
        sets[-1].append(name)
    return sets if all(is_complete(own) and len(own) > 1 for own in sets) else [buttons]


def _options(buttons: list[str]) -> dict[str, str]:
    """A button stands for its value or, where the values are all 'on' or the like, its name."""
    names, values = zip(*(button.split(".", 1) for button in buttons), strict=True)
    return dict(zip(values if len(set(values)) == len(values) else names, buttons, strict=True))
