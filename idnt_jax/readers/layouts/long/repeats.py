"""Why an annotator has several rows for an item: other questions, tags, or a change of mind."""

from __future__ import annotations

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.readers import names, signs
from idnt_jax.readers.layouts.long.roles import Roles
from idnt_jax.readers.splits import Split, class_codes
from idnt_jax.readers.tags import ROWS
from idnt_jax.readers.times import is_time

#: A column with more values than this is a part of the item's id, rather than its question.
_MANY_QUESTIONS = 30


def _pairs(roles: Roles, *more: int) -> np.ndarray:
    places = (*roles.item, *roles.annotator, *roles.question, *more)
    return signs.together(*(roles.rows[place] for place in places))


def settle_question(roles: Roles) -> None:
    """Find a column that tells an annotator's rows for an item apart, and that others share."""
    options, table = roles.options, roles.table
    if options.question is not None or not roles.annotator:
        return
    if not roles.spare and roles.sample.file is None:
        return
    rows, n_repeats = roles.rows, signs.n_repeats(_pairs(roles))
    item = signs.together(*(rows[place] for place in roles.item))
    file = [p for p in [roles.sample.file] if p is not None and p not in roles.annotator]
    places = sorted(roles.spare, key=lambda p: table.keys[p] not in names.QUESTION)[:40]
    # So few repeats may be corrections, and any column may tell those apart.
    seldom = n_repeats <= len(item) / 20
    for place in places:
        headed = table.keys[place] in names.QUESTION
        if seldom if headed else not (n_repeats >= 3 and roles.label):
            continue
        codes = rows[place]
        if not signs.varies(codes, item) or signs.n_repeats(_pairs(roles, place)) > n_repeats / 2:
            continue
        if names.is_circumstance(table.names[place]) or is_time(table, place):
            continue
        if not headed and (MISSING in codes or not _is_shared(roles, item, codes)):
            continue
        if (
            any(signs.same_grouping(codes, rows[other]) for other in (*roles.label, *file))
            and not headed
        ):
            continue
        if _settle(roles, place, item, headed):
            roles.inferred = True
            return
    for place in (*places, *file) if seldom else file:
        if _splits_labels(roles, place, item, seldom):
            many = signs.n_distinct(roles.sample.scattered[place]) > _MANY_QUESTIONS
            if many and place not in file and not options.item:
                roles.item += [place]
            else:
                roles.question = [place]
            roles.inferred = True
            return


def _splits_labels(roles: Roles, place: int, item: np.ndarray, seldom: bool) -> bool:
    """Whether the labels show that a column, or the file that a row is in, names questions."""
    rows, is_file = roles.rows, place == roles.sample.file
    codes, headed = rows[place], roles.is_headed(place, (names.QUESTION,))
    if not signs.varies(codes, item):
        return False
    few = signs.n_distinct(codes) <= _MANY_QUESTIONS
    if not (headed or is_file) and (
        not few
        or MISSING in codes
        or names.is_circumstance(roles.table.names[place])
        or is_time(roles.table, place)
    ):
        return False
    labels = roles.label or [p for p in roles.spare[:40] if p != place and roles.may_be_labels(p)]
    if not labels or (not headed and not roles.label):
        return False
    splits = (Split(item, codes, class_codes(rows.cells(label))) for label in labels)
    split = max(splits, key=lambda one: one.within.z)
    who = rows[roles.annotator[0]]
    if headed:
        if split.has_own_classes or split.agrees_less_across:
            return True
        if split.across.likely or not few:
            roles.inferred = True  # So that a note says that the column was not used.
            return False
    elif signs.same_grouping(codes, who):
        return False
    elif split.has_own_classes:
        # The family of the chosen class has classes of its own too, but annotators agree on it.
        return not signs.varies(codes, who) or signs.agreement(item, codes).kappa < 0
    elif not (seldom and split.is_unrelated):
        return False
    readings = {
        f"{roles.shown(place)} says which question a row answers": {"question": roles.flag(place)},
        "all rows answer one question": {"question": ""},
    }
    raise signs.undecided(roles.table.source, readings)


def _is_shared(roles: Roles, item: np.ndarray, codes: np.ndarray) -> bool:
    """Whether other annotators have the same value for the item, as they do not for a duration."""
    pairs = _pairs(roles)
    again = np.bincount(pairs)[pairs] > 1
    if signs.n_distinct(pairs) == signs.n_distinct(item):  # Nobody shares an item.
        return signs.n_distinct(codes) <= min(_MANY_QUESTIONS, len(codes) / 4)
    asked = signs.together(item, codes)
    return bool((np.bincount(asked)[asked][again] > 1).mean() >= 0.9)


def _settle(roles: Roles, place: int, item: np.ndarray, headed: bool) -> bool:
    scattered, rows, free = roles.sample.scattered, roles.rows, not roles.options.item
    n_values, n_items = (signs.n_distinct(scattered[p]) for p in (place, roles.item[0]))
    if (
        free
        and roles.table.keys[roles.item[0]] in names.QUESTION
        and n_items < min(n_values, _MANY_QUESTIONS)
    ):
        roles.item, roles.question = [place], roles.item
        return True
    if headed and n_values <= _MANY_QUESTIONS:
        roles.question = [place]
        return True
    if not roles.label:
        return False
    label = rows[roles.label[0]]
    with_self = signs.agreement(_pairs(roles), label)
    with_others = signs.agreement(signs.together(item, rows[place]), label)
    if with_self.clear and with_self.kappa >= 0.8 * with_others.kappa and not headed:
        return False  # Rounds of one question.
    if n_values > _MANY_QUESTIONS:
        roles.item += [place] * free
        return free
    if signs.n_distinct(rows[place], label) <= 1.2 * signs.n_distinct(label):  # Classes of its own.
        roles.question = [place]
        return True
    name, flag = roles.shown(place), roles.flag(place)
    readings = {
        f"{name} says which question a row answers": {"question": flag},
        "it is a part of the item's id": {"item": roles.table.flag_for(*roles.item, place)},
        "all rows answer one question, and the latest counts": {"question": "", "tags": ""},
    }
    raise signs.undecided(roles.table.source, readings)


def has_tags_in_rows(roles: Roles) -> bool:
    """Whether an annotator's rows for an item always differ in their label, and in nothing else."""
    if roles.options.tags is not None or len(roles.label) > 1:
        return False
    pairs = _pairs(roles)
    n_repeats = signs.n_repeats(pairs)
    if n_repeats < 5 or signs.n_repeats(pairs, roles.rows[roles.label[0]]):
        return False
    file = [] if roles.sample.file is None else [roles.sample.file]
    spare = [p for p in roles.spare if signs.n_repeats(roles.rows[p]) or is_time(roles.table, p)]
    if any(signs.varies(roles.rows[place], pairs) for place in (*spare, *file)):
        return False
    adjacent = np.count_nonzero(np.diff(pairs) == 0) >= 0.9 * n_repeats
    if n_repeats >= max(10, signs.n_distinct(pairs) / 4):
        return bool(adjacent or np.bincount(pairs).max() > 2)
    if adjacent and n_repeats >= signs.n_distinct(pairs) / 20:
        readings = {
            "an annotator's several rows for an item are its tags": {"tags": ROWS},
            "a later row corrects an earlier one": {"tags": ""},
        }
        raise signs.undecided(roles.table.source, readings)
    return False
