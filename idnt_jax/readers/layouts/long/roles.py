"""Which column of a long table is the item, which the annotator, and which hold labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs, strays
from idnt_jax.readers.layouts.sample import Rows, Sample
from idnt_jax.readers.options import FILE, Options
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.times import is_time
from idnt_jax.wording import examples, shown

_VOCABULARIES = {"annotator": names.ANNOTATOR, "label": names.LABEL, "item": names.ITEM}
#: Beyond so many columns, only those that the headings or the flags point to are tried.
_MAX_TRIED = 40
_NOT_LABELS = names.BOOKKEEPING | names.GOLD | names.TRUTH


class UnknownColumnsError(InputError):
    """Neither the headings nor the data say what the columns are. Another layout may fit."""


@dataclass
class Roles:
    """The columns' places. A role lists several while unsettled, and none while unknown."""

    sample: Sample
    options: Options
    item: list[int] = field(default_factory=list)
    annotator: list[int] = field(default_factory=list)
    label: list[int] = field(default_factory=list)
    question: list[int] = field(default_factory=list)
    #: Whether the data has overruled the headings, or stood in for them.
    inferred: bool = False

    @property
    def table(self) -> Table:
        return self.sample.table

    @property
    def rows(self) -> Rows:
        return self.sample.of(self.item[0])

    @property
    def spare(self) -> list[int]:
        taken = {*self.item, *self.annotator, *self.label, *self.question}
        return [place for place in range(len(self.table.names)) if place not in taken]

    def flag(self, place: int) -> str:
        return FILE if place == self.sample.file else self.table.flag_for(place)

    def shown(self, place: int) -> str:
        return "the file" if place == self.sample.file else shown(self.table.names[place])

    def is_headed(self, place: int, vocabulary: names.Vocabulary) -> bool:
        return place != self.sample.file and any(self.table.keys[place] in v for v in vocabulary)

    def varies_within_items(self, place: int) -> bool:
        return signs.varies(self.rows[place], signs.together(*(self.rows[p] for p in self.item)))

    def may_be_labels(self, place: int) -> bool:
        """Whether a column has a few values that recur, and no heading that says otherwise."""
        name, codes = self.table.names[place], self.sample.scattered[place]
        if not name or self.table.keys[place] in _NOT_LABELS or names.is_circumstance(name):
            return False
        if not (names.GOLD | names.TRUTH | names.SUMMARIES).isdisjoint(names.words_of(name)):
            return False
        given = codes[codes != MISSING]
        few = 1 < signs.n_distinct(given) <= max(6, len(given) / 3)
        return few and not is_time(self.table, place)


def suggest(sample: Sample, options: Options, questions: Sequence[int] = ()) -> Roles:
    """What the flags and the headings say. `questions` are the columns that a tool marks so."""
    roles, table = Roles(sample, options), sample.table
    for role in ("item", "annotator", "label", "question"):
        if (name := getattr(options, role)) == FILE and sample.file is None:
            raise InputError(
                f"--{role} {FILE} needs several files or sheets with the same headings."
            )
        if name == FILE:
            setattr(roles, role, [sample.file])
        elif name:
            setattr(roles, role, table.require_all(name, f"--{role}"))
    given = [*roles.item, *roles.annotator, *roles.label, *roles.question]
    if len(set(given)) < len(given):
        raise InputError("--item, --annotator, --label and --question must name different columns.")
    if len(roles.annotator) > 1:
        raise InputError("To list a column for each annotator, pass --format wide as well.")
    roles.label = roles.label or list(questions)
    for role, vocabulary in _VOCABULARIES.items():
        if not getattr(roles, role):
            unused = set(roles.spare)
            free = [name if place in unused else "" for place, name in enumerate(table.names)]
            setattr(roles, role, names.best_matches(free, vocabulary))

    spare = [place for place in roles.spare if table.names[place]] or roles.spare
    if len(spare) == 1 and bool(roles.item) != bool(roles.label):
        if not roles.item:
            roles.item = spare
        elif roles.annotator:
            roles.label = spare
    return roles


