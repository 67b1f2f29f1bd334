"""A batch results file from Amazon Mechanical Turk."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts.answers import (
    About,
    Answers,
    find_name,
    for_each_question,
    identify_items,
    no_answers,
    span_error,
    with_prefix,
    without_marked,
    without_unusable,
)
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, concatenate, is_among, is_blank
from idnt_jax.readers.tables.records import text_columns
from idnt_jax.readers.tables.table import Table

_REGION_FIELDS = ("entities", "boundingboxes", "polygons", "keypoints", "labeledimage", "instances")


def is_mturk(table: Table) -> bool:
    dotted = any(name.lower().startswith("answer.") for name in table.names)
    has_hits = "hitid" in table.keys and bool(with_prefix(table, "answer"))
    return "workerid" in table.keys and (has_hits or (dotted and bool(with_prefix(table, "input"))))


def read_mturk(table: Table, options: Options) -> list[Answers]:
    worker = table.require(options.annotator or "WorkerId", "--annotator")
    table = without_unusable(table, table.find("AssignmentStatus"))
    if (reject := table.find("Reject")) is not None:
        table = without_marked(table, ~is_blank(table.columns[reject]))
    if not len(table):
        return [no_answers(table.source, table.notes)]

    answers = _with_buttons_joined(_answer_fields(table))
    regions = [name for name in answers if name.lower().rpartition(".")[2] in _REGION_FIELDS]
    if regions and options.label in (None, *regions):
        raise span_error(table.source, f"Answer.{regions[0]}")
    inputs, rows = with_prefix(table, "input"), np.arange(len(table))
    hit = table.find("HITId")
    if hit is not None and (not inputs or table.find(options.item or "") == hit):
        inputs, options = {"HITId": table.columns[hit]}, replace(options, item=None)
    chosen = options.label and find_name(list(answers), options.label)
    if not chosen and (numbers := _item_numbers(inputs, answers)):
        inputs, answers = _stacked(inputs, numbers[0]), _stacked(answers, numbers[1], False)
        rows = np.tile(rows, len(numbers[0]))
        table = table.noting(f"read {len(numbers[0])} numbered items in each HIT.")
    item, notes = identify_items(inputs, table.source, options)
    submitted = table.find("SubmitTime")
    base = Answers(
        table.source,
        item,
        table.columns[worker].take(rows),
        item,
        table.rows[rows],
        (*table.notes, *notes),
        time=None if submitted is None else table.columns[submitted].take(rows),
        about=About(item, inputs, sure=True),
    )
    parts = for_each_question(base, answers, options)
    if len(rows) == len(table):
        return parts
    return [part.take(~is_blank(item)) for part in parts]  # The last HIT may have empty places.


def _numbered(fields: dict[str, pd.Series]) -> dict[str, dict[int, str]]:
    """The fields such as text1 and text2, by their common name and their numbers."""
    series: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name in fields:
        if found := re.fullmatch(r"(.*?)[_.-]?(\d+)(\D*)", name):
            series[(found[1] + found[3]).strip("_.-") or "answer"][int(found[2])] = name
    return {stem: own for stem, own in series.items() if len(own) > 1}


def _item_numbers(
    inputs: dict[str, pd.Series], answers: dict[str, pd.Series]
) -> tuple[list[int], list[int]] | None:
    """If a HIT holds several items, their numbers among the inputs and among the answers."""
    series = [max(_numbered(fields).values(), key=len, default={}) for fields in (inputs, answers)]
    asked, given = map(sorted, series)
    if not given or len(given) > len(asked):
        return None
    labels = [set(answers[name]) - {""} for name in series[1].values()]
    if len(asked) == 2 and labels[0].isdisjoint(labels[1]):  # Two questions about a pair.
        return None
    if set(given) <= set(asked) and len(given) > len(asked) / 2:
        return asked, asked
    return (asked, given) if len(given) == len(asked) else None


def _stacked(
    fields: dict[str, pd.Series], numbers: list[int], with_rest: bool = True
) -> dict[str, pd.Series]:
    """Each series as one column. `with_rest` repeats the other fields for each of its items."""
    series, blank = _numbered(fields), as_text([""] * len(next(iter(fields.values()))))
    stacked = {
        stem: concatenate([fields[own[n]] if n in own else blank for n in numbers])
        for stem, own in series.items()
    }
    used = {name for own in series.values() for name in own.values()}
    empty = np.all([is_blank(column) for column in stacked.values()], axis=0)
    rest = {
        n: as_text(concatenate([c] * len(numbers))).mask(empty, "")
        for n, c in fields.items()
        if n not in used
    }
    return stacked | rest if with_rest else stacked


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


def _with_buttons_joined(fields: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Buttons and boxes are saved as a true/false field each: 'genre.pop', or 'pop.on'."""
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, cells in fields.items():
        if "." in name and is_among(cells, ["true", "false", ""]).all():
            question, _, option = name.partition(".")
            groups[question][option] = name
    ticks = {
        name: is_among(fields[name], ["true"]) for own in groups.values() for name in own.values()
    }
    joined = {question: own for question, own in groups.items() if len(own) > 1}
    lone = [name for own in groups.values() if len(own) == 1 for name in own.values()]
    sets = [_options(names) for names in _exclusive_sets(lone, ticks)] if len(lone) > 1 else []
    joined |= {f"choice{n + 1}" if len(sets) > 1 else "choice": own for n, own in enumerate(sets)}
    used = {name for own in joined.values() for name in own.values()}
    return {question: _ticked(own, ticks) for question, own in joined.items()} | {
        name: cells for name, cells in fields.items() if name not in used
    }


def _exclusive_sets(buttons: list[str], ticks: dict[str, np.ndarray]) -> list[list[str]]:
    """Runs of buttons of which exactly one is on in every answer, or else all of them as one."""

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


def _ticked(group: dict[str, str], ticks: dict[str, np.ndarray]) -> pd.Series:
    options = np.array(list(group), object)
    patterns, codes = np.unique(
        [ticks[name] for name in group.values()], axis=1, return_inverse=True
    )
    chosen = [options[pattern].tolist() for pattern in patterns.T]
    return as_text([own[0] if len(own) == 1 else own or "" for own in chosen]).take(codes.ravel())
