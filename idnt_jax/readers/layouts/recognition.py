"""Recognise a file's layout, and hand it to that layout's reader.

A new layout is a file in this folder, a row in one of the tables below, and a name in FORMATS.
"""

from __future__ import annotations

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts import array, label_studio, long, mturk, prodigy, toloka, wide
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text
from idnt_jax.readers.tables.loading import require_rows
from idnt_jax.readers.tables.records import Records, as_table
from idnt_jax.readers.tables.table import Table

#: For each layout, whether the content is in it, and its reader. The first that fits is taken.
_NESTED = {
    "label-studio": (label_studio.is_label_studio, label_studio.read_label_studio),
    "prodigy": (prodigy.is_prodigy, prodigy.read_prodigy),
}
_FLAT = {
    "mturk": (mturk.is_mturk, mturk.read_mturk),
    "toloka": (toloka.is_toloka, toloka.read_toloka),
    "label-studio": (label_studio.is_flat_label_studio, label_studio.read_flat_label_studio),
}
#: Tables that no tool has marked as its own.
_PLAIN = {"long": long.read_long, "wide": wide.read_wide}


def read_answers(content: Table | Records | np.ndarray, source: str, options: Options) -> Answers:
    if isinstance(content, np.ndarray):
        return array.read_array(content, source, options)
    asked = options.format
    if isinstance(content, Records):
        for name, (fits, read) in _NESTED.items():
            if (asked == name and name not in _FLAT) or (asked in (None, name) and fits(content)):
                return read(content, options)
        content = as_table(content)
    if asked not in (None, *_FLAT, *_PLAIN):
        raise InputError(f"{source} is not JSON Lines, as a {asked} export is (--format).")
    require_rows(content)
    answers = _read_table(content, options)
    # Some kinds of file have integers, but a crowd should not depend on how it was saved.
    return answers if content.in_memory else answers.mapped(as_text, "all_items")


def _read_table(table: Table, options: Options) -> Answers:
    for name, (fits, read) in _FLAT.items():
        if options.format == name or (options.format is None and fits(table)):
            return read(table, options)
    layout = options.format or ("long" if long.is_long(table, options) else "wide")
    return _PLAIN[layout](table, options)
