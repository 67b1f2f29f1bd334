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
from idnt_jax.readers.files import list_folder, with_annotators
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.layouts.recognition import read_answers
from idnt_jax.readers.options import Options
from idnt_jax.readers.questions import UNNAMED, crowds_by_question, only_question
from idnt_jax.readers.tables.columns import value_text
from idnt_jax.readers.tables.loading import Content, as_path, is_path, load_all, table_in_memory


def read_annotations(
    source: Any,
    *,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | None = None,
    question: str | None = None,
    tags: str | None = None,
    status: str | None = None,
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
        format: "long", "wide", "survey", or a tool such as "mturk" or "label-studio".
        item: The column, or an export's input field, that identifies an item.
        annotator: The column that names the annotator. With `format="wide"`, the annotators'
            columns, separated by commas. ":file" makes each file or sheet an annotator.
        label: The column of labels, or the one question or tag to read.
        question: The column that says which question a row answers. "" says that none does.
        tags: The character that joins the tags of an answer, or "rows" for a row to each tag.
            "" says that every answer is one class.
        status: The column that marks rejected work. "" says that none does.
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
        InputError: The source cannot be read, can be read in more than one way, or holds several
            questions, for which there is `read_questions`. Where the message
            names a flag such as `--label`, the keyword of that name does the same.

    Example:
        >>> import pandas as pd
        >>> table = {"task": [7, 7, 8], "worker": ["a", "b", "a"], "answer": ["cat", "dog", "cat"]}
        >>> idnt.read_annotations(pd.DataFrame(table))
        Crowd(3 annotations, 2 items, 2 annotators, 2 classes)
    """
    if isinstance(source, Crowd):
        return source
    names = {"item": item, "annotator": annotator, "label": label, "question": question}
    cells = {"tags": tags, "status": status, "missing": missing, "exact_labels": exact_labels}
    file = {"format": format, "separator": separator, "encoding": encoding, "sheet": sheet}
    options = _options(names | cells | file)
    parts, files = _read(source, options)
    return _from(files, only_question(crowds_by_question(parts, options), parts))


def read_questions(source: Any, **reading: Any) -> dict[str, Crowd]:
    """Read a source that may hold several questions about an item, or several tags for it.

    It takes what `read_annotations` takes, and returns a crowd for each question. A tag is a
    question with the classes "false" and "true".

    Example:
        >>> table = {"item": [7, 7, 8], "worker": ["a", "b", "a"], "label": ["cat|dog", "cat", ""]}
        >>> list(idnt.read_questions(table))
        ['cat', 'dog']
    """
    if isinstance(source, Crowd):
        return {source.question or UNNAMED: source}
    if isinstance(source, Mapping) and source and all(type(c) is Crowd for c in source.values()):
        return {name: replace(crowd, question=name) for name, crowd in source.items()}
    options = _options(reading)
    parts, files = _read(source, options)
    return {q: _from(files, crowd) for q, crowd in crowds_by_question(parts, options).items()}


def _from(files: list[Path], crowd: Crowd) -> Crowd:
    sources = tuple(str(path.absolute()) for path in files)
    # Handing on the fields unasked leaves them to be gathered when they are first needed.
    return replace(crowd, sources=sources, fields=lambda: crowd.fields) if files else crowd


def _options(given: dict[str, Any]) -> Options:
    if given.get("format") not in (None, *FORMATS):
        raise InputError(
            f"Unknown format {given['format']!r}. The formats are {', '.join(FORMATS)}."
        )
    given = {name: value for name, value in given.items() if value is not None}
    given |= {n: str(given[n]) for n in ("item", "annotator", "label", "question") if n in given}
    if (missing := given.get("missing")) is not None:
        several = isinstance(missing, Iterable) and not isinstance(missing, str)
        given["missing"] = tuple(map(value_text, missing if several else [missing]))
    return Options(**given)


def _read(source: Any, options: Options) -> tuple[list[Answers], list[Path]]:
    if is_path(source):
        source = [source]
    if isinstance(source, Iterable) and not (
        hasattr(source, "shape") or isinstance(source, Mapping)
    ):
        source = list(source)
        if not source:
            raise InputError("No annotations were given: the list is empty.")
    if not isinstance(source, list) or not all(map(is_path, source)):
        return with_annotators(read_answers(_from_memory(source), options), options), []
    paths, notes = _list_files(source)
    contents: dict[str, Content] = {}
    for path in paths:
        found, omissions = load_all(path, options)
        contents |= found
        notes += omissions
    parts = with_annotators(read_answers(contents, options), options)
    return [replace(part, notes=(*notes, *part.notes)) for part in parts], paths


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


def _from_memory(source: Any) -> dict[str, Content]:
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
        return {name: table}
    array = np.array(source, object) if isinstance(source, list) else np.asanyarray(source)
    if array.ndim == 0:
        raise InputError(
            f"Cannot read annotations from a {type(source).__name__}. "
            "Give a path, a DataFrame or an array [items, annotators]."
        )
    return {"the annotations array": array}
