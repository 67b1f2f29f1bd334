"""Notice gold labels whose items were plainly not drawn at random.

The tests compare the gold items with the others, and never look at the gold labels. So a crowd
that is simply wrong raises no alarm.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.methods.logspace import lead

#: The chance that one test takes a random sample for a picked one.
FALSE_ALARM = 5e-4
#: However large a sample, it passes if its mean rank, or its share of each class, is this close.
TOLERATED = 0.1
#: Where no guarantee rests on it, gold whose classes are off by up to this still calibrates well.
TOLERATED_SHARE = 1 / 3
#: The log likelihood ratio from which the gold items that open the lottery are taken for an audit.
AUDIT_EVIDENCE = 12.0
#: An audit that is filled in this far is random by construction, and is not tested.
FILLED = 0.9

#: (a sample [N], the items that it could come from [N]) -> how the sample stands out, if it does.
Test = Callable[[np.ndarray, np.ndarray], str | None]


def picked(
    order: np.ndarray, gold: np.ndarray, given: np.ndarray, cohort: np.ndarray, tests: list[Test]
) -> Iterator[tuple[np.ndarray, str]]:
    """The parts of `gold` [N] that fail a test, and how. The other `given` items have a class too.

    Gold is compared with its own `cohort` [N]. Rows from the audit, which opens the lottery
    `order`, and other rows are judged apart, since one file may hold both.
    """
    for among in (cohort == own for own in np.unique(cohort[gold])):
        audited, filled = _from_the_audit(order[among[order]], gold & among, given)
        for part in (gold & among & ~audited, audited & (filled < FILLED)):
            for test in tests if part.any() else ():
                # It may have been drawn before the other classes were given, or after.
                if (how := test(part, among)) and test(part, among & (part | ~given)):
                    yield part, how
                    break


def added_since(order: np.ndarray, gold: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The items [N] at the end of the file that an audit skipped, as if they were not yet there."""
    late = np.arange(len(gold)) > np.flatnonzero(gold).max()
    audited, filled = _from_the_audit(order[~late[order]], gold, given)
    if filled < FILLED or not audited.any():
        return np.zeros_like(gold)
    passed = order[: np.flatnonzero(audited[order]).max()]
    return late & bool((late & ~given)[passed].any())


def tests_on_votes(crowd: Crowd, for_guarantee: bool) -> list[Test]:
    votes = crowd.vote_counts()
    margin = lead(votes) / np.maximum(crowd.labels_per_item, 1)
    tolerated = TOLERATED if for_guarantee else TOLERATED_SHARE
    tests = [
        sureness_test(margin),
        _mix_test(votes.argmax(1), crowd.n_classes, tolerated, "classes"),
    ]
    if crowd.by:
        tests.append(_mix_test(crowd.by.code + 1, len(crowd.by.names) + 1, TOLERATED, "groups"))
    return tests


def sureness_test(sureness: np.ndarray) -> Test:
    """Wilcoxon's rank-sum test. Items whose `sureness` [N] is NaN are left out."""

    def test(sample: np.ndarray, among: np.ndarray) -> str | None:
        from scipy.special import ndtr

        among = among & ~np.isnan(sureness)
        _, level, ties = np.unique(sureness[among], return_inverse=True, return_counts=True)
        rank, inside = (ties.cumsum() - ties / 2)[level] / max(among.sum(), 1), sample[among]
        if inside.all() or not inside.any():
            return None
        shift = rank[inside].mean() - rank[~inside].mean()
        error = rank.std(ddof=1) * np.sqrt(1 / inside.sum() + 1 / (~inside).sum())
        if abs(shift) > TOLERATED and 2 * ndtr(-abs(shift) / error) < FALSE_ALARM:
            return f"are much {'clearer' if shift > 0 else 'more doubtful'} than the others"
        return None

    return test


def _mix_test(kind: np.ndarray, n_kinds: int, tolerated: float, kinds: str) -> Test:
    """Fisher's exact test of the share of each `kind` [N], in both directions."""

    def test(sample: np.ndarray, among: np.ndarray) -> str | None:
        seen, sizes = (np.bincount(kind[rows], minlength=n_kinds) for rows in (sample, among))
        off = np.abs(seen / seen.sum() - sizes / sizes.sum()) > tolerated
        if not off.any():
            return None
        from scipy.stats import hypergeom  # slow to import

        draw = sizes.sum(), sizes[off], seen.sum()
        chance = np.minimum(hypergeom.cdf(seen[off], *draw), hypergeom.sf(seen[off] - 1, *draw))
        unlikely = 2 * n_kinds * chance.min() < FALSE_ALARM
        return f"have a very different mix of {kinds} from the others" if unlikely else None

    return test


def _from_the_audit(
    order: np.ndarray, gold: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, float]:
    """The gold items [N] that crowd the start of the lottery, and their share of that stretch."""
    from scipy.special import xlogy

    def fit(hits: np.ndarray, tries: np.ndarray) -> np.ndarray:
        rate = hits / np.maximum(tries, 1)
        return xlogy(hits, rate) + xlogy(tries - hits, 1 - rate)  # type: ignore[no-any-return]

    order = order[(gold | ~given)[order]]
    tries = np.flatnonzero(gold[order]) + 1
    hits, total, size = np.arange(len(tries)) + 1, np.array(len(tries)), np.array(len(order))
    evidence = fit(hits, tries) + fit(total - hits, size - tries) - fit(total, size)
    evidence[hits * size <= total * tries] = 0
    audited, end = np.zeros_like(gold), int(evidence.argmax())
    audited[order[: tries[end]]] = evidence[end] > AUDIT_EVIDENCE
    return audited & gold, hits[end] / tries[end]
