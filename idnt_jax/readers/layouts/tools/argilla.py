"""Argilla's records, nested or flattened, as `to_json`, `to_list` and `to_datasets` give them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers.labels import parse_literal
from idnt_jax.readers.layouts.answers import (
    About,
    Answers,
    Entry,
    from_entries,
    identify_items,
    span_error,
)
from idnt_jax.readers.names import free_name
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.records import as_given
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples

_NOT_INPUT = re.compile(
    r"(^|\.)(responses|suggestions?)(\.|$)|^vectors\.|^(responses|vectors|metadata)$"
)
_WRAPPER = r"^(fields|metadata)\."
_OWN_FIELDS = {"status", "_server_id", "inserted_at", "updated_at"}


def _questions(table: Table) -> dict[str, int]:
    flat = {
        n.removesuffix(".responses"): p
        for p, n in enumerate(table.names)
        if f"{n}.users" in table.names
    }
    nested = {
        n.partition(".")[2]: p for p, n in enumerate(table.names) if n.startswith("responses.")
    }
    return flat or nested


def is_argilla(table: Table) -> bool:
    flat = any(name.endswith(".responses.users") for name in table.names)
    nested = "_server_id" in table.names or any(name.startswith("fields.") for name in table.names)
    return flat or (nested and bool(_questions(table)))


def _lists(table: Table, name: str) -> list[Any]:
    place = table.find(name)
    cells = [""] * len(table) if place is None else table.text(place).tolist()
    return [parse_literal(text) or [] if text else [] for text in cells]


def _responses(table: Table, place: int) -> Iterator[tuple[int, Any, Any, Any]]:
    """The row, user, value and status of each response."""
    name = table.names[place]
    users, statuses = _lists(table, f"{name}.users"), _lists(table, f"{name}.status")
    for row, values in enumerate(_lists(table, name)):
        try:
            if users[row]:
                marks = statuses[row] or [None] * len(values)
                yield from ((row, *own) for own in zip(users[row], values, marks, strict=True))
            else:
                yield from ((row, r["user_id"], r["value"], r.get("status")) for r in values)
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{table.where(row, place)}: these are not Argilla's responses."
            ) from None


def read_argilla(table: Table, options: Options) -> list[Answers]:
    places = [place for place, name in enumerate(table.names) if _is_input(name)]
    inputs = {re.sub(_WRAPPER, "", table.names[p]): table.columns[p] for p in places}
    keys = {"id": inputs["id"]} if "id" in inputs and options.item is None else inputs
    ids, notes = identify_items(keys, table.source, options)
    entries, left_out, spans, items = [], Counter[str](), {}, ids.tolist()
    for question, place in _questions(table).items():
        for row, user, value, status in _responses(table, place):
            if status in ("draft", "discarded"):
                left_out[f"{status} response"] += 1
            elif isinstance(value, list) and any(isinstance(part, dict) for part in value):
                spans[question] = table.where(row)
            else:
                entries.append(Entry(table.rows[row], question, items[row], user, value))
    entries = [entry for entry in entries if entry.question not in spans]
    if spans and not entries:
        raise span_error(next(iter(spans.values())), examples(spans))
    table = table.noting(*(f"left out {counted(n, noun)}." for noun, n in left_out.items()))
    table = (
        table.noting(f"left out the spans and rankings of {examples(spans)}.") if spans else table
    )
    about = _unwrapped(About.of(table, ids, places, sure=True))
    return from_entries(table.source, entries, (*table.notes, *notes), about, options)


def _is_input(name: str) -> bool:
    return bool(name) and name not in _OWN_FIELDS and not _NOT_INPUT.search(name)


def _unwrapped(about: About) -> About:
    """Under the names that the user gave them, without Argilla's 'fields' and 'metadata'."""
    columns: dict[str, pd.Series] = {}
    for name, cells in about.columns.items():
        inner = {re.sub(_WRAPPER, "", name): cells} if _is_input(name) else {}
        if name in ("fields", "metadata") and about.kind == "json":
            inner = dict(as_given([own if isinstance(own, dict) else {} for own in cells]))
        for key, column in inner.items():
            columns[free_name(key, columns)] = column
    return replace(about, columns=columns)
