"""Annotators who only sum up the others, as a mean, a majority or a final decision does."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.readers import names, signs
from idnt_jax.readers.options import Undecided
from idnt_jax.wording import shown

_ANSWERS_SEEN = 6_000
#: Among more annotators than this, a good one always sides with the majority.
_MOST_COMPARED = 24
#: No annotator could match these by being good, strict or lenient.
_ARITHMETIC = ("mean", "sum", "standard deviation", "spread", "variance", "range")


class _Votes:
    """Some items' labels and who gave them, both [items, most labels of an item]."""

    def __init__(self, crowd: Crowd, gone: Collection[str]) -> None:
        rows = signs.spread(crowd.n_items, 1 + _ANSWERS_SEEN * crowd.n_items // crowd.n_annotations)
        item, index = crowd.annotations_of(rows)
        place = index - crowd.offsets[rows][item]
        self.labels, self.voters = np.full((2, len(rows), place.max(initial=0) + 1), MISSING)
        self.labels[item, place], self.voters[item, place] = (
            crowd.label[index],
            crowd.annotator[index],
        )
        sizes = np.bincount(crowd.annotator[index])
        self.names = {int(n): str(crowd.annotators[n]) for n in np.flatnonzero(sizes >= 3)}
        self.named = [n for n, name in self.names.items() if names.sums_up(name)][:_MOST_COMPARED]
        fewest = 0 if len(self.names) <= _MOST_COMPARED else len(rows) / 2
        busy = [n for n in self.names if n not in self.named and sizes[n] >= fewest]
        self.busy = busy if self.labels.shape[1] <= _MOST_COMPARED else []
        #: Those who are not among "the others".
        self.out = [*self.named, *(n for n, name in self.names.items() if name in gone)]
        self._numbers = np.append(signs.numbers_of(crowd.classes), [np.nan])  # And one for MISSING.

    def beside(self, person: int, *also: int) -> tuple[np.ndarray, np.ndarray]:
        others = np.where(np.isin(self.voters, [person, *also, *self.out]), MISSING, self.labels)
        return np.where(self.voters == person, self.labels, MISSING).max(1), others

    def statistic(self, person: int, *also: int) -> str | None:
        return signs.computed_from(*(self._numbers[own] for own in self.beside(person, *also)))


def find_computed(
    crowd: Crowd, keep: Collection[str], gone: Collection[str], by_mean: str, source: str
) -> dict[str, str]:
    """Those whose name and answers agree, with the reason. Answers alone raise a question.

    `by_mean` is the last annotator of a wide table if it follows a column of means, or else "".
    """
    votes, found = _Votes(crowd, gone), dict[str, str]()
    suspects = [n for n in (*votes.named, *votes.busy) if votes.names[n] not in (*keep, *gone)]
    outside = {by_mean}  # Those whom the table's own arithmetic does not count.
    for person in suspects:
        # A mean may stand beside a median, which is no part of it.
        also = [] if np.isin(*votes.beside(person)).all() else [(n,) for n in votes.busy]
        for without in ((), *also):
            if (kind := votes.statistic(person, *without)) in _ARITHMETIC:
                found[votes.names[person]] = f"it is the {kind} of the others"
                outside.update(votes.names[n] for n in without)
                votes.out.append(person)
                break
    for person in (person for person in suspects if votes.names[person] not in found):
        name = votes.names[person]
        cause, is_sure = _suspicion(votes, person, name in outside)
        if is_sure:
            found[name] = f"it {cause}"
        elif cause:
            offers = {"it is computed, or a final decision": {"ignore": (name,)}}
            offers["it is an annotator's own work"] = {"keep": (name,)}
            raise Undecided(f"{source}: {shown(name)} {cause}.", offers)
    return found


def _suspicion(votes: _Votes, person: int, is_outside: bool) -> tuple[str, bool]:
    """What is odd about an annotator, if anything, and whether that settles it."""
    name, is_named, (own, others) = votes.names[person], person in votes.named, votes.beside(person)
    peers = [peer for n, peer in votes.names.items() if n == person or n not in votes.out]
    stems = Counter(map(names.stem_of, peers))
    is_odd = stems[names.stem_of(name)] == 1  # rater_3 is named like the others.
    if is_odd and _only_on_disputes(own, others) < (0.05 if is_named else 0.001):
        return "answers only where the others disagree", is_named
    rows = (own != MISSING) & ((others != MISSING).sum(1) > 1)
    own, others, is_full = own[rows], others[rows], is_odd and rows.mean() > 0.9
    if _disputed(others).sum() < 3:  # Where all agree, everyone is the majority.
        return "", False
    statistic = votes.statistic(person)
    if kind := statistic or "majority" * (not signs.outvoted(own, others).any()):
        if is_named or (is_outside and statistic and is_odd):
            return f"is the {kind} of the others", True
        if (
            is_full
            and not _is_copy(own, others, votes.voters[rows])
            and _is_surprising(own, others)
        ):
            return f"is always the {kind} of the others", False
    among = signs.row_agreement(others)
    lead = np.mean((others == own[:, None])[others != MISSING]) - among.alike / among.pairs
    is_apart = is_full and max(stems.values()) >= max(3, 0.7 * len(votes.names))
    if lead > (0 if is_apart or names.sums_up(name) >= 1 else 0.15 if is_named else 1):
        return "is named unlike the others, and agrees with them more than they do", False
    return "", False


def _disputed(votes: np.ndarray) -> np.ndarray:
    return ((votes != MISSING) & (votes != votes.max(1, keepdims=True))).any(1)  # type: ignore[no-any-return]


def _only_on_disputes(own: np.ndarray, others: np.ndarray) -> float:
    """The chance of answering so nearly only where the others disagree."""
    sizes = (others != MISSING).sum(1)
    filled, disputed, sizes = (a[sizes > 1] for a in (own != MISSING, _disputed(others), sizes))
    n_filled, n_disputed, n_both = (int(a.sum()) for a in (filled, disputed, filled & disputed))
    if filled.all() or n_both <= 0.9 * np.sum(own != MISSING):
        return 1
    if sizes[filled].mean() > sizes[~filled].mean() + 0.5:  # More annotators disagree more often.
        return 1
    ways = math.comb(n_disputed, n_both) * math.comb(len(filled) - n_disputed, n_filled - n_both)
    return ways / math.comb(len(filled), n_filled)


def _is_copy(own: np.ndarray, others: np.ndarray, voters: np.ndarray) -> bool:
    """One who copies another is an annotator, though always on the side of the majority."""
    given = others != MISSING
    shared, alike = (np.bincount(voters[given], w[given]) for w in (given, others == own[:, None]))
    return bool(((shared == alike) & (shared > len(own) / 2)).any())


def _is_surprising(own: np.ndarray, others: np.ndarray) -> bool:
    """Whether the others, had they erred apart, would have outvoted even one who is never wrong."""
    rng, given, drawn = np.random.default_rng(0), others != MISSING, others.copy()
    errors, defeats = ((others - own[:, None]) % (max(own.max(), others.max()) + 1))[given], []
    for _ in range(20):
        drawn[given] = rng.permutation(errors)
        defeats.append(signs.outvoted(np.zeros_like(own), drawn).sum())
    return bool(np.mean(defeats) >= (1.5 if given.sum(1).mean() > 2.5 else 3))
