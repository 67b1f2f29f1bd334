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
from idnt_jax.readers.tables.columns import concatenate, count_distinct
from idnt_jax.wording import counted, examples

_TABLE_NAME = re.compile(
    # Label Studio names its files in cloud storage by number alone.
    r"(?!readme)(.*\.(csv|tsv|tab|txt|json|jsonl|ndjson|xls[xmb]?|ods|parquet|pq|zip)|\d+)"
    r"(\.(gz|bz2|xz))?",
    re.IGNORECASE,
)


def list_folder(folder: Path) -> tuple[list[Path], list[str]]:
    """The tables in a folder, or failing that in its subfolders, and a note of the other files."""
    for pattern in ("*", "*/*"):
        # Hidden files and Excel's lock files are not the user's.
        visible = [
            path
            for path in sorted(folder.glob(pattern))
            if path.is_file()
            and not any(
                part.startswith((".", "~$", "__")) for part in path.relative_to(folder).parts
            )
        ]
        if tables := [path for path in visible if _TABLE_NAME.fullmatch(path.name)]:
            others = [path.name for path in visible if not _TABLE_NAME.fullmatch(path.name)]
            note = f"{folder}: left out {counted(len(others), 'file')} ({examples(others)})."
            return tables, [note] if others else []
    raise InputError(f"{folder} holds no tables or exports.")


def with_annotators(parts: Sequence[Answers]) -> list[Answers]:
    """Name annotators after their files where the files do not tell them apart."""
    nameless = [part for part in parts if part.annotator is None]
    answered = [part for part in parts if len(part.rows)]
    # Beside files that do name annotators, a table of items and labels is more likely the truth.
    if nameless and (len(nameless) < len(answered) or len(parts) == 1):
        otherwise = ", or leave this file out" if len(parts) > 1 else ""
        raise InputError(f"{nameless[0].source} {nameless[0].no_annotator}{otherwise}.")
    if not nameless and not _one_login_for_all(answered):
        return list(parts)
    names = _distinct_names([part.source for part in parts])
    note = f"Read each file as one annotator, named after it ({examples(names)})."
    named = [
        replace(part, annotator=pd.Series(name, range(len(part.rows))))
        for part, name in zip(parts, names, strict=True)
    ]
    return [replace(named[0], notes=(*named[0].notes, note)), *named[1:]]


def _one_login_for_all(parts: Sequence[Answers]) -> bool:
    """Everyone who runs their own copy of a labelling tool is its user number 1."""
    logins = [part.annotator for part in parts if part.annotator is not None]
    if len(parts) < 2 or count_distinct(concatenate(logins)) > 1:
        return False
    item, label = (concatenate([getattr(p, c) for p in parts]) for c in ("item", "label"))
    return count_distinct(item, label) > count_distinct(item)


def _distinct_names(sources: Sequence[str]) -> list[str]:
    paths = [Path(source).absolute() for source in sources]
    stems = [Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name)).stem for path in paths]
    for names in (stems, [path.parent.name for path in paths]):
        if len(set(names)) == len(names):
            return names
    root = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(root).as_posix() for path in paths]
