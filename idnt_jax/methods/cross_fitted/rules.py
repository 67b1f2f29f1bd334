"""Annotators who give one class or keep silent, as keyword rules do. Their silence tells too."""

import numpy as np
from scipy import sparse

from idnt_jax.crowd import Crowd
from idnt_jax.methods.logspace import normalise

#: Rules overlap, so that one keeps silent says much the same as that another does.
SILENCE = 0.5


def unvarying(crowd: Crowd, counted: np.ndarray) -> np.ndarray:
    """Marks the annotations [M] of those who gave one answer to many items that others checked."""
    r = crowd.n_annotators
    lowest, highest = np.full(r, crowd.n_classes, np.int32), np.zeros(r, np.int32)
    np.minimum.at(lowest, crowd.annotator, crowd.label)
    np.maximum.at(highest, crowd.annotator, crowd.label)
    checked = np.bincount(crowd.annotator, counted.sum(1)[crowd.item] > 1.5, r)
    return ((lowest == highest) & (checked >= 10))[crowd.annotator]  # type: ignore[no-any-return]


def rule_evidence(
    crowd: Crowd, counted: np.ndarray, classified: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Marks the rules' annotations [M], and gives log P(which rules spoke | class), [N, K].

    People who click one answer whatever the item look just like rules. So there are rules only if
    the others' answers, `counted` [N, K], bear them out by three standard errors. Where the items
    are `classified`, the classifier takes the place of the silence, and judges the sole labels.
    """
    is_rule, size = unvarying(crowd, counted), counted.sum(1)
    none = np.zeros_like(is_rule), np.zeros((1, 1), np.float32)
    if not is_rule.any():
        return none
    item, who, label = (own[is_rule] for own in (crowd.item, crowd.annotator, crowd.label))
    others = size[item] - 1
    usual = (counted.sum(0)[label] - np.bincount(who)[who]) / (
        size.sum() - np.bincount(who)[who] + 1
    )
    surplus = np.bincount(item, counted[item, label] - 1 - others * usual)
    if surplus.sum() <= 3 * np.linalg.norm(surplus):
        return none
    # Rates are counted on the vote. On the posterior, one class would swallow the others.
    vote = counted / np.maximum(size, 1)[:, None]
    rules, who = np.unique(who, return_inverse=True)
    spoke = sparse.csr_array((np.ones(len(item)), (item, who)), (crowd.n_items, len(rules)))
    classes = vote.sum(0) + 1
    rate = (spoke.T @ vote + classes / classes.sum()) / (classes + 1)
    silent = SILENCE * (not classified) * np.log1p(-rate)
    evidence = normalise(spoke @ (np.log(rate) - silent) + silent.sum(0))
    among = crowd.labels_per_item > classified
    return is_rule & among[crowd.item], evidence * among[:, None]
