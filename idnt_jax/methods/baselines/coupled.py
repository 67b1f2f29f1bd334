"""The likelihood of the answers under f(x) T_r, with a penalty that singles out one f and T.

TraceReg (Tanno et al., 2019), and GeoCrowdNet (F) and (W) (Ibrahim, Nguyen and Fu, 2023).
"""

from typing import Any

import jax
import jax.numpy as jnp

from idnt_jax.methods.baselines.tables import (
    PACE,
    TableObjective,
    answer_loss,
    answer_weights,
    fit_tables,
    with_known,
)
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import check_tables
from idnt_jax.training.batch import Batch, whole_batch
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import AnyOptimizer

#: A log-determinant below this leaves the penalty out of that step.
MIN_LOG_VOLUME = -100.0
#: A batch size with fewer items than this for each class misses a twentieth of the classes or more.
MIN_ITEMS_PER_CLASS = 3


class Coupled(TableObjective):
    #: λ, the weight of the penalty.
    strength: float = 0.01

    def likelihood_loss(self, batch: Batch) -> tuple[jax.Array, jax.Array]:
        """The mean of −log (f(x) T_r)[ỹ] over the annotations, and log f [B, K]."""
        log_classes, given = jax.nn.log_softmax(self.net(batch.x, train=True)), batch.annotations
        columns = self.log_tables()[given.annotator, :, given.label]
        answers = jax.nn.logsumexp(with_known(log_classes, batch)[given.row] + columns, axis=1)
        return answer_loss(answers, log_classes, batch), log_classes


class TraceReg(Coupled):
    """Prefers the least reliable annotators that explain the answers."""

    def initial(self) -> jax.Array:
        return 6 * jnp.eye(self.n_classes) - 5

    def log_tables(self) -> jax.Array:
        return jax.nn.log_softmax(jnp.log(jax.nn.softplus(self.tables()) + 1e-10))

    def mean_trace(self) -> jax.Array:
        return jnp.trace(jnp.exp(self.log_tables()), axis1=1, axis2=2).mean()

    def __call__(self, batch: Batch) -> jax.Array:
        # This method sums over an item's annotations, where the others average.
        per_item = whole_batch(answer_weights(batch)).sum() / whole_batch(batch.weight).sum()
        return per_item * self.likelihood_loss(batch)[0] + self.strength * self.mean_trace()


class GeoCrowdNetF(Coupled):
    """Prefers predictions that spread over the simplex."""

    def __call__(self, batch: Batch) -> jax.Array:
        loss, log_classes = self.likelihood_loss(batch)
        rows = whole_batch(jnp.exp(log_classes) * batch.weight[:, None])
        if len(rows) < MIN_ITEMS_PER_CLASS * self.n_classes:
            # FᵀF would be singular at every step, so each class gets one sure item more.
            rows = jnp.concatenate([rows, jnp.eye(self.n_classes)])
        else:
            rows *= whole_batch(batch.weight).sum() >= self.n_classes
        # On an untrained network the penalty outweighs the labels, and it can permute the classes.
        return loss - self.strength * batch.context["warmed"] * log_volume(rows)


class GeoCrowdNetW(Coupled):
    """Prefers confusion matrices whose true classes are far apart."""

    def __call__(self, batch: Batch) -> jax.Array:
        columns = jnp.exp(self.log_tables()).swapaxes(1, 2).reshape(-1, self.n_classes)
        return self.likelihood_loss(batch)[0] - self.strength * log_volume(columns)


def log_volume(rows: jax.Array) -> jax.Array:
    """log det(rowsᵀ rows). Where that is nearly singular, the value and the gradient are 0."""
    gram = jnp.matmul(rows.T, rows, precision="highest")
    sign, value = jnp.linalg.slogdet(jax.lax.stop_gradient(gram))
    usable = (sign > 0) & (value >= MIN_LOG_VOLUME)
    return jnp.linalg.slogdet(jnp.where(usable, gram, jnp.eye(len(gram))))[1]  # type: ignore[no-any-return]


def _fit(
    problem: Problem,
    trainer: Trainer,
    kind: type[Coupled],
    optimizer: AnyOptimizer | None = None,
    **fields: Any,
) -> Fit:
    check_tables(problem)
    objective = kind(problem.net, problem.crowd.n_annotators, problem.crowd.n_classes, **fields)
    optimizer = optimizer or problem.settings.optimizer
    return fit_tables(problem, trainer, objective, optimizer=optimizer)


def fit_tracereg(problem: Problem, trainer: Trainer) -> Fit:
    return _fit(problem, trainer, TraceReg)


def fit_geocrowdnet_f(problem: Problem, trainer: Trainer) -> Fit:
    own = problem.settings.baselines
    return _fit(problem, trainer, GeoCrowdNetF, strength=own.geocrowdnet_penalty)


def fit_geocrowdnet_w(problem: Problem, trainer: Trainer) -> Fit:
    own = problem.settings.baselines
    optimizer, strength = own.geocrowdnet_w_optimizer, own.geocrowdnet_penalty
    pace = PACE if optimizer is None else 1.0
    return _fit(problem, trainer, GeoCrowdNetW, optimizer, strength=strength, pace=pace)
