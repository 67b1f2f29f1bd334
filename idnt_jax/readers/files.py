"""Several files read as one: which those are, and whose answers each holds."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.names import GOLD, SUMMARIES, TRUTH, name_key
from idnt_jax.readers.options import FILE, Options
from idnt_jax.readers.tables.columns import concatenate, count_distinct
from idnt_jax.readers.tables.unpacking import choose_tables
from idnt_jax.readers.tables.workbook import SHEET
from idnt_jax.wording import examples

_NOT_PEOPLE = GOLD | TRUTH | SUMMARIES | {"summary", "template"}


def list_folder(folder: Path) -> tuple[list[Path], list[str]]:
    """The tables in a folder, or failing that in its subfolders, and a note of the other files."""
    paths = (path for pattern in ("*", "*/*") for path in folder.glob(pattern) if path.is_file())
    tables, notes = choose_tables([p.relative_to(folder).as_posix() for p in paths], str(folder))
    return [folder / name for name in tables], notes


def with_annotators(parts: Sequence[Answers], options: Options) -> list[Answers]:
    """Name annotators after their files where the files do not tell them apart."""
    sources = list(dict.fromkeys(part.source for part in parts))
    nameless = [part for part in parts if part.annotator is None]
    answered = [part for part in parts if len(part.rows)]
    # Beside files that do name annotators, a table of items and labels is more likely the truth.
    if nameless and (len(nameless) < len(answered) or len(sources) == 1):
        otherwise = ", or leave this file out" if len(sources) > 1 else ""
        raise InputError(f"{nameless[0].source} {nameless[0].no_annotator}{otherwise}.")
    if not nameless and options.annotator != FILE and not _one_login_for_all(answered):
        return list(parts)
    names, notes = dict(zip(sources, short_names(sources), strict=True)), []
    verdicts = [source for source, name in names.items() if name_key(name) in _NOT_PEOPLE]
    if verdicts and len(sources) - len(verdicts) > 1 and options.annotator != FILE:
        notes.append(
            f"Left out {examples(verdicts)}, which is not named like an annotator. "
            f"If it is one, pass --annotator {FILE}."
        )
        names = {source: name for source, name in names.items() if source not in verdicts}
    kind = "sheet" if SHEET in sources[0] else "file"
    notes.append(f"Read each {kind} as one annotator, named after it ({examples(names.values())}).")
    return [
        replace(
            part,
            annotator=pd.Series(names[part.source], range(len(part.rows))),
            notes=(*part.notes, *notes),
        )
        for part in parts
        if part.source in names
    ]


def _one_login_for_all(parts: Sequence[Answers]) -> bool:
    """Everyone who runs their own copy of a labelling tool is its user number 1."""
    parts = list({part.source: part for part in reversed(parts)}.values())  # One question each.
    logins = [part.annotator for part in parts if part.annotator is not None]
    if len(parts) < 2 or concatenate(logins).nunique() > 1:
        return False
    item, label = (concatenate([getattr(p, c) for p in parts]) for c in ("item", "label"))
    return count_distinct(item, label) > count_distinct(item)


def short_names(sources: Sequence[str]) -> list[str]:
    """The shortest names that tell the files or the sheets apart."""
    sheets = [source.partition(SHEET)[2] for source in sources]
    if all(sheets) and len(set(sheets)) == len(sheets):
        return sheets
    paths = [Path(source).absolute() for source in sources]
    stems = [Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name)).stem for path in paths]
    for names in (stems, [path.parent.name for path in paths]):
        if len(set(names)) == len(names):
            return names
    root = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(root).as_posix() for path in paths]
