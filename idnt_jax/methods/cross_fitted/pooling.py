"""Choose how much of an annotator's own behaviour to model, by held-out likelihood."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.methods.cross_fitted.annotator_model import POOLINGS, AnnotatorModel, Answers
from idnt_jax.methods.cross_fitted.beliefs import Beliefs
from idnt_jax.methods.logspace import log_sum, spread_sample
from idnt_jax.methods.problem import Problem
from idnt_jax.training.loop import Trainer

FOLDS = 5
TRIAL_STEPS = 12
#: A looser pooling must add this much to the total held-out log-likelihood.
MIN_GAIN = 10.0


def held_out_models(beliefs: Beliefs) -> Iterator[tuple[np.ndarray, Answers, AnnotatorModel]]:
    """For each fold of a sample of the items: its rows, its answers, and τ fitted without them."""
    crowd, posterior = beliefs.problem.crowd, beliefs.weighted_posterior()
    counts, fold = beliefs.answers.count(posterior), beliefs.problem.folds(FOLDS)
    per_item = crowd.n_classes * -(-crowd.n_annotations // crowd.n_items)
    sample = spread_sample(crowd.n_items, per_item, 2_000_000)
    for f in np.unique(fold[sample]):
        rows = sample[fold[sample] == f]
        answers = Answers(crowd.take(rows))
        others = counts.plus(answers.count(posterior[rows]), -1)
        yield rows, answers, AnnotatorModel.from_counts(others, beliefs.pooling)


def choose_pooling(problem: Problem, trainer: Trainer) -> str:
    """The tightest pooling that no looser one clearly beats, judged on the annotations alone."""
    checked = (problem.crowd.labels_per_item > 1) | (problem.known != MISSING)

    def score(pooling: str) -> float:
        beliefs = Beliefs.from_votes(problem, pooling)
        for improved, _ in islice(beliefs.em_steps(), TRIAL_STEPS):
            beliefs = improved
        total = 0.0
        for rows, answers, model in held_out_models(beliefs):
            scores = beliefs.log_prior + model.log_likelihood(answers)
            known = np.flatnonzero(problem.known[rows] != MISSING)
            marginal = log_sum(scores)
            marginal[known] = scores[known, problem.known[rows[known]]]
            total += marginal[checked[rows]].sum(dtype=float)
        return total

    best, best_score = "", -np.inf
    for name in POOLINGS:
        value = trainer.remember(f"pooling, {name}", partial(score, name))
        if value > best_score + MIN_GAIN:
            best, best_score = name, value
    return best
