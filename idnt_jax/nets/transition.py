"""The networks ψ₁ and ψ₂ of the transition model (3), on any backbone."""

import flax.linen as nn
import jax
import numpy as np

from idnt_jax.nets.classifier import features_of

#: `coarsened` averages images down to about this many pixels a side.
IMAGE_SIDE = 14


def coarsened(x: jax.Array) -> jax.Array:
    """Inputs for a network with no trunk: images shrunk, and values damped by their number."""
    if x.ndim == 4 and (side := min(x.shape[1:3]) // IMAGE_SIDE) > 1:
        x = nn.avg_pool(x, (side, side), (side, side))
    return x / np.sqrt(np.sqrt(x[0].size))  # type: ignore[no-any-return]


class TransitionNetwork(nn.Module):
    """A shared trunk, then a dense layer each. Without a trunk, x is taken to be its output."""

    trunk: nn.Module | None
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        # The trunk stays in inference mode: anchors are too narrow a sample for BatchNorm.
        x = x.reshape(len(x), -1) if self.trunk is None else features_of(self.trunk, x, False)
        psi1, psi2 = (nn.relu(nn.Dense(self.width, name=name)(x)) for name in ("psi1", "psi2"))
        return psi1, psi2
