"""The one path from a task to a solution, for `fit`, a new batch and the experiments."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.findings.findings import Findings
from idnt_jax.methods.calibration import Reweighing
from idnt_jax.methods.cross_fitted.crowd_model import CrowdModel
from idnt_jax.methods.cross_fitted.discount import Discount
from idnt_jax.methods.cross_fitted.prior import PRIOR
from idnt_jax.methods.cross_fitted.record import Batch, Record
from idnt_jax.methods.leaning import find_leaning
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.registry import Method
from idnt_jax.methods.risk import model_bounds
from idnt_jax.methods.transition.model import TransitionModel
from idnt_jax.run.environment import describe_environment
from idnt_jax.run.model import Model, Predictor
from idnt_jax.run.posing import Task
from idnt_jax.run.solution import Solution
from idnt_jax.training.journal import Journal
from idnt_jax.training.loop import Callback, Trainer
from idnt_jax.wording import examples

#: Gold on less than this share of the items cannot move the annotators' counts.
TELLING_GOLD = 1e-3


def solve(
    task: Task,
    name: str,
    method: Method,
    journal: Journal | None = None,
    progress: bool = False,
    callback: Callback | None = None,
) -> tuple[Solution, Fit]:
    """Run the method, let gold labels check its posterior, and keep what outlives the fit."""
    problem, trainer = task.problem, Trainer(task.problem.seed, journal, progress, callback)
    fit = method(problem, trainer)
    decision = task.decision.in_view_of(task.crowd, fit.log_posterior[np.argsort(task.order)])
    if decision is not task.decision:
        # The journal holds the first fit, which a resumed run needs to come to this point again.
        return solve(task.under(decision), name, method, None, progress, callback)
    findings, reweighing = judged(task, name, method, fit)
    bounds = model_bounds(problem.crowd, fit, findings.threshold)
    findings, saved = replace(findings, bounds=bounds, history=tuple(trainer.history)), task.saved
    model = (
        replace(saved, record=fit.record or saved.record)
        if saved
        else _model_of(task, fit, reweighing)
    )
    if saved and task.crowd.by:
        model = replace(model, by=task.crowd.by.column)
    if saved and findings.calibrated and not saved.calibrated:
        model = replace(model, reweighing=reweighing, calibrated=True)
    details = {"method_facts": fit.facts} | describe_environment()
    return Solution(findings, model, details, task.ledger, decision=decision), fit


def judged(task: Task, name: str, method: Method, fit: Fit) -> tuple[Findings, Reweighing | None]:
    """The findings from the `method`'s fit, in the user's order and checked by the gold labels."""
    problem, back, saved = task.problem, np.argsort(task.order), task.saved

    def posteriors(own: Fit) -> list[np.ndarray]:
        raw = own.log_posterior if own.undiscounted is None else own.undiscounted
        return [own.log_posterior[back], raw[back]]

    def unaided(rows: np.ndarray) -> list[np.ndarray]:
        return posteriors(method(task.without_gold_of(rows), Trainer(problem.seed)))

    # Networks are not trained again. They, and the last counts, are made without an item's fold.
    refits = problem.features is None and (problem.known != MISSING).mean() >= TELLING_GOLD
    notes = () if saved else _cautions(problem, fit)
    return task.decision.apply(
        task.crowd,
        fit.log_posterior[back],
        None if fit.undiscounted is None else fit.undiscounted[back],
        saved.reweighing if saved else None,
        unaided if refits else None,
        fit.discount and fit.discount.sure,
        method=name,
        seed=problem.seed,
        notes=(*fit.notes, *notes, *_leaning_notes(task.crowd)),
        calibrated=saved is not None and saved.calibrated,
        texts=task.items.texts,
        images=task.items.images,
        copies=fit.copies,
        aptitude=fit.aptitude and fit.aptitude.taken(back),
    )


def _model_of(task: Task, fit: Fit, reweighing: Reweighing | None) -> Model:
    problem, crowd, items = task.problem, task.crowd, task.items
    predictor = None
    if fit.classifier is not None:
        shape = problem.inputs.values.shape[1:]
        predictor = Predictor(
            fit.classifier, problem.inputs.scaler, shape, items.columns, items.encoder
        )
    own = fit.log_posterior if fit.undiscounted is None else fit.undiscounted
    posterior = np.exp(np.maximum(problem.with_gold(own.copy()), -50))
    log_tau, belief = fit.log_tau, fit.belief
    if log_tau is None or belief is None:
        # Any method's run corrects a batch as the default does, but is not calibrated like it.
        model = CrowdModel.of(problem)
        log_tau, belief = model.update(posterior, 1).log_tau, model.counted_under(posterior)
    if isinstance(transition := fit.transition, TransitionModel) and transition.data:
        data = transition.data._replace(rows=task.order[transition.data.rows])
        seen = predictor.item_shape if predictor else None
        transition = replace(transition, data=data, item_shape=seen)
    return Model(
        crowd.classes,
        crowd.annotators,
        np.arange(crowd.n_classes),
        log_tau,
        normalise(np.log(posterior.sum(0, dtype=float) + 1)),
        fit.facts["dependence"] if fit.discount else 0.0,
        fit.discount or Discount.plain(0.0, PRIOR.discount.per_dependence),
        reweighing,
        reweighing is not None,
        predictor,
        crowd.scale,
        transition,
        transition is not None,
        Record(crowd.annotators, (Batch.of(problem.crowd, belief, fitted=True),)),
        crowd.by.column if crowd.by else None,
        tuple(crowd.by.names) if crowd.by else (),
    )


def _leaning_notes(crowd: Crowd) -> list[str]:
    if crowd.side is None:
        return []
    size, is_notable = find_leaning(crowd)
    judges = {"left": is_notable & (size > 0), "right": is_notable & (size < 0)}
    return [
        f"Leaning to the {side} side, whatever it shows: {examples(crowd.annotators[who], 20)}."
        for side, who in judges.items()
        if who.any()
    ]


def _cautions(problem: Problem, fit: Fit) -> list[str]:
    notes = []
    unchecked = problem.crowd.labels_per_item.max() < 2 and (problem.known == MISSING).all()
    if unchecked and problem.features is None:
        notes.append(
            "No item has two labels and there are no features, so nothing checks an annotator: "
            "the labels stand as given and their confidence is an assumption."
        )
    elif unchecked and fit.facts.get("features_help") is not False:
        notes.append(
            "No item has two labels, so the features alone check the annotators. Careful "
            "annotators on items that the features do not separate look just like careless ones "
            "on items that they do, and good labels may then be changed. Look over the changed "
            "labels, or settle it with gold labels or second labels for some items."
        )
    if fit.facts.get("features_help") is False:
        notes.append(
            "The features did not help to predict held-out annotations, so the labels rest on "
            "the annotations alone."
        )
    return notes