def settle_item_and_annotator(roles: Roles) -> None:
    """Keep the suggested columns unless they lack a sign of a right reading that others have."""
    _narrow_suggestions(roles)
    options, file = roles.options, roles.sample.file
    first = None
    if roles.item and (options.item or len(roles.item) == 1) and len(roles.annotator) < 2:
        first = (roles.item[0], roles.annotator[0] if roles.annotator else file)
        if (not roles.spare and file is None) or (options.item and options.annotator):
            return _take(roles, first)
    open_annotator = not roles.annotator or (
        first is not None and not options.annotator and _is_property(roles, *first)
    )
    own = _best_agreement(roles, *first) if first else None
    if first and own and own.clear and first[1] is not None and not _is_property(roles, *first):
        return _take(roles, first)

    spare = roles.spare[:_MAX_TRIED]
    items = roles.item[:1] if options.item else [*roles.item, *spare]
    people = roles.annotator
    if open_annotator:
        people = [*([] if file is None else [file]), *(p for p in spare if roles.table.names[p])]
    rivals = _sound_readings(roles, items, people)
    if first and first[1] is not None and not _is_property(roles, *first):
        rivals = _against(roles, first, rivals)
    if len(rivals) == 1:
        roles.inferred = True
        return _take(roles, next(iter(rivals)))
    if rivals:
        raise _undecided(roles, list(rivals))
    if first:
        return _take(roles, first)
    for role in ("item", "annotator"):
        if len(places := getattr(roles, role)) > 1:
            raise UnknownColumnsError(
                f"{roles.table.source}: the {role} could be any of the columns "
                f"{examples((roles.table.names[p] for p in places), 6)}. Choose one with --{role}."
            )
    raise unknown_columns(roles)


def _take(roles: Roles, reading: tuple[int, int | None]) -> None:
    item, annotator = reading
    roles.item = roles.item if roles.options.item else [item]
    roles.annotator = [] if annotator is None else [annotator]


def _narrow_suggestions(roles: Roles) -> None:
    """Several columns may have a heading that suits a role."""
    if len(roles.item) > 1 and not roles.options.item:
        # Of 'id' and 'image_id', one numbers the rows and the other repeats with the items.
        repeating = [p for p in roles.item if signs.shared(roles.sample.of(p)[p])] or roles.item
        things = [p for p in repeating if roles.table.keys[p] not in names.QUESTION]
        few = all(
            signs.n_distinct(roles.sample.scattered[p]) < 20 for p in {*repeating} - {*things}
        )
        roles.item = things if things and few else repeating
    for places in (roles.annotator, [] if roles.options.item else roles.item):
        rows = roles.sample.scattered
        if all(signs.same_grouping(rows[places[0]], rows[other]) for other in places[1:]):
            del places[1:]


def _is_property(roles: Roles, item: int, annotator: int | None) -> bool:
    """Whether the 'annotator' goes with the item, as its author does, while its labels differ."""
    if annotator is None or not roles.is_headed(annotator, names.ANNOTATOR[-1:]):
        return False
    rows = roles.sample.of(item)
    differing = any(signs.varies(rows[p], rows[item]) for p in roles.label)
    return (
        differing
        and signs.shared(rows[item]) > 0.5
        and not signs.varies(rows[annotator], rows[item])
    )


def _best_agreement(roles: Roles, item: int, annotator: int | None) -> signs.Agreement:
    """Of the suggested labels and of those that vary, as any property of an item agrees too."""
    rows = roles.sample.of(item)
    found = [signs.agreement(rows[item], rows[p]) for p in roles.label]
    if not any(agreement.clear for agreement in found):
        others = (p for p in roles.spare[:_MAX_TRIED] if p not in (item, annotator))
        varying = (
            p for p in others if roles.may_be_labels(p) and signs.varies(rows[p], rows[item])
        )
        found += [signs.agreement(rows[item], rows[p]) for p in varying]
    return max(found, key=lambda agreement: agreement.z, default=signs.Agreement(0, 0, 0))


