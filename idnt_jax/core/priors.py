"""The priors (5) and (6), and pruning by the inclusion probability (13)."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Annotated, Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from idnt_jax.errors import InputError


@jax.tree_util.register_pytree_with_keys_class
@dataclass(frozen=True, eq=False)
class SpikeAndSlab:
    """The mixture (5) of two centred Gaussians. The defaults are those of the authors' code.

    It is a pytree, so `jit`, `vmap` and `grad` pass through its fields. Those that are not traced
    are checked, and a prior with none traced is hashable.

    Attributes:
        inclusion: λ, the prior probability that a weight comes from the slab.
        spike_variance: The variance of a weight that is, in effect, zero.
        slab_variance: The variance of a weight that is included.

    Example:
        >>> prior = idnt.SpikeAndSlab(inclusion=1e-4)
        >>> settings = idnt.Settings(transition={"prior": prior})
        >>> print(prior.inclusion, prior.slab_variance)
        0.0001 0.5
    """

    inclusion: float | Array = 5e-9
    spike_variance: float | Array = 2e-7
    slab_variance: float | Array = 0.5

    def __post_init__(self) -> None:
        known = {}
        for name, value in vars(self).items():
            if not isinstance(value, jax.core.Tracer):
                known[name] = np.asarray(value, float)
                if np.ndim(value) == 0:  # as config.json can hold it
                    object.__setattr__(self, name, float(value))
        for name, value in known.items():
            if name == "inclusion" and not np.all((value > 0) & (value < 1)):
                raise InputError(f"inclusion must lie between 0 and 1, not {value}")
            if not np.all(value > 0):
                raise InputError(f"{name} must be positive, not {value}")
        if np.any(known.get("spike_variance", 0) >= known.get("slab_variance", np.nan)):
            raise InputError(
                f"spike_variance ({self.spike_variance}) must be smaller than "
                f"slab_variance ({self.slab_variance})"
            )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SpikeAndSlab) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def _values(self) -> tuple[Any, ...]:
        """By value, since the arrays that `jit` returns cannot be hashed themselves."""
        return tuple((np.shape(x), *np.asarray(x).ravel().tolist()) for x in vars(self).values())

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], None]:
        """Each field with its key, for `jax.tree`."""
        return [(jax.tree_util.GetAttrKey(name), x) for name, x in vars(self).items()], None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: Iterable[Any]) -> SpikeAndSlab:
        """Without the checks, because JAX also builds one of gradients, axes or shapes."""
        prior = object.__new__(cls)
        vars(prior).update(zip((field.name for field in fields(cls)), leaves, strict=True))
        return prior


DEFAULT_PRIOR = SpikeAndSlab()


def gaussian_log_density(weights: ArrayLike, variance: ArrayLike) -> Array:
    """log N(w; 0, variance) for each weight: the prior (6) with a diagonal covariance."""
    return -0.5 * (jnp.square(weights) / variance + jnp.log(2 * math.pi * variance))


def spike_and_slab_log_density(
    weights: Annotated[ArrayLike, "[...]"], prior: SpikeAndSlab = DEFAULT_PRIOR
) -> Annotated[Array, "[...]"]:
    """log[λ N(w; 0, slab) + (1 − λ) N(w; 0, spike)] for each weight: equation (5).

    Example:
        >>> print(idnt.spike_and_slab_log_density(jnp.array([0.0, 1.0])).round())
        [  7. -21.]
    """
    slab = _log(prior.inclusion) + gaussian_log_density(weights, prior.slab_variance)
    # With the slab factored out, the spike's term may overflow to -inf and do no harm.
    return slab + jnp.logaddexp(0.0, -_inclusion_log_odds(weights, prior))


def inclusion_probability(
    weights: Annotated[ArrayLike, "[...]"], prior: SpikeAndSlab = DEFAULT_PRIOR
) -> Annotated[Array, "[...]"]:
    """The posterior probability that each weight comes from the slab: equation (13).

    Example:
        >>> print(idnt.inclusion_probability(jnp.array([0.001, 0.01])).round(3))
        [0. 1.]
    """
    return jax.nn.sigmoid(_inclusion_log_odds(weights, prior))


def pruning_mask(tree: chex.ArrayTree, prior: SpikeAndSlab = DEFAULT_PRIOR) -> chex.ArrayTree:
    """A pytree of booleans, True where the inclusion probability (13) reaches one half."""
    return jax.tree.map(lambda weights: inclusion_probability(weights, prior) >= 0.5, tree)


def apply_mask(tree: chex.ArrayTree, mask: chex.ArrayTree) -> chex.ArrayTree:
    """`tree` with zeros where `mask` is False. No gradient reaches the masked weights."""
    chex.assert_trees_all_equal_shapes(tree, mask)
    return jax.tree.map(lambda weights, keep: jnp.where(keep, weights, 0), tree, mask)


def _inclusion_log_odds(weights: ArrayLike, prior: SpikeAndSlab) -> Array:
    """The log-odds of (13), which are linear in w²."""
    prior_odds = _log(prior.inclusion / (1 - prior.inclusion))
    at_zero = prior_odds + 0.5 * _log(prior.spike_variance / prior.slab_variance)
    slope = 0.5 * (1 / prior.spike_variance - 1 / prior.slab_variance)
    return at_zero + slope * jnp.square(weights)


def _log(value: float | Array) -> float | Array:
    """In double precision for a Python number: a λ of 1e-50 is 0 in float32."""
    return math.log(value) if isinstance(value, float) else jnp.log(value)
