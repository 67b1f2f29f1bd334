"""A survey from Qualtrics, which puts each question's text and id in rows under the header."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts.answers import Answers, leave_out
from idnt_jax.readers.layouts.wide.cells import Cells
from idnt_jax.readers.layouts.wide.survey import read_survey
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import is_among, value_text
from idnt_jax.readers.tables.table import Table

_OWN_COLUMNS = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|response(id|set)"
    r"|recipient.*|external(data)?reference|location.*|distributionchannel|userlanguage"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount)"
)
#: Previews, tests and spam, as words and as the numbers that stand for them.
_NOT_REAL = ("survey preview", "survey test", "spam", "1", "2", "8", "9", "12", "17")


def is_qualtrics(table: Table) -> bool:
    own = sum(bool(_OWN_COLUMNS.fullmatch(key)) for key in table.keys)
    marked = value_text(table.columns[0].iloc[min(1, len(table) - 1)]).startswith('{"ImportId"')
    return marked or (own >= 4 and "responseid" in table.keys)


def read_qualtrics(table: Table, options: Options) -> list[Answers]:
    top = [list(map(value_text, row)) for row in table.frame[:2].to_numpy().tolist()]
    marks = [any(cell.startswith('{"ImportId"') for cell in row) for row in top]
    people = (
        table.require(options.annotator, "--annotator")
        if options.annotator
        else table.find("ResponseId")
    )
    worded = not marks[0] and (marks[-1] or (people is not None and " " in top[0][people]))
    wording = dict(enumerate(top[0])) if worded else None
    table = table.without_rows(np.arange(len(table)) < worded + sum(marks))
    if (status := table.find("Status")) is not None:
        unreal = is_among(table.columns[status], _NOT_REAL)
        table = leave_out(table, unreal, "preview, test or spam response")
    places = [
        p for p, key in enumerate(table.keys) if p != people and not _OWN_COLUMNS.fullmatch(key)
    ]
    if not places or not len(table):
        raise InputError(" ".join([f"{table.source} holds no annotations.", *table.notes]))
    options = options if people is None else replace(options, annotator=table.flag_for(people))
    return read_survey(Cells(table, places), None, options, wording)
