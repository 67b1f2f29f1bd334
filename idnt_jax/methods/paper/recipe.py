"""Algorithm 1 of Guo, Wang and Yi (2023), as published."""

import jax
import numpy as np

from idnt_jax.core.lrt import margin_test, threshold_schedule
from idnt_jax.crowd import MISSING
from idnt_jax.methods.ensemble import Ensemble, log_probs
from idnt_jax.methods.logspace import mean_loss
from idnt_jax.methods.paper.anchors import error_rate, select_anchors
from idnt_jax.methods.paper.rounds import fit_in_rounds
from idnt_jax.methods.paper.transition_model import fit_transition_model, fitted
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import annotations_per_batch, check_size
from idnt_jax.methods.supervised import CrossEntropy, supervised_stage
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Stage, Variables


def fit(problem: Problem, trainer: Trainer) -> Fit:
    """Warm up two classifiers, fit τ on their anchors, then let each correct the other's labels."""
    crowd, net, inputs, settings = problem.crowd, problem.net, problem.inputs, problem.settings
    per_class = max(
        crowd.n_annotators * settings.transition.width,
        4 * annotations_per_batch(problem) * crowd.n_classes,
    )
    check_size(
        per_class * crowd.n_classes, "a transition model for this many annotators and classes"
    )
    if settings.transition.rounds:
        return fit_in_rounds(problem, trainer)
    trainer.journal.revise(1, "transition", "likelihood", "correction", "prior")
    warm_up = supervised_stage(
        problem, "warm-up", problem.majority, epochs=settings.warm_up_epochs, start=({}, {})
    )
    warmed = trainer.run(warm_up)

    belief = trainer.remember("anchors", lambda: Ensemble.of(net, warmed).log_probs(inputs))
    belief = problem.with_gold(belief.copy())
    classes, choice = belief.argmax(1).astype(np.int32), problem.settings.transition

    def anchors_among(rows: np.ndarray) -> np.ndarray:
        return rows[select_anchors(belief[rows], choice.anchor_threshold, choice.anchor_share)]

    anchors = anchors_among(problem.train_rows)
    held_out = anchors_among(problem.validation_rows) if choice.best_epoch else None
    errors = error_rate(crowd, anchors, classes)

    model = fit_transition_model(problem, trainer, warmed[0], anchors, classes, held_out)
    # τ is frozen from here on, so each item's likelihood is computed once.
    likelihood = trainer.remember("likelihood", lambda: model.log_likelihood(crowd))

    corrected = trainer.run(correction_stage(problem, warmed, likelihood, errors))
    classifier = Ensemble.of(net, corrected)
    return fitted(problem, trainer, classifier, model, warmed[0], likelihood, anchors, classes)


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
