"""A label spread over a 0/1 column for each class."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.applying import with_ticks
from idnt_jax.readers.names import free_name
from idnt_jax.readers.proposals.view import View
from idnt_jax.readers.reshaping import ticks_in


def with_ticks_joined(view: View) -> View:
    """With a column for each run of boxes of which one is ticked in nearly every row."""
    table, given = view.table, view.named("label")
    columns = [c for c in given or view.free[:200] if (ticks_in(table[c][:20]) < 0).sum() < 2]
    found = {column: ticks_in(view.scattered.cells(column)) for column in columns if columns[1:]}
    ticks = {column: own > 0 for column, own in found.items() if np.mean(own < 0) <= 0.05}
    by_stem = defaultdict(list)
    for column in ticks:
        by_stem[re.sub(r"[^._:\[]*$", "", column)].append(column)
    runs = [list(given)] if view.options.format == "one-hot" and given else []
    for boxes in () if runs else [*by_stem.values(), list(ticks)]:
        while len(boxes := [c for c in boxes if not any(c in run for run in runs)]) > 1:
            sums = np.cumsum([ticks[column] for column in boxes], axis=0)
            size = np.count_nonzero(sums.max(1) <= 1)
            is_run = size > 1 and sums[size - 1].mean() >= 0.9 and len(table) >= 8
            runs += [boxes[:size]] * bool(is_run)
            boxes = boxes[size if is_run else 1 :]
    if view.options.format == "one-hot" and not runs:
        raise InputError(f"{table.source}: name the 0/1 columns of the classes with --label A,B,C.")
    ticked: dict[str, dict[str, str]] = {}
    for run in runs:
        stem = re.sub(r"[^\W_]*$", "", os.path.commonprefix(run))  # noqa: RUF071 (no paths)
        name = free_name(stem.strip(" ._:[-") or "choice", {*table.places, *ticked})
        ticked[name] = {column[len(stem) :].rstrip("]"): column for column in run}
    if not ticked:
        return view
    start = replace(view.start, ticked=ticked)
    joined = view.of(with_ticks(table, start), start)
    labels = [*ticked, *(column for column in given if column in joined.free)]
    return joined.plus(label=labels) if given else joined
