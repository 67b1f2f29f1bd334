"""A row for each item, with all of its votes in one cell: ["a", "b", "a"], or a/b/a."""

from __future__ import annotations

from itertools import chain

import numpy as np
import pandas as pd

from idnt_jax.readers import names, signs
from idnt_jax.readers.choice import Proposal, Votes
from idnt_jax.readers.proposals.cells import counts_error
from idnt_jax.readers.proposals.item_rows import find_ids
from idnt_jax.readers.proposals.view import Rows, View, listing
from idnt_jax.readers.reading import Reading
from idnt_jax.readers.reshaping import BRACKETS, HEADING, listed
from idnt_jax.readers.tables.columns import as_text, trimmed
from idnt_jax.readers.tables.nesting import places_within

FORMATS = ("lists",)
Lists = list[list[str]]


def propose(view: View) -> list[Proposal]:
    """Votes repeat within a cell and agree above chance. Tags and annotators never repeat."""
    rows, is_told = Rows(view.table, signs.spread(len(view.table), 300)), view.options.format
    given, people = view.named("label"), view.named("annotator")
    joiners = {c: j for c in (*view.free[:40], *given, *people) if (j := _joiner(rows.cells(c)))}
    lists = {column: listed(rows.cells(column), joiner) for column, joiner in joiners.items()}
    found = tuple(column for column in given or lists if column in lists)
    if not (given and (is_told or people)):
        found = tuple(c for c in found if _are_votes(c, lists[c], joiners[c]))
    if not found or not lists.keys() >= set(people):
        return []
    sizes = list(map(len, first := lists[found[0]]))
    others = sorted(
        (c for c in lists if c not in found), key=lambda c: not _is_plural(c, "annotator")
    )
    people = people or tuple(column for column in others if _are_names(lists[column], sizes))[:1]
    spare, classes = view.besides(*found, *people), {""}.union(*first)
    plain = [c for c in spare[:40] if not names.is_verdict(c) and view[c].label < 3]
    n_own = sum(set(trimmed(rows.cells(column))) <= classes for column in plain)
    if not (people or is_told) and (n_own >= max(sizes) or {*view.people} - lists.keys()):
        return []  # The cell only gathers votes that have a column each, or is one person's.
    item, are_counts = find_ids(view, spare), not is_told and _are_counts(first)

    def reading() -> Reading:
        if are_counts:
            raise counts_error(view.table, found, "lists")
        split = {column: joiners[column] for column in (*found, *people)}
        own = view.reading(format="lists", split=split, item=item, label=found)
        who = listing(people) or "nobody named, so each place in the list counts as an annotator"
        return own.noting(
            f"read the votes in {listing(found)}, by {who}.", annotator=people or (HEADING,)
        )

    of_label = 2.5 if given or any(_is_plural(column, "label") for column in found) else -1
    headings = view[item[0]].item + of_label + 3 * bool(people) - 3 * are_counts
    meaning, flags = f"{listing(found)} lists the votes", view.flags(format="lists", label=found)
    return [Proposal(meaning, flags, found, headings, [_votes(lists[c]) for c in found], reading)]


def _joiner(cells: pd.Series) -> str | None:
    texts = [text for text in trimmed(cells).tolist() if text]
    if texts and all(text[0] + text[-1] in ("[]", "()") for text in texts):
        return None if any("{" in text[:3] for text in texts) else BRACKETS
    return next((j for j in "|;,/\n " if sum(j in text for text in texts) > len(texts) / 2), None)


def _is_plural(column: str, role: str) -> bool:
    last = [word for word in names.words_of(column) if word not in ("id", "ids")][-1:]
    fewest = 0.5 if "".join(last).endswith("s") else 2.5
    return names.points(role, "".join(last).removesuffix("s")) >= fewest


def _votes(cells: Lists) -> Votes:
    sizes = np.array(list(map(len, cells)), int)
    labels = signs.codes_of(as_text(list(chain(*cells))))
    return np.repeat(np.arange(len(cells)), sizes), places_within(sizes), labels


def _are_names(cells: Lists, sizes: list[int]) -> bool:
    is_parallel = np.mean(np.equal(list(map(len, cells)), sizes)) > 0.9
    return bool(is_parallel) and all(len(set(cell)) == len(cell) for cell in cells[:50])


def _are_counts(cells: Lists) -> bool:
    numbers = signs.numbers_of(list(chain(*cells)))
    is_grid = len(set(map(len, cells))) == 1 and not np.isnan(numbers).any()
    return is_grid and signs.are_counts(numbers.reshape(len(cells), -1))


def _are_votes(column: str, cells: Lists, joiner: str) -> bool:
    (item, _, codes), sizes = _votes(cells), np.array(list(map(len, cells)))
    if not signs.n_repeats(item, codes) or names.is_circumstance(column):
        return False
    if signs.n_distinct(codes) > max(10, len(codes) / 3) or (joiner == " " and sizes.std() > 1):
        return False
    headed, agreement = _is_plural(column, "label"), signs.agreement(item, codes)
    if _are_counts(cells):
        return headed or "count" in column.lower()
    return agreement.likely or (headed and (agreement.kappa >= 0 or len(codes) < 50))
