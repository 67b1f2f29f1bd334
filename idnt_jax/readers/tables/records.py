"""JSON and JSON Lines, as a table with a column for each of the objects' own keys."""

from __future__ import annotations

import json
import re
from typing import Any

from idnt_jax.errors import InputError
from idnt_jax.readers.names import count_known
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.exact import read_decimal, read_integer
from idnt_jax.readers.tables.nesting import columns_of
from idnt_jax.readers.tables.table import Dialect, Table, origins_of
from idnt_jax.wording import examples, shown

#: The keys of a document that is one record of Label Studio's or Potato's.
_ONE_RECORD = ({"data", "annotations"}, {"task", "result"}, {"instance_id_to_label_to_value"})


def looks_like_json(text: str) -> bool:
    return bool(re.match(r"""\s*(//|\{\s*["}']|\[\s*([\[\]{"]|-?\d[\d.]*\s*,))""", text))


def read_records(text: str, source: str, options: Options) -> Table:
    values, lines = _parse(text.replace("\r\n", "\n").replace("\r", "\n"), source, options)
    part, notes = None, []
    if len(values) == 1:
        document = values[0]
        if others := _other_lists(document, options):
            part = next(key for key in document if _is_objects(document[key]) and key not in others)
            notes = [f"read the list {shown(part)}, not {examples(others)} (--sheet)."]
        values = document[part] if part else _rows_of(document, options)
        lines = list(range(1, len(values) + 1))
    if not values:
        raise InputError(f"{source} is empty.")
    for value, line in zip(values, lines, strict=True):
        if not isinstance(value, dict):
            raise InputError(f"{source}, row {line}: expected a JSON object with named fields.")
    table = Table(source, [], [], origins_of(lines), kind="json", dialect=Dialect(sheet=part))
    return table.with_columns(columns_of(values)).noting(*notes)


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
            except RecursionError:
                raise InputError(f"{source}, line {line}: this JSON nests too deep.") from None
            lines.append(line)
    return values, lines


def _is_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_one_record(document: dict[str, Any]) -> bool:
    return any(keys <= document.keys() for keys in _ONE_RECORD)


def _other_lists(document: Any, options: Options) -> list[str]:
    """The lists that hold other things than the longest does, as a workbook's sheets may."""
    if not isinstance(document, dict) or _is_one_record(document):
        return []
    lists = {key: value for key, value in document.items() if _is_objects(value)}
    main = max(lists, key=lambda key: (key == options.sheet, len(lists[key])), default="")
    alike = all(2 * len(own[0].keys() & lists[main][0]) > len(own[0]) for own in lists.values())
    return [key for key in lists if key != main and (not alike or main == options.sheet)]


def _rows_of(document: Any, options: Options) -> list[Any]:
    """The rows of a whole JSON document, in the shapes that scripts and pandas write."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else []
    if _is_one_record(document):
        return [document]
    if {"columns", "data"} <= set(document) <= {"columns", "data", "index"}:
        return [dict(zip(map(str, document["columns"]), r, strict=False)) for r in document["data"]]
    values = list(document.values())
    if count_known(document) > 1:
        if all(isinstance(value, dict) for value in values):
            return [{name: own.get(row) for name, own in document.items()} for row in values[0]]
        if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        return [document]
    if len(lists := list(filter(_is_objects, values))) == 1:
        return list(lists[0])
    # A wrapper, such as {"version": 2, "data": {…}}, has one value that holds nearly everything.
    sizes = sorted(len(value) if isinstance(value, dict) else 1 for value in values)
    if sizes[-1] > 5 * sum(sizes[:-1]) + 5:
        wrapped = max((value for value in values if isinstance(value, dict)), key=len)
        if all(isinstance(value, dict | list) for value in wrapped.values()):
            return _rows_of(wrapped, options)
    # Among annotations the keys may be annotators as well as items, so they get no heading.
    key = "" if options.content == "annotations" else "item"
    return [
        {key: name, **(value if isinstance(value, dict) else {"value": value})}
        for name, value in document.items()
    ]
