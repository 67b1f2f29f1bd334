"""The audit: random items for a person to label without seeing the votes, and what they show."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from idnt_jax.methods.keys import keys_of
from idnt_jax.methods.logspace import lead

AUDIT_SIZE = 50
#: The chance that an interval misses, or that luck passes for a difference.
RISK = 0.05


class Check(NamedTuple):
    """What the model makes of the audited items when it is not told their classes."""

    #: The items [n], the labels that it gives them, and whether it accepts those.
    rows: np.ndarray
    label: np.ndarray
    accepted: np.ndarray
    #: All the items' probabilities, float16 [N, K], none of which its own given class has shaped.
    blind: np.ndarray


def lottery(items: np.ndarray, seed: int) -> np.ndarray:
    """All the items [N] in a random order, which depends on nothing but their ids and the seed.

    Any first part of it is a random sample, so each audit can go on where the last one stopped.
    """
    return np.argsort(keys_of(items, seed), kind="stable")


def draw_audit(items: np.ndarray, seed: int, known: np.ndarray, wanted: int = 0) -> np.ndarray:
    """The first items of the lottery whose class is not `known` [N]."""
    order = lottery(items, seed)
    return order[~known[order]][: max(AUDIT_SIZE, wanted)]


def representative(order: np.ndarray, gold: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """The most of `gold` [N] that is a random sample of all the items, taken in lottery `order`.

    Gold is random within each `cohort` [N]. Each must then be sampled at the same rate, which is
    that of the thinnest, give or take one label.
    """
    cohort = np.unique(cohort, return_inverse=True)[1]
    sizes, counts = np.bincount(cohort), np.bincount(cohort, gold)
    allowed = sizes * ((counts + 1) / sizes).min()
    rows, chosen = order[gold[order]], np.zeros_like(gold)
    chosen[rows] = pd.Series(rows).groupby(cohort[rows]).cumcount() < allowed[cohort[rows]].round()
    return chosen


def share_interval(right: float, total: float, n_others: float = np.inf) -> tuple[float, float]:
    """Clopper and Pearson's interval for the share that is right among `n_others` further items.

    Their own share varies too, which is as if the sample were smaller by 1 + total / n_others.
    """
    from scipy.special import betaincinv

    hits, misses = np.array([right, total - right]) / (1 + total / n_others)
    low = betaincinv(hits, misses + 1, RISK / 2) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - RISK / 2) if misses else 1
    return float(low), float(high)


def accuracy_interval(audited: np.ndarray, decided: np.ndarray, n_open: int) -> list[float]:
    """The share that is right of the `n_open` labels whose class is not given.

    The arrays say whether the model is right on each audited and each decided item. An audit that
    was drawn before the decisions speaks for the decided items too, which then have to be taken
    out of it. The interval holds whichever came first.
    """
    n_all, right, total = n_open + len(decided), int(audited.sum()), len(audited)
    after = share_interval(right, total, n_open)
    before = (n_all * np.array(share_interval(right, total, n_all)) - decided.sum()) / n_open
    return [float(max(min(after[0], before[0]), 0)), float(min(max(after[1], before[1]), 1))]


def check_on_gold(
    log_posterior: np.ndarray, votes: np.ndarray, truth: np.ndarray, threshold: float
) -> dict[str, float] | None:
    """How many gold items the model and the vote get right. A tied vote earns its share."""
    voted = votes.any(1)
    if not voted.any():
        return None
    scores, votes, truth = log_posterior[voted], votes[voted], truth[voted]
    leading = votes == votes.max(1, keepdims=True)
    vote, model = leading[np.arange(len(truth)), truth] / leading.sum(1), scores.argmax(1) == truth
    accepted = lead(scores) > np.log(threshold)
    return {
        "n_items": len(truth),
        "model_right": int(model.sum()),
        "vote_right": round(float(vote.sum()), 1),
        "only_model_right": round(float((1 - vote)[model].sum()), 1),
        "only_vote_right": round(float(vote[~model].sum()), 1),
        "n_accepted": int(accepted.sum()),
        "accepted_right": int(model[accepted].sum()),
    }
