"""JSON and JSON Lines, as a list of objects and as a table."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import ANNOTATOR, best_matches, count_known
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, value_text
from idnt_jax.readers.tables.exact import read_decimal, read_integer
from idnt_jax.readers.tables.table import Table

Record = dict[str, Any]

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


@dataclass(frozen=True, eq=False)
class Records:
    source: str
    objects: list[Record]
    #: The line of each object in JSON Lines; its place, from 1, in JSON.
    numbers: np.ndarray
    notes: tuple[str, ...] = ()


def looks_like_json(text: str) -> bool:
    return bool(
        re.match(r"""(\s*//.*\n)*\s*(\{\s*["}'/]|\[\s*(//|[\[\]{"]|-?\d[\d.]*\s*,))""", text)
    )


def read_records(text: str, source: str, options: Options) -> Records:
    if re.search(r"//(?<![:/\w]//)", text):  # Comments, as opposed to addresses.
        text = re.sub(r'("(?:[^"\\]++|\\.)*+")|//[^\r\n]*', r"\1", text)
    limits.check_limit(_depth(text), limits.MAX_JSON_DEPTH, "levels of JSON nesting", source)
    values, lines = _parse(text.replace("\r\n", "\n").replace("\r", "\n"), source, options)
    if len(values) == 1:
        values = _rows_of(values[0])
        lines = list(range(1, len(values) + 1))
    limits.check_limit(len(values), limits.MAX_ROWS, "rows", source)
    if not values:
        raise InputError(f"{source} is empty.")
    for value, line in zip(values, lines, strict=True):
        if not isinstance(value, dict):
            raise InputError(f"{source}, row {line}: expected a JSON object with named fields.")
    return Records(source, values, np.array(lines))


def _depth(text: str) -> int:
    """The deepest nesting, found without recursion so that no file can exhaust the stack."""
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b""), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(quotes) | quotes)]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _parse(text: str, source: str, options: Options) -> tuple[list[Any], list[int]]:
    """The whole document or, in JSON Lines, each line's value, with the lines' numbers."""
    # Only the annotations' cells are exported, and features have too many numbers to check each.
    decimals = read_decimal if options.content == "annotations" else float
    decoder = json.JSONDecoder(strict=False, parse_int=read_integer, parse_float=decimals)
    is_lines = re.match(r"\s*\{.*\}\s*\n\s*[\[{]", text)
    values, lines = [], []
    for line, part in enumerate(text.split("\n") if is_lines else [text], 1):
        if part and not part.isspace():
            try:
                values.append(decoder.decode(part))
            except json.JSONDecodeError as error:
                where = f"{source}, line {line + error.lineno - 1}, character {error.colno}"
                raise InputError(f"{where}: this is not valid JSON ({error.msg}).") from None
            lines.append(line)
    return values, lines


def _is_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _rows_of(document: Any) -> list[Any]:
    """The rows of a whole JSON document, in the shapes that scripts and pandas write."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or not document:
        return []
    if {"data", "annotations"} <= set(document) or {"task", "result"} <= set(document):
        return [document]  # Label Studio, saving to cloud storage.
    if "instance_id_to_label_to_value" in document:
        return [document]  # Potato.
    if {"columns", "data"} <= set(document) <= {"columns", "data", "index"}:
        return [dict(zip(map(str, document["columns"]), r, strict=False)) for r in document["data"]]
    values = list(document.values())
    tables = [value for value in values if _is_objects(value)]
    if count_known(document) < 2:
        if len(tables) == 1:
            return tables[0]
        return [
            {"item": item, **(value if isinstance(value, dict) else {"value": value})}
            for item, value in document.items()
        ]
    if all(isinstance(value, dict) for value in values):
        return [{name: cells.get(row) for name, cells in document.items()} for row in values[0]]
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def as_given(objects: list[Record]) -> pd.DataFrame:
    """A column for each key, whose cells are the objects' own values, or NaN where it is absent."""
    try:
        return pd.DataFrame(objects, dtype=object)
    except UnicodeEncodeError:  # Half of an emoji in a key.
        return as_given([{value_text(key): cell for key, cell in own.items()} for own in objects])


def flattened(objects: list[Record], given: pd.DataFrame | None = None) -> pd.DataFrame:
    """{'meta': {'id': 1}} has the column 'meta.id'. `given` spares a call of `as_given`."""
    frame = as_given(objects) if given is None else given
    try:
        if not any(dict in set(map(type, column.to_numpy())) for _, column in frame.items()):
            return frame.infer_objects()  # Much faster, where nothing is nested.
        return pd.json_normalize(objects)
    except UnicodeEncodeError:  # Half of an emoji, where a text was cut short.
        return pd.json_normalize(json.loads(value_text(objects)))


def text_columns(objects: list[Record], given: pd.DataFrame | None = None) -> dict[str, pd.Series]:
    """Each field of the objects, nested ones included, as a column of text."""
    return {str(name): as_text(column) for name, column in flattened(objects, given).items()}


def _one_row_per_answer(records: Records) -> tuple[list[Record], np.ndarray]:
    """Spread out items that each hold a list of {annotator, label} objects."""
    if list not in set(map(type, chain.from_iterable(map(dict.values, records.objects)))):
        return records.objects, records.numbers
    lists = (
        key
        for record in records.objects
        for key, value in record.items()
        if type(value) is list and _is_objects(value) and best_matches(list(value[0]), ANNOTATOR)
    )
    if (field := next(lists, None)) is None:
        return records.objects, records.numbers
    rows, numbers = [], []
    for record, number in zip(records.objects, records.numbers, strict=True):
        shared = {key: value for key, value in record.items() if key != field}
        for answer in record[field] if _is_objects(record.get(field)) else ():
            if not isinstance(answer, dict):
                raise InputError(f"{records.source}, row {number}: expected objects in '{field}'.")
            rows.append({**shared, **answer, **({"id": shared["id"]} if "id" in shared else {})})
            numbers.append(number)
    return rows, np.array(numbers)


def as_table(records: Records) -> Table:
    rows, numbers = _one_row_per_answer(records)
    n_fields = len(set(chain.from_iterable(rows)))
    limits.check_table_size(len(rows), n_fields, records.source)
    given = as_given(rows).set_axis(pd.Index(numbers))
    frame = flattened(rows, given).set_axis(given.index)
    return Table(records.source, frame, records.notes, nested=True, originals=given, kind="json")
