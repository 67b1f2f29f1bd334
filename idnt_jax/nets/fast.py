"""A network that learns small images in a few epochs, after Jordan (2024), arXiv 2404.00498."""

from functools import partial, reduce

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.nets.backbone import ConvBackbone
from idnt_jax.nets.convolution import Conv

#: Added to each whitened component's variance, so that the faintest are not all noise.
WHITENING_FLOOR = 5e-4
#: The head shares the high rate that the biases need, so what it reads is kept small.
FEATURE_SCALE = 1 / 8


class FastNet(ConvBackbone):
    """Whitened 2×2 patches, then blocks of two 3×3 convolutions, then each channel's maximum.

    A block is convolution, max pooling, BatchNorm, ReLU, convolution, BatchNorm, ReLU. It is
    meant for the optimiser "muon".
    """

    widths: tuple[int, ...] = (32, 96, 128)

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = self._frequencies(self.to_layout(x))
        # The statistics soon stop changing, as the weights' scale does, so they may forget fast.
        norm = {"momentum": 0.6, "use_scale": False}
        x = self.batch_norm(**norm, use_bias=False, epsilon=WHITENING_FLOOR)(x, not train)
        x = self.in_float32(lambda y: nn.relu(self._plus_and_minus(jnp.zeros_like(y), y)), x)
        for width in self.widths:
            for pool in (True, False):
                x = Conv(width, 3, pool=pool, tuned=self.tuned, near_identity=True)(x)
                x = nn.relu(self.batch_norm(**norm)(x, not train))
        return self.flatten(x.astype(jnp.float32).max(axis=(1, 2), keepdims=True)) * FEATURE_SCALE

    @nn.nowrap
    def _frequencies(self, x: jax.Array) -> jax.Array:
        """The cosine transform of every 2×2 patch, over its rows, columns and colours.

        On natural images these are close to the principal components, so scaling them whitens
        the patch, and no pass over the data is needed.
        """
        from scipy.fft import dct  # slow to import

        axis = self.channel_axis
        colours = dct(np.eye(x.shape[axis], dtype=np.float32), norm="ortho", axis=0) / 2

        def mixed(x: jax.Array) -> jax.Array:
            shape = [-1 if i == axis else 1 for i in range(4)]
            planes = zip(colours.T, jnp.split(x, len(colours), axis), strict=True)
            return reduce(jnp.add, (column.reshape(shape) * plane for column, plane in planes))

        def with_following(along: int, x: jax.Array) -> jax.Array:
            following = jnp.take(x, np.arange(x.shape[along]) + 1, along, mode="clip")
            return self._plus_and_minus(x, following)

        for step in (mixed, partial(with_following, 1), partial(with_following, 2)):
            x = self.in_float32(step, x)
        return x

    @nn.nowrap
    def _plus_and_minus(self, x: jax.Array, y: jax.Array) -> jax.Array:
        """The channels of x + y, then those of x − y. Concatenating them is slow on a CPU."""
        axis = self.channel_axis
        signs = np.array([1, -1], np.float32).reshape(2, *[1] * (4 - axis))
        both = jnp.expand_dims(x, axis) + signs * jnp.expand_dims(y, axis)
        return jax.lax.collapse(both, axis, axis + 2)
