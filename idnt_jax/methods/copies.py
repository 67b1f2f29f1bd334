"""Annotators who repeat each other, mistakes and all, and so should not count in full."""

import numpy as np
from scipy import sparse

from idnt_jax.crowd import MISSING, Crowd

#: They are sought among this many of the busiest annotators, on this many pairs of answers.
MAX_COMPARED, MAX_PAIRS = 2048, 20_000_000
#: A pair's disagreements, as a share of those expected: up to the first figure they are copies,
#: and from the second they are not.
COPIED, INDEPENDENT = 0.15, 0.35
#: Disagreements added to both sides of that ratio, so that a few shared items prove nothing.
BENEFIT_OF_DOUBT = 10.0


def find_copies(crowd: Crowd, known: np.ndarray | None = None) -> tuple[sparse.csr_array, ...]:
    """How far each two annotators are copies, and how far they err alike: [R, R], from 0 to 1.

    Two who are both excellent also agree, so their disagreements are set against those that their
    skill leads one to expect. The others can show that skill well enough to expose copies. It
    takes `known` classes [N] to expose those who merely share many mistakes.
    """
    everyone = (crowd.n_annotators,) * 2
    busiest = np.argsort(-np.bincount(crowd.annotator), kind="stable")[:MAX_COMPARED]
    shared, differing, by_chance = _pairs(crowd, busiest)

    def ratio(expected: np.ndarray) -> np.ndarray:
        return (differing + BENEFIT_OF_DOUBT) / (expected + BENEFIT_OF_DOUBT)  # type: ignore[no-any-return]

    # κ(r, t) κ(r, u) / κ(t, u) = κᵣ², and independent ones differ by_chance · (1 − κᵣ κₛ) times.
    other = ratio(by_chance) > (COPIED + INDEPENDENT) / 2
    suspects, skill = np.flatnonzero(~other.all(1)), np.ones(len(busiest), np.float32)
    possible, agreed = by_chance * other, (by_chance - differing) * other
    with_others = (agreed.sum(1) / np.maximum(possible.sum(1), 1e-6)).clip(0, 1)[suspects]
    company = (shared * other)[suspects]
    company /= company.max(1, keepdims=True, initial=1)
    agreed, possible = ((company @ pairs * company).sum(1) for pairs in (agreed, possible))
    # Only what the others surely share counts against the pair: guessers are no judges of it.
    among_others = np.maximum(agreed - 3 * np.sqrt(possible), 0) / np.maximum(possible, 1e-6)
    skill[suspects] = np.sqrt((with_others**2 + 0.02) / (among_others + 0.02)).clip(0, 1)
    excess = INDEPENDENT - ratio(by_chance * (1 - skill[:, None] * skill))
    copies = alike = (excess / (INDEPENDENT - COPIED)).clip(0, 1) * ~other
    if known is not None and (known != MISSING).any():
        error, k = _least_error(crowd, known)[busiest], crowd.n_classes
        expected = shared * (error[:, None] + error - error[:, None] * error * k / (k - 1))
        alike = np.maximum(copies, 1 - ratio(np.minimum(expected, by_chance)))
    entries = ((own, own.nonzero()) for own in (copies, alike))
    return tuple(
        sparse.csr_array((own[r, s], (busiest[r], busiest[s])), everyone) for own, (r, s) in entries
    )


def annotation_weights(crowd: Crowd, alike: sparse.csr_array) -> np.ndarray:
    """1 / (1 + how far the item's other annotators are `alike`), [M], so that copies count once."""
    ones = np.ones(crowd.n_annotations, np.float32)
    if not alike.nnz:
        return ones
    shape = crowd.n_items, crowd.n_annotators
    present = sparse.csr_array((ones, crowd.annotator, crowd.offsets), shape)
    cells = crowd.item.astype(np.intp), crowd.annotator.astype(np.intp)
    return ones / (1 + (present @ alike).sorted_indices()[cells]).astype(np.float32)  # type: ignore[no-any-return]


def _pairs(crowd: Crowd, among: np.ndarray) -> tuple[np.ndarray, ...]:
    """The items that each two share, how many they differ on, and how many they would by chance."""
    cost = crowd.labels_per_item.astype(float) ** 2
    if cost.sum() > MAX_PAIRS:
        cheap_first = np.argsort(cost * np.random.default_rng(0).random(len(cost)))
        crowd = crowd.take(cheap_first[: cost[cheap_first].cumsum().searchsorted(MAX_PAIRS) + 1])

    def by_annotator(rows: np.ndarray) -> sparse.csc_array:
        entries = np.ones(len(rows), np.float32), (rows, crowd.annotator)
        return sparse.csc_array(entries, (rows.max(initial=0) + 1, crowd.n_annotators))[:, among]

    answer = np.unique(crowd.item * np.int64(crowd.n_classes) + crowd.label, return_inverse=True)[1]
    shared, same = ((x.T @ x).toarray() for x in map(by_annotator, (crowd.item, answer)))
    differing, habits = shared - same, by_annotator(crowd.label).toarray()
    np.fill_diagonal(shared, 0)
    habits /= np.maximum(habits.sum(0), 1)
    return shared, differing, shared * (1 - habits.T @ habits)


def _least_error(crowd: Crowd, known: np.ndarray) -> np.ndarray:
    """Each annotator's share of wrong answers on the known items, less a standard error, [R]."""
    truth = known[crowd.item]
    who, wrong = crowd.annotator[truth != MISSING], (crowd.label != truth)[truth != MISSING]
    count = np.bincount(who, minlength=crowd.n_annotators) + 1
    error = np.bincount(who, wrong, crowd.n_annotators) / (count + 1)
    return np.maximum(error - np.sqrt(error * (1 - error) / count), 0).astype(np.float32)  # type: ignore[no-any-return]
