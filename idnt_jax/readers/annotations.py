"""Read a user's annotations, from files or from memory, into a Crowd."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import FORMATS
from idnt_jax.readers.answers import UNNAMED
from idnt_jax.readers.options import REPEATABLE, Options
from idnt_jax.readers.questions import only_question
from idnt_jax.readers.reader import Reader
from idnt_jax.readers.reading import from_json
from idnt_jax.readers.tables.columns import value_text
from idnt_jax.readers.tables.loading import as_path
from idnt_jax.readers.tables.unpacking import read_bytes
from idnt_jax.readers.times import ORDERS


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
    ignore: str | Iterable[str] | None = None,
    keep: str | Iterable[str] | None = None,
    sides: str | None = None,
    wins: str | None = None,
    dates: str | None = None,
    header_row: int | None = None,
    reading: str | os.PathLike[str] | None = None,
) -> Crowd:
    """Read who gave which label to which item. Whatever is not given is detected.

    Args:
        source: A file, a folder or a list of them; a long or wide DataFrame; or an array
            [items, annotators] with -1 or NaN for no answer. A Crowd is returned as it is.
        format: A layout such as "long" or "wide", or a tool such as "mturk" or "label-studio".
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
        ignore: Columns, annotators or files to leave out.
        keep: Columns or annotators to keep, though they look computed or like something else.
        sides: For preferences, the columns of the two sides: "left,right". "" says there are none.
        wins: The labels that mean the left side, the right side and a tie: "0,1,2".
        dates: "dmy" or "mdy", the order of day and month.
        header_row: The row of the headings, from 1. 0 says that there are none.
        reading: A saved reading.json, which is applied as it stands.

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
    given = dict(locals())
    if isinstance(given.pop("source"), Crowd):
        return source  # type: ignore[no-any-return]
    reader, options = _reader(source, given)
    return only_question(reader.read(options), reader.parts[0])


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
    return read_like(source, None, **reading)


def read_like(source: Any, earlier: str | None, **given: Any) -> dict[str, Crowd]:
    """As `read_questions`, but by an `earlier` run's reading.json where the columns match."""
    reader, options = _reader(source, given, earlier)
    return reader.read(options)


def _reader(
    source: Any, given: dict[str, Any], earlier: str | None = None
) -> tuple[Reader, Options]:
    given = {name: value for name, value in given.items() if value is not None}
    for name, known in (("format", FORMATS), ("dates", tuple(ORDERS))):
        if given.get(name, known[0]) not in known:
            raise InputError(f"Unknown {name} {given[name]!r}. Choose from {', '.join(known)}.")
    given |= {n: str(given[n]) for n in ("item", "annotator", "label", "question") if n in given}
    for name in given.keys() & REPEATABLE:
        several = isinstance(given[name], Iterable) and not isinstance(given[name], str)
        given[name] = tuple(map(value_text, given[name] if several else [given[name]]))
    if given.get("header_row", 0) < 0:
        raise InputError("--header-row is a row's number from 1, or 0 for none.")
    path = given.pop("reading", None)
    saved = from_json(read_bytes(as_path(path)), str(path)) if path else []
    before = from_json(earlier, "The run's reading.json") if earlier and not saved else []
    return Reader(source, saved, before), Options(**given)
