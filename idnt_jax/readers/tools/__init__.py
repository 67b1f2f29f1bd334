"""Each labelling tool's export, as its maker defines it.

A tool's adapter gives tables with a row for each piece of work, whose columns bear marks: "input"
and "field" for the item's own, "id", "task", "annotator", "time", "answer", "gold", and "own" for
the tool's bookkeeping. A new tool is an adapter, a row below, and a name in FORMATS.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from idnt_jax.errors import InputError
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.tools import label_studio, marked_tables, mturk, prodigy, responses


class Tool(NamedTuple):
    fits: Callable[[Table], bool]
    adapt: Callable[[Table], list[Table]]

    def tables(self, table: Table) -> list[Table]:
        try:
            tables = self.adapt(table)
        except (AttributeError, IndexError, KeyError, TypeError) as error:
            raise InputError(f"{table.source} is not as its tool saves it ({error!r}).") from None
        if not any(map(len, tables)):
            notes = dict.fromkeys(note for own in tables for note in own.notes)
            raise NoWorkError(" ".join([f"{table.source} holds no annotations.", *notes]))
        return tables


class NoWorkError(InputError):
    """All of an export's work was left out. Other files may still have some."""


#: The first that fits is taken.
TOOLS = {
    "label-studio": Tool(label_studio.fits, label_studio.adapt),
    "prodigy": Tool(prodigy.fits, prodigy.adapt),
    "potato": Tool(responses.is_potato, responses.potato),
    "mturk": Tool(mturk.fits, mturk.adapt),
    "toloka": Tool(marked_tables.is_toloka, marked_tables.toloka),
    "argilla": Tool(responses.is_argilla, responses.argilla),
    "crowdflower": Tool(marked_tables.is_crowdflower, marked_tables.crowdflower),
    "qualtrics": Tool(marked_tables.is_qualtrics, marked_tables.qualtrics),
    "zooniverse": Tool(responses.is_zooniverse, responses.zooniverse),
    "rayyan": Tool(responses.is_rayyan, responses.rayyan),
    "sagemaker": Tool(marked_tables.is_sagemaker, marked_tables.sagemaker),
    "redcap": Tool(marked_tables.is_redcap, marked_tables.redcap),
}


def tool_of(table: Table, asked: str | None) -> str | None:
    if asked is not None:
        return asked if asked in TOOLS else None
    return next((name for name, tool in TOOLS.items() if tool.fits(table)), None)
