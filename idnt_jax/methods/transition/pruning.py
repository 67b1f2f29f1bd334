"""Which terms stay: the spike and slab's verdict on each term, and on each unit of ψ."""

from collections.abc import Collection
from typing import Any

import jax
import numpy as np
from scipy.special import expit, logit

from idnt_jax.core.item_terms import Params
from idnt_jax.core.slabs import log_bayes_factor
from idnt_jax.training.shapes import compiled
from idnt_jax.training.stage import Variables

#: The sources whose terms depend on the item.
VARYING = ("units", "groups", "inputs")


def inclusion_of(peak: Variables, inclusion: Any) -> Params:
    """Each weight's inclusion probability: its term's, times that of the unit that it reads.

    `inclusion` is the prior probability of either. The leaves broadcast against the weights.
    """
    stats, odds = peak["batch_stats"], logit(inclusion)
    factors = compiled(_log_factors, peak["params"]["weights"], stats["fisher"], stats["variances"])
    chances = {
        source: {name: expit(odds + own.sum()) for name, own in factors[source].items()}
        for source in factors.keys() & VARYING
    }
    chances["constant"] = dict.fromkeys(factors["constant"], 1.0)
    if terms := chances.get("units"):
        units = expit(
            odds + sum(own * (terms[name] >= 0.5) for name, own in factors["units"].items())
        )
        chances["units"] = {name: chance * units for name, chance in terms.items()}
        chances |= jax.tree.map(lambda _: units, {key: factors[key] for key in ("psi", "prior")})
    return jax.tree.map(np.float32, chances)  # type: ignore[no-any-return]


def mask_of(peak: Variables, chances: Params, without: Collection[str] = ()) -> Params:
    """True for the weights that are likelier in than out, unless their source is `without`."""

    def mask(path: Any, weights: np.ndarray, chance: np.ndarray) -> np.ndarray:
        return np.broadcast_to((chance >= 0.5) & (path[0].key not in without), weights.shape)

    return jax.tree.map_with_path(mask, peak["params"]["weights"], chances)  # type: ignore[no-any-return]


def kept_terms(mask: Params) -> list[str]:
    return [f"{name} by {s}" for s in VARYING for name, own in mask.get(s, {}).items() if own.any()]


def kept_weights(mask: Params) -> float:
    """The share of ψ's: those of its units, and one for each input that it hands on as it is."""
    direct = [own[0, 0, 0] for own in mask.get("inputs", {}).values()]
    flags = [np.ravel(own) for own in jax.tree.leaves(mask.get("psi"))]
    flags += [max(direct, key=np.sum)] if direct else []
    return float(np.concatenate(flags).mean()) if flags else 0.0


def _log_factors(*trees: Params) -> Params:
    return jax.tree.map(log_bayes_factor, *trees)  # type: ignore[no-any-return]
