"""What the methods with a K × K table for each annotator share."""

from collections.abc import Callable
from dataclasses import field, replace
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.core.counts import confusion_counts, table_log_likelihood
from idnt_jax.core.lrt import margin_test
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.custom import classifier_fit, labelled_stage
from idnt_jax.methods.ensemble import Ensemble, log_probs
from idnt_jax.methods.logspace import RULED_OUT, normalise
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.settings import DEFAULT_THRESHOLD
from idnt_jax.training.batch import Batch, batch_mean
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Variables

#: Tables are stored divided by this, so Adam moves them this many times faster than the network.
#: At the network's own rate they would hardly leave their starting point in a dozen epochs.
PACE = 5.0
#: The accepted labels are followed on at most this many training items.
OBSERVED_ITEMS = 5_000


class TableObjective(nn.Module):
    """A classifier and a learnt table for each annotator, by true class and then answer."""

    net: nn.Module
    n_annotators: int
    n_classes: int
    pace: float = field(default=PACE, kw_only=True)

    def setup(self) -> None:
        shape = (self.n_annotators, self.n_classes, self.n_classes)
        self.moved = self.param("tables", nn.initializers.zeros, shape)

    def initial(self) -> jax.Array:
        return jnp.eye(self.n_classes)

    def tables(self) -> jax.Array:
        return self.initial() + self.pace * self.moved

    def log_tables(self) -> jax.Array:
        """What each answer adds to each class's log-score, [R, K, K]."""
        return jax.nn.log_softmax(self.tables())


def with_known(log_belief: jax.Array, batch: Batch) -> jax.Array:
    """Replace the belief [B, K] about the items whose class is known."""
    gold = batch.targets["gold"][:, None]
    certain = jnp.where(gold == jnp.arange(log_belief.shape[1]), 0.0, RULED_OUT)
    return jnp.where(gold == MISSING, log_belief, certain)


def pick(log_probs: jax.Array, labels: jax.Array) -> jax.Array:
    """Each row's entry for its label; 0 for MISSING."""
    return jnp.where(labels[:, None] == jnp.arange(log_probs.shape[1]), log_probs, 0).sum(1)


def answer_weights(batch: Batch) -> jax.Array:
    """The weights of the annotations, then of the known classes: a flawless annotator's answers."""
    known = batch.weight * (batch.targets["gold"] != MISSING)
    return jnp.concatenate([batch.annotations.weight, known])


def answer_loss(log_answers: jax.Array, log_classes: jax.Array, batch: Batch) -> jax.Array:
    """The mean of −log p over the annotations [C] and, by `log_classes` [B, K], the gold labels."""
    values = jnp.concatenate([log_answers, pick(log_classes, batch.targets["gold"])])
    return -batch_mean(values, answer_weights(batch))


def count_answers(crowd: Crowd, classes: np.ndarray) -> np.ndarray:
    """Each annotator's answers by class, [R, K, K], given class probabilities [N, K]."""
    codes = crowd.item, crowd.annotator, crowd.label
    return np.asarray(confusion_counts(classes.astype(np.float32), *codes, crowd.n_annotators))


def log_likelihood(crowd: Crowd, log_tables: np.ndarray) -> np.ndarray:
    """Σ_r log_tables[r, k, ỹ_r] for every item and class, [N, K]."""
    codes = crowd.item, crowd.annotator, crowd.label
    return np.array(table_log_likelihood(log_tables, *codes, crowd.n_items))


def with_tables(fit: Fit, crowd: Crowd, log_tables: np.ndarray) -> Fit:
    """Take a classifier's fit as the prior, and weigh in the annotations."""
    return replace(
        fit,
        log_posterior=normalise(fit.log_posterior + log_likelihood(crowd, log_tables)),
        log_transition=lambda rows, annotators: log_tables[annotators],
        log_prior=fit.log_posterior,
    )


def fit_tables(
    problem: Problem, trainer: Trainer, objective: TableObjective, **choices: Any
) -> Fit:
    """Train the classifier and the tables together. `context["warmed"]` is 1 after the warm-up."""
    compiled = jax.jit(partial(objective.apply, method="log_tables"))

    def log_tables(variables: Variables) -> np.ndarray:
        return np.asarray(compiled({"params": {"tables": variables["params"]["tables"]}}))

    follow = _following_acceptance(problem, log_tables) if problem.observer else None

    def adjust(feed: Feed, epoch: int, variables: Variables) -> Feed:
        context = {"warmed": np.float32(epoch >= problem.settings.warm_up_epochs)}
        return replace(feed, context=context, log=follow(variables) if follow and epoch else {})

    (best,) = trainer.run(labelled_stage(problem, "training", objective, adjust=adjust, **choices))
    fit = classifier_fit(problem, trainer, Ensemble.of(problem.net, [best]))
    return with_tables(fit, problem.crowd, log_tables(best))


def _following_acceptance(
    problem: Problem, log_tables: Callable[[Variables], np.ndarray]
) -> Callable[[Variables], dict[str, float]]:
    """Figures about what the posterior would accept. Training does not depend on them."""
    rows = np.sort(np.random.default_rng(0).permutation(problem.train_rows)[:OBSERVED_ITEMS])
    crowd = problem.crowd.take(rows)

    def follow(variables: Variables) -> dict[str, float]:
        scores = log_probs(problem.net, variables, problem.inputs, rows)
        scores = scores + log_likelihood(crowd, log_tables(variables))
        label, accepted, _ = jax.device_get(margin_test(scores, DEFAULT_THRESHOLD))
        share = float(accepted.mean())
        scaled = {"accepted_fraction": share, "accepted": share * len(problem.train_rows)}
        return problem.observe(rows[accepted], label[accepted]) | scaled

    return follow
