"""How far an estimated transition model lies from the true one.

Both measures compare rows of τ, as probabilities [N, ..., K], and average over the N items. For
the rows of each item's true class, [N, R, K], they give one figure per annotator.
"""

from typing import Annotated

import chex
import jax.numpy as jnp
from jax import Array


def hellinger_distance(
    estimated: Annotated[Array, "[N, ..., K]"], reference: Annotated[Array, "[N, ..., K]"]
) -> Annotated[Array, "[...]"]:
    """sqrt(meanₓ Σ_l (√f − √f₀)²): the paper's Definition 1, with the items standing for x's law.

    That definition has no factor of one half, so the distance runs from 0 to √2.

    Example:
        >>> print(f"{idnt.hellinger_distance(jnp.eye(2), 1 - jnp.eye(2)):.3f}")
        1.414
    """
    _check_shapes(estimated, reference)
    return _root(jnp.square(_root(estimated) - _root(reference)).sum(-1).mean(0))


def transition_error(
    estimated: Annotated[Array, "[N, ..., K]"], reference: Annotated[Array, "[N, ..., K]"]
) -> Annotated[Array, "[...]"]:
    """meanₓ max_l |τ̂_l − τ_l|: the average estimation error of the paper's section 5.

    Example:
        >>> print(idnt.transition_error(jnp.array([[0.75, 0.25]]), jnp.array([[0.5, 0.5]])))
        0.25
    """
    _check_shapes(estimated, reference)
    return jnp.abs(estimated - reference).max(-1).mean(0)


def _root(values: Array) -> Array:
    """The square root, with a gradient of 0 instead of infinity at 0."""
    return jnp.where(values == 0, 0.0, jnp.sqrt(jnp.where(values == 0, 1.0, values)))


def _check_shapes(estimated: Array, reference: Array) -> None:
    chex.assert_shape(estimated, (None, ..., None))
    chex.assert_equal_shape([estimated, reference])
