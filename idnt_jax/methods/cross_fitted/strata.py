"""Group the items by whatever may have sent them on to further annotators.

A reviewer who gets the disputed or the flagged items sees other classes than the rest do. That is
no clue to an item's class, since the answers that sent it there are counted anyway.
"""

import numpy as np
from scipy import sparse

from idnt_jax.crowd import Crowd

#: A generalist's items are less than this share of the way from the crowd's mix to a single class,
#: after so many standard errors are allowed.
MAX_PURITY, STANDARD_ERRORS = 0.15, 2.0
#: Generalists are a first pass if they have labelled this share of the items.
FIRST_PASS = 0.9
#: Enough to tell a tie from two against one.
AGREEMENT_STEPS = 6


def strata_of(crowd: Crowd, vote: np.ndarray, say: np.ndarray) -> np.ndarray:
    """Codes [N], by the number of labels and by what a first pass said, if there was one.

    `vote` [N, K] holds the items' vote shares, and `say` [N] how much each counts.
    """
    count = crowd.labels_per_item
    code = np.sign(count - int(np.median(count[count > 0]))) + 1
    first = crowd.vote_counts(_generalists(crowd, vote, say).astype(np.float32)[crowd.annotator])
    given = first.sum(1)
    if (given[count > 0] > 0).mean() >= FIRST_PASS:
        agreement = np.round(AGREEMENT_STEPS * first.max(1) / np.maximum(given, 1)).astype(int)
        code += 3 * (agreement + (AGREEMENT_STEPS + 1) * first.argmax(1))
    return np.unique(code, return_inverse=True)[1].astype(np.int32)


def _generalists(crowd: Crowd, vote: np.ndarray, say: np.ndarray) -> np.ndarray:
    """Whose items could have been dealt at random, [R]."""
    shape = crowd.n_annotators, crowd.n_items
    dealt = sparse.csr_array((say[crowd.item], (crowd.annotator, crowd.item)), shape)
    workload, weights = dealt.sum(1)[:, None] + 1e-3, say / (say.sum() + 1e-3)
    shares = weights @ vote
    error = np.sqrt(weights @ np.square(vote - shares) / workload)
    excess = dealt @ vote / workload - shares - STANDARD_ERRORS * error
    return (excess <= MAX_PURITY * (1 - shares)).all(1)  # type: ignore[no-any-return]
