"""A classifier on any backbone."""

import inspect

import flax.linen as nn
import jax
import jax.numpy as jnp

#: The names that Flax modules give their mode switch, and its value in training.
MODE_ARGUMENTS = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}


def features_of(backbone: nn.Module, x: jax.Array, train: bool) -> jax.Array:
    """Call any backbone in the right mode, and return its output as float32 [B, D]."""
    accepted = inspect.signature(type(backbone).__call__).parameters
    mode = {name: value == train for name, value in MODE_ARGUMENTS.items() if name in accepted}
    return backbone(x, **mode).reshape(len(x), -1).astype(jnp.float32)  # type: ignore[no-any-return]


class Classifier(nn.Module):
    """The backbone's features, then a linear layer that gives logits [B, K]."""

    backbone: nn.Module
    n_classes: int
    #: Outside training, average the logits of each image and of its mirror image.
    mirrored: bool = False

    def setup(self) -> None:
        self.head = nn.Dense(self.n_classes, kernel_init=nn.initializers.normal(0.01))

    def features(self, x: jax.Array, train: bool = False) -> jax.Array:
        return features_of(self.backbone, x, train)

    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        features = self.features(x, train)
        if self.mirrored and not train:
            features = (features + self.features(x[:, :, ::-1])) / 2
        return self.head(features)
