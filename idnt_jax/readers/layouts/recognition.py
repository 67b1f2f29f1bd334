"""Recognise a file's layout, and hand it to that layout's reader."""

from __future__ import annotations

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.answers import Answers
from idnt_jax.readers.layouts import array, label_studio, long, mturk, prodigy, toloka, wide
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.cells import as_text
from idnt_jax.readers.tables.loading import require_rows
from idnt_jax.readers.tables.records import Records, as_table
from idnt_jax.readers.tables.table import Table

_TABLE_READERS = {
    "long": long.read_long,
    "wide": wide.read_wide,
    "mturk": mturk.read_mturk,
    "toloka": toloka.read_toloka,
    "label-studio": label_studio.read_flat_label_studio,
}


def read_answers(content: Table | Records | np.ndarray, source: str, options: Options) -> Answers:
    if isinstance(content, np.ndarray):
        return array.read_array(content, source, options)
    layout = options.format
    if isinstance(content, Records):
        if layout in (None, "label-studio") and label_studio.is_label_studio(content):
            return label_studio.read_label_studio(content, options)
        if layout == "prodigy" or (layout is None and prodigy.is_prodigy(content)):
            return prodigy.read_prodigy(content, options)
        content = as_table(content)
    if layout == "prodigy":
        raise InputError(f"{source} is not JSON Lines, so it is not a Prodigy export (--format).")
    require_rows(content)
    answers = _TABLE_READERS[layout or _detect(content, options)](content, options)
    # Some kinds of file have integers, but a crowd should not depend on how it was saved.
    return answers if content.in_memory else answers.mapped(as_text, "all_items")


def _detect(table: Table, options: Options) -> str:
    if mturk.is_mturk(table):
        return "mturk"
    if toloka.is_toloka(table):
        return "toloka"
    if label_studio.is_flat_label_studio(table):
        return "label-studio"
    return "long" if long.is_long(table, options) else "wide"
