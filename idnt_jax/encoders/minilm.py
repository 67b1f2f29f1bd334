"""Sentence embeddings from a BERT encoder, such as all-MiniLM-L6-v2 (Reimers and Gurevych 2019)."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.encoders import transformer
from idnt_jax.encoders.model_files import ModelFiles, import_extra
from idnt_jax.encoders.transformer import Affine, Block, Weights, layer_norm, read_affine

# Texts are padded to one of these lengths, each of which is compiled once if it occurs.
_LENGTHS = (16, 24, 32, 48, 64, 96, 128, 192)
_TEXTS_TOKENISED_AT_ONCE = 1024
_CHARACTERS_PER_TOKEN = 100


class TextModel:
    """Maps texts to unit vectors: the mean over their tokens, or the first ("cls") token."""

    def __init__(self, files: ModelFiles, pooling: str, max_tokens: int) -> None:
        config, weights = files.config, files.read_weights(prefix="bert.")
        self.pooling, self.max_tokens = pooling, max_tokens
        self.n_heads = config["num_attention_heads"]
        self.epsilon = config.get("layer_norm_eps", 1e-12)
        self.tokenizer = _load_tokenizer(files.read_json("tokenizer.json"), max_tokens)
        self.words = jnp.asarray(weights["embeddings.word_embeddings.weight"])
        self.positions = jnp.asarray(
            weights["embeddings.position_embeddings.weight"]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        self.norm = read_affine(weights, "embeddings.LayerNorm")
        self.blocks = [_read_block(weights, n) for n in range(config["num_hidden_layers"])]

    def encode(self, texts: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield (rows of `texts`, their features) in batches of similar length."""
        tokens = self._tokenise(texts)
        lengths = np.array([*(n for n in _LENGTHS if n < self.max_tokens), self.max_tokens])
        padded = lengths[np.searchsorted(lengths, [len(ids) for ids in tokens])]

        def batches() -> Iterator[np.ndarray]:
            for length in np.unique(padded):
                rows, size = np.flatnonzero(padded == length), transformer.batch_size(length)
                yield from np.split(rows, range(size, len(rows), size))

        def forward(rows: np.ndarray) -> jax.Array:
            return self._forward([tokens[row] for row in rows], int(padded[rows[0]]))

        return transformer.run_batches(forward, batches())

    def _tokenise(self, texts: Sequence[str]) -> list[np.ndarray]:
        # Tokenizers truncate only after splitting the whole text, however long it is.
        limit = _CHARACTERS_PER_TOKEN * self.max_tokens
        tokens = []
        for start in range(0, len(texts), _TEXTS_TOKENISED_AT_ONCE):
            group = [text[:limit] for text in texts[start : start + _TEXTS_TOKENISED_AT_ONCE]]
            tokens += [np.array(e.ids, np.int32) for e in self.tokenizer.encode_batch(group)]
        return tokens

    def _forward(self, tokens: list[np.ndarray], length: int) -> jax.Array:
        ids = np.zeros((transformer.batch_size(length), length), np.int32)
        mask = np.zeros(ids.shape, bool)
        for row, text in enumerate(tokens):
            ids[row, : len(text)], mask[row, : len(text)] = text, True
        x = _embed(self.words, self.positions, self.norm, ids, self.epsilon)
        # A Python loop, so that one compiled block serves every layer.
        for block in self.blocks:
            x = _block(block, x, mask, self.n_heads, self.epsilon)
        return _pool(x, mask & (np.arange(length) == 0) if self.pooling == "cls" else mask)


def _load_tokenizer(description: dict[str, Any], max_tokens: int) -> Any:
    truncation = {"max_length": max_tokens, "strategy": "LongestFirst", "stride": 0}
    settings = description | {"padding": None, "truncation": truncation}
    tokenizer = import_extra("tokenizers").Tokenizer.from_str(json.dumps(settings))
    # From tokenizers 1.0 on, only a compiled tokenizer encodes.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _read_block(weights: Weights, number: int) -> Block:
    def part(name: str) -> Affine:
        return read_affine(weights, f"encoder.layer.{number}.{name}")

    return Block(
        query=part("attention.self.query"),
        key=part("attention.self.key"),
        value=part("attention.self.value"),
        attention_out=part("attention.output.dense"),
        attention_norm=part("attention.output.LayerNorm"),
        mlp_in=part("intermediate.dense"),
        mlp_out=part("output.dense"),
        mlp_norm=part("output.LayerNorm"),
    )


@partial(jax.jit, static_argnames="epsilon")
def _embed(
    words: jax.Array, positions: jax.Array, norm: Affine, ids: jax.Array, epsilon: float
) -> jax.Array:
    return layer_norm(norm, words[ids] + positions[: ids.shape[1]], epsilon)


@partial(jax.jit, static_argnames=("n_heads", "epsilon"))
def _block(block: Block, x: jax.Array, mask: jax.Array, n_heads: int, epsilon: float) -> jax.Array:
    x += transformer.attention(block, x, n_heads, mask)
    x = layer_norm(block.attention_norm, x, epsilon)
    return layer_norm(block.mlp_norm, x + transformer.mlp(block, x), epsilon)


@jax.jit
def _pool(x: jax.Array, pooled: jax.Array) -> jax.Array:
    total = (x * pooled[..., None]).sum(1)
    return total / jnp.maximum(jnp.linalg.norm(total, axis=1, keepdims=True), 1e-12)
