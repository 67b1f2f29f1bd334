"""A batch results file from Amazon Mechanical Turk."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers import signs
from idnt_jax.readers.layouts.answers import (
    About,
    Answers,
    find_name,
    for_each_question,
    identify_items,
    is_free_text,
    no_answers,
    span_error,
    with_prefix,
    without_marked,
    without_unusable,
)
from idnt_jax.readers.names import REMARKS, name_key
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, concatenate, is_among, is_blank
from idnt_jax.readers.tables.records import text_columns
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples

_REGION_FIELDS = ("entities", "boundingboxes", "polygons", "keypoints", "labeledimage", "instances")
#: Numbered answers of these names may as well be different questions as one asked of each item.
_BARE_STEMS = frozenset({"q", "a", "question", "answer", "ans", "label", "choice", "response"})
#: With fewer repeats of a worker than this, an answer's never varying says little.
_ENOUGH_REPEATS = 20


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
    inputs = with_prefix(table, "input")
    hit = table.find("HITId")
    if hit is not None and (not inputs or table.find(options.item or "") == hit):
        inputs, options = {"HITId": table.columns[hit]}, replace(options, item=None)
    chosen = options.label and find_name(list(answers), options.label)
    numbers = None if chosen else _item_numbers(inputs, answers, table.source, options)
    if numbers is None:
        return _questions(table, worker, inputs, answers, options)

    each, whole = _stacked(answers, numbers[1])
    if options.label and find_name(list(each), options.label):
        whole = {}
    who = signs.codes_of(table.columns[worker])
    if asides := [name for name, cells in whole.items() if _is_aside(name, cells, who)]:
        table = table.noting(f"left out the answers to {examples(asides, 6)} (--label).")
    whole = {f"{n} (whole HIT)" if n in each else n: c for n, c in whole.items() if n not in asides}
    parts = _questions(
        table.noting(f"read {len(numbers[0])} numbered items in each HIT."),
        worker,
        _inputs_of_each(inputs, numbers[0]),
        each,
        options,
    )
    if whole:
        table = table.noting(f"read {examples(whole, 6)} as being about the whole HIT.")
        if not find_name(list(inputs), options.item or ""):
            options = replace(options, item=None)
        parts += _questions(table, worker, inputs, whole, options)
    return parts


def _questions(
    table: Table,
    worker: int,
    inputs: dict[str, pd.Series],
    answers: dict[str, pd.Series],
    options: Options,
) -> list[Answers]:
    """The fields have the table's rows, once for each item of a HIT."""
    item, notes = identify_items(inputs, table.source, options)
    rows, submitted = np.arange(len(item)) % len(table), table.find("SubmitTime")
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


def _is_aside(name: str, cells: pd.Series, worker: np.ndarray) -> bool:
    """Whether an answer is a remark or, like an age, is about the worker."""
    if any(word in name_key(name) for word in REMARKS) or is_free_text(cells):
        return True
    repeats = signs.n_repeats(worker) >= _ENOUGH_REPEATS
    return repeats and not signs.varies(signs.codes_of(cells), worker)


def _numbered(fields: dict[str, pd.Series]) -> dict[str, dict[int, str]]:
    """The fields such as text1 and text2, by their common name and their numbers."""
    series: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name in fields:
        if found := re.fullmatch(r"(.*?)[_.-]?(\d+)(\D*)", name):
            series[(found[1] + found[3]).strip("_.-") or "answer"][int(found[2])] = name
    return {stem: own for stem, own in series.items() if len(own) > 1}


def _item_numbers(
    inputs: dict[str, pd.Series], answers: dict[str, pd.Series], source: str, options: Options
) -> tuple[list[int], list[int]] | None:
    """If a HIT holds several items, their numbers among the inputs and among the answers."""
    series = [max(_numbered(fields).values(), key=len, default={}) for fields in (inputs, answers)]
    asked, given = map(sorted, series)
    if not given or len(given) > len(asked) or options.question:
        return None
    if len(asked) == 2 and options.question is None:
        first, second = (answers[series[1][n]] for n in given)
        if set(first).isdisjoint(set(second) - {""}):  # Two questions about a pair.
            return None
        vacant = is_blank(inputs[series[0][asked[1]]])
        is_single = vacant.any() and is_blank(second)[vacant].all()
        if not is_single and _BARE_STEMS.issuperset(map(name_key, _numbered(answers))):
            named = list(series[1].values())
            readings = {
                f"{examples(named)} are questions about the pair": {"question": ",".join(named)},
                f"{examples(series[0].values())} are two items, each with its answer": {
                    "question": ""
                },
            }
            raise signs.undecided(source, readings)
    if set(given) <= set(asked) and len(given) > len(asked) / 2:
        return asked, asked
    return (asked, given) if len(given) == len(asked) else None


def _stacked(
    fields: dict[str, pd.Series], numbers: list[int]
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """Each series as one column, and the other fields as they are."""
    series = {stem: own for stem, own in _numbered(fields).items() if own.keys() & numbers}
    blank = as_text([""] * len(next(iter(fields.values()))))
    stacked = {
        stem: concatenate([fields[own[n]] if n in own else blank for n in numbers])
        for stem, own in series.items()
    }
    used = {own.get(n) for own in series.values() for n in numbers}
    return stacked, {name: cells for name, cells in fields.items() if name not in used}


def _inputs_of_each(inputs: dict[str, pd.Series], numbers: list[int]) -> dict[str, pd.Series]:
    """The fields without a number are repeated for each item."""
    stacked, rest = _stacked(inputs, numbers)
    empty = np.all([is_blank(column) for column in stacked.values()], axis=0)
    return stacked | {
        name: as_text(concatenate([cells] * len(numbers))).mask(empty, "")
        for name, cells in rest.items()
    }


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
