"""The part of a fitted τ(x) that depends on the item, in a form that outlives the fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.core.transition import transition_log_probs
from idnt_jax.core.two_part import two_part_log_probs
from idnt_jax.methods.ensemble import Inference, part
from idnt_jax.nets.classifier import features_of
from idnt_jax.nets.transition import TransitionNetwork, coarsened
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs, Scaler
from idnt_jax.training.stage import Feed, Variables

#: τ is computed about this many numbers at a time.
BLOCK_CELLS = 1 << 22


class Psi(nn.Module):
    """From the classifier's inputs to ψ₁(x) and ψ₂(x), side by side: [B, 2 · width]."""

    psi: TransitionNetwork
    #: A backbone whose standardised features ψ reads in place of x.
    frozen: nn.Module | None = None
    coarse: bool = False

    def __call__(self, x: jax.Array) -> jax.Array:
        if self.frozen is not None:
            scaler = Scaler(**self.variables["params"]["scaler"])
            x = scaler(features_of(self.frozen, x, False))
        return jnp.concatenate(self.psi(coarsened(x) if self.coarse else x), axis=1)


class Member(NamedTuple):
    """One training: the variables of `Psi` as "net", A [R, K, P], B [K, K, Q] and C.

    The intercepts C are [K, K], or [R, K, K] if each annotator has their own.
    """

    variables: Variables
    annotator_weights: np.ndarray
    class_weights: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def of(cls, trained: Variables, frozen: Variables | None = None) -> Member:
        """From an objective's "psi", "A", "B" and any "C". `frozen` is more variables of `Psi`."""
        own, frozen, params = part(trained, "psi", under=("psi",)), frozen or {}, trained["params"]
        variables = {
            name: {"net": own.get(name, {}) | frozen.get(name, {})} for name in own | frozen
        }
        intercepts = params.get("C", np.zeros(params["B"].shape[:2], np.float32))
        return cls(variables, params["A"], params["B"], intercepts)


@dataclass(frozen=True, eq=False)
class ItemEffects:
    """τ(x) as the mean over its members: equation (3), or the two-part link around `base`."""

    net: nn.Module
    members: Sequence[Member]
    #: The plain log τ [R, K, K] whose wrong answers the effects tilt.
    base: np.ndarray | None = None
    #: The tilted τ's share in its mixture with the plain one.
    weight: float = 1.0

    def transitions(self, inputs: Inputs, annotators: np.ndarray) -> np.ndarray:
        """τ(x) [n, len(annotators), K, K]. Little memory is needed beside the result."""
        n_classes = len(self.members[0].class_weights)
        tau = np.zeros((len(inputs), len(annotators), n_classes, n_classes), np.float32)
        if self.base is not None:
            tau += (1 - self.weight) * np.exp(self.base[annotators])
        feed, share = Feed(np.arange(len(inputs))), self.weight / len(self.members)
        for variables, by_annotator, by_class, intercepts in self.members:
            psi = evaluate(Inference(self.net), variables, inputs, feed, "outputs")
            for rows, columns in _blocks(*tau.shape[:2], n_classes**2):
                who = annotators[columns]
                base = None if self.base is None else self.base[who]
                own = intercepts[who] if intercepts.ndim == 3 else intercepts
                block = _transitions(psi[rows], by_annotator[who], by_class, own, base)
                tau[rows, columns] += share * np.asarray(block)
        return tau


def _blocks(n_items: int, n_annotators: int, cells: int) -> Iterator[tuple[slice, slice]]:
    width = min(max(BLOCK_CELLS // cells, 1), n_annotators)
    height = max(BLOCK_CELLS // (cells * width), 1)
    for row in range(0, n_items, height):
        for column in range(0, n_annotators, width):
            yield slice(row, row + height), slice(column, column + width)


@jax.jit
def _transitions(psi: Any, by_annotator: Any, by_class: Any, intercepts: Any, base: Any) -> Any:
    def of_item(psi: jax.Array) -> jax.Array:
        psi1, psi2 = jnp.split(psi, 2)
        log_tau = transition_log_probs(by_annotator, by_class, psi1, psi2)
        log_tau = jax.nn.log_softmax(log_tau + intercepts)
        # The link ignores a constant in a row, so normalised effects serve as well as raw ones.
        return jnp.exp(log_tau if base is None else two_part_log_probs(base, log_tau))

    return jax.vmap(of_item)(psi)
