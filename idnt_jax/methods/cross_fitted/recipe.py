"""idnt-cf: a crowd model and a classifier that teach each other out of fold, then a calibration."""

import time
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from idnt_jax.core.em import MAX_STEPS, State
from idnt_jax.methods.cross_fitted.classifier import Folds, explained_by
from idnt_jax.methods.cross_fitted.crowd_model import CrowdModel
from idnt_jax.methods.cross_fitted.discount import Discount, opinions_of
from idnt_jax.methods.cross_fitted.prior import PRIOR, Prior
from idnt_jax.methods.grouping import within_groups
from idnt_jax.methods.logspace import log_sum, normalise
from idnt_jax.methods.problem import MIN_GAIN, Fit, Problem
from idnt_jax.methods.transition.fitting import fit_terms
from idnt_jax.methods.transition.terms import Terms
from idnt_jax.methods.transition.viewing import Viewed
from idnt_jax.training.loop import Trainer

#: EM steps after each training of the classifiers, and before the first.
ROUND_STEPS = 4


def fit(problem: Problem, trainer: Trainer, prior: Prior = PRIOR) -> Fit:
    trainer.journal.revise(2, "pooling", "annotator model")
    trainer.journal.revise(3, "instance terms")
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
    explained: float = 0.0,
    least_dependence: float = 0.0,
) -> Fit:
    """Calibrate the posterior of `log_prior`, [N, K] or [1, K], and the held-out evidence.

    `explained` is the part of the answers' dependence that τ(x) accounts for.
    """
    crowd, tempering = model.problem.crowd, model.problem.settings.cross_fitting.tempering
    given = log_prior, state.evidence, model.trusted_vote(state), explained_by(log_prior)
    opinions = opinions_of(crowd, model.counted, *given)
    opinions = opinions._replace(dependence=max(opinions.dependence - explained, least_dependence))
    discount = discount if tempering else Discount.plain(0.0)
    return Fit(
        discount(opinions),
        log_prior=log_prior,
        facts={"dependence": opinions.dependence},
        undiscounted=normalise(log_prior + state.evidence),
        discount=discount,
        log_tau=state.log_tau,
        belief=model.counted_under(state.belief),
        copies=model.problem.copies[0],
    )


def _crowd_alone(
    problem: Problem, trainer: Trainer, prior: Prior, terms: Terms | None = None
) -> Fit:
    began, model = time.perf_counter(), CrowdModel.of(replace(problem, features=None), prior)
    state = model.update(model.init(), MAX_STEPS, held_out=True)
    trainer.report("annotator model", state.losses.tolist(), time.perf_counter() - began)
    log_h = within_groups(model.problem, state.log_shares[None], state.evidence)
    terms = terms or _terms(model, trainer, state, log_h)
    return _concluded(problem, model, state, log_h, prior, terms)


def _with_classifier(problem: Problem, trainer: Trainer, prior: Prior) -> Fit:
    # Until there is a classifier, nothing checks a sole label.
    model, folds = CrowdModel.of(replace(problem, features=None), prior), Folds(problem, trainer)
    state = model.update(model.init(), ROUND_STEPS)
    model, choices = CrowdModel.of(problem, prior), folds.choices
    log_h, terms = state.log_shares[None], Terms()

    def updated(held_out: bool = False) -> State:
        # The first step only brings the belief in line with the new prior.
        return model.update(state.belief, 2, log_h, explained_by(log_h), False, held_out)

    first = 1 - choices.discriminant_rounds * bool(folds.discriminant)
    for number in range(first, choices.rounds + 1):
        folds.refit(number, log_h, terms.mixed(state.evidence))
        for _ in range(ROUND_STEPS):
            evidence = terms.mixed(state.evidence)
            log_h = within_groups(problem, folds.log_prior(evidence, state.log_shares), evidence)
            state = updated()
        if number == max(choices.rounds - 1, 1) or terms.moves_prior:
            terms = _terms(model, trainer, state, log_h, " again" * terms.moves_prior)
            log_h = terms.moved(log_h)

    evidence = problem.with_gold(terms.mixed(state.evidence).copy())
    flat = within_groups(problem, normalise(log_sum(log_h.T)), evidence)
    helps = bool((log_sum(log_h + evidence) - log_sum(flat + evidence)).sum(dtype=float) > MIN_GAIN)
    classifier, held_out = folds.ensemble(), log_h
    facts = {
        "features_help": helps,
        "classifier_weights": dict(zip(folds.committees, folds.point.tolist(), strict=False)),
    }
    if choices.final_epochs:
        # With few folds, a network that has trained on all of them is the better prior.
        classifier = folds.train_on_accepted(log_h, terms.mixed(state.evidence))
        log_h = trainer.remember("prior", lambda: classifier.log_probs(problem.inputs))
        log_h = within_groups(problem, log_h, evidence)
    if helps:
        fitted = _concluded(problem, model, updated(held_out=True), log_h, prior, terms)
    else:
        # Features that tell nothing of the class may still tell who is good at the item.
        fitted = _crowd_alone(problem, trainer, prior, terms)
    return replace(fitted, classifier=classifier, held_out=held_out, facts=facts | fitted.facts)


def _terms(
    model: CrowdModel, trainer: Trainer, state: State, log_h: np.ndarray, suffix: str = ""
) -> Terms:
    if not model.problem.settings.cross_fitting.instance_terms:
        return Terms()
    inputs, name = model.problem.features, f"transition{suffix}"
    return fit_terms(
        model, trainer, state, log_h, lambda: Viewed.of(inputs) if inputs else None, name
    )


def _concluded(
    problem: Problem, model: CrowdModel, state: State, log_h: np.ndarray, prior: Prior, terms: Terms
) -> Fit:
    state = state._replace(evidence=terms.mixed(state.evidence))
    fitted = concluded(model, state, log_h, prior.discount, terms.dependence)
    return terms.added_to(fitted, problem, state.log_tau)
