"""Numbered sets of columns, such as item1, answer1, item2, answer2 or worker_1, label_1."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from idnt_jax.readers import names
from idnt_jax.readers.choice import Proposal
from idnt_jax.readers.proposals import long
from idnt_jax.readers.proposals.view import View
from idnt_jax.readers.reading import Series
from idnt_jax.readers.reshaping import HEADING, stack

FORMATS = ("numbered",)


def numbered(columns: Iterable[str]) -> Series:
    """The columns such as text1 and text2, by their common name and their numbers."""
    series: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for column in columns:
        if found := re.fullmatch(r"(.*?)[ _.-]?(\d+)(\D*)", column):
            series[re.sub(r"[ _.-][A-Za-z]$", "", found[1] + found[3]).strip(" _.-") or "answer"][
                int(found[2])
            ] = column
    return {
        stem: {str(n): own[n] for n in sorted(own)} for stem, own in series.items() if len(own) > 1
    }


def propose(view: View) -> list[Proposal]:
    """One of the series has to name the items or the annotators. Otherwise the table is wide."""
    series = numbered(view.free)
    longest = max(series.values(), key=len, default={})
    series = {
        stem: own for stem, own in series.items() if 2 * len(own.keys() & longest) > len(longest)
    }
    if not 1 < len(series) <= 20:
        return []
    series = {names.free_name(stem, view.table.places): own for stem, own in series.items()}
    start = replace(view.start, format="numbered", stacked=series)
    stacked = view.of(stack(view.table, series).without([HEADING]), start)
    found = []
    for proposal in long.propose(stacked) if len(stacked.table) else ():
        item, who, label = (
            stacked.table.named(proposal.flags[role], role)
            for role in ("item", "annotator", "label")
        )
        if series.keys() & {*item, *who} and series.keys() >= set(label):
            proposal.flags = {"format": "numbered", **proposal.flags}
            proposal.meaning = f"each number is an answer, {proposal.meaning}"
            found.append(proposal)
    return found
