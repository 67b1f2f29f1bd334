"""idnt-cf: a crowd model and a classifier that teach each other out of fold, then a calibration."""

import time
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from idnt_jax.core.em import MAX_STEPS, State
from idnt_jax.methods.cross_fitted.classifier import Folds, explained_by
from idnt_jax.methods.cross_fitted.crowd_model import CrowdModel, tables_of
from idnt_jax.methods.cross_fitted.discount import Discount, opinions_of
from idnt_jax.methods.cross_fitted.instance_terms import fit_instance_terms
from idnt_jax.methods.cross_fitted.prior import PRIOR, Prior
from idnt_jax.methods.logspace import log_sum, normalise
from idnt_jax.methods.problem import MIN_GAIN, Fit, Problem
from idnt_jax.training.loop import Trainer

#: EM steps after each training of the classifiers, and before the first.
ROUND_STEPS = 4


def fit(problem: Problem, trainer: Trainer, prior: Prior = PRIOR) -> Fit:
    trainer.journal.revise(2, "pooling", "annotator model")
    if problem.features is not None:
        import scipy.optimize  # noqa: F401  # which brings a BLAS of its own
    # The small matrices of the host's steps gain nothing from BLAS threads, which fight XLA's.
    with threadpool_limits(1, "blas"):
        if problem.features is None:
            return _crowd_alone(problem, trainer, prior)
        return _with_classifier(problem, trainer, prior)


def concluded(
    model: CrowdModel,
    state: State,
    log_prior: np.ndarray,
    discount: Discount,
    least_dependence: float = 0.0,
) -> Fit:
    """Calibrate the posterior of `log_prior`, [N, K] or [1, K], and the held-out evidence."""
    crowd, tempering = model.problem.crowd, model.problem.settings.cross_fitting.tempering
    given = log_prior, state.evidence, model.trusted_vote(state), explained_by(log_prior)
    opinions = opinions_of(crowd, model.counted, *given)
    opinions = opinions._replace(dependence=max(opinions.dependence, least_dependence))
    discount = discount if tempering else Discount.plain(0.0)
    return Fit(
        discount(opinions),
        log_transition=lambda rows, annotators: tables_of(state.log_tau, annotators),
        log_prior=log_prior,
        facts={"dependence": opinions.dependence},
        undiscounted=normalise(log_prior + state.evidence),
        discount=discount,
        log_tau=state.log_tau,
        belief=model.counted_under(state.belief),
        copies=model.problem.copies[0],
    )


def _crowd_alone(problem: Problem, trainer: Trainer, prior: Prior) -> Fit:
    began, model = time.perf_counter(), CrowdModel.of(replace(problem, features=None), prior)
    state = model.update(model.init(), MAX_STEPS, held_out=True)
    trainer.report("annotator model", state.losses.tolist(), time.perf_counter() - began)
    return concluded(model, state, state.log_shares[None], prior.discount)


def _with_classifier(problem: Problem, trainer: Trainer, prior: Prior) -> Fit:
    # Until there is a classifier, nothing checks a sole label.
    model, folds = CrowdModel.of(replace(problem, features=None), prior), Folds(problem, trainer)
    state = model.update(model.init(), ROUND_STEPS)
    model, choices = CrowdModel.of(problem, prior), folds.choices
    log_h, terms, tilt = state.log_shares[None], None, np.zeros((1, 1), np.float32)

    def updated(held_out: bool = False) -> State:
        # The first step only brings the belief in line with the new prior.
        new = model.update(state.belief, 2, log_h + tilt, explained_by(log_h), False, held_out)
        return new._replace(evidence=new.evidence + tilt)

    first = 1 - choices.discriminant_rounds * bool(folds.discriminant)
    for number in range(first, choices.rounds + 1):
        folds.refit(number, log_h, state.evidence)
        for _ in range(ROUND_STEPS):
            log_h = folds.log_prior(state.evidence, state.log_shares)
            state = updated()
        if choices.instance_terms and number == max(choices.rounds - 1, 1):
            terms = fit_instance_terms(model, trainer, state, log_h)
            tilt = terms.tilt if terms and terms.weight else tilt
            state = updated()

    evidence, flat = problem.with_gold(state.evidence.copy()), normalise(log_sum(log_h.T))
    helps = bool((log_sum(log_h + evidence) - log_sum(flat + evidence)).sum(dtype=float) > MIN_GAIN)
    classifier = folds.ensemble()
    facts = {
        "features_help": helps,
        "classifier_weights": dict(zip(folds.committees, folds.point.tolist(), strict=False)),
        "instance_weight": terms.weight if terms and helps else 0.0,
        "instance_gain": terms and terms.gain,
        "kept_weights": terms and terms.kept_weights,
    }
    if choices.final_epochs:
        # With few folds, a network that has trained on all of them is the better prior.
        classifier = folds.train_on_accepted(log_h, state.evidence)
        log_h = trainer.remember("prior", lambda: classifier.log_probs(problem.inputs))
    if not helps:
        fitted = _crowd_alone(problem, trainer, prior)
    else:
        fitted = concluded(model, updated(held_out=True), log_h, prior.discount)
    if helps and terms and terms.weight:
        fitted = replace(fitted, log_transition=terms.log_transition, effects=terms.effects)
    return replace(fitted, classifier=classifier, facts=facts | fitted.facts)
