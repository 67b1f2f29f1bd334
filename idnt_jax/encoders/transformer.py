"""The transformer parts that the text and image encoders share. Inference only."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

Weights = Mapping[str, np.ndarray]
# Accelerators default to lower precision, which would make cached features depend on the device.
EXACT = jax.lax.Precision.HIGHEST


class Affine(NamedTuple):
    """A dense layer's matrix [in, out] or a layer norm's scale [D], and its bias."""

    weight: jax.Array
    bias: jax.Array


class Block(NamedTuple):
    query: Affine
    key: Affine
    value: Affine
    attention_out: Affine
    attention_norm: Affine
    mlp_in: Affine
    mlp_out: Affine
    mlp_norm: Affine


def read_affine(weights: Weights, name: str, scale: np.ndarray | float = 1.0) -> Affine:
    """A PyTorch Linear or LayerNorm, with its output multiplied by `scale`."""
    weight, bias = weights[f"{name}.weight"].T * scale, weights[f"{name}.bias"] * scale
    return Affine(jnp.asarray(np.ascontiguousarray(weight)), jnp.asarray(bias))


def dense(layer: Affine, x: jax.Array) -> jax.Array:
    return jnp.matmul(x, layer.weight, precision=EXACT) + layer.bias


def layer_norm(layer: Affine, x: jax.Array, epsilon: float) -> jax.Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + epsilon) * layer.weight + layer.bias


def attention(block: Block, x: jax.Array, n_heads: int, mask: jax.Array | None = None) -> jax.Array:
    """Self-attention on [B, T, D]. `mask` [B, T] is False at padding."""
    query, key, value = (
        dense(layer, x).reshape(*x.shape[:2], n_heads, -1).swapaxes(1, 2)
        for layer in (block.query, block.key, block.value)
    )
    scores = jnp.matmul(query * query.shape[-1] ** -0.5, key.swapaxes(2, 3), precision=EXACT)
    if mask is not None:
        scores = jnp.where(mask[:, None, None], scores, jnp.finfo(scores.dtype).min)
    mixed = jnp.matmul(jax.nn.softmax(scores), value, precision=EXACT)
    return dense(block.attention_out, mixed.swapaxes(1, 2).reshape(x.shape))


def mlp(block: Block, x: jax.Array) -> jax.Array:
    hidden = dense(block.mlp_in, x)
    # GELU. `jax.nn.gelu` goes through erfc, which is slower on a CPU.
    return dense(block.mlp_out, 0.5 * hidden * (1 + jax.lax.erf(hidden * 0.5**0.5)))


def batch_size(tokens_per_item: int) -> int:
    """Enough tokens for efficient matrix products; on a CPU, few enough to stay in its cache."""
    tokens = 1024 if jax.default_backend() == "cpu" else 16_384
    return max(1, tokens // tokens_per_item)


def run_batches(
    forward: Callable[[np.ndarray], jax.Array], batches: Iterable[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield (rows, features), preparing each batch of rows while the device runs the last."""
    running = []
    for rows in batches:
        running.append((rows, forward(rows)))
        if len(running) > 1:
            done, features = running.pop(0)
            yield done, np.asarray(features)[: len(done)]
    for done, features in running:
        yield done, np.asarray(features)[: len(done)]