Readings = dict[tuple[int, Any], signs.Agreement]


def _sound_readings(roles: Roles, items: Sequence[int], people: Sequence[int]) -> Readings:
    """The pairs of item and annotator that have the signs, less those that another one beats."""
    scattered = roles.sample.scattered
    found: Readings = {}
    sizes = {place: signs.n_distinct(scattered[place]) for place in {*items, *people}}
    for item, annotator in product(items, people):
        if item == annotator or sizes[item] * sizes[annotator] < 0.9 * len(scattered[item]):
            continue
        rows = roles.sample.of(item)
        if signs.shared(rows[item]) < 0.25:
            continue
        named = annotator == roles.sample.file or annotator in roles.annotator
        sure = named and roles.is_headed(item, names.ITEM)
        once = not signs.n_repeats(rows[item], rows[annotator])
        if not (signs.crossed(rows[item], rows[annotator]) or (sure and once)):
            continue
        agreement = _best_agreement(roles, item, annotator)
        twin = any(
            signs.same_grouping(rows[item], rows[i])
            and signs.same_grouping(rows[annotator], rows[a])
            for i, a in found
        )
        if not twin and (
            agreement.likely or sure or (not roles.item and annotator in roles.annotator)
        ):
            found[item, annotator] = agreement
    best = max(found, key=lambda reading: found[reading].kappa, default=None)
    # An annotator's habits look like agreement too, so fewer items than people is no clear case.
    if best and (sizes[best[0]] >= sizes[best[1]] or (best[1], best[0]) not in found):
        found = {r: a for r, a in found.items() if not found[best].beats(a)}
    by_file = {r: a for r, a in found.items() if r[1] == roles.sample.file}
    return by_file or found


def _against(roles: Roles, first: tuple[int, int | None], rivals: Readings) -> Readings:
    """The rivals that put a suggested reading in doubt, with it unless they clearly beat it."""
    rows, own = roles.sample.of(first[0]), _best_agreement(roles, *first)
    rivals = {
        r: a for r, a in rivals.items() if not signs.same_grouping(rows[r[0]], rows[first[0]])
    }
    if signs.n_repeats(*(rows[p] for p in first if p is not None)) > len(rows[first[0]]) / 10:
        return {}  # Several rows for an item and an annotator: repeats.py looks into that.
    if signs.shared(rows[first[0]]) >= 0.25:
        rivals = {reading: a for reading, a in rivals.items() if a.clear and a.beats(own)}
        return {first: own} | rivals if rivals else {}
    counts = signs.is_counter(roles.table.columns[first[0]])
    if roles.is_headed(first[0], names.ITEM[:1]):  # Items with one label each are common.
        rivals = {
            r: a
            for r, a in rivals.items()
            if a.clear and (counts or roles.is_headed(r[0], names.ITEM))
        }
        return {first: own} | rivals if rivals else {}
    clear = {r: a for r, a in rivals.items() if a.clear and roles.is_headed(r[0], names.ITEM)}
    return clear if clear and counts else {first: own} | rivals if rivals else {}


def _undecided(roles: Roles, readings: Sequence[tuple[int, int | None]]) -> InputError:
    choices = {}
    for item, annotator in readings[:4]:
        assert annotator is not None
        meaning = f"{roles.shown(item)} is the item and {roles.shown(annotator)} the annotator"
        choices[meaning] = {"item": roles.flag(item), "annotator": roles.flag(annotator)}
    return signs.undecided(roles.table.source, choices)


