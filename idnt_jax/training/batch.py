"""What a loss sees: one device's share of a batch, and sums that reach across devices."""

from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp

AXIS = "batch"


class Annotations(NamedTuple):
    """The annotations of a batch as flat lists [C]. Padding has weight 0 and valid indices."""

    row: jax.Array
    annotator: jax.Array
    label: jax.Array
    weight: jax.Array


class Batch(NamedTuple):
    """B items on one device. Padding repeats real items and has weight 0."""

    #: Scaled, and in training augmented, inputs [B, ...].
    x: jax.Array
    weight: jax.Array
    #: The feed's per-item arrays, cut to this batch.
    targets: dict[str, jax.Array]
    annotations: Annotations
    #: The feed's context, whole.
    context: Any


def batch_mean(
    values: Annotated[jax.Array, "[B]"], weight: Annotated[jax.Array, "[B]"]
) -> Annotated[jax.Array, "[]"]:
    """The weighted mean over all devices, or 0 if nothing has weight.

    Example:
        >>> values = jnp.array([[1.0, 2.0], [6.0, 9.0]])  # a row for each of two devices
        >>> weight = jnp.array([[1.0, 1.0], [1.0, 0.0]])
        >>> print(jax.vmap(idnt.batch_mean, axis_name="batch")(values, weight))
        [3. 3.]
    """
    total, count = jax.lax.psum((jnp.sum(values * weight), jnp.sum(weight)), AXIS)
    return total / jnp.where(count > 0, count, 1)


def whole_batch(values: jax.Array) -> jax.Array:
    """Every device's rows, joined: for losses that compare the items of a batch."""
    return jax.lax.all_gather(values, AXIS, tiled=True)
