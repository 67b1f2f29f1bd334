"""Recognise each file's layout, and hand it to that layout's reader.

A new tool is a file in tools/, a row in one of the tables below, and a name in FORMATS.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts import array, plain
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.layouts.tools import (
    argilla,
    crowdflower,
    label_studio,
    label_studio_flat,
    mturk,
    potato,
    prodigy,
    qualtrics,
    toloka,
    zooniverse,
)
from idnt_jax.readers.options import FILE, Options
from idnt_jax.readers.tables.columns import as_text
from idnt_jax.readers.tables.loading import Content, require_rows
from idnt_jax.readers.tables.records import Records, as_table
from idnt_jax.readers.tables.table import Table

#: It takes all the files of one kind, since some signs show only across files.
Reader = Callable[[Sequence[Any], Options], list[Answers]]


def _each(read: Callable[[Any, Options], list[Answers]]) -> Reader:
    return lambda contents, options: [part for one in contents for part in read(one, options)]


#: For each layout, whether the content is in it, and its reader. The first that fits is taken.
_NESTED: dict[str, tuple[Callable[[Records], bool], Reader]] = {
    "label-studio": (label_studio.is_label_studio, label_studio.read_label_studio),
    "prodigy": (prodigy.is_prodigy, prodigy.read_prodigy),
    "potato": (potato.is_potato, _each(potato.read_potato)),
}
_FLAT: dict[str, tuple[Callable[[Table], bool], Reader]] = {
    "mturk": (mturk.is_mturk, _each(mturk.read_mturk)),
    "toloka": (toloka.is_toloka, _each(toloka.read_toloka)),
    "label-studio": (label_studio_flat.is_flat, label_studio_flat.read_flat),
    "argilla": (argilla.is_argilla, _each(argilla.read_argilla)),
    "crowdflower": (crowdflower.is_crowdflower, crowdflower.read_crowdflower),
    "qualtrics": (qualtrics.is_qualtrics, _each(qualtrics.read_qualtrics)),
    "zooniverse": (zooniverse.is_zooniverse, _each(zooniverse.read_zooniverse)),
}


def read_answers(contents: Mapping[str, Content], options: Options) -> list[Answers]:
    """The answers to each question in each file, in the order of the files."""
    parts: list[Answers] = []
    kinds: defaultdict[tuple[Reader, Any], list[Table | Records]] = defaultdict(list)
    for source, content in contents.items():
        if isinstance(content, np.ndarray):
            parts.append(array.read_array(content, source, options))
        else:
            read, content = _recognise(content, options.format)
            kinds[read, tuple(content.keys) if isinstance(content, Table) else None].append(content)
    for (read, _), alike in kinds.items():
        by_file = options.annotator == FILE and read is not plain.read_plain
        found = read(alike, replace(options, annotator=None) if by_file else options)
        # Some kinds of file have integers, but a crowd should not depend on how it was saved.
        in_memory = isinstance(alike[0], Table) and alike[0].in_memory
        parts += found if in_memory else [part.mapped(as_text, "all_items") for part in found]
    order = {source: number for number, source in enumerate(contents)}
    return label_studio.without_upload_marks(sorted(parts, key=lambda part: order[part.source]))


def _recognise(content: Table | Records, asked: str | None) -> tuple[Reader, Table | Records]:
    if isinstance(content, Records):
        for name, (fits, read) in _NESTED.items():
            if (asked == name and name not in _FLAT) or (asked in (None, name) and fits(content)):
                return read, content
        content = label_studio_flat.marked(content) if asked in (None, "label-studio") else content
        content = as_table(content)
    if asked in _NESTED and asked not in _FLAT:
        raise InputError(f"{content.source} is not JSON, as a {asked} export is (--format).")
    require_rows(content)
    for name, (is_flat, read) in _FLAT.items():
        if asked == name or (asked is None and is_flat(content)):
            return read, content
    return plain.read_plain, content
