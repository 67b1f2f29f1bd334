"""CoNAL (Chu, Ma and Wang, 2021): CrowdLayer with a gate between a common and an own matrix."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from idnt_jax.methods.baselines.crowdlayer import CrowdLayer
from idnt_jax.methods.custom import train_classifier
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import check_tables
from idnt_jax.training.batch import Batch
from idnt_jax.training.loop import Trainer

HIDDEN_WIDTH = 128


class CoNAL(CrowdLayer):
    #: The reward for keeping each annotator's matrix away from the common one.
    strength: float = 1e-5
    width: int = 20
    unit_items: bool = True

    def setup(self) -> None:
        super().setup()
        self.common = self.param("common", nn.initializers.zeros, (self.n_classes,) * 2)
        self.embed_item = nn.Sequential([nn.Dense(HIDDEN_WIDTH), nn.Dense(self.width)])
        self.embed_annotator = nn.Embed(self.n_annotators, self.width)

    def initial(self) -> jax.Array:
        return 2 * jnp.eye(self.n_classes)

    def gate(self, x: jax.Array, row: jax.Array, annotator: jax.Array) -> jax.Array:
        """The common matrix's share for each pair of an item `x[row]` and an annotator."""
        items, people = self.embed_item(x.reshape(len(x), -1))[row], self.embed_annotator(annotator)
        lengths = _norm(people) * (_norm(items) if self.unit_items else 1)
        return jax.nn.sigmoid((items * people).sum(1) / jnp.maximum(lengths, 1e-6))

    def mixed(self, x: jax.Array, row: jax.Array, annotator: jax.Array) -> jax.Array:
        share = self.gate(x, row, annotator)[:, None, None]
        return self.initial() + self.pace * (
            share * self.common + (1 - share) * self.moved[annotator]
        )

    def matrices(self, batch: Batch) -> jax.Array:
        return self.mixed(batch.x, batch.annotations.row, batch.annotations.annotator)

    def __call__(self, batch: Batch) -> jax.Array:
        gaps = self.pace * (self.moved - self.common).reshape(self.n_annotators, -1)
        return super().__call__(batch) - self.strength * _norm(gaps).sum()

    def log_transition(self, x: jax.Array, annotator: jax.Array) -> jax.Array:
        return self.mixed(x, jnp.arange(len(x)), annotator)


def _norm(rows: jax.Array) -> jax.Array:
    """Each row's length, with a gradient of 0 at 0, where every gap starts."""
    squares = jnp.square(rows).sum(1)
    return jnp.where(squares > 0, jnp.sqrt(jnp.where(squares > 0, squares, 1)), 0)


def fit(problem: Problem, trainer: Trainer) -> Fit:
    check_tables(problem, gathered=True)
    crowd = problem.crowd
    own, sizes = problem.settings.baselines, (crowd.n_annotators, crowd.n_classes)
    objective = CoNAL(problem.net, *sizes, width=own.conal_width, unit_items=own.conal_unit_items)
    return train_classifier(problem, trainer, objective)
