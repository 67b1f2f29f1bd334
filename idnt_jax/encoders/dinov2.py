"""Image features from a DINOv2 vision transformer (Oquab et al. 2023)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from idnt_jax.encoders import transformer
from idnt_jax.encoders.model_files import ModelFiles
from idnt_jax.encoders.transformer import Affine, Block, Weights, layer_norm, read_affine

# ImageNet's channel statistics, which every DINOv2 model was trained with.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_SD = np.array([0.229, 0.224, 0.225], np.float32)


class ImageModel:
    """Maps images to the class token and the mean patch token, as DINOv2's classifiers use."""

    def __init__(self, files: ModelFiles, image_size: int) -> None:
        config, weights = files.config, files.read_weights(prefix="dinov2.")
        self.image_size, self.patch_size = image_size, config["patch_size"]
        self.n_heads = config["num_attention_heads"]
        self.epsilon = config.get("layer_norm_eps", 1e-6)

        # Patches do not overlap, so their convolution is one product with [row, column, channel].
        kernel = weights["embeddings.patch_embeddings.projection.weight"]
        self.projection = Affine(
            jnp.asarray(kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel))),
            jnp.asarray(weights["embeddings.patch_embeddings.projection.bias"]),
        )
        positions = weights["embeddings.position_embeddings"][0]
        self.class_token = jnp.asarray(weights["embeddings.cls_token"][0, 0] + positions[0])
        self.positions = jnp.asarray(resize_positions(positions[1:], image_size // self.patch_size))
        self.blocks = [_read_block(weights, n) for n in range(config["num_hidden_layers"])]
        self.norm = read_affine(weights, "layernorm")

    def encode(
        self, read: Callable[[int], Image.Image], count: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield (rows, their features) for the RGB images `read(0)` to `read(count - 1)`."""
        size, side = transformer.batch_size(1 + len(self.positions)), self.image_size

        def forward(rows: np.ndarray) -> jax.Array:
            pixels = np.zeros((size, side, side, 3), np.uint8)
            for place, row in enumerate(rows):
                # Not cropped: the annotators saw the whole image.
                pixels[place] = np.asarray(read(row).resize((side, side), Image.Resampling.BICUBIC))
            return self._forward(pixels)

        return transformer.run_batches(
            forward, np.split(np.arange(count), range(size, count, size))
        )

    def _forward(self, pixels: np.ndarray) -> jax.Array:
        x = _embed(self.projection, self.class_token, self.positions, pixels, self.patch_size)
        for block in self.blocks:
            x = _block(block, x, self.n_heads, self.epsilon)
        return _pool(self.norm, x, self.epsilon)


def resize_positions(positions: np.ndarray, side: int) -> np.ndarray:
    """Resample a square grid of embeddings [n², D] to [side², D] as PyTorch's bicubic mode does.

    `jax.image.resize` has another cubic kernel and other borders, so it gives other features.
    """
    old_side = math.isqrt(len(positions))
    centres = (np.arange(side) + 0.5) * old_side / side - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    d, a = np.abs(centres[:, None] - taps), -0.75
    kernel = np.where(
        d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
    )
    matrix = np.zeros((side, old_side))
    np.add.at(matrix, (np.arange(side)[:, None], taps.clip(0, old_side - 1)), kernel)
    grid = positions.reshape(old_side, old_side, -1)
    resized = np.einsum("ia,jb,abd->ijd", matrix, matrix, grid, optimize=True)
    return resized.reshape(side * side, -1).astype(np.float32)


def _read_block(weights: Weights, number: int) -> Block:
    layer = f"encoder.layer.{number}"
    # LayerScale follows each branch's last dense layer, so it folds into that layer.
    attention_scale, mlp_scale = (weights[f"{layer}.layer_scale{n}.lambda1"] for n in (1, 2))
    return Block(
        query=read_affine(weights, f"{layer}.attention.attention.query"),
        key=read_affine(weights, f"{layer}.attention.attention.key"),
        value=read_affine(weights, f"{layer}.attention.attention.value"),
        attention_out=read_affine(weights, f"{layer}.attention.output.dense", attention_scale),
        attention_norm=read_affine(weights, f"{layer}.norm1"),
        mlp_in=read_affine(weights, f"{layer}.mlp.fc1"),
        mlp_out=read_affine(weights, f"{layer}.mlp.fc2", mlp_scale),
        mlp_norm=read_affine(weights, f"{layer}.norm2"),
    )


@partial(jax.jit, static_argnames="patch_size")
def _embed(
    projection: Affine,
    class_token: jax.Array,
    positions: jax.Array,
    pixels: jax.Array,
    patch_size: int,
) -> jax.Array:
    count, side = len(pixels), pixels.shape[1] // patch_size
    x = (pixels.astype(jnp.float32) / 255 - _MEAN) / _SD
    patches = x.reshape(count, side, patch_size, side, patch_size, 3).swapaxes(2, 3)
    x = transformer.dense(projection, patches.reshape(count, side * side, -1)) + positions
    return jnp.concatenate([jnp.broadcast_to(class_token, (count, 1, x.shape[-1])), x], axis=1)


@partial(jax.jit, static_argnames=("n_heads", "epsilon"))
def _block(block: Block, x: jax.Array, n_heads: int, epsilon: float) -> jax.Array:
    x += transformer.attention(block, layer_norm(block.attention_norm, x, epsilon), n_heads)
    return x + transformer.mlp(block, layer_norm(block.mlp_norm, x, epsilon))


@partial(jax.jit, static_argnames="epsilon")
def _pool(norm: Affine, x: jax.Array, epsilon: float) -> jax.Array:
    x = layer_norm(norm, x, epsilon)
    return jnp.concatenate([x[:, 0], x[:, 1:].mean(1)], axis=1)
