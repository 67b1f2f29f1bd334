"""Rows or files under an annotator's name that only sum up the others, as a mean does."""

from __future__ import annotations

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.readers import names, signs
from idnt_jax.wording import counted, shown

_ANSWERS_SEEN = 6_000
#: Among more annotators than this, a good one always sides with the majority.
_MAX_COMPARED = 24
_FILLERS = frozenset().union(*names.LABEL, {"votes", "of", "all"})


def find_computed(
    item: np.ndarray, who: np.ndarray, label: np.ndarray, people: np.ndarray, classes: np.ndarray
) -> tuple[list[int], list[str]]:
    """The annotators to leave out, and notes. The answers are codes, in order of item.

    One who might just be a very good annotator is kept, with a note.
    """
    sizes = np.bincount(who)
    seen = slice(_ANSWERS_SEEN)
    row, who, label = np.unique(item[seen], return_inverse=True)[1], who[seen], label[seen]
    if len(row) == _ANSWERS_SEEN:  # The last item may be cut short.
        row, who, label = (codes[row < row[-1]] for codes in (row, who, label))
    n_items = np.count_nonzero(np.diff(item)) + 1
    busy = [p for p in np.flatnonzero(sizes >= max(5, n_items / 2)) if p in who]
    named = [p for p in busy[: 50 * _MAX_COMPARED] if _is_called_summary(str(people[p]))]
    if not busy or (not named and np.bincount(row).max() > _MAX_COMPARED):
        return [], []
    numbers = pd.to_numeric(pd.Series(classes), errors="coerce").to_numpy(float)
    numbers = np.append(numbers, np.nan)  # For MISSING.
    place = np.arange(len(row)) - np.searchsorted(row, row)
    votes, voters = np.full((2, row[-1] + 1, place.max() + 1), MISSING)
    votes[row, place], voters[row, place] = label, who
    left_out, notes = [], []
    for person in named or busy:
        own = np.where(voters == person, votes, MISSING).max(1)
        others = np.where(np.isin(voters, [person, *named]), MISSING, votes)
        rows = (own != MISSING) & ((others != MISSING).sum(1) > 1)
        own, others = own[rows], others[rows]
        if ((others != MISSING) & (others != others.max(1)[:, None])).any(1).sum() < 3:
            continue  # Where all agree, everyone is the majority.
        statistic = None
        if named or not np.isin(own, others).all():
            statistic = signs.computed_from(numbers[own], numbers[others])
        if not named and statistic not in ("mean", "sum"):
            statistic = None
        if statistic is None and not signs.outvoted(own, others).any():
            statistic = "majority"
        name = shown(people[person])
        if statistic and (named or statistic != "majority"):
            left_out.append(int(person))
            notes.append(
                f"Left out the {counted(sizes[person], 'answer')} of {name}, which are the "
                f"{statistic} of the others' and not an annotator's own."
            )
        elif statistic and _is_surprising(own, others, voters[rows]):
            notes.append(
                f"Kept {name} as an annotator, but it always sides with the majority of the "
                "others. If it is their majority or a final decision, remove it from the input: "
                "it would count their votes twice."
            )
    return left_out, notes


def _is_called_summary(name: str) -> bool:
    words = set(names.words_of(name)) - _FILLERS
    return bool(words) and words <= names.SUMMARIES


def _is_surprising(own: np.ndarray, others: np.ndarray, voters: np.ndarray) -> bool:
    """Whether `own` copies nobody, and one like the others would have been outvoted by now."""
    given = others != MISSING
    shared, alike = (
        np.bincount(voters[given], weights[given]) for weights in (given, others == own[:, None])
    )
    if ((shared == alike) & (shared > len(own) / 2)).any():
        return False
    misses = sum(
        signs.outvoted(column, np.delete(others, n, 1)).sum() for n, column in enumerate(others.T)
    )
    return bool(misses / given.sum() * len(own) >= 4)
