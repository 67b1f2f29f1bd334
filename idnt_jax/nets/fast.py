"""A network that learns small images in a few epochs, after Jordan (2024), arXiv 2404.00498."""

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
        x = nn.relu(jnp.concatenate([x, -x], self.channel_axis))
        for width in self.widths:
            for pool in (True, False):
                x = Conv(width, 3, pool=pool, tuned=self.tuned, near_identity=True)(x)
                x = nn.relu(self.batch_norm(**norm)(x, not train))
        return self.flatten(x.max(axis=(1, 2), keepdims=True)) * FEATURE_SCALE

    @nn.nowrap
    def _frequencies(self, x: jax.Array) -> jax.Array:
        """The cosine transform of every 2×2 patch, over its rows, columns and colours.

        On natural images these are close to the principal components, so scaling them whitens
        the patch, and no pass over the data is needed.
        """
        from scipy.fft import dct  # slow to import

        axis = self.channel_axis
        colours = dct(np.eye(x.shape[axis]), norm="ortho", axis=0).astype(x.dtype)
        x = jnp.moveaxis(jnp.tensordot(colours / 2, x, (1, axis)), 0, axis).astype(x.dtype)
        for along in (1, 2):
            last = x.shape[along] - 1
            rest, edge = (jax.lax.slice_in_dim(x, i, None, axis=along) for i in (1, last))
            following = jnp.concatenate([rest, edge], along)
            x = jnp.concatenate([x + following, x - following], axis)
        return x
