"""Each layout and each tool proposes Readings of a table, and choice.py takes one.

A flag fixes a field of every proposal. review.py then looks at the answers that the Reading gives.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from idnt_jax.errors import InputError
from idnt_jax.readers.applying import headings_of, unfolded
from idnt_jax.readers.choice import Proposal, choose
from idnt_jax.readers.options import Options
from idnt_jax.readers.proposals import exports, lists, long, pairs, series, survey, wide
from idnt_jax.readers.proposals.view import View
from idnt_jax.readers.reading import Reading
from idnt_jax.readers.tables.nesting import nests
from idnt_jax.readers.tables.table import NoColumnError, Table
from idnt_jax.readers.tools import tool_of

_MOST_VIEWS = 30


def propose(table: Table, options: Options, among_files: bool) -> Reading:
    format = tool_of(table, options.format) or "long"
    tables = unfolded(table, format)
    start = Reading(format, headings_of(table, format), **table.dialect._asdict())
    if format != "long":
        return exports.propose([View(own, start, options, among_files) for own in tables])
    proposals, errors = list[Proposal](), list[InputError]()
    queue = [View(tables[0], start, options, among_files)]
    for view in islice(queue, _MOST_VIEWS):  # Each view adds those that open more of its JSON.
        path = "".join(view.start.opened[-1:])
        with suppress(NoColumnError):
            if options.format in (None, *long.FORMATS) and (preferences := pairs.propose(view)):
                return choose(preferences, view.table)
        for layout in (long, series, lists, wide, survey):
            try:
                found = layout.propose(view) if options.format in (None, *layout.FORMATS) else []
                proposals += [own for own in found if own.columns[0].startswith(path)]
            except NoColumnError as error:
                errors.insert(0, error)
            if len(proposals) == 1 and _is_beyond_doubt(proposals[0], view):
                return choose(proposals, view.table)
        for column in view.free[:200]:
            if column.startswith(path) and nests(view.table[column]):
                try:
                    queue += _opened(table, view, column)
                except InputError as error:
                    errors.append(error)
    if errors and not proposals:
        raise min(errors, key=lambda error: getattr(error, "flag", "") != "--label")
    return choose(proposals, tables[0])


def _is_beyond_doubt(proposal: Proposal, view: View) -> bool:
    """Whether headings name all three roles, and the labels agree or no other column is left."""
    return (
        proposal.headings >= 7
        and "format" not in proposal.flags
        and ((len(view.free) == 3 and proposal.literal) or proposal.agrees)
    )


def _opened(table: Table, view: View, column: str) -> list[View]:
    start = replace(view.start, opened=(*view.start.opened, column))
    return [view.of(own, start) for own in unfolded(table, "long", start.opened) if len(own)]
