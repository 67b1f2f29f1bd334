"""The batched, padded forward passes against one-item NumPy ones."""

import math
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from idnt_jax.encoders.dinov2 import resize_positions
from idnt_jax.encoders.encoder import encode_images, encode_texts, image_encoder, text_encoder


class Layers:
    def __init__(self, folder, epsilon):
        self.weights, self.epsilon = load_file(folder / "model.safetensors"), epsilon

    def dense(self, name, x):
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + self.epsilon)
        return x * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attend(self, name, x):
        q, k, v = (self.dense(f"{name}.{part}", x) for part in ("query", "key", "value"))
        heads = []
        for head in (slice(0, 4), slice(4, 8)):
            scores = np.exp(q[:, head] @ k[:, head].T / 2)
            heads.append(scores / scores.sum(1, keepdims=True) @ v[:, head])
        return np.hstack(heads)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def bert(folder, ids):
    f = Layers(folder, 1e-12)
    parts = {"word": ids, "position": range(len(ids)), "token_type": [0]}
    x = sum(f.weights[f"embeddings.{name}_embeddings.weight"][at] for name, at in parts.items())
    x = f.norm("embeddings.LayerNorm", x)
    for n in ("encoder.layer.0", "encoder.layer.1"):
        x = x + f.dense(f"{n}.attention.output.dense", f.attend(f"{n}.attention.self", x))
        x = f.norm(f"{n}.attention.output.LayerNorm", x)
        x = x + f.dense(f"{n}.output.dense", gelu(f.dense(f"{n}.intermediate.dense", x)))
        x = f.norm(f"{n}.output.LayerNorm", x)
    return x


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_texts_of_mixed_lengths_match_an_unpadded_pass(text_model, tmp_path, pooling):
    folder = shutil.copytree(text_model, tmp_path / "model")
    if pooling == "cls":
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    texts = {"bad " * 40: [5] * 22, "good film": [4, 6], "": [], "odd \ud83d film": [1, 6]}
    features = encode_texts(text_encoder(folder), list(texts))
    for row, ids in zip(features, texts.values(), strict=True):
        tokens = bert(folder, [2, *ids, 3])
        expected = tokens.mean(0) if pooling == "mean" else tokens[0]
        np.testing.assert_allclose(row, expected / np.linalg.norm(expected), atol=1e-5)


def test_an_image_matches_a_pass_with_an_explicit_convolution(image_model):
    image = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    f = Layers(image_model, 1e-6)
    pixels = ((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    kernel, bias = (
        f.weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias")
    )
    patches = [pixels[:, i : i + 4, j : j + 4] for i in (0, 4) for j in (0, 4)]
    x = [(kernel * patch).sum((1, 2, 3)) + bias for patch in patches]
    x = np.vstack([f.weights["embeddings.cls_token"][0], *x])
    x += f.weights["embeddings.position_embeddings"][0]
    for n in ("encoder.layer.0", "encoder.layer.1"):
        mixed = f.attend(f"{n}.attention.attention", f.norm(f"{n}.norm1", x))
        x += f.dense(f"{n}.attention.output.dense", mixed) * f.weights[f"{n}.layer_scale1.lambda1"]
        hidden = gelu(f.dense(f"{n}.mlp.fc1", f.norm(f"{n}.norm2", x)))
        x += f.dense(f"{n}.mlp.fc2", hidden) * f.weights[f"{n}.layer_scale2.lambda1"]
    x = f.norm("layernorm", x)
    features = encode_images(image_encoder(image_model, 8), image[None])
    np.testing.assert_allclose(features[0], np.hstack([x[0], x[1:].mean(0)]), atol=1e-5)


def test_halving_the_position_grid_applies_the_cubic_kernel():
    grid = np.random.default_rng(0).normal(size=(4, 4))
    # Taps at distances 1.5 and 0.5 weigh -3/32 and 19/32; the border value is repeated.
    matrix = np.array([[16, 19, -3, 0], [0, -3, 19, 16]]) / 32
    resized = resize_positions(grid.reshape(16, 1), 2).reshape(2, 2)
    np.testing.assert_allclose(resized, matrix @ grid @ matrix.T, atol=1e-6)


def test_norms_may_have_the_names_that_bert_gives_them(text_model, tmp_path):
    folder = shutil.copytree(text_model, tmp_path / "model")
    tensors = load_file(folder / "model.safetensors")
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in tensors.items()
    }
    assert renamed.keys() != tensors.keys()
    save_file(renamed, folder / "model.safetensors")
    features = (encode_texts(text_encoder(own), ["good film"]) for own in (folder, text_model))
    np.testing.assert_array_equal(*features)
