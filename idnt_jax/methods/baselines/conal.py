"""CoNAL (Chu, Ma and Wang, 2021): CrowdLayer with a gate between a common and an own matrix."""

from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.methods.baselines.crowdlayer import CrowdLayer
from idnt_jax.methods.baselines.tables import PACE
from idnt_jax.methods.custom import classifier_fit, labelled_stage
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import check_tables
from idnt_jax.training.batch import Batch
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed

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
        return self.initial() + PACE * (share * self.common + (1 - share) * self.moved[annotator])

    def matrices(self, batch: Batch) -> jax.Array:
        return self.mixed(batch.x, batch.annotations.row, batch.annotations.annotator)

    def __call__(self, batch: Batch) -> jax.Array:
        gaps = PACE * (self.moved - self.common).reshape(self.n_annotators, -1)
        return super().__call__(batch) - self.strength * _norm(gaps).sum()

    def log_likelihood(self, batch: Batch) -> jax.Array:
        given, tables = batch.annotations, jax.nn.log_softmax(self.matrices(batch))
        columns = tables[jnp.arange(len(tables)), :, given.label] * given.weight[:, None]
        return jax.ops.segment_sum(columns, given.row, len(batch.x))

    def log_transition(self, batch: Batch) -> jax.Array:
        rows = jnp.arange(len(batch.x))
        return jax.nn.log_softmax(self.mixed(batch.x, rows, batch.targets["annotator"]))


def _norm(rows: jax.Array) -> jax.Array:
    """Each row's length, with a gradient of 0 at 0, where every gap starts."""
    squares = jnp.square(rows).sum(1)
    return jnp.where(squares > 0, jnp.sqrt(jnp.where(squares > 0, squares, 1)), 0)


def fit(problem: Problem, trainer: Trainer) -> Fit:
    check_tables(problem, gathered=True)
    crowd, inputs = problem.crowd, problem.inputs
    own, sizes = problem.settings.baselines, (crowd.n_annotators, crowd.n_classes)
    objective = CoNAL(problem.net, *sizes, width=own.conal_width, unit_items=own.conal_unit_items)
    (best,) = trainer.run(labelled_stage(problem, "training", objective))
    prior = classifier_fit(problem, trainer, Ensemble.of(problem.net, [best]))
    everything = Feed(problem.all_rows, crowd=crowd)
    likelihood = evaluate(objective, best, inputs, everything, "log_likelihood")

    def log_transition(rows: np.ndarray, annotators: np.ndarray) -> np.ndarray:
        pairs = Inputs(inputs.read(rows), inputs.scaler)
        feed = Feed(np.arange(len(rows)), {"annotator": annotators.astype(np.int32)})
        return evaluate(objective, best, pairs, feed, "log_transition")  # type: ignore[no-any-return]

    return replace(
        prior,
        log_posterior=normalise(prior.log_posterior + likelihood),
        log_transition=log_transition,
        log_prior=prior.log_posterior,
    )
