"""Read a user's annotations, from files or from memory, into a Crowd."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import FORMATS
from idnt_jax.readers.assembly import assemble
from idnt_jax.readers.files import list_folder, with_annotators
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.layouts.recognition import read_answers
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import value_text
from idnt_jax.readers.tables.loading import as_path, is_path, load, table_in_memory


def read_annotations(
    source: Any,
    *,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    exact_labels: bool = False,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Crowd:
    """Read who gave which label to which item. Whatever is not given is detected.

    Args:
        source: A file, a folder or a list of them; a long or wide DataFrame; or an array
            [items, annotators] with -1 or NaN for no answer. A Crowd is returned as it is.
        format: "long", "wide", "mturk", "toloka", "label-studio" or "prodigy".
        item: The column, or an export's input field, that identifies an item.
        annotator: The column that names the annotator. With `format="wide"`, the annotators'
            columns, separated by commas.
        label: The column of labels, or the question to read from an export.
        missing: The labels that mean "no answer". `[]` says that only empty cells do.
        exact_labels: Take each spelling as a class of its own, so that "a" is not "A".
        separator: The character between the cells of a text file.
        encoding: The encoding of a text file.
        sheet: The sheet of a workbook.

    Returns:
        The crowd, with items in order of first appearance, and annotators and classes sorted.
        Its `notes` report each merge and omission, and its `gold` holds an export's control
        answers.

    Raises:
        InputError: The source cannot be read, or can be read in more than one way. Where the
            message names a flag such as `--label`, the keyword of that name does the same.

    Example:
        >>> import pandas as pd
        >>> table = {"task": [7, 7, 8], "worker": ["a", "b", "a"], "answer": ["cat", "dog", "cat"]}
        >>> idnt.read_annotations(pd.DataFrame(table))
        Crowd(3 annotations, 2 items, 2 annotators, 2 classes)
    """
    if isinstance(source, Crowd):
        return source
    if format is not None and format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. The formats are {', '.join(FORMATS)}.")
    item, annotator, label = (None if n is None else str(n) for n in (item, annotator, label))
    no_answer = (
        missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    )
    options = Options(
        format=format,
        item=item,
        annotator=annotator,
        label=label,
        missing=None if missing is None else tuple(map(value_text, no_answer)),
        exact_labels=exact_labels,
        separator=separator,
        encoding=encoding,
        sheet=sheet,
    )
    return replace(_read(source, options), item_column=None if (item or "").isdigit() else item)


def _read(source: Any, options: Options) -> Crowd:
    if is_path(source):
        source = [source]
    if not isinstance(source, Iterable) or hasattr(source, "shape") or isinstance(source, Mapping):
        return assemble(with_annotators([_read_memory(source, options)]), options)
    entries = list(source)
    if not entries:
        raise InputError("No annotations were given: the list is empty.")
    if not all(map(is_path, entries)):
        return assemble(with_annotators([_read_memory(entries, options)]), options)
    paths, notes = _list_files(entries)
    parts = [read_answers(load(path, options), str(path), options) for path in paths]
    crowd = assemble(with_annotators(parts), options)
    return replace(crowd, notes=(*notes, *crowd.notes))


def _list_files(entries: list[Any]) -> tuple[list[Path], list[str]]:
    paths, notes = [], []
    for path in map(as_path, entries):
        found, omissions = list_folder(path) if path.is_dir() else ([path], [])
        paths += found
        notes += omissions
    distinct = {path.absolute(): path for path in paths}
    if len(distinct) < len(paths):
        notes.append("Read only once the files that were given repeatedly.")
    return list(distinct.values()), notes


def _read_memory(source: Any, options: Options) -> Answers:
    name = "the annotations table"
    if isinstance(source, pd.Series):
        source = source.to_frame("label")
    try:
        if isinstance(source, Mapping) or (
            isinstance(source, list) and isinstance(source[0], dict)
        ):
            source = pd.DataFrame(source)
        elif isinstance(source, list) and isinstance(source[0], pd.DataFrame):
            source = pd.concat(source)
    except (ValueError, TypeError) as error:
        raise InputError(f"The annotations do not form a table: {error}.") from None
    if (table := table_in_memory(source, name)) is not None:
        return read_answers(table, name, options)
    array = np.array(source, object) if isinstance(source, list) else np.asanyarray(source)
    if array.ndim == 0:
        raise InputError(
            f"Cannot read annotations from a {type(source).__name__}. "
            "Give a path, a DataFrame or an array [items, annotators]."
        )
    return read_answers(array, "the annotations array", options)
