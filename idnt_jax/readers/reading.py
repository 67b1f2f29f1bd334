"""A Reading: all that there is to say about how one table is read."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, get_args, get_origin, get_type_hints

from idnt_jax.errors import InputError
from idnt_jax.readers import FORMATS
from idnt_jax.readers.options import Options
from idnt_jax.readers.times import ORDERS
from idnt_jax.wording import examples, shown

ROLES = ("item", "annotator", "label", "question", "time")
#: In `Reading.tags`, it stands for every question.
EVERY = "*"
_VERSION = 1
Names = tuple[str, ...]
#: For each new column: the old columns that it is made of, each under its own name.
Series = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Reading:
    """The fields are in the order in which they are applied. docs/inputs.md describes each."""

    format: str = "long"
    #: The headings of the table that it was made for, and the flags that it was made with.
    columns: Names = ()
    flags: dict[str, Any] = field(default_factory=dict)
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    opened: Names = ()
    #: For a column, the cells that mark a row to leave out.
    rows_left_out: dict[str, Names] = field(default_factory=dict)
    stacked: Series = field(default_factory=dict)
    split: dict[str, str] = field(default_factory=dict)
    ticked: Series = field(default_factory=dict)
    #: The left side's columns, each with the right side's. The first two name what is compared.
    sides: dict[str, str] = field(default_factory=dict)
    #: For a label, "left", "right" or "tie".
    wins: dict[str, str] = field(default_factory=dict)
    item: Names = ()
    annotator: Names = ()
    label: Names = ()
    question: Names = ()
    time: Names = ()
    gold: dict[str, str] = field(default_factory=dict)
    #: For "item" or "annotator", a regular expression for what is no part of the id.
    trim: dict[str, str] = field(default_factory=dict)
    #: Each of these two holds the reason. Any other column may describe the items.
    left_out: dict[str, str] = field(default_factory=dict)
    not_annotators: dict[str, str] = field(default_factory=dict)
    missing: Names | None = None
    tags: dict[str, str] = field(default_factory=dict)
    exact_labels: bool = False
    dates: str | None = None
    notes: Names = ()

    def noting(self, *sentences: str, **changes: Any) -> Reading:
        return replace(self, notes=(*self.notes, *sentences), **changes)

    @property
    def stacked_columns(self) -> list[str]:
        return [column for own in self.stacked.values() for column in own.values()]

    def without(self, people: dict[str, str]) -> Reading:
        """Without these annotators, each for a reason."""
        stacked = self.stacked
        if self.format == "wide":  # Their columns go, so that a mean's type spreads to no other.
            stacked = {q: {k: own[k] for k in own if k not in people} for q, own in stacked.items()}
        return replace(self, stacked=stacked, not_annotators=self.not_annotators | people)

    def roles(self) -> dict[str, str]:
        """What becomes of each column."""
        roles = dict.fromkeys(self.columns, "other")
        roles |= dict.fromkeys(self.opened, "opened")
        roles |= dict.fromkeys(self.rows_left_out, "marks rows to leave out")
        roles |= {column: f"left out: {why}" for column, why in self.left_out.items()}
        roles |= dict.fromkeys(self.gold.values(), "gold")
        roles |= {column: role for role in ROLES for column in getattr(self, role)}
        for left, right in self.sides.items():
            roles |= {left: "left side", right: "right side"}
        for whole, parts in (self.ticked | self.stacked).items():
            roles |= dict.fromkeys(parts.values(), roles.pop(whole, "other"))
        return roles


def to_json(readings: Sequence[Reading]) -> str:
    document = {"format_version": _VERSION, "tables": list(map(asdict, readings))}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def from_json(text: str | bytes, source: str) -> list[Reading]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from None
    tables = document.get("tables") if isinstance(document, dict) else None
    if not tables or not _conforms(tables, tuple[dict[str, Any], ...]):
        raise InputError(f"{source} is not a reading, such as --save-reading writes.")
    if document.get("format_version") != _VERSION:
        raise InputError(f"{source} was saved by a later version of idnt-jax. Upgrade it.")
    return [_checked(table, source) for table in tables]


def _checked(given: dict[str, Any], source: str) -> Reading:
    hints = get_type_hints(Reading)
    for name, value in given.items():
        if name not in hints:
            raise InputError(
                f"{source}: a reading has no {shown(name)}, only {examples(hints, 30)}."
            )
        if not _conforms(value, hints[name]):
            raise InputError(f"{source}: {shown(name)} cannot be {shown(json.dumps(value))}.")
    fields: dict[str, Any] = {n: tuple(v) if isinstance(v, list) else v for n, v in given.items()}
    reading = Reading(**fields)
    flags = get_type_hints(Options)
    faults = {
        "format": reading.format not in FORMATS,
        "flags": not all(n in flags and _conforms(v, flags[n]) for n, v in reading.flags.items()),
        "header_row": (reading.header_row or 0) < 0,
        "stacked": not all(reading.stacked.values()),
        "ticked": not all(reading.ticked.values()),
        "dates": reading.dates not in (None, *ORDERS),
    }
    for name in filter(faults.get, faults):
        raise InputError(f"{source}: {shown(name)} cannot be {shown(json.dumps(given[name]))}.")
    try:
        list(map(re.compile, reading.trim.values()))
    except re.error as error:
        raise InputError(f"{source}: 'trim' holds no regular expression ({error}).") from None
    return reading


def _conforms(value: Any, hint: Any) -> bool:
    kind, parts = get_origin(hint), get_args(hint)
    if kind is None:
        return hint is Any or type(value) is hint
    if kind is tuple:
        return isinstance(value, list) and all(_conforms(own, parts[0]) for own in value)
    if kind is dict:
        return isinstance(value, dict) and all(_conforms(own, parts[1]) for own in value.values())
    return any(_conforms(value, part) for part in parts)