def settle_labels(roles: Roles) -> None:
    """Keep a suggested label unless it lacks a sign that another column has."""
    if roles.options.label or (len(roles.label) == 1 and not roles.spare):
        return
    rows = roles.rows
    item = signs.together(*(rows[place] for place in (*roles.item, *roles.question)))

    def is_answer(place: int) -> bool:
        personal = roles.annotator and not signs.varies(rows[place], rows[roles.annotator[0]])
        recoded = any(not signs.varies(rows[place], rows[label]) for label in roles.label[:1])
        return signs.varies(rows[place], item) and not personal and not recoded

    others = [p for p in roles.spare[:_MAX_TRIED] if roles.may_be_labels(p)]
    found = {p: signs.agreement(item, rows[p]) for p in others if is_answer(p)}
    # Beside labels on which annotators do differ, a column with a few strays is the item's.
    steady = [p for p in found if strays.is_steady(rows.cells(p), item)]
    rest = (*roles.label, *(p for p, own in found.items() if own.likely))
    if steady and not all(strays.is_steady(rows.cells(p), item) for p in rest):
        found = {place: own for place, own in found.items() if place not in steady}
    if len(roles.label) == 1:
        return _check_label(roles, item, found)
    headed = {p: signs.agreement(item, rows[p]) for p in roles.label if signs.varies(rows[p], item)}
    agreeing = {p: a for p, a in (headed | found).items() if a.likely or (p in headed and a.z > 1)}
    chosen: list[int] = []
    for place in sorted(agreeing):
        if not any(signs.same_grouping(rows[place], rows[other]) for other in chosen):
            chosen.append(place)
    if not chosen and not roles.label and len(others) == 1:
        chosen = others
    if chosen:
        roles.label, roles.inferred = chosen, True
    elif roles.label:
        raise UnknownColumnsError(
            f"{roles.table.source}: the label could be any of the columns "
            f"{examples((roles.table.names[p] for p in roles.label), 6)}. Choose one with --label."
        )
    else:
        raise unknown_columns(roles)


def _check_label(roles: Roles, item: np.ndarray, others: dict[int, signs.Agreement]) -> None:
    (label,) = roles.label
    own, varies = signs.agreement(item, roles.rows[label]), signs.varies(roles.rows[label], item)
    sure = roles.is_headed(label, names.LABEL[:2])
    if varies and own.clear:
        roles.label += [p for p, other in others.items() if other.clear and not sure]
        return

    def is_rival(place: int, other: signs.Agreement) -> bool:
        if not varies:
            return other.z >= (3 if sure else 1) or roles.is_headed(place, names.LABEL[:3])
        if sure or own.likely:
            return other.clear and other.beats(own)
        return other.kappa > own.kappa and (other.z >= 1 or roles.is_headed(label, names.LABEL[3:]))

    rivals = [place for place, other in others.items() if is_rival(place, other)]
    if rivals and not sure and all(others[place].clear for place in rivals):
        roles.label, roles.inferred = rivals, True
    elif rivals:
        flaw = "on which annotators hardly agree" if varies else "which never varies within an item"
        choices = {f"the label is {roles.shown(p)}": {"label": roles.flag(p)} for p in rivals[:3]}
        choices[f"it is {roles.shown(label)}, {flaw}"] = {"label": roles.flag(label)}
        raise signs.undecided(roles.table.source, choices)


def agrees(roles: Roles) -> bool:
    item = signs.together(*(roles.rows[place] for place in (*roles.item, *roles.question)))
    return any(signs.agreement(item, roles.rows[place]).likely for place in roles.label)


def unknown_columns(roles: Roles) -> InputError:
    table, lacking = (
        roles.table,
        [r for r in ("item", "label", "annotator") if not getattr(roles, r)],
    )
    numbered = "" if table.has_header else " It has no header, so give their numbers."
    return UnknownColumnsError(
        f"{table.source}: cannot tell which column is the {' or the '.join(lacking)} among "
        f"{examples(table.names, 30)}. Say so with --{', --'.join(lacking)}.{numbered}"
    )
