"""The columns that may name a long table's items, alone or together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.readers import names, signs
from idnt_jax.readers.proposals.view import View
from idnt_jax.readers.reading import Names
from idnt_jax.readers.tables.table import FILE, FOLDER, ROW

_LONGEST_KEY = 4


def find_items(view: View, who: Names, spare: Sequence[str]) -> list[Names]:
    """Those that their headings suggest, and those that annotators share and meet once."""
    if given := view.named("item"):
        return [_completed(view, given, who, spare)]
    spare = [c for c in spare if view[c].label < 2.5 and view[c].annotator < 2]
    is_named = bool(view.options.annotator or view[who[0]].annotator)
    best = max((view[column].item for column in spare), default=0)
    files = [FILE, FOLDER] * (len(view.table.files) > 1 and FILE not in who)
    nested = [ROW] * (bool(view.start.opened or view.start.stacked) and ROW not in who)
    n_people, found = signs.n_distinct(view.scattered.key(*who)), list[Names]()
    for column in (*spare, *nested, *files):
        own = view[column]
        item: Names = (column,)
        is_headed = is_named and (own.item >= max(best, 1.5) or spare == [column])
        if not is_headed and not own.item and (own.size < 2 or own.is_aside):
            continue
        if is_named or (len(spare) < 8 and own.item >= best):
            item = _completed(view, item, who, [*spare, *files[: column == ROW]])
        elif own.size * n_people < 0.9 * view.scattered.size:
            continue
        rows = view.rows(column)
        unit, person = rows.key(*item), rows.key(*who)
        is_shared = _shared(unit, person) >= 0.25
        is_once = is_named and not signs.n_repeats(unit, person) and MISSING not in rows[column]
        is_once = is_once and (is_shared if own.item else best < 1.5)
        if is_headed or is_once or (is_shared and signs.crossed(unit, person)):
            found.append(item)

    def order(item: Names) -> tuple[object, ...]:
        points = view[item[0]].item
        return points < 3, ROW in item, len(item), -points, any(view[c].is_prose for c in item)

    found.sort(key=order)
    kept = [
        item
        for n, item in enumerate(found)
        if not any(_covers(view, own, item, who, m < n) for m, own in enumerate(found) if m != n)
    ]
    if found or not is_named:
        return kept or found[:1]
    # Nothing is shared, so whatever is neither a label nor a remark may describe the item.
    rest = [c for c in spare if not (view[c].is_aside or view[c].label) and view[c].size > 6]
    return [tuple(rest[:_LONGEST_KEY])] if rest else [(ROW,)] * (who == (FILE,))


def _shared(item: np.ndarray, who: np.ndarray) -> float:
    return signs.shared(item[np.unique(signs.together(item, who), return_index=True)[1]])


def _covers(view: View, rival: Names, item: Names, who: Names, is_earlier: bool) -> bool:
    """Whether `rival` names the same items, or mends what `item` wrongly merges or divides."""
    rows = view.rows(item[0])
    own, other, person = rows.key(*item), rows.key(*rival), rows.key(*who)
    if signs.same_grouping(own, other):
        return is_earlier
    is_near = (
        signs.n_distinct(other) < signs.n_distinct(own, other) <= 1.1 * signs.n_distinct(other)
    )
    if is_near and is_earlier and not item[1:] and view[rival[0]].item > view[item[0]].item:
        return True  # The item's text, with a few slips.
    n_own, n_other = signs.n_repeats(own, person), signs.n_repeats(other, person)
    gain = _shared(other, person) / max(_shared(own, person), 1e-9)
    if item[1:] and n_other <= n_own:
        return {*rival} < {*item} or gain > 1
    is_finer = view[item[0]].item < 3 and not signs.varies(own, other)
    return is_finer and 10 * n_other < n_own and gain > 0.9


def _completed(view: View, item: Names, who: Names, spare: Sequence[str]) -> Names:
    """With the columns that tell an annotator's rows for an item apart, and that others share."""
    rows, asked, whole = view.rows(item[0]), view.named("question"), item
    person = rows.key(*who)
    if (n_repeats := signs.n_repeats(rows.key(*item, *asked), person)) < 3:
        return item

    def may_be_part(column: str) -> bool:
        is_whole = (
            np.mean(rows[column] == MISSING) <= 0.05
            and 1 < signs.n_distinct(rows[column]) < rows.size
        )
        return names.asks(column) or (is_whole and not view[column].label + view[column].is_aside)

    parts = [column for column in spare if column not in item and may_be_part(column)]
    parts.sort(key=lambda c: (not names.asks(c), -view[c].item, view[c].is_prose))
    while len(whole) < _LONGEST_KEY:
        unit = rows.key(*whole, *asked)
        left = {c: _repeats_left(unit, rows[c], person, names.asks(c)) for c in parts}
        if not left or min(left.values()) >= signs.n_repeats(unit, person):
            break
        whole += (part := min(left, key=left.__getitem__),)
        is_alone = not _shared(unit, person) and not names.asks(part)
        if is_alone and view[part].size > min(30, rows.size / 4):
            break
        item = whole if 10 * left[part] <= n_repeats or names.asks(part) else item
        if left[part] < 3:
            break
    return item


def _repeats_left(item: np.ndarray, part: np.ndarray, who: np.ndarray, is_headed: bool) -> float:
    """With `part` in the item's id. Infinite if it divides the annotators, as a duration does."""
    pair, finer = signs.together(item, who), signs.together(item, part)
    again = np.isin(item, item[np.bincount(pair)[pair] > 1])
    firsts = np.unique(finer, return_index=True)[1]
    divided = np.bincount(item[firsts] + 1)[item + 1] > 1
    if signs.n_distinct(item[again & divided]) < max(1, signs.n_distinct(item[divided]) / 2):
        return np.inf
    before, after = (_shared(own[again], who[again]) for own in (item, finer))
    if after < (0.5 if is_headed else 0.85) * before:
        return np.inf
    return signs.n_repeats(finer, who)
