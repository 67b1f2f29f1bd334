"""Algorithm 1 for a budget of a few epochs. docs/method.md lists how it departs from the paper."""

from collections.abc import Callable
from functools import cache
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from idnt_jax.core.lrt import margin_test, threshold_schedule
from idnt_jax.crowd import MISSING
from idnt_jax.methods.ensemble import Ensemble, log_probs_and_features
from idnt_jax.methods.logspace import clamp_to_gold, log_mean, normalise
from idnt_jax.methods.paper.estimation import Estimator
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.supervised import supervised_stage
from idnt_jax.training.batch import Batch, batch_mean
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Variables

#: A pass that only predicts costs about this share of an epoch of training.
PREDICTION_COST = 1 / 3


class MarginalLikelihood(nn.Module):
    """−log Σ_k h_k(x) L_k, for log L in `targets["likelihood"]`. If L is one-hot: cross-entropy."""

    net: nn.Module

    def __call__(self, batch: Batch) -> jax.Array:
        joint = jax.nn.log_softmax(self.net(batch.x, train=True)) + batch.targets["likelihood"]
        return batch_mean(-jax.nn.logsumexp(joint, axis=1), batch.weight)


def fit_in_rounds(problem: Problem, trainer: Trainer) -> Fit:
    """Warm up one classifier and copy it. Each round then refits τ, tests, and trains the two."""
    settings, choice = problem.settings, problem.settings.transition
    warm_up, estimator = settings.warm_up_epochs, Estimator(problem, trainer)
    rounds = np.array_split(np.arange(warm_up, settings.epochs), choice.rounds)
    rounds = [epochs for epochs in rounds if len(epochs)]
    numbers = range(1, len(rounds) + 1)
    trainer.journal.revise(
        2, *(f"{name} {n}" for name in ("transition", "likelihood") for n in numbers)
    )

    def place(first: int, last: int) -> dict[str, Any]:
        """A stage's place in the run, for the one schedule of rates and for the time left."""
        later = settings.epochs - last - 1
        passes = sum(epochs[0] > last for epochs in rounds) + 1 + problem.net.mirrored
        after = {"later_epochs": later, "work_after": 2 * (later + PREDICTION_COST * passes)}
        return {"epochs": last + 1 - first, "first_epoch": first, "validate": None} | after

    stage = supervised_stage(problem, "warm-up", **place(0, warm_up - 1))
    learners = trainer.run(stage)
    for number, epochs in enumerate(rounds, 1):
        suffix = f" {number}"
        priors, features = _predictions(problem, trainer, learners, f"priors{suffix}")
        estimate = estimator.estimate(log_mean(priors), learners[0], features, suffix)
        likelihood, errors = estimate.likelihood, estimate.errors

        progress = epochs[0] - warm_up, settings.epochs - warm_up
        ends = choice.threshold_start, choice.threshold_end
        threshold = float(threshold_schedule(*progress, errors, *ends))
        feeds = [_feed(problem, priors[other], likelihood, threshold) for other in (-1, 0)]
        stage = problem.stage(
            f"correction{suffix}",
            MarginalLikelihood(problem.net),
            start=[learners[0], learners[-1]],
            feed=lambda epoch, pair, feeds=feeds: feeds,
            **place(int(epochs[0]), int(epochs[-1])),
        )
        learners = trainer.run(stage)

    return estimator.concluded(estimate, Ensemble.of(problem.net, learners))


def _predictions(
    problem: Problem, trainer: Trainer, learners: list[Variables], name: str
) -> tuple[list[np.ndarray], Callable[[], np.ndarray]]:
    """Each learner's log h, and from the same pass the first one's features."""

    @cache
    def outputs(index: int) -> tuple[np.ndarray, np.ndarray]:
        return log_probs_and_features(problem.net, learners[index], problem.inputs)

    priors = trainer.remember(name, lambda: [outputs(i)[0] for i in range(len(learners))])
    return priors, lambda: outputs(0)[1]


def _feed(problem: Problem, prior: np.ndarray, likelihood: np.ndarray, threshold: float) -> Feed:
    """The label where the test accepts one under the other learner's prior, and elsewhere τ."""
    label, accepted, _ = jax.device_get(margin_test(prior + likelihood, threshold))
    labels = np.where(problem.known == MISSING, np.where(accepted, label, MISSING), problem.known)
    rows = problem.train_rows
    settled = rows[labels[rows] != MISSING]
    log = {"threshold": threshold, "accepted_fraction": len(settled) / len(rows)}
    targets = {"likelihood": clamp_to_gold(normalise(likelihood), labels)}
    return Feed(rows, targets, log=log | problem.observe(settled, labels[settled]))
