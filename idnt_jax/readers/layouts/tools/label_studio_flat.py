"""Label Studio's CSV and JSON-MIN, in which little marks a field as an input or an answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from idnt_jax.readers import names, signs, strays
from idnt_jax.readers.layouts.answers import (
    About,
    Answers,
    find_name,
    for_each_question,
    identify_items,
    leave_out,
)
from idnt_jax.readers.layouts.sample import Sample
from idnt_jax.readers.layouts.tools.label_studio import UPLOAD_MARK
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, value_text
from idnt_jax.readers.tables.records import Records
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.times import find_times
from idnt_jax.wording import shown

_MARKS = {"id", "annotator", "annotationid", "leadtime"}
_OWN_COLUMNS = _MARKS | {"createdat", "updatedat", "agreement"}
#: The paid editions log what was done to an annotation, in a column such as history or reviews.
_LOG = r'\[\{.*"(action|accepted|annotation_id|created_by)":'


def is_flat(table: Table) -> bool:
    return set(table.keys) >= _MARKS


def marked(records: Records) -> Records:
    """JSON-MIN with each answer as text, and in the order of inputs, id, answers and annotator."""
    if not set(map(names.name_key, records.objects[0])) >= _MARKS:
        return records
    order: dict[str, int] = {}
    for keys in dict.fromkeys(map(tuple, records.objects)):
        for place, key in enumerate(keys):
            order.setdefault(key, sum(mark in keys[: place + 1] for mark in ("id", "annotator")))
    objects = [
        {
            k: value_text(v)
            if isinstance(v, dict) and ("choices" in v or "text" in v) and order[k]
            else v
            for k, v in record.items()
        }
        for record in records.objects
    ]
    objects[0] = {key: objects[0].get(key, np.nan) for key in sorted(order, key=order.__getitem__)}
    return replace(records, objects=objects)


def read_flat(tables: Sequence[Table], options: Options) -> list[Answers]:
    table = tables[0]
    task = table.require("id", "--format label-studio")
    worker = table.require(options.annotator or "annotator", "--annotator")
    places = [
        p for p, key in enumerate(table.keys) if key and key not in _OWN_COLUMNS and p != worker
    ]
    logs = [p for p in places if table.text(p)[:200].str.match(_LOG).any()]
    places = [place for place in places if place not in logs]
    varying = _varying(tables, task, places)
    asked = options.label and find_name([table.names[p] for p in places], options.label)
    answers = (
        [table.names.index(asked)]
        if asked
        else varying or _likely_answers(table, task, worker, places)
    )
    parts = []
    for table in tables:
        for place in logs:
            rejected = table.text(place).str.contains(r'"action": ?"rejected"|"accepted": ?false')
            accepted = table.text(place).str.contains(r'"action": ?"\w*accepted"|"accepted": ?true')
            table = leave_out(table, (rejected & ~accepted).to_numpy(bool), "rejected annotation")
        given = [place for place in places if place not in answers + varying]
        inputs = {table.names[p]: _as_in_task(table.text(p), table.text(task)) for p in given}
        keys = inputs | {"id": table.text(task)} if options.item == "id" or not inputs else inputs
        item, notes = identify_items(keys, table.source, options)
        about = About.of(table, item, given, sure=True)
        base = Answers(
            table.source,
            item,
            table.columns[worker],
            item,
            table.rows,
            (*table.notes, *notes),
            time=find_times(table, [p for p, key in enumerate(table.keys) if key in _OWN_COLUMNS]),
            about=replace(about, kind="packed") if about.kind == "text" else about,
        )
        parts += for_each_question(base, {table.names[p]: table.text(p) for p in answers}, options)
    return parts


def _as_in_task(cells: pd.Series, tasks: pd.Series) -> pd.Series:
    """Without strays, each of which would make an item of its own."""
    same = np.asarray(cells.array[1:] == cells.array[:-1]) | (tasks.array[1:] != tasks.array[:-1])
    if same.all():
        return cells
    return cells.iloc[strays.usual_rows(cells, tasks.factorize()[0])].set_axis(cells.index)


def _varying(tables: Sequence[Table], task: int, places: Sequence[int]) -> list[int]:
    """An input is the same in all of a task's rows, whichever file they are in."""
    sample = Sample(tables)
    rows = sample.of(task)
    file = [] if sample.file is None else [rows[sample.file]]
    tasks = signs.together(rows[task], *file)
    found = [p for p in places if signs.n_distinct(tasks, rows[p]) > signs.n_distinct(tasks)]
    # Answers recur from task to task, so there even one that differs is no slip.
    distinct = [p for p in found if signs.n_distinct(rows[p]) > max(3, signs.n_distinct(tasks) / 2)]
    found = [p for p in found if p not in distinct or not strays.is_steady(rows.cells(p), tasks)]
    if not file or found or len(places) < 2:
        return found
    # Separate projects number their tasks differently, so the fullest input stands for the task.
    key = max(places, key=lambda place: signs.n_distinct(rows[place]))
    rows = sample.of(key)
    item = signs.codes_of(as_text(rows.cells(key)).str.replace(UPLOAD_MARK, "", regex=True))
    own = signs.together(item, rows[sample.file or 0])
    return [
        place
        for place in places
        if place != key
        and signs.varies(rows[place], item)
        and not signs.varies(rows[place], own)
        and signs.varies(rows[place], rows[sample.file or 0])
    ]


def _likely_answers(table: Table, task: int, worker: int, places: Sequence[int]) -> list[int]:
    """Where no two annotators differ, the order of the fields and their names are all there is."""
    between = [place for place in places if task < place < worker]
    if table.nested and between and places[0] < task:
        return between
    headed = [places[n] for n in names.best_matches([table.names[p] for p in places], names.LABEL)]
    rivals = [
        p for p in places if p not in headed and table.keys[p] in names.LABEL[1] | {"sentiment"}
    ]
    if len(headed) == 1 and not rivals:
        return headed
    few = [place for place in places if table.text(place).nunique() <= len(table) / 2]
    if len(likely := headed + rivals or few or places) == 1:
        return list(likely)
    readings = {
        f"the answers are in {shown(table.names[p])}": {"label": table.names[p]} for p in likely[:6]
    }
    raise signs.undecided(table.source, readings)
