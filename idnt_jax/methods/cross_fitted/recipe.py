"""idnt-cf: Algorithm 1 with its priors made out of fold, and τ fitted on all items."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from idnt_jax.methods.cross_fitted.annotator_model import BIASED, LOOSEST
from idnt_jax.methods.cross_fitted.beliefs import MAX_ITERATIONS, Beliefs
from idnt_jax.methods.cross_fitted.calibration import Calibration, cooled, sharpness_from_agreement
from idnt_jax.methods.cross_fitted.folds import Folds
from idnt_jax.methods.cross_fitted.instance_terms import InstanceTerms, fit_instance_terms
from idnt_jax.methods.cross_fitted.pooling import choose_pooling
from idnt_jax.methods.cross_fitted.stacking import evenness_of
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.training.loop import Trainer

#: The classifiers serve as the prior only if they add this much held-out log-likelihood.
MIN_GAIN = 5.0


def fit(problem: Problem, trainer: Trainer) -> Fit:
    """Alternate between out-of-fold classifiers and τ; without features, fit τ alone."""
    # The small matrices of the host's steps gain nothing from BLAS threads, which fight XLA's.
    with threadpool_limits(1, "blas"):
        if problem.features is None:
            return _conclude(_annotators_alone(problem, trainer), None, {})
        return _with_classifiers(problem, trainer)


def _annotators_alone(problem: Problem, trainer: Trainer) -> Beliefs:
    beliefs = Beliefs.from_votes(problem, choose_pooling(problem, trainer))

    def steps(saved: dict[str, Any] | None, losses: list[float]) -> Iterator[tuple[float, dict]]:
        nonlocal beliefs
        beliefs = beliefs.restored(saved) if saved else beliefs
        for improved, loss in beliefs.em_steps(losses):
            beliefs = improved
            yield loss, beliefs.snapshot()

    trainer.iterate("annotators", MAX_ITERATIONS, steps)
    return beliefs


def _with_classifiers(problem: Problem, trainer: Trainer) -> Fit:
    # Where few items have two labels, the annotations alone cannot show what the classifiers will.
    pooling = LOOSEST if _mostly_single(problem) else choose_pooling(problem, trainer)
    start = Beliefs.from_votes(problem, pooling).refit_annotators().refit_annotators()
    folds = Folds(problem, trainer)
    biased = folds.choices.even_classes and pooling in BIASED
    evenness = evenness_of(problem.crowd) if biased else 0.0
    beliefs, terms = _rounds(folds, start, evenness)
    assert beliefs.stacking is not None
    weights = dict(zip(folds.committees, beliefs.stacking.weights.tolist(), strict=True))
    committees = [replace(folds.committees[name], weight=w) for name, w in weights.items()]
    classifier = Ensemble(committees, beliefs.stacking.offset)
    if folds.choices.final_epochs:
        classifier = folds.train_on_accepted(beliefs)

    best_without = start.converge(weighted=False).loss()
    helps = (best_without - beliefs.loss()) * problem.crowd.n_annotations > MIN_GAIN
    facts = {
        "features_help": helps,
        "classifier_weights": weights,
        "class_evenness": evenness,
        "instance_weight": terms.weight if terms and helps else 0.0,
        "kept_weights": terms and terms.kept_weights,
    }
    if not helps:
        plain = Beliefs.from_votes(problem, choose_pooling(problem, trainer))
        return _conclude(plain.converge(), classifier, facts)
    fitted = _conclude(beliefs, classifier, facts)
    if terms and terms.weight:
        fitted = replace(fitted, log_transition=terms.log_transition)
    if folds.choices.final_epochs:
        # With few folds, a network that has trained on all of them is the better prior.
        log_prior = trainer.remember("prior", lambda: classifier.log_probs(problem.inputs))
        log_posterior = Calibration(fitted.facts["sharpness"])(log_prior + beliefs.likelihood)
        fitted = replace(fitted, log_prior=log_prior, log_posterior=log_posterior)
    return fitted


def _mostly_single(problem: Problem) -> bool:
    counts = problem.crowd.labels_per_item
    return bool((counts > 1).sum() <= (counts == 1).sum())


def _rounds(
    folds: Folds, beliefs: Beliefs, evenness: float
) -> tuple[Beliefs, InstanceTerms | None]:
    choices, terms = folds.choices, None
    for _ in range(choices.discriminant_rounds if folds.discriminant else 0):
        beliefs = beliefs.absorb(folds.refit_discriminant(beliefs), evenness)
    for number in range(1, choices.rounds + 1):
        predictions = folds.refit(beliefs, f"round {number}")
        # The instance terms are fitted around one τ, which therefore stays as it is.
        update = beliefs.restack if terms and terms.weight else beliefs.absorb
        beliefs = update(predictions, evenness)
        if _mostly_single(folds.problem):
            beliefs = cooled(beliefs)
        if choices.instance_terms and number == max(choices.rounds - 1, 1):
            terms = fit_instance_terms(folds.problem, folds.trainer, beliefs)
            beliefs = replace(beliefs, likelihood=terms.likelihood) if terms else beliefs
    return beliefs, terms


def _conclude(beliefs: Beliefs, classifier: Ensemble | None, facts: dict[str, Any]) -> Fit:
    model, tempering = beliefs.model, beliefs.problem.settings.cross_fitting.tempering
    assert model is not None
    sharpness = sharpness_from_agreement(beliefs) if tempering else 1.0
    return Fit(
        Calibration(sharpness)(beliefs.log_prior + beliefs.likelihood),
        classifier,
        lambda rows, annotators: model.log_transition(annotators),
        beliefs.log_prior,
        facts | {"pooling": beliefs.pooling, "sharpness": sharpness},
    )
