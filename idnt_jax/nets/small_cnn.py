"""A three-layer convolutional network that trains on CIFAR in minutes on a CPU."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from idnt_jax.nets.backbone import ConvBackbone
from idnt_jax.nets.convolution import Conv, he_normal


class SmallCNN(ConvBackbone):
    """3×3 convolutions, each with max pooling, BatchNorm and ReLU, then one dense layer."""

    widths: tuple[int, ...] = (32, 64, 128)
    hidden: int = 128

    def setup(self) -> None:
        self.conv = [Conv(n, 3, pool=True, tuned=self.tuned) for n in self.widths]
        self.norm = [self.batch_norm() for _ in self.widths]
        self.dense = nn.Dense(self.hidden, dtype=self.dtype, kernel_init=he_normal)

    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = self.to_layout(x)
        for conv, norm in zip(self.conv, self.norm, strict=True):
            x = nn.relu(norm(conv(x), not train))
        return nn.relu(self.dense(self.flatten(x))).astype(jnp.float32)
