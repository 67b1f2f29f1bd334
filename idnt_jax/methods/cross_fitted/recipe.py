"""idnt-cf: Algorithm 1 with its priors made out of fold, and τ fitted on all items."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from idnt_jax.core.counts import Counts
from idnt_jax.core.em import Tally
from idnt_jax.methods.cross_fitted.beliefs import EM_STEPS, Beliefs
from idnt_jax.methods.cross_fitted.folds import Folds
from idnt_jax.methods.cross_fitted.instance_terms import InstanceTerms, fit_instance_terms
from idnt_jax.methods.dependence import measure_dependence
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.problem import MIN_GAIN, Fit, Problem
from idnt_jax.training.loop import Trainer

#: EM steps after each training of the classifiers, and before the first.
ROUND_STEPS = 4


def fit(problem: Problem, trainer: Trainer) -> Fit:
    """Alternate between out-of-fold classifiers and τ; without features, fit τ alone."""
    trainer.journal.revise(1, "pooling")
    if problem.features is not None:
        import scipy.optimize  # noqa: F401  # which brings a BLAS of its own
    # The small matrices of the host's steps gain nothing from BLAS threads, which fight XLA's.
    with threadpool_limits(1, "blas"):
        start = Beliefs.from_votes(problem, measure_dependence(problem.crowd))
        if problem.features is None:
            return _annotators_alone(start, trainer).conclude()
        return _with_classifiers(start, trainer)


def _annotators_alone(beliefs: Beliefs, trainer: Trainer) -> Beliefs:
    def steps(saved: dict[str, Any] | None, losses: list[float]) -> Iterator[tuple[float, dict]]:
        nonlocal beliefs
        if saved:
            beliefs = beliefs.with_tally(Tally(Counts(**saved["counts"]), saved["classes"]))
        for _ in range(len(losses), EM_STEPS):
            beliefs = beliefs.step()
            assert beliefs.tally is not None
            yield beliefs.loss, beliefs.tally._asdict() | {"counts": beliefs.counts._asdict()}

    trainer.iterate("annotator model", EM_STEPS, steps)
    return beliefs


def _with_classifiers(start: Beliefs, trainer: Trainer) -> Fit:
    folds, beliefs = Folds(start.problem, trainer), start
    for _ in range(ROUND_STEPS):
        beliefs = beliefs.step()
    beliefs, terms = _rounds(folds, beliefs)
    assert beliefs.stacking is not None
    weights = dict(zip(folds.committees, beliefs.stacking.tolist(), strict=False))
    committees = [replace(folds.committees[name], weight=w) for name, w in weights.items()]
    classifier = Ensemble(committees, beliefs.stacking[len(weights) :])
    helps = beliefs.gain_from_features() > MIN_GAIN
    if folds.choices.final_epochs:
        # With few folds, a network that has trained on all of them is the better prior.
        classifier, inputs = folds.train_on_accepted(beliefs), start.problem.inputs
        log_prior = trainer.remember("prior", lambda: classifier.log_probs(inputs))
        beliefs = replace(beliefs, log_prior=log_prior)

    fitted = (beliefs if helps else _annotators_alone(start, trainer)).conclude()
    if helps and terms and terms.weight:
        fitted = replace(fitted, log_transition=terms.log_transition, effects=terms.effects)
    facts = {
        "features_help": helps,
        "classifier_weights": weights,
        "instance_weight": terms.weight if terms and helps else 0.0,
        "instance_gain": terms and terms.gain,
        "kept_weights": terms and terms.kept_weights,
    }
    return replace(fitted, classifier=classifier, facts=facts | fitted.facts)


def _rounds(folds: Folds, beliefs: Beliefs) -> tuple[Beliefs, InstanceTerms | None]:
    def absorb(beliefs: Beliefs, predictions: list[np.ndarray]) -> Beliefs:
        for _ in range(ROUND_STEPS):
            beliefs = beliefs.restacked(predictions).step()
        return beliefs

    choices, terms = folds.choices, None
    for _ in range(choices.discriminant_rounds if folds.discriminant else 0):
        # An empty opinion keeps the network's place, so that the pool is compiled only once.
        (held_out,) = folds.refit_discriminant(beliefs)
        beliefs = absorb(beliefs, [held_out, np.zeros_like(held_out)])
    for number in range(1, choices.rounds + 1):
        epochs = choices.round_epochs + (number > choices.rounds - choices.longer_rounds)
        beliefs = absorb(beliefs, folds.refit(beliefs, f"round {number}", epochs))
        if choices.instance_terms and number == max(choices.rounds - 1, 1):
            terms = fit_instance_terms(folds.problem, folds.trainer, beliefs)
            beliefs = replace(beliefs, tilt=terms.tilt) if terms and terms.weight else beliefs
    return beliefs, terms
