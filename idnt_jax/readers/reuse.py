"""Readings that exist already: those of --reading, and those of an earlier run."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from idnt_jax.errors import InputError
from idnt_jax.readers.applying import apply, headings_of, unfolded
from idnt_jax.readers.options import SHAPING, Options
from idnt_jax.readers.proposals.item_rows import find_footer
from idnt_jax.readers.reading import EVERY, Reading
from idnt_jax.readers.tables.table import Dialect, NoColumnError, Table
from idnt_jax.readers.tools import tool_of
from idnt_jax.wording import examples


def for_opening(options: Options, saved: Sequence[Reading], earlier: Sequence[Reading]) -> Options:
    """An earlier run lends only what its user had to name: the rest may be saved otherwise now."""
    for name in (name for name in Dialect._fields if getattr(options, name) is None):
        said = [getattr(own, name) for own in saved] or [own.flags.get(name) for own in earlier]
        options = options.plus({name: said[0]} if said and said == said[:1] * len(said) else {})
    for own in saved or earlier:
        options = options.plus({"ignore": own.flags.get("ignore", ())})
    return options


def saved_for(table: Table, saved: Sequence[Reading], options: Options) -> Reading:
    """The one that knows most of the table's columns."""
    if options.label is not None:
        raise table.lacks(options.label, "--label")
    for name in options.given.keys() & SHAPING:
        raise InputError(f"--reading says what --{name} would. Edit the reading instead.")
    tool = tool_of(table, None)
    fitting = [own for own in saved if tool_of(table, own.format) == tool] or saved
    reading = max(fitting, key=lambda own: len({*own.columns} & {*headings_of(table, own.format)}))
    known = reading.roles()
    new = [name for name in headings_of(table, reading.format) if name not in known]
    if not new or not reading.columns:
        return reading
    if reading.stacked:  # They may well be annotators or items.
        raise InputError(f"{table.source}: the reading lacks {examples(new)}. Add them to it.")
    return reading.noting(f"left out {examples(new)}, which the reading does not know.")


def earlier_for(table: Table, earlier: Sequence[Reading], options: Options) -> Reading | None:
    """One for the same columns, unless a flag now says otherwise."""
    given = {name: value for name, value in options.given.items() if name in SHAPING}
    for reading in earlier:
        if any(reading.flags.get(name) != value for name, value in given.items()):
            continue
        format = reading.flags.get("format")
        if {*reading.columns} != {*headings_of(table, tool_of(table, format) or "long")}:
            continue
        with suppress(NoColumnError):  # Its JSON may nest otherwise.
            apply(reading, table)
            if reading.format == "wide":  # Closing rows belong to one table alone.
                (whole,) = unfolded(table, "wide", reading.opened)
                footer = find_footer(whole, reading.item[0], reading.stacked_columns)
                reading = replace(reading, rows_left_out=footer)
            return replace(reading, **table.dialect._asdict())
    return None


def with_flags(reading: Reading, options: Options) -> Reading:
    """The flags that bear on the labels' cells simply set their fields."""
    names = options.given.keys() & {"missing", "exact_labels", "dates"}
    fields: dict[str, Any] = {name: getattr(options, name) for name in names}
    return replace(
        reading, **fields, tags=reading.tags if options.tags is None else {EVERY: options.tags}
    )
