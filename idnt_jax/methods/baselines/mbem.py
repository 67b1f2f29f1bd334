"""MBEM (Khetan, Lipton and Anandkumar, 2018): a first classifier grades the annotators."""

from dataclasses import replace

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.baselines.tables import count_answers, log_likelihood, with_tables
from idnt_jax.methods.custom import classifier_fit, labelled_stage
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import check_tables
from idnt_jax.methods.supervised import CrossEntropy
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Optimizer

#: Added to every count, so that an answer not yet seen does not rule a class out.
PSEUDO_COUNT = 0.01


def log_confusions(crowd: Crowd, classes: np.ndarray) -> np.ndarray:
    """The annotators' confusion matrices [R, K, K] if the items' classes are `classes` [N]."""
    counts = count_answers(crowd, classes[:, None] == np.arange(crowd.n_classes))
    return normalise(np.log(counts + PSEUDO_COUNT))


def soft_labels(problem: Problem, log_tables: np.ndarray) -> np.ndarray:
    """Each item's class probabilities under a uniform prior. The classifier has no say."""
    return np.exp(normalise(problem.with_gold(log_likelihood(problem.crowd, log_tables))))  # type: ignore[no-any-return]


def fit(problem: Problem, trainer: Trainer) -> Fit:
    check_tables(problem)
    crowd, rows, budget = problem.crowd, problem.train_rows, problem.settings.epochs

    def train(name: str, labels: np.ndarray, epochs: int) -> Ensemble:
        objective, optimizer = CrossEntropy(problem.net), problem.settings.optimizer
        epochs = max(epochs, 1)
        if isinstance(optimizer, Optimizer) and optimizer.drop_epoch is not None:
            # Each training starts afresh, so each gets the whole schedule, shortened to fit.
            drop_epoch = max(round(optimizer.drop_epoch * epochs / budget), 1)
            optimizer = replace(optimizer, drop_epoch=drop_epoch)
        stage = labelled_stage(problem, name, objective, labels, epochs=epochs, optimizer=optimizer)
        return Ensemble.of(problem.net, trainer.run(stage))

    def grade_annotators() -> np.ndarray:
        predicted, known = first.log_probs(problem.inputs, rows).argmax(1), problem.known[rows]
        return log_confusions(crowd.take(rows), np.where(known == MISSING, predicted, known))

    shares = np.exp(normalise(problem.with_gold(np.log(crowd.vote_counts() + 1e-10))))
    first = train("vote shares", shares, budget // 2)
    log_tables = trainer.remember("confusions", grade_annotators)
    second = train("training", soft_labels(problem, log_tables), budget - budget // 2)
    return with_tables(classifier_fit(problem, trainer, second), crowd, log_tables)
