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


def is_crowdflower(table: Table) -> bool:
    return _ITEM in table.names and not {_WORKER, "_trusted_judgments"}.isdisjoint(table.names)


def read_crowdflower(tables: Sequence[Table], options: Options) -> list[Answers]:
    if _WORKER not in tables[0].names and options.annotator is None:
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
        if f"{name}_gold" in table.names
        and names.REMARKS.isdisjoint(names.words_of(name))
        and not is_blank(table.columns[place]).all()
        and not is_free_text(table.columns[place])
    ]
    return read_long(tables, options, questions)


def _without_marks(table: Table, options: Options) -> Table:
    """_golden marks a test question and is not its answer, so it goes with the other marks."""
    if "_tainted" in table.names:
        tainted = is_among(table.columns[table.names.index("_tainted")], ["true", "1"])
        table = leave_out(table, tainted, "tainted judgement")
    given = {options.item, options.annotator, options.label, options.question, "_created_at"}
    wanted = {table.find(name) for name in given if name}
    if any(str(name).isdecimal() for name in given):  # Columns keep their numbers.
        names_ = ["" if name == "_golden" else name for name in table.names]
        return replace(table, frame=table.frame.set_axis(names_, axis=1))
    kept = [p for p, name in enumerate(table.names) if p in wanted or not name.startswith("_")]
    return replace(table, frame=table.frame.iloc[:, kept])
