"""Why an annotator has several rows for an item: other questions, tags, or a change of mind."""

from __future__ import annotations

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.readers import names, signs
from idnt_jax.readers.layouts.long.roles import Roles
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
    if options.question is not None or not roles.spare or not roles.annotator:
        return
    rows, n_repeats = roles.rows, signs.n_repeats(_pairs(roles))
    item = signs.together(*(rows[place] for place in roles.item))
    file = [p for p in [roles.sample.file] if p is not None and p not in roles.annotator]
    for place in sorted(roles.spare, key=lambda p: table.keys[p] not in names.QUESTION)[:40]:
        headed = table.keys[place] in names.QUESTION
        if not (n_repeats >= 3 and roles.label) and not headed:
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
