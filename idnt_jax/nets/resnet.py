"""Residual networks (He et al. 2016) with the 3×3 stem that is usual for CIFAR."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from idnt_jax.nets.backbone import ConvBackbone
from idnt_jax.nets.convolution import Conv


class ResNet(ConvBackbone):
    """Stages of basic blocks; each stage after the first halves the image and doubles the width."""

    blocks: tuple[int, ...] = (2, 2, 2, 2)
    width: int = 64

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        """The features, averaged over the image."""

        def layer(x: jax.Array, width: int, size: int, stride: int = 1) -> jax.Array:
            x = Conv(width, size, stride, tuned=self.tuned)(x)
            return self.batch_norm()(x, not train)

        x = nn.relu(layer(self.to_layout(x), self.width, 3))
        for stage, count in enumerate(self.blocks):
            width = self.width * 2**stage
            for block in range(count):
                stride = 2 if stage > 0 and block == 0 else 1
                shortcut = x if stride == 1 else layer(x, width, 1, stride)
                x = nn.relu(shortcut + layer(nn.relu(layer(x, width, 3, stride)), width, 3))
        return self.flatten(x.mean(axis=(1, 2), keepdims=True, dtype=jnp.float32))


resnet18 = partial(ResNet, blocks=(2, 2, 2, 2))
resnet34 = partial(ResNet, blocks=(3, 4, 6, 3))
