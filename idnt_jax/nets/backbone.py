"""What the convolutional backbones have in common."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from idnt_jax.nets.cpu_convolution.fusion import unfused
from idnt_jax.nets.cpu_convolution.normalisation import BatchNorm
from idnt_jax.nets.cpu_convolution.rounding import rounded, widened


class ConvBackbone(nn.Module):
    """Maps normalised NHWC images to float32 features; the caller adds the head.

    Attributes:
        dtype: The type to compute in, "float32" or "bfloat16". Parameters stay in float32.
        plain: Use XLA's own convolution, pooling and normalisation on a CPU too. The variables
            are the same either way.
    """

    dtype: str = "float32"
    plain: bool = False

    @property
    def tuned(self) -> bool:
        """Whether the forms written for a CPU are in use."""
        return not self.plain and jax.default_backend() == "cpu"

    @property
    def channel_axis(self) -> int:
        return 0 if self.tuned else 3

    @nn.nowrap
    def to_layout(self, images: jax.Array) -> jax.Array:
        """NHWC images in the type and layout that the layers work in."""
        if not self.tuned:
            return images.astype(self.dtype)
        # XLA turns a matrix quickly, and the channels then move as whole rows.
        pixels = unfused(jnp.transpose, images.reshape(len(images), -1))
        return self.in_float32(
            lambda x: jnp.moveaxis(x, 2, 0), pixels.reshape(*images.shape[1:], -1)
        )

    @nn.nowrap
    def in_float32(self, function: Callable[[jax.Array], jax.Array], x: jax.Array) -> jax.Array:
        """`function(x)`, computed in float32 and stored in the layers' type."""
        if not self.tuned:
            return function(x.astype(jnp.float32)).astype(self.dtype)
        return unfused(lambda y: rounded(function(widened(y)), jnp.dtype(self.dtype)), x)

    @nn.nowrap
    def flatten(self, x: jax.Array) -> jax.Array:
        """The layers' output as float32 [B, H·W·C], in the same order on either path."""
        if self.tuned:
            x = unfused(lambda y: y.swapaxes(0, 3), x)
        return x.reshape(len(x), -1).astype(jnp.float32)

    @nn.nowrap
    def batch_norm(self, momentum: float = 0.9, **options: Any) -> nn.BatchNorm:
        """BatchNorm whose training statistics span the devices on the axis named "batch"."""
        return (BatchNorm if self.tuned else nn.BatchNorm)(
            axis=self.channel_axis,
            momentum=momentum,
            axis_name="batch",
            dtype=self.dtype,
            **options,
        )
