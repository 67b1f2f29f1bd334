"""Tiny random-weight models in folders, and a feature cache of each test's own."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

WIDTH, HIDDEN = 8, 12
SHARED = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": 2}


@pytest.fixture(autouse=True)
def cache_dir(monkeypatch, tmp_path):
    monkeypatch.setenv("IDNT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def write_model(folder, config, tensors, layers, block_layers):
    for n in range(SHARED["num_hidden_layers"]):
        layers |= {f"encoder.layer.{n}.{name}": shape for name, shape in block_layers.items()}
    for name, shape in layers.items():
        tensors |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    weights = {name: rng.standard_normal(shape, np.float32) / 2 for name, shape in tensors.items()}
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(SHARED | config))
    return folder


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "good", "bad", "film"]
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: code for code, word in enumerate(vocabulary)},
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    sizes = {"word": len(vocabulary), "position": 24, "token_type": 2}
    return write_model(
        folder,
        {"model_type": "bert", "max_position_embeddings": 24},
        {f"embeddings.{name}_embeddings.weight": (size, WIDTH) for name, size in sizes.items()},
        {"embeddings.LayerNorm": (WIDTH,)},
        {f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")}
        | {
            "attention.output.dense": (WIDTH, WIDTH),
            "attention.output.LayerNorm": (WIDTH,),
            "intermediate.dense": (HIDDEN, WIDTH),
            "output.dense": (WIDTH, HIDDEN),
            "output.LayerNorm": (WIDTH,),
        },
    )


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    return write_model(
        tmp_path_factory.mktemp("dinov2"),
        {"model_type": "dinov2", "patch_size": 4},
        {"embeddings.cls_token": (1, 1, WIDTH), "embeddings.position_embeddings": (1, 5, WIDTH)}
        | {f"encoder.layer.{n}.layer_scale{m}.lambda1": (WIDTH,) for n in (0, 1) for m in (1, 2)},
        {"embeddings.patch_embeddings.projection": (WIDTH, 3, 4, 4), "layernorm": (WIDTH,)},
        {f"attention.attention.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")}
        | {
            "attention.output.dense": (WIDTH, WIDTH),
            "norm1": (WIDTH,),
            "norm2": (WIDTH,),
            "mlp.fc1": (HIDDEN, WIDTH),
            "mlp.fc2": (WIDTH, HIDDEN),
        },
    )
