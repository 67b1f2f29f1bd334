"""The full report of CrowdFlower, later Figure Eight and Appen: a long table with its own marks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from idnt_jax.errors import InputError
from idnt_jax.readers import names
from idnt_jax.readers.layouts.answers import Answers, is_free_text, leave_out
from idnt_jax.readers.layouts.long.reading import read_long
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import is_among, is_blank
from idnt_jax.readers.tables.table import Table

_ITEM, _WORKER = "_unit_id", "_worker_id"
_MARKS = ("_tainted", "_golden", "_trust", "_missed", "_channel", "_trusted_judgments")


def is_crowdflower(table: Table) -> bool:
    """A spreadsheet or a script may have respelled the headings."""
    marked = any(table.find(name) is not None for name in _MARKS)
    return table.find(_ITEM) is not None and (marked or {_ITEM, _WORKER} <= set(table.names))


def read_crowdflower(tables: Sequence[Table], options: Options) -> list[Answers]:
    if tables[0].find(_WORKER) is None and options.annotator is None:
        raise InputError(
            f"{tables[0].source} is an aggregated report, which does not say who gave which "
            "label. Download the full report."
        )
    options = replace(options, item=options.item or _ITEM, annotator=options.annotator or _WORKER)
    tables = [_without_marks(table, options) for table in tables]
    table = tables[0]
    # The report gives each question a column for its right answers, even if that stays empty.
    questions = [
        place
        for place, name in enumerate(table.names)
        if f"{table.keys[place]}gold" in table.keys
        and names.REMARKS.isdisjoint(names.words_of(name))
        and not is_blank(table.columns[place]).all()
        and not is_free_text(table.columns[place])
    ]
    return read_long(tables, options, questions)


def _without_marks(table: Table, options: Options) -> Table:
    """_golden marks a test question and is not its answer, so it goes with the other marks."""
    if (place := table.find("_tainted")) is not None:
        table = leave_out(table, is_among(table.columns[place], ["true", "1"]), "tainted judgement")
    given = (options.item, options.annotator, options.label, options.question, "_created_at")
    wanted = {table.find(name) for name in given if name}
    marks = set(map(table.find, _MARKS))
    headings = [
        "" if place not in wanted and (place in marks or name.startswith("_")) else name
        for place, name in enumerate(table.names)
    ]
    return replace(table, frame=table.frame.set_axis(headings, axis=1))
