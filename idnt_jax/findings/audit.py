"""The audit: a random sample of the items, for a person to label without seeing the votes."""

import numpy as np

from idnt_jax.methods.keys import keys_of

AUDIT_SIZE = 50


def lottery(items: np.ndarray, seed: int) -> np.ndarray:
    """All the items [N] in a random order, which depends on nothing but their ids and the seed.

    Any first part of it is a random sample, so each audit can go on where the last one stopped.
    """
    return np.argsort(keys_of(items, seed), kind="stable")


def draw_audit(items: np.ndarray, seed: int, known: np.ndarray, wanted: int = 0) -> np.ndarray:
    """The first items of the lottery whose class is not `known` [N]."""
    order = lottery(items, seed)
    return order[~known[order]][: max(AUDIT_SIZE, wanted)]
