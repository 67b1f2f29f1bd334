"""Columns that hold the annotators' labels and yet are not annotators."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs
from idnt_jax.readers.layouts.wide.cells import Cells
from idnt_jax.wording import examples

#: Among more annotators than this, a good one always sides with the majority.
_MAX_COMPARED = 24
#: Statistics that an annotator could match by being good, strict or lenient.
_LIKE_AN_ANNOTATOR = (
    "majority",
    "median",
    "minimum",
    "maximum",
    "rounded mean",
    "count of agreeing votes",
)
#: Words that leave a heading such as 'final label' that of a summary and nothing else.
_FILLERS = frozenset({"of", "the", "all", "votes", "ratings", "scores"}).union(*names.LABEL)


def listing(cells: Cells, places: Sequence[int]) -> dict[str, str]:
    return {"format": "wide", "annotator": cells.table.flag_for(*places)}


def are_counts(cells: Cells, places: Sequence[int]) -> bool:
    numbers = cells.numbers(places)
    return numbers is not None and signs.are_counts(numbers)


def counts_error(source: str, evidence: str) -> InputError:
    return InputError(
        f"{source} holds counts or shares of votes for each class ({evidence}). They do not say "
        "who gave which label, and that is what is needed to tell good annotators from bad. "
        "Export the single votes."
    )


def one_nested_field(cells: Cells, places: Sequence[int]) -> list[int]:
    """Of JSON fields, those within an object from annotator to label, if there is such a one."""
    objects: defaultdict[str, list[int]] = defaultdict(list)
    for place in places:
        if "." in (name := cells.table.names[place]):
            objects[name.partition(".")[0]].append(place)
    votes = {o: own for o, own in objects.items() if len(own) > 1 and not are_counts(cells, own)}
    labels = set(cells.keys[np.unique(cells.votes([p for own in votes.values() for p in own]))[1:]])
    # An object whose fields are named after the classes counts them.
    for name, own in list(votes.items()):
        fields = {cells.table.names[place].partition(".")[2].casefold() for place in own}
        if (
            len(votes) > 1
            and len(fields & labels) > len(fields) / 2
            and cells.numbers(own) is not None
        ):
            del votes[name]
    agreeing = [own for own in votes.values() if signs.row_agreement(cells.votes(own)).kappa > 0]
    return sorted(place for own in agreeing for place in own) or list(places)


def annotators_among(
    cells: Cells, places: Sequence[int], apart: Sequence[int], question: str
) -> list[int]:
    """`apart` are columns of other values, of which some may sum up the annotators."""
    headed = [p for p in places if _is_headed_otherwise(cells, p, places, question)]
    raters = [place for place in places if place not in headed]
    if len(raters) < 2:
        raters, headed = list(places), []
    if not 2 < len(raters) <= _MAX_COMPARED:
        return raters
    _refuse_adjudicators(cells, raters)
    computed = _computed(cells, raters)
    people = [place for place in raters if place not in computed]
    beside = any(not names.is_circumstance(cells.table.names[p]) for p in headed)
    beside = beside or any(_statistic(cells, place, people) for place in apart[-_MAX_COMPARED:])
    if beside and all(name != "majority" for name in computed.values()):
        return people
    if any(name not in _LIKE_AN_ANNOTATOR for name in computed.values()):
        return people
    if computed and _is_surprising(cells, computed, people):
        meaning = f"the {next(iter(computed.values()))} of the others or a final decision"
        raise _decision_or_work(cells, list(computed), people, meaning)
    _refuse_two_crowds(cells, raters)
    return raters


def _is_headed_otherwise(cells: Cells, place: int, places: Sequence[int], question: str) -> bool:
    """'mean rating' is no annotator. For 'Bob Mean' or 'first round', the data has to say so."""
    headings = cells.table.names
    sums_up, is_aside = (
        _sounds_like_summary(headings[place]),
        names.is_circumstance(headings[place]),
    )
    if not sums_up and not is_aside:
        return False
    words = set(names.words_of(headings[place])).difference(names.words_of(question), _FILLERS)
    if sums_up and words <= names.SUMMARIES:
        return True
    if len(places) > 10 * _MAX_COMPARED:
        return False
    plain = [p for p in places if not names.is_circumstance(headings[p])]
    if sums_up:
        plain = [p for p in plain if not _sounds_like_summary(headings[p])]
        if len(plain) > 1 and _sums_up(cells, place, plain):
            return True
    likeness, own = signs.Likeness(cells.votes([place, *plain])), np.arange(len(plain) + 1) == 0
    with_rest, rest = likeness.among(own[:, None] != own), likeness.among(~(own[:, None] | own))
    if is_aside:
        return not (with_rest.likely and with_rest.kappa > rest.kappa / 2)
    return rest.clear and not with_rest.likely and rest.beats(with_rest)


def _sounds_like_summary(heading: str) -> bool:
    return not names.SUMMARIES.isdisjoint(names.words_of(heading))


def _sums_up(cells: Cells, place: int, people: Sequence[int]) -> bool:
    votes = cells.votes([place, *people])
    own, others = votes[:, 0], votes[:, 1:]
    filled = own != MISSING
    if np.sum(filled & ~np.isin(own, others)) > filled.sum() / 4:
        return True
    if _statistic(cells, place, people) or _settles_disputes(own, others, 0.05):
        return True
    # Whoever has the last word may overrule a majority now and then, but hardly everyone.
    misses = [
        signs.outvoted(column, np.delete(votes, n, 1))[filled].sum()
        for n, column in enumerate(votes.T[:5])
    ]
    unanimous = filled & ((others != MISSING).sum(1) > 1) & ~_disputed(others)
    overruled = np.sum(unanimous & (own != others.max(1)))
    if 3 * misses[0] + 3 < np.mean(misses[1:]) and overruled <= 0.02 * unanimous.sum():
        raise _decision_or_work(cells, [place], people, "a final decision")
    return False


def _disputed(votes: np.ndarray) -> np.ndarray:
    return ((votes != MISSING) & (votes != votes.max(1, keepdims=True))).any(1)


def _settles_disputes(own: np.ndarray, others: np.ndarray, by_chance: float) -> bool:
    """Whether a column is filled only where the others disagree, beyond the odds `by_chance`."""
    sizes = (others != MISSING).sum(1)
    filled, disputed, sizes = (a[sizes > 1] for a in (own != MISSING, _disputed(others), sizes))
    n_filled, n_disputed, n_both = (int(a.sum()) for a in (filled, disputed, filled & disputed))
    if filled.all() or n_both <= 0.9 * np.sum(own != MISSING):
        return False
    if sizes[filled].mean() > sizes[~filled].mean() + 0.5:  # More annotators disagree more often.
        return False
    ways = math.comb(n_disputed, n_both) * math.comb(len(filled) - n_disputed, n_filled - n_both)
    return ways / math.comb(len(filled), n_filled) < by_chance


def _refuse_adjudicators(cells: Cells, places: Sequence[int]) -> None:
    """One who is called in on disagreements either casts one more vote or has the last word."""
    votes = cells.votes(places)
    judges = [
        place
        for n, place in enumerate(places)
        if _settles_disputes(
            votes[:, n], np.delete(votes, n, 1), 0.005 if place == places[-1] else 0.0001
        )
    ]
    people = [place for place in places if place not in judges]
    stems = {re.sub(r"\d+|(?<![^\W_])\w$", "", cells.table.names[place]) for place in places}
    if judges and len(people) > 1 and len(stems) > 1:  # rater_3 is headed like the others.
        meaning = "an adjudicator's decision, filled only where the others disagree"
        raise _decision_or_work(cells, judges, people, meaning)


def _decision_or_work(
    cells: Cells, doubted: Sequence[int], people: Sequence[int], meaning: str
) -> InputError:
    name = examples(cells.table.names[place] for place in doubted)
    readings = {
        f"{name} is {meaning}": listing(cells, people),
        "it is an annotator's own work": listing(cells, sorted([*people, *doubted])),
    }
    return signs.undecided(cells.table.source, readings)


def _statistic(cells: Cells, place: int, others: Sequence[int]) -> str | None:
    own, numbers = cells.numbers([place]), cells.numbers(others)
    if (
        own is not None
        and numbers is not None
        and (name := signs.computed_from(own[:, 0], numbers))
    ):
        return name
    own, votes = cells.votes([place])[:, 0], cells.votes(others)
    if _is_copy(own, votes) or np.mean(own != MISSING) < 0.9 or signs.outvoted(own, votes).any():
        return None
    return "majority"


def _is_copy(own: np.ndarray, votes: np.ndarray) -> bool:
    """One who copies another is an annotator, though always on the side of the majority."""
    both = (own != MISSING)[:, None] & (votes != MISSING)
    alike = ((own[:, None] == votes) | ~both).all(0)
    return bool((alike & (both.sum(0) > 0.5 * np.sum(own != MISSING))).any())


def _computed(cells: Cells, places: Sequence[int]) -> dict[int, str]:
    """The last columns, if each is computed from the first ones, or else any one such column."""
    for cut in range(max(2, len(places) - 5), len(places) - 1):
        found = {}
        for place in places[cut:]:
            if (name := _statistic(cells, place, places[:cut])) is None:
                break
            found[place] = name
        else:
            if len(set(found.values())) == len(found):
                return found
    singles = (
        (place, _statistic(cells, place, [other for other in places if other != place]))
        for place in (places[-1], *places[: -1 if len(places) <= 10 else 1])
    )
    return next(({place: name} for place, name in singles if name), {})


def _stems(cells: Cells, places: Iterable[int]) -> set[str]:
    """The headings without a number or a last word, as in rater_4 or Judge D."""
    return {re.sub(r"\d+|[\W_]+\w+$", "", cells.table.names[place]) for place in places}


def _is_surprising(cells: Cells, computed: dict[int, str], people: Sequence[int]) -> bool:
    """Whether an annotator like the others would have differed from the statistic by now."""
    place, statistic = next(iter(computed.items()))
    if len(_stems(cells, (place, *people))) == 1:  # It is headed like the others.
        return False
    votes = cells.votes([*people, place])
    if _is_copy(votes[:, -1], votes[:, :-1]):
        return False
    if statistic not in ("majority", "median", "rounded mean"):
        return int(np.sum(votes[:, 0] != votes[:, 1])) >= 15
    misses = [
        signs.outvoted(own, np.delete(votes, n, 1)).sum() for n, own in enumerate(votes.T[:-1])
    ]
    if len(people) == 2:  # Of two, either is as often outvoted as they disagree.
        misses = [sum(misses) / 4]
    return bool(np.mean(misses) >= (2.5 if place > max(people) else 7))


def _refuse_two_crowds(cells: Cells, places: Sequence[int]) -> None:
    """Two sets of columns that have nothing to do with each other answer different questions."""
    if len(places) < 4:
        return
    likeness = signs.Likeness(cells.votes(places))
    kappas = likeness.kappas * (1 - np.eye(len(places)))
    leader = np.argmax(np.sort(kappas)[:, -2:].sum(1))
    first = (kappas[leader] > kappas[leader].max() / 2) | (np.arange(len(places)) == leader)
    one, two = (likeness.among(side[:, None] & side) for side in (first, ~first))
    across = likeness.among(first[:, None] != first)
    sides = [[p for p, own in zip(places, side, strict=True) if own] for side in (first, ~first)]
    stems = [_stems(cells, side) for side in sides]
    # Those who answer at random or copy each other are annotators, unless their headings differ.
    rival = (
        two.clear
        and max(one.kappa, two.kappa) < 0.9
        and across.kappa < min(one.kappa, two.kappa) / 3
    )
    series = len(sides[0]) == len(sides[1]) and len(stems[1]) == 1 and not stems[1] & stems[0]
    if one.clear and across.pairs >= one.pairs / 2 and (rival or (series and not across.likely)):
        readings = {
            f"only {examples(cells.table.names[p] for p in side)} answer one question": listing(
                cells, side
            )
            for side in sides[: 1 + rival]
        }
        readings["all of these columns do"] = listing(cells, places)
        raise signs.undecided(cells.table.source, readings)
