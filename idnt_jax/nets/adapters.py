"""Take any Flax module, Linen or NNX, as a backbone."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from idnt_jax.errors import InputError
from idnt_jax.nets.classifier import features_of


def as_backbone(module: Any) -> nn.Module:
    if isinstance(module, nn.Module):
        try:
            hash(module)
        except TypeError:
            return _ByIdentity(lambda: module)
        return module
    from flax import nnx

    if isinstance(module, nnx.Module):
        return _FromNNX(lambda: nnx.clone(module))
    raise InputError(f"A backbone is an instance of a Flax module, not {module!r:.80}.")


def original_module(backbone: nn.Module | None) -> Any:
    """The module that `as_backbone` was given."""
    return backbone.build() if isinstance(backbone, _ByIdentity | _FromNNX) else backbone


class _ByIdentity(nn.Module):
    """Makes a module with a list or an array among its fields hashable, so it compiles once."""

    build: Callable[[], nn.Module]

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        return features_of(self.build().clone(parent=self, name="inner"), x, train)


class _FromNNX(nn.Module):
    """A Flax NNX module as a Linen one. Every learner starts from the module's own weights."""

    build: Callable[[], Any]

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        from flax import nnx

        module = self.build()
        (module.train if train else module.eval)()
        stored: dict[str, list[Any]] = {}
        for collection, kind in (("params", nnx.Param), ("batch_stats", nnx.BatchStat)):
            leaves, structure = jax.tree.flatten(nnx.state(module, kind))
            stored[collection] = [
                self.variable(collection, f"{collection}{i:04}", jnp.asarray, leaf)
                for i, leaf in enumerate(leaves)
            ]
            nnx.update(module, jax.tree.unflatten(structure, [v.value for v in stored[collection]]))
        if not train:
            return module(x)  # type: ignore[no-any-return]

        def fresh_key(_: Any) -> jax.Array:
            return jax.random.key(jax.random.bits(self.make_rng("dropout")))

        nnx.update(module, jax.tree.map(fresh_key, nnx.state(module, nnx.RngKey)))
        output = module(x)
        statistics = jax.tree.leaves(nnx.state(module, nnx.BatchStat))
        for variable, value in zip(stored["batch_stats"], statistics, strict=True):
            variable.value = value
        return output  # type: ignore[no-any-return]
