"""From what a user gives to tables. Files with the same headings become one table."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from idnt_jax.crowd import Kind
from idnt_jax.errors import InputError
from idnt_jax.readers.names import REMARKS, name_key
from idnt_jax.readers.options import Options, Undecided
from idnt_jax.readers.tables import loading
from idnt_jax.readers.tables.loading import Content, as_path, is_path
from idnt_jax.readers.tables.nesting import objects
from idnt_jax.readers.tables.table import Dialect, File, Table
from idnt_jax.readers.tables.unpacking import Unpacked
from idnt_jax.readers.tables.workbook import SHEET
from idnt_jax.readers.tools import tool_of
from idnt_jax.wording import counted, examples


@dataclass
class Sources:
    contents: dict[str, Content] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The files that lie deeper in a folder than others. They may be anything.
    deep: set[str] = field(default_factory=set)
    #: Those of `ignore` that name a file.
    ignored: set[str] = field(default_factory=set)

    def files_of(self, name: str) -> list[str]:
        return [own.source for own in getattr(self.contents[name], "files", ())] or [name]


def open_sources(source: Any, options: Options) -> Sources:
    if not isinstance(source, list) or not all(map(is_path, source)):
        return Sources(_from_memory(source))
    paths, unpacked = {as_path(p).absolute(): as_path(p) for p in source}, Unpacked()
    for path in paths.values():
        unpacked.add(path)
    found = Sources({}, unpacked.paths, unpacked.notes)
    if len(paths) < len(source):
        found.notes.append("Read only once the files that were given repeatedly.")
    for name, data, is_deep in unpacked.members:
        if named := {own for own in options.ignore if f"/{name}".endswith(f"/{own}")}:
            found.ignored |= named
            found.notes.append(f"Left out {name} (--ignore).")
            continue
        try:
            for content in loading.load(data, name, options):
                if isinstance(content, Table):
                    loading.require_rows(content)
                found.contents[own := getattr(content, "source", name)] = content
                found.deep |= {own} if is_deep else set()
        except InputError as error:
            if not is_deep:
                raise or_without(error, [name] * (len(unpacked.members) > 1)) from None
            found.notes.append(f"Left out {name}, which cannot be read: {error}")
    if not found.contents:
        raise InputError("--ignore leaves no file to read.")
    found.contents = _merged(found.contents, options)
    return found


def or_without(error: InputError, files: Sequence[str]) -> InputError:
    """The error of some among several files, with the offer to leave them out."""
    if not files:
        return error
    offers = dict(error.offers) if isinstance(error, Undecided) else {}
    names = tuple(dict.fromkeys(name.partition(SHEET)[0] for name in files))
    offers[f"{examples(Path(name).name for name in names)} is to be left out"] = {"ignore": names}
    return Undecided(str(error), offers, isinstance(error, Undecided) and error.plausible)


def as_list(source: Any) -> Any:
    """A list, unless the source is one table or array in memory."""
    if is_path(source):
        return [source]
    if not isinstance(source, Iterable) or hasattr(source, "shape") or isinstance(source, Mapping):
        return source
    if not (source := list(source)):
        raise InputError("No annotations were given: the list is empty.")
    return source


def _from_memory(source: Any) -> dict[str, Content]:
    name, first = "the annotations table", source[0] if isinstance(source, list) else None
    if isinstance(source, pd.Series):
        source = source.to_frame("label")
    try:
        if isinstance(source, Mapping) or isinstance(first, dict):
            source = pd.DataFrame(source)
        elif isinstance(first, pd.DataFrame):
            source = pd.concat(source)
    except (ValueError, TypeError) as error:
        raise InputError(f"The annotations do not form a table: {error}.") from None
    if (table := loading.table_in_memory(source, name)) is not None:
        loading.require_rows(table)
        return {name: table}
    array = np.array(source, object) if isinstance(source, list) else np.asanyarray(source)
    if array.ndim == 0:
        raise InputError(
            f"Cannot read annotations from a {type(source).__name__}. "
            "Give a path, a DataFrame or an array [items, annotators]."
        )
    return {"the annotations array": array}


def _merged(contents: Mapping[str, Content], options: Options) -> dict[str, Content]:
    groups: defaultdict[Any, list[Any]] = defaultdict(list)
    for (source, content), name in zip(contents.items(), _short_names(list(contents)), strict=True):
        kind: Any = source
        if isinstance(content, Table):
            content = replace(content, files=(File(source, name, Path(source).parent.name),))
            tool = content.kind == "json" and tool_of(content, options.format)
            headings = frozenset(_places(content)) - REMARKS
            kind = (tool, "lead_time" in content.places and headings) if tool else headings
        groups[kind].append((source, content))
    return {
        group[0][0]: _one_table([own for _, own in group]) if group[1:] else group[0][1]
        for group in groups.values()
    }


def _places(table: Table) -> dict[str, int]:
    keys = {name_key(heading): place for heading, place in table.places.items()}
    return keys if len(keys) == len(table.places) else table.places


def _one_table(tables: Sequence[Table]) -> Table:
    """Where the files differ in a column's type, each cell keeps its own."""
    found: defaultdict[str, dict[int, tuple[Any, pd.Series]]] = defaultdict(dict)
    for number, table in enumerate(tables):
        for key, place in _places(table).items():
            found[key][number] = table.heads[place], table.columns[place]
    columns = []
    for own in found.values():
        parts = [
            own[n][1] if n in own else objects([np.nan] * len(t)) for n, t in enumerate(tables)
        ]
        if len({part.dtype for part in parts}) > 1:
            parts = [part.astype(object) for part in parts]
        columns.append((next(iter(own.values()))[0], pd.concat(parts, ignore_index=True)))
    origins = np.concatenate([table.origins for table in tables])
    origins[:, 2] = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    dialects = zip(*(table.dialect for table in tables), strict=True)
    return Table(
        f"{tables[0].source} (with {counted(len(tables) - 1, 'more file')})",
        [head for head, _ in columns],
        [cells for _, cells in columns],
        origins,
        tuple(note for table in tables for note in table.notes),
        kind=max((table.kind for table in tables), key=get_args(Kind).index),
        dialect=Dialect(*(own[0] if len(set(own)) == 1 else None for own in dialects)),
        files=tuple(table.files[0] for table in tables),
    )


def _short_names(sources: Sequence[str]) -> list[str]:
    """The shortest names that tell the files or the sheets apart."""
    sheets = [source.partition(SHEET)[2] for source in sources]
    paths = [Path(source).absolute() for source in sources]
    stems = [Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name)).stem for path in paths]
    for names in (sheets, stems, [path.parent.name for path in paths]):
        if all(names) and len(set(names)) == len(names):
            return names
    root = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(root).as_posix() for path in paths]
