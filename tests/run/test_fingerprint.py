"""Run as a program, this prints the description of every backbone below."""

import itertools
import json
from functools import partial
from types import SimpleNamespace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from idnt_jax.errors import IdntError
from idnt_jax.nets.adapters import as_backbone
from idnt_jax.nets.mlp import MLP
from idnt_jax.run.fingerprint import backbone_fields
from idnt_jax.run.resuming import open_journal
from idnt_jax.storage.folders import as_json
from tests.training import toys

SLOPE = 0.1


class Net(nn.Module):
    part: Any = None
    dropout: float = 0.0


class Graph(nnx.Module):
    def __init__(self, dropout=0.0, seed=0, activation=nnx.relu):
        rngs = nnx.Rngs(seed)
        self.layers = nnx.Sequential(nnx.Linear(2, 2, rngs=rngs), activation)
        self.norm, self.drop = nnx.BatchNorm(2, rngs=rngs), nnx.Dropout(dropout, rngs=rngs)


class Scale:
    def __init__(self, factor):
        self.factor, self.me = factor, self

    def apply(self, x):
        return x * self.factor


def scaling(factor):
    return lambda x: x * factor


def leaky(x):
    return nn.leaky_relu(x, SLOPE)


def backbones():
    parts = [
        *(None, 1, "1", np.inf, -np.inf, (1, 2), [1, 3], {"a": 1}, {"a": 1, "b": None}),
        *({"x", "y", "z"}, {"x", "y"}, SimpleNamespace(a=scaling(1)), SimpleNamespace(a=leaky)),
        *(MLP(), MLP((4,)), (MLP(), MLP(dropout=0.1)), nn.Dense(3), nn.Dense(3, use_bias=False)),
        *(nn.relu, nn.gelu, nn.tanh, jnp.add, jnp.multiply, np.tanh, np.sin, leaky, nn.Dense),
        *(nn.initializers.normal(0.1), nn.initializers.normal(0.2), nn.initializers.zeros),
        *(nn.initializers.he_normal(), nn.initializers.lecun_normal()),
        *(nn.initializers.constant(np.ones(2)), nn.initializers.constant(np.zeros(2))),
        *(lambda x: x + 1, lambda x: x + 2, lambda x: x - 1, lambda x, k=1: k, lambda x, k=2: k),
        *(lambda x: jnp.sin(x), lambda x: jnp.cos(x), lambda x: x in {"p", "q", "r"}),
        *(scaling(2), scaling(3), jax.jit(scaling(4)), Scale(1), Scale(2), Scale(2).apply),
        *(partial(nn.leaky_relu, negative_slope=slope) for slope in (0.1, 0.2)),
        *(np.zeros(2000), np.eye(1, 2000, 1000)[0], np.zeros((2, 1000)), jnp.zeros(2000, "int32")),
        *(jax.random.key(0), jax.random.key(1), jnp.float32, jnp.bfloat16, np.dtype("int8")),
        *(jax.lax.Precision.HIGH, jax.lax.Precision.HIGHEST, object()),
    ]
    graphs = [Graph(), Graph(dropout=0.9), Graph(seed=1), Graph(activation=nnx.gelu)]
    return [as_backbone(module) for module in (*map(Net, parts), Net(dropout=0.9), *graphs)]


def descriptions():
    return [as_json(backbone_fields(backbone)) for backbone in backbones()]


def test_every_difference_shows():
    assert [a for a, b in itertools.combinations(descriptions(), 2) if a == b] == []


def test_another_process_gives_the_same_descriptions():
    output = toys.finish(toys.launch("-m", "tests.run.test_fingerprint", PYTHONHASHSEED=7))
    assert json.loads(output) == descriptions()


def test_a_global_that_a_function_reads_counts(monkeypatch):
    before = backbone_fields(Net(leaky))
    monkeypatch.setitem(globals(), "SLOPE", 0.2)
    assert backbone_fields(Net(leaky)) != before


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (Net(), Net(dropout=0.9), "dropout was 0.0, now 0.9"),
        (Net([MLP()]), Net([MLP((4,))]), r"part.0.hidden was \[128\], now \[4\]"),
        (Net({"a": 1}), Net({"a": 1, "b": None}), "part.b was absent, now None"),
        (Net({"a": 1, "b": None}), Net({"a": 1}), "part.b was None, now absent"),
        (None, Net(), "class was absent, now Net"),
    ],
)
def test_a_checkpoint_of_another_backbone_is_refused(first, second, message, tmp_path, monkeypatch):
    def journal(backbone):
        return open_journal(tmp_path, {"backbone_fields": backbone_fields(backbone)}, "")

    monkeypatch.setenv("IDNT_CHECKPOINT_SECONDS", "0")
    journal(first).remember("first", dict)
    with pytest.raises(IdntError, match=message):
        journal(second)
    assert journal(first).resumed


def test_a_folder_that_recorded_no_backbone_resumes_under_any(tmp_path, monkeypatch):
    monkeypatch.setenv("IDNT_CHECKPOINT_SECONDS", "0")
    open_journal(tmp_path, {"seed": 0}, "").remember("first", dict)
    config = {"seed": 0, "backbone_fields": backbone_fields(Net())}
    assert open_journal(tmp_path, config, "").resumed


if __name__ == "__main__":
    print(json.dumps(descriptions()))
