"""LeNet-5."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from idnt_jax.nets.backbone import ConvBackbone
from idnt_jax.nets.convolution import Conv, he_normal


class LeNet5(ConvBackbone):
    """Two 5×5 convolutions with max pooling and ReLU, then dense layers of 120 and 84 units."""

    def setup(self) -> None:
        self.conv = [Conv(n, 5, pool=True, use_bias=True, tuned=self.tuned) for n in (6, 16)]
        self.dense = [nn.Dense(n, dtype=self.dtype, kernel_init=he_normal) for n in (120, 84)]

    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = nn.relu(self.conv[0](self.to_layout(x)))
        # LeNet's second convolution is unpadded, which tiny images have no room for.
        x = nn.relu(self.conv[1](x, padded=min(x.shape[1:3]) < 6))
        x = self.flatten(x)
        for dense in self.dense:
            x = nn.relu(dense(x))
        return x.astype(jnp.float32)
