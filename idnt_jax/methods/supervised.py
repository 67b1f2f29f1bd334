"""Training a classifier on given labels: a stage of nearly every method."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from idnt_jax.methods.ensemble import log_probs
from idnt_jax.methods.logspace import mean_loss
from idnt_jax.methods.problem import Problem
from idnt_jax.training.batch import Batch, batch_mean
from idnt_jax.training.stage import Feed, Stage, Variables


class CrossEntropy(nn.Module):
    """Cross-entropy on `targets["label"]`: class codes [B], or probabilities [B, K]."""

    net: nn.Module
    #: Blend each item, and its label, with another by a uniform weight (Zhang et al., 2018).
    mixup: bool = False

    def __call__(self, batch: Batch) -> jax.Array:
        x, label = batch.x, batch.targets["label"]
        if self.mixup:
            share = jax.random.uniform(self.make_rng("dropout"), (len(x),))
            x = _blend(x, share)
        logits = self.net(x, train=True)
        label = jax.nn.one_hot(label, logits.shape[-1]) if label.ndim == 1 else label
        label = _blend(label, share) if self.mixup else label
        return batch_mean(optax.softmax_cross_entropy(logits, label), batch.weight)


def _blend(values: jax.Array, share: jax.Array) -> jax.Array:
    """The batch is already shuffled, so an item's neighbour is a random partner."""
    share = share.reshape(-1, *[1] * (values.ndim - 1))
    return share * values + (1 - share) * jnp.roll(values, 1, axis=0)


def supervised_stage(problem: Problem, name: str, **choices: Any) -> Stage:
    """Train on the majority vote. Each learner keeps the epoch that fits held-out votes best."""
    feed, rows = Feed(problem.train_rows, {"label": problem.majority}), problem.validation_rows

    def validate(epoch: int, learners: list[Variables]) -> list[float]:
        predictions = (log_probs(problem.net, v, problem.inputs, rows) for v in learners)
        return [mean_loss(prediction, problem.majority[rows]) for prediction in predictions]

    defaults = {"feed": lambda epoch, learners: [feed] * len(learners), "validate": validate}
    return problem.stage(name, CrossEntropy(problem.net), **defaults | choices)
