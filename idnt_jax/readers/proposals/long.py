"""A row for each annotation: which columns are the item, the annotator and the labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs, strays
from idnt_jax.readers.choice import Proposal
from idnt_jax.readers.proposals import details, ticks
from idnt_jax.readers.proposals.item_keys import find_items
from idnt_jax.readers.proposals.view import Rows, View, listing
from idnt_jax.readers.reading import Names
from idnt_jax.readers.tables.table import FILE, ROW

FORMATS = ("long", "one-hot")
#: Beyond so many columns, only those that the headings or the flags point to are tried.
_MOST_TRIED, _MOST_UNHEADED_ANNOTATORS = 40, 12


def propose(view: View) -> list[Proposal]:
    view = ticks.with_ticks_joined(view)
    given = [c for flag in ("item", "annotator", "label", "question") for c in view.named(flag)]
    if len(set(given)) < len(given):
        raise InputError("--item, --annotator, --label and --question must name different columns.")
    spare = view.besides(*given)
    headed = [c for c in spare[_MOST_TRIED:1000] if names.count_known([c.rpartition(".")[2]])]
    spare, found = spare[:_MOST_TRIED] + headed, list[Proposal]()
    for who in [view.named("annotator")] if view.options.annotator else _annotators(view, spare):
        if who[0].endswith(".#") and any(own.plausible for own in found):
            break  # A place in a list stands in for an annotator only if nothing else does.
        rest = [column for column in spare if column not in who]
        for item in find_items(view, who, rest):
            found += _proposals(view, item, who, [c for c in rest if c not in item])
    return found


def _annotators(view: View, spare: Sequence[str]) -> list[Names]:
    found = [column for column in spare if column in view.people]
    if not found:
        others = [c for c in spare if view[c].label < 2.5 and view[c].item < 3]
        found = [c for c in others if view[c].annotator] + [FILE] * view.among_files
        others = [c for c in others if c not in found and 1 < view[c].size < view.scattered.size]
        found += [c for c in others if not view[c].is_aside][:_MOST_UNHEADED_ANNOTATORS]
        found += [ROW] * bool(view.start.opened or view.start.stacked)
    kept, rows = list[str](), view.scattered
    # A worker's id and name are one candidate, and the fuller of the two stands for both.
    for column in sorted(found, key=lambda c: (c.endswith(".#"), MISSING in rows[c])):
        filled = rows[column] != MISSING
        twins = (signs.same_grouping(rows[column][filled], rows[c][filled]) for c in kept)
        if rows.size < 5 or not any(twins):
            kept.append(column)
    return [(column,) for column in kept]


def _proposals(view: View, item: Names, who: Names, spare: Sequence[str]) -> Iterator[Proposal]:
    rows, options = view.rows(item[0]), view.options
    unit, person = rows.key(*item, *view.named("question")), rows.key(*who)
    of_item = 3 if options.item else max(view[column].item for column in item)
    if of_item < 3 and not item[1:] and signs.is_counter(view.table[item[0]]):
        of_item = min(of_item, 1)
    of_who = 3 if options.annotator else view[who[0]].annotator
    given = [(view.named("label"), 3.0, True)] if options.label else None
    for labels, of_label, is_likely in given or _labels(view, rows, unit, person, spare):
        boxes = [c for own in labels for c in view.start.ticked.get(own, {"": own}).values()]
        roles = f"the annotator {listing(who)} and the label {listing(labels)}"
        yield Proposal(
            f"the item is {listing(item)}, {roles}",
            view.flags(item=item, annotator=who, label=boxes),
            boxes,
            of_item + of_who + of_label,
            [(unit, person, rows[label]) for label in labels],
            partial(details.complete, view, item, who, labels),
            is_unsure=not of_who and any(view[column].annotator for column in spare),
            needs_agreement=not (is_likely and (of_who or who[0].endswith(".#"))),
            literal=min(of_item, of_who, of_label) == 3,
        )


def _labels(
    view: View, rows: Rows, unit: np.ndarray, person: np.ndarray, spare: Sequence[str]
) -> Iterator[tuple[Names, float, bool]]:
    """Sets of columns, their headings' points, and whether they would do without agreement."""
    filled = [c for c in spare if view[c].label == 3 or (rows[c] != MISSING).any()]
    best = max((view[column].label for column in filled), default=0)
    headed = [column for column in filled if best and view[column].label == best]
    others = [c for c in filled if c not in headed and view[c].may_be_labels]
    found = _varying(rows, unit, person, headed, others)
    is_sure = best >= 2.5 and not found.keys().isdisjoint(headed)
    asked = {c for c, own in found.items() if own.clear or (own.likely and c in (headed or others))}
    if is_sure and not asked.isdisjoint(headed):
        asked &= {*headed}
    elif not headed:  # A question with little agreement shows by having another's classes.
        classes = {c: set(rows.cells(c).astype(str)) for c in found}
        asked |= {c for c in found if found[c].kappa > 0 and classes[c] in map(classes.get, asked)}
    if asked:
        yield tuple(c for c in filled if c in asked), max(view[c].label for c in asked), True
    for column in (column for column in headed if column not in asked):
        yield (column,), best if column in found or best >= 2.5 or not found else 0.5, True
    if not asked and not is_sure:
        rest = [column for column in filled if not view[column].is_aside]
        unheaded = [c for c in found if c not in headed] or ([] if headed else others or rest)
        for column in unheaded[:6]:
            yield (column,), view[column].label, len(unheaded) == 1 or bool(headed)


def _varying(
    rows: Rows, unit: np.ndarray, person: np.ndarray, headed: list[str], others: list[str]
) -> dict[str, signs.Agreement]:
    """The columns that vary within an item, and follow neither from the annotator nor another."""
    found: dict[str, signs.Agreement] = {}
    for column in (*headed, *others):
        causes = () if column in headed else (person, *(rows[other] for other in found))
        if all(signs.varies(rows[column], own) for own in (unit, *causes)):
            found[column] = signs.agreement(unit, rows[column])
    # Beside labels on which annotators do differ, a column with a few strays is the item's.
    close = [c for c in others if c in found and found[c].kappa > 0.8]
    steady = [column for column in close if strays.is_steady(rows.cells(column), unit)]
    rest = {column: own for column, own in found.items() if column not in steady}
    return rest if any(c in headed or own.likely for c, own in rest.items()) else found
