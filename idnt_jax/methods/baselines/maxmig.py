"""Max-MIG (Cao, Xu, Kong and Wang, 2019): a classifier and an aggregator that inform each other."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.methods.baselines.tables import (
    PACE,
    TableObjective,
    count_answers,
    fit_tables,
    with_known,
)
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import check_tables
from idnt_jax.training.batch import Batch, whole_batch
from idnt_jax.training.loop import Trainer


class MaxMIG(TableObjective):
    """The tables are the aggregator's weights. The class prior is uniform."""

    def initial(self) -> jax.Array:
        return jnp.zeros(())

    def log_tables(self) -> jax.Array:
        return self.tables()

    def __call__(self, batch: Batch) -> jax.Array:
        log_classes, given = jax.nn.log_softmax(self.net(batch.x, train=True)), batch.annotations
        columns = self.tables()[given.annotator, :, given.label] * given.weight[:, None]
        votes = jax.nn.log_softmax(jax.ops.segment_sum(columns, given.row, len(batch.x)))
        parts = log_classes, with_known(votes, batch), batch.weight
        return -information_gain(*map(whole_batch, parts))


def information_gain(log_f: jax.Array, log_g: jax.Array, weight: jax.Array) -> jax.Array:
    """The mean of 1 + log S_ii, less the mean of S_ij over i ≠ j, where S = K f gᵀ."""
    count, n_classes = weight.sum(), log_f.shape[1]
    log_same = jax.nn.logsumexp(log_f + log_g, axis=1) + np.log(n_classes)
    # The sum over all pairs factorises, so the B × B matrix is never formed.
    all_pairs = n_classes * (weight @ jnp.exp(log_f)) @ (weight @ jnp.exp(log_g))
    others = (all_pairs - weight @ jnp.exp(log_same)) / jnp.maximum(count * (count - 1), 1)
    return weight @ (1 + log_same) / count - others


def fit(problem: Problem, trainer: Trainer) -> Fit:
    check_tables(problem)
    crowd = problem.crowd.take(problem.train_rows)
    shares = crowd.vote_counts() / np.maximum(crowd.labels_per_item, 1)[:, None]
    counts = count_answers(crowd, shares)
    floor = problem.settings.baselines.maxmig_floor
    weights = np.log(counts / np.maximum(counts.sum(2, keepdims=True), 1e-10) + floor)
    objective = MaxMIG(problem.net, crowd.n_annotators, crowd.n_classes)
    fitted = fit_tables(problem, trainer, objective, start=[{"params": {"tables": weights / PACE}}])
    # The weights are not normalised over the answers, so they are no transition model.
    return replace(fitted, log_transition=None, log_prior=None)
