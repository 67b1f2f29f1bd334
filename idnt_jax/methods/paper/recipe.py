"""Algorithm 1 of Guo, Wang and Yi (2023)."""

from functools import cache, partial

import jax
import numpy as np

from idnt_jax.core.lrt import margin_test, threshold_schedule
from idnt_jax.crowd import MISSING
from idnt_jax.methods.ensemble import Ensemble, learnt_features, log_probs
from idnt_jax.methods.logspace import mean_loss
from idnt_jax.methods.paper.estimation import Estimator
from idnt_jax.methods.paper.rounds import fit_in_rounds
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.supervised import CrossEntropy, supervised_stage
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Stage, Variables


def fit(problem: Problem, trainer: Trainer) -> Fit:
    """Warm up two classifiers, fit τ on their anchors, then let each correct the other's labels."""
    net, inputs, settings = problem.net, problem.inputs, problem.settings
    if settings.transition.rounds:
        return fit_in_rounds(problem, trainer)
    changed = "transition", "likelihood", "correction", "prior"
    trainer.journal.revise(2 if settings.transition.frozen_trunk else 1, *changed)
    warm_up = supervised_stage(problem, "warm-up", epochs=settings.warm_up_epochs, start=({}, {}))
    warmed = trainer.run(warm_up)

    belief = trainer.remember("anchors", lambda: Ensemble.of(net, warmed).log_probs(inputs))
    features = cache(partial(learnt_features, net, warmed[0], inputs))
    estimator = Estimator(problem, trainer)
    estimate = estimator.estimate(belief, warmed[0], features)

    corrected = trainer.run(correction_stage(problem, warmed, estimate.likelihood, estimate.errors))
    classifier = Ensemble.of(net, corrected)
    if estimate.terms.moves_prior:
        belief = trainer.remember("prior", lambda: classifier.log_probs(inputs))
        estimate = estimator.estimate(belief, warmed[0], features, " again")
    return estimator.concluded(estimate, classifier)


def correction_stage(
    problem: Problem, start: list[Variables], likelihood: np.ndarray, errors: float
) -> Stage:
    """Step 5: each classifier trains, and is validated, on the labels that the other accepted."""
    settings, choice = problem.settings, problem.settings.transition
    epochs = settings.epochs - settings.warm_up_epochs
    schedule = (np.arange(epochs), epochs, errors, choice.threshold_start, choice.threshold_end)
    thresholds = np.asarray(jax.jit(threshold_schedule)(*schedule))

    def test(variables: Variables, rows: np.ndarray, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """The classifier's prediction for `rows`, and the label it accepts for each, or MISSING."""
        log_prior = log_probs(problem.net, variables, problem.inputs, rows)
        label, accepted, _ = jax.device_get(
            margin_test(log_prior + likelihood[rows], thresholds[epoch])
        )
        known = problem.known[rows]
        return log_prior, np.where(known == MISSING, np.where(accepted, label, MISSING), known)

    def feed_from(teacher: Variables, epoch: int) -> Feed:
        labels = np.full(problem.crowd.n_items, MISSING, np.int32)
        labels[problem.train_rows] = test(teacher, problem.train_rows, epoch)[1]
        rows = np.flatnonzero(labels != MISSING)
        log = {
            "threshold": thresholds[epoch],
            "accepted_fraction": len(rows) / len(problem.train_rows),
        }
        return Feed(rows, {"label": labels}, log=log | problem.observe(rows, labels[rows]))

    def validate(epoch: int, pair: list[Variables]) -> list[float]:
        priors, labels = zip(*(test(v, problem.validation_rows, epoch) for v in pair), strict=True)
        return [
            mean_loss(own[other != MISSING], other[other != MISSING])
            for own, other in zip(priors, reversed(labels), strict=True)
        ]

    return problem.stage(
        "correction",
        CrossEntropy(problem.net),
        epochs=epochs,
        first_epoch=settings.warm_up_epochs,
        start=start,
        feed=lambda epoch, pair: [feed_from(teacher, epoch) for teacher in reversed(pair)],
        validate=validate,
    )
