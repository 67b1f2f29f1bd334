"""What the transition model sees of an item."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from idnt_jax.core.counts import matmul
from idnt_jax.nets.classifier import features_of

#: As for any input, so that one wild item cannot swamp ψ.
CLIP = 6.0
#: A view averages images down to between one and two times this many pixels a side.
IMAGE_SIDE = 32


def coarsened(x: jax.Array, side: int = IMAGE_SIDE) -> jax.Array:
    """The items as vectors [B, D]."""
    if x.ndim == 4 and (step := min(x.shape[1:3]) // side) > 1:
        x = nn.avg_pool(x, (step, step), (step, step))
    return x.reshape(len(x), -1)


class View(nn.Module):
    """A fixed map from the classifier's inputs to ψ's, [B, Q].

    The parameters "input" and "features" each hold a `mean` and the `axes` on which that part is
    projected. Without either, the view is the trunk's features as they are.
    """

    trunk: nn.Module | None = None

    def __call__(self, x: jax.Array) -> jax.Array:
        parts, params = {"input": coarsened(x)}, self.variables.get("params", {})
        if self.trunk is not None:
            parts["features"] = features_of(self.trunk, x, False)
        if "input" not in params:
            return parts["features"]
        views = [matmul(own - params[n]["mean"], params[n]["axes"]) for n, own in parts.items()]
        return jnp.concatenate(views, axis=1).clip(-CLIP, CLIP)


class TransitionNetwork(nn.Module):
    """ψ₁ and ψ₂ as published: a shared trunk, then a dense layer each."""

    trunk: nn.Module | None
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        # The trunk stays in inference mode: anchors are too narrow a sample for BatchNorm.
        x = x.reshape(len(x), -1) if self.trunk is None else features_of(self.trunk, x, False)
        psi1, psi2 = (nn.relu(nn.Dense(self.width, name=name)(x)) for name in ("psi1", "psi2"))
        return psi1, psi2
