"""Trained classifiers, and how their predictions combine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import flax.linen as nn
import jax
import numpy as np

from idnt_jax.methods.logspace import log_mean, normalise
from idnt_jax.training.batch import Batch
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.stage import Feed, Variables


class Inference(nn.Module):
    """Runs the `net` of any objective on a batch."""

    net: nn.Module

    def __call__(self, batch: Batch) -> jax.Array:
        return jax.nn.log_softmax(self.net(batch.x))

    def outputs(self, batch: Batch) -> jax.Array:
        return self.net(batch.x)  # type: ignore[no-any-return]

    def features(self, batch: Batch) -> jax.Array:
        return self.net.features(batch.x)  # type: ignore[no-any-return]

    def with_features(self, batch: Batch) -> tuple[jax.Array, jax.Array]:
        features = self.features(batch)
        return jax.nn.log_softmax(self.net.head(features)), features


def part(variables: Variables, *path: str, under: Sequence[str] = ("net",)) -> Variables:
    """The variables of the submodule at `path`, renamed to sit at `under`."""
    found = {}
    for collection, tree in variables.items():
        for name in path:
            tree = tree.get(name, {})
        if tree:
            for name in reversed(under):
                tree = {name: tree}
            found[collection] = tree
    return found


def log_probs(
    net: nn.Module, variables: Variables, inputs: Inputs, rows: np.ndarray | None = None
) -> np.ndarray:
    """log h [rows, K] from the variables of an objective whose classifier is called `net`."""
    feed = Feed(np.arange(len(inputs)) if rows is None else rows)
    return evaluate(Inference(net), part(variables, "net"), inputs, feed)  # type: ignore[no-any-return]


def learnt_features(net: nn.Module, variables: Variables, inputs: Inputs) -> np.ndarray:
    """The output of the classifier's backbone for every item."""
    feed = Feed(np.arange(len(inputs)))
    return evaluate(Inference(net), part(variables, "net"), inputs, feed, "features")  # type: ignore[no-any-return]


def log_probs_and_features(
    net: nn.Module, variables: Variables, inputs: Inputs
) -> tuple[np.ndarray, np.ndarray]:
    """Both for every item, from a single pass that mirrors nothing."""
    feed = Feed(np.arange(len(inputs)))
    return evaluate(Inference(net), part(variables, "net"), inputs, feed, "with_features")  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Committee:
    """Several trainings of one network. Their probabilities are averaged."""

    net: nn.Module
    members: Sequence[Variables]
    #: The exponent of that average in an ensemble.
    weight: float = 1.0

    def log_probs(self, inputs: Inputs, rows: np.ndarray | None = None) -> np.ndarray:
        return log_mean([log_probs(self.net, member, inputs, rows) for member in self.members])


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The weighted product of its committees' predictions."""

    committees: Sequence[Committee]
    #: Added to the log of the product, [K].
    offset: np.ndarray | None = None

    @classmethod
    def of(cls, net: nn.Module, members: Sequence[Variables]) -> Ensemble:
        return cls([Committee(net, [part(member, "net") for member in members])])

    def log_probs(self, inputs: Inputs, rows: np.ndarray | None = None) -> np.ndarray:
        scores = sum(c.weight * c.log_probs(inputs, rows) for c in self.committees)
        return normalise(np.asarray(scores) + (0 if self.offset is None else self.offset))
