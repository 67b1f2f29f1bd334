"""The built-in optimisers, as Optax transformations."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import optax
from optax import contrib

#: Under "muon", Adam takes whatever is not a convolution's kernel, at this share of the rate.
ADAM_SHARE = 0.2
#: The coefficients of Muon's polynomial p, and how often it is applied.
NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 3


@cache
def transformation(kind: str) -> optax.GradientTransformation:
    """One object a kind, with its rates in the state: a fresh optimiser would retrace the step."""

    def build(learning_rate: float, weight_decay: float) -> optax.GradientTransformation:
        decay = optax.add_decayed_weights(weight_decay, _kernels)
        descend = optax.scale_by_learning_rate(learning_rate)
        if kind == "muon":
            convolutions = optax.chain(_orthogonalised(), descend, _with_unit_filters())
            rest = optax.chain(optax.scale_by_adam(), decay, optax.scale(ADAM_SHARE), descend)
            return optax.partition({"convolution": convolutions, "other": rest}, _layer_kinds)
        parts = {
            "sgd": (decay, optax.trace(0.9)),
            "adam": (decay, optax.scale_by_adam()),
            "radam": (decay, optax.scale_by_radam()),
            "adamw": (optax.scale_by_adam(), decay),
        }
        return optax.chain(*parts[kind], descend)

    return optax.inject_hyperparams(build)(learning_rate=0.0, weight_decay=0.0)


def _kernels(params: Any) -> Any:
    return jax.tree.map_with_path(lambda path, _: path[-1].key == "kernel", params)


def _layer_kinds(params: Any) -> Any:
    def kind(is_kernel: bool, weights: jax.Array) -> str:
        return "convolution" if is_kernel and weights.ndim == 4 else "other"

    return jax.tree.map(kind, _kernels(params), params)


def _orthogonalised() -> optax.GradientTransformation:
    """Muon (Jordan et al. 2024), with the short memory and few iterations that suit a short run."""
    filters = contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    momentum_of_unit_norm = contrib.scale_by_muon(
        ns_steps=0,
        beta=0.6,
        weight_dimension_numbers=lambda kernels: jax.tree.map(lambda _: filters, kernels),
    )
    return optax.chain(momentum_of_unit_norm, optax.stateless_with_tree_map(_newton_schulz))


def _newton_schulz(update: jax.Array, _: jax.Array) -> jax.Array:
    """Muon's iteration X ← X p(XᵀX), carried out on XᵀX alone, which is far smaller than X."""
    x, (a, b, c) = update.reshape(-1, update.shape[3]), NEWTON_SCHULZ
    with jax.default_matmul_precision("highest"):  # squaring X squares its condition
        gram = x.T @ x
        total = identity = jnp.eye(len(gram))
        for _step in range(NEWTON_SCHULZ_STEPS):
            factor = a * identity + b * gram + c * gram @ gram
            total, gram = total @ factor, factor @ gram @ factor
        return (x @ total).reshape(update.shape)


def _with_unit_filters() -> optax.GradientTransformation:
    """Rescale each kernel to a norm of √filters, so that the rate alone sets how fast it turns."""

    def rescaling(update: jax.Array, kernel: jax.Array) -> jax.Array:
        norm = jnp.maximum(jnp.sqrt(jnp.square(kernel).sum() / kernel.shape[3]), 1e-12)
        return update + kernel / norm - kernel

    return optax.stateless_with_tree_map(rescaling)
