"""JSON and JSON Lines, as a list of objects and as a table."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import ANNOTATOR, best_matches, count_known
from idnt_jax.readers.tables.cells import Cells, as_cells, value_text
from idnt_jax.readers.tables.table import Table, from_columns

Record = dict[str, Any]

_COMMENTS = rb"(?:\s*//[^\r\n]*[\r\n])*"
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


@dataclass(frozen=True, eq=False)
class Records:
    source: str
    objects: list[Record]
    #: The line of each object in JSON Lines; its place, from 1, in JSON.
    numbers: np.ndarray
    notes: tuple[str, ...] = ()


def looks_like_json(data: bytes) -> bool:
    return bool(re.match(_COMMENTS + rb'\s*(\{\s*["}\']|\[\s*([\[\]{"]|-?\d[\d.]*\s*,))', data))


def read_records(data: bytes, source: str) -> Records:
    limits.check_limit(_depth(data), limits.MAX_JSON_DEPTH, "levels of JSON nesting", source)
    text = data.decode()
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    values, lines = _parse(text, source)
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


def _depth(data: bytes) -> int:
    """The deepest nesting, found without recursion so that no file can exhaust the stack."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b""), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(quotes) | quotes)]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _parse(text: str, source: str) -> tuple[list[Any], list[int]]:
    """Every top-level value, and the line on which it starts."""
    decode, gap = json.JSONDecoder(strict=False).raw_decode, re.compile(r"(?:\s+|//.*)*")
    values, lines, line, start, end = [], [], 1, 0, 0
    while (position := gap.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", start, position)
        start = position
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            line, cause = getattr(error, "lineno", line), getattr(error, "msg", error)
            where = f"{source}, line {line}, character {getattr(error, 'colno', 1)}"
            raise InputError(f"{where}: this is not valid JSON ({cause}).") from None
        values.append(value)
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


def text_columns(objects: Sequence[Record]) -> dict[str, Cells]:
    """Each field of the objects, nested ones included, as a column of text."""
    rows = [flatten(record) for record in objects]
    return {name: as_cells([value_text(row.get(name)) for row in rows]) for name in fields(rows)}


def fields(objects: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(name for record in objects for name in record))


def flatten(record: Record, prefix: str = "") -> Record:
    """{'meta': {'id': 1}} as {'meta.id': 1}. pandas.json_normalize would round long ids."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def _one_row_per_answer(records: Records) -> tuple[list[Record], np.ndarray]:
    """Spread out items that each hold a list of {annotator, label} objects."""
    lists = (
        key
        for record in records.objects[:100]
        for key, value in record.items()
        if _is_objects(value) and best_matches(list(value[0]), ANNOTATOR)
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
    if any(isinstance(value, dict) for row in rows for value in row.values()):
        rows = [flatten(row) for row in rows]
    names = fields(rows)
    limits.check_table_size(len(rows), len(names), records.source)
    columns = [(name, as_cells([row.get(name) for row in rows])) for name in names]
    table = from_columns(records.source, columns)
    return replace(table, rows=numbers, notes=records.notes) if columns else table
