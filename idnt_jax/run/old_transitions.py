"""τ(x) as models of format 2 hold it. Its formulas must stay as here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.core.item_terms import lured
from idnt_jax.core.transition import transition_log_probs
from idnt_jax.methods.transition.viewing import Viewer
from idnt_jax.nets.classifier import features_of
from idnt_jax.nets.transition import TransitionNetwork, coarsened
from idnt_jax.training.inputs import Inputs, Scaler
from idnt_jax.training.stage import Variables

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
        if self.coarse:
            x = coarsened(x, 14)
            x /= np.sqrt(np.sqrt(x.shape[1]))
        return jnp.concatenate(self.psi(x), axis=1)


class Member(NamedTuple):
    """One training: the variables of `Psi` as "net", A [R, K, P], B [K, K, Q] and C.

    The intercepts C are [K, K], or [R, K, K] if each annotator has their own.
    """

    variables: Variables
    annotator_weights: np.ndarray
    class_weights: np.ndarray
    intercepts: np.ndarray


@dataclass(frozen=True, eq=False)
class ItemEffects:
    """τ(x) as the mean over its members: equation (3), or that as a lure on `base`."""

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
        base = None if self.base is None else self.base[annotators]
        tau += 0 if base is None else (1 - self.weight) * np.exp(base)
        size, share = max(BLOCK_CELLS // tau[0].size, 1), self.weight / len(self.members)
        for variables, by_annotator, by_class, intercepts in self.members:
            psi = Viewer(self.net, variables)(inputs)
            own = intercepts[annotators] if intercepts.ndim == 3 else intercepts
            for rows in (slice(start, start + size) for start in range(0, len(psi), size)):
                block = _transitions(psi[rows], by_annotator[annotators], by_class, own, base)
                tau[rows] += share * np.asarray(block)
        return tau


@jax.jit
def _transitions(psi: Any, by_annotator: Any, by_class: Any, intercepts: Any, base: Any) -> Any:
    def of_item(psi: jax.Array) -> jax.Array:
        psi1, psi2 = jnp.split(psi, 2)
        log_tau = transition_log_probs(by_annotator, by_class, psi1, psi2)
        log_tau = jax.nn.log_softmax(log_tau + intercepts)
        is_right = jnp.eye(len(by_class), dtype=bool)
        return jnp.exp(log_tau if base is None else lured(base, is_right, log_tau))

    return jax.vmap(of_item)(psi)
