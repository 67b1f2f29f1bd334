"""The τ(x) of an objective that has a method `log_transition(x, annotator)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.methods.ensemble import part
from idnt_jax.training.batch import Batch
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.stage import Feed, Variables


class TransitionOf(nn.Module):
    """log τ [B, K, K] for items [B, ...] and an annotator for each [B]."""

    objective: nn.Module

    def __call__(self, x: jax.Array, annotator: jax.Array) -> jax.Array:
        logits = self.objective.log_transition(x, annotator)
        if logits.ndim != 3 or logits.shape != (len(x), logits.shape[2], logits.shape[2]):
            raise InputError(
                f"log_transition gave the shape {logits.shape} for {len(x)} items. Give a matrix "
                "for each, by true class and then answer."
            )
        return jax.nn.log_softmax(logits)


class _OnPairs(nn.Module):
    net: nn.Module

    def __call__(self, batch: Batch) -> jax.Array:
        return self.net(batch.x, batch.targets["annotator"])  # type: ignore[no-any-return]

    def column(self, batch: Batch) -> jax.Array:
        return self(batch)[jnp.arange(len(batch.x)), :, batch.targets["label"]]


@dataclass(frozen=True, eq=False)
class OwnTransition:
    """A `TransitionOf`, or the program that was saved of one, and its variables under "net"."""

    net: nn.Module
    variables: Variables

    @classmethod
    def of(cls, objective: nn.Module, trained: Variables) -> OwnTransition:
        return cls(TransitionOf(objective), part(trained, under=("net", "objective")))

    def log_tables(self, inputs: Inputs, rows: np.ndarray, annotators: np.ndarray) -> np.ndarray:
        """log τ [n, K, K] for the items `rows` [n] and an annotator for each."""
        return self._evaluate("__call__", inputs.taken(rows), annotator=annotators)

    def log_likelihood(self, inputs: Inputs, crowd: Crowd) -> np.ndarray:
        """Σᵣ log τ(x)[r, k, ỹᵣ] for every item and class, [N, K]."""
        answers = {"annotator": crowd.annotator, "label": crowd.label}
        total = np.zeros((crowd.n_items, crowd.n_classes), np.float32)
        np.add.at(total, crowd.item, self._evaluate("column", inputs.taken(crowd.item), **answers))
        return total

    def transitions(self, inputs: Inputs, annotators: np.ndarray) -> np.ndarray:
        """τ(x) [n, len(annotators), K, K]."""
        n, rows = len(inputs), np.arange(len(inputs))
        tables = self.log_tables(inputs, rows.repeat(len(annotators)), np.tile(annotators, n))
        return np.exp(tables, out=tables).reshape(n, -1, *tables.shape[1:])  # type: ignore[no-any-return]

    def _evaluate(self, method: str, pairs: Inputs, **codes: Any) -> np.ndarray:
        targets = {name: own.astype(np.int32) for name, own in codes.items()}
        feed = Feed(np.arange(len(pairs)), targets)
        return evaluate(_OnPairs(self.net), self.variables, pairs, feed, method)  # type: ignore[no-any-return]
