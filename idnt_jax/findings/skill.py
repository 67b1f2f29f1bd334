"""How far each annotator's answers follow the class, judged without their own say in the labels.

An annotator's accuracy under the posterior flatters whoever always gives the commonest answer, and
whoever outvotes a weak colleague. That is no ground on which to choose whom to pay.
"""

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.findings.annotators import AnnotatorScores

#: The weight of what is assumed about an annotator. For the hopeful estimate it is in labels that
#: are compared with other answers, and for the cautious one in labels checked against the truth.
HOPEFUL_PRIOR, CAUTIOUS_PRIOR = 10.0, 5.0
LIMITS = (0.01, 0.98)


def estimate_skill(crowd: Crowd, known: np.ndarray, scores: AnnotatorScores) -> np.ndarray:
    """The share of the items on which each annotator knows the class and does not guess, [2, R].

    The first row is hopeful, and gives people with few labels their chance. The second is cautious,
    since those who look best have also been lucky.

    Two annotators of skills u and v agree beyond chance by Cohen's κ = u·v. So u is the slope of an
    annotator's κ on the skill of what they are compared with: 1 for a `known` class [N], and the
    crowd's for the other answers to an item. Only sole labels are left to the posterior.
    """
    is_known, size = known[crowd.item] != MISSING, crowd.labels_per_item[crowd.item]
    truth = np.zeros((crowd.n_items, crowd.n_classes), np.float32)
    truth[known != MISSING, known[known != MISSING]] = 1
    on_known, n_known = _beyond_chance(crowd, is_known, truth, 0)
    on_others, n_others = _beyond_chance(crowd, ~is_known & (size > 1), crowd.vote_counts(), 1)

    room = np.maximum(1 - scores.chance, 1e-6)
    believed = np.nan_to_num((scores.accuracy - scores.chance) / room).clip(*LIMITS)
    usual = np.average(believed, weights=scores.n_annotations + 1e-9)
    believed += (usual - believed) * CAUTIOUS_PRIOR / (scores.n_effective + CAUTIOUS_PRIOR)
    kappa = (on_others.sum() + CAUTIOUS_PRIOR * usual**2) / (n_others.sum() + CAUTIOUS_PRIOR)
    typical = np.sqrt(max(kappa, LIMITS[0]))
    compared = (n_known + n_others) / np.maximum(scores.n_annotations, 1)
    assumed = compared * typical + (1 - compared) * believed
    prior = np.array([[HOPEFUL_PRIOR * typical**2], [CAUTIOUS_PRIOR]])
    found = on_known + typical * on_others + prior * assumed
    return (found / (n_known + typical**2 * n_others + prior)).clip(*LIMITS)  # type: ignore[no-any-return]


def _beyond_chance(
    crowd: Crowd, used: np.ndarray, votes: np.ndarray, own: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each annotator's n·κ and n [R], for the annotations `used` [M] against `votes` [N, K].

    `own` is how many of an item's votes are the annotation itself.
    """
    from scipy import sparse

    item, annotator, label = crowd.item[used], crowd.annotator[used], crowd.label[used]
    weight, n = 1 / (votes.sum(1)[item] - own), np.bincount(annotator, None, crowd.n_annotators)
    agreed = np.bincount(annotator, weight * (votes[item, label] - own), len(n))
    # What the annotator's items were called by the others, summed: [R, K].
    met = sparse.csr_array((weight, (annotator, item)), (len(n), crowd.n_items)) @ votes
    np.subtract.at(met, (annotator, label), own * weight)
    # By chance, an answer agrees as often as it would with the annotator's other items.
    chance = (np.bincount(annotator, met[annotator, label], len(n)) - agreed) / np.maximum(n - 1, 1)
    shares = met.sum(0) / max(len(item), 1)
    return (n > 1) * (agreed - chance) / max(1 - shares @ shares, 1e-3), (n > 1) * n
