"""Correct a new batch of annotations with a saved model."""

from dataclasses import replace
from typing import Any

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.readers.items.grouping import NoFieldError, with_groups
from idnt_jax.readers.teams import read_teams
from idnt_jax.run.decision import Decision, check_acceptance, check_budget
from idnt_jax.run.items import ItemSource, gather
from idnt_jax.run.path import solve
from idnt_jax.run.posing import pose
from idnt_jax.run.settled.files import ledger_in
from idnt_jax.run.settled.handing_on import carried
from idnt_jax.run.solution import Solution
from idnt_jax.run.teams import tasks_by_team, with_policies
from idnt_jax.storage.locations import Location
from idnt_jax.wording import shown


def correct_batch(
    saved: Solution,
    crowd: Any,
    source: ItemSource,
    *,
    gold: Any,
    decisions: Any,
    threshold: float | None,
    target_precision: float | None,
    budget: float | None,
    capacity: int | None,
    earlier: Location | None,
    fresh: bool,
    by: Any,
    teams: Any,
    progress: bool,
) -> Solution:
    """The arguments are those of `Result.correct`. The budget is only checked, before the work."""
    check_acceptance(threshold, target_precision)
    before = saved.findings
    scores = before.annotator_scores
    figures = scores.n_annotations, scores.accuracy, scores.low, scores.high
    record = saved.model.record.scored(before.crowd.annotators, np.stack(figures))
    model = replace(saved.model, record=record)
    source = replace(source, predictor=model.predictor)
    predictor = model.required_predictor() if source.kind else None
    crowd = model.in_own_classes(read_annotations(crowd))
    check_budget(budget, capacity, teams := read_teams(teams, crowd))
    crowd, items, given = gather(crowd, source, gold, decisions=decisions)
    own = saved.afresh() if fresh else saved
    held = ledger_in(earlier, crowd.question), own.ledger
    ledger, kept = carried(crowd, items.texts, given, *held)
    notes = ["These labels come from a saved model, which was not retrained.", *kept]
    if model.predictor and not predictor:
        notes.append("No features were given, so the model's classifier was not used.")
    is_set = before.threshold < np.inf and not before.threshold_is_chosen
    if threshold is None and target_precision is None and is_set:
        threshold = before.threshold
        if before.guarantee:
            notes.append("The saved threshold is used, but its guarantee does not carry over.")
    crowd, by = ledger.with_its_classes(crowd), model.by if by is None else by
    try:
        crowd = with_groups(crowd, by, (source.texts, source.features), model.groups)
    except NoFieldError:
        if by != model.by:
            raise
        notes.append(f"This batch has no field {shown(by)}, so its items have no groups.")
    model = model.widened(crowd)
    (gold, decisions), seed = ledger.codes(crowd), before.seed
    rules = "", threshold, target_precision, True
    decision = Decision.plan(crowd, gold, *rules, decisions, seed, ledger.cohort_of(crowd))
    spent = _has_learnt(saved, crowd, items.texts, bool(predictor), target_precision is not None)
    decision = replace(decision, notes=(*notes, *decision.notes), spent=spent)
    items = source.encoded(items, progress)
    task = pose(crowd, items, decision, seed, saved=model, ledger=ledger)
    alone = tasks_by_team(task, teams)
    solution, fit = solve(task, before.method, model.correct)
    solution = with_policies(solution, teams, alone, model.correct, progress)
    details = saved.details
    if "instance_weight" in (found := details.get("method_facts", {})):
        details = details | {
            "method_facts": found | {"instance_weight": fit.facts["instance_weight"]}
        }
    return replace(solution, details=details)


def _has_learnt(
    saved: Solution, crowd: Crowd, texts: Any, classifies: bool, guarantees: bool
) -> Any:
    """Marks the gold items [N] that shaped a part of the model which is not fitted again."""
    ledger, record = saved.ledger, saved.model.record
    by_classifier = classifies and record.was_fitted_on(crowd.items)
    learnt = by_classifier | (guarantees and saved.model.calibrated)
    if not np.any(learnt) or not ledger.is_about(crowd, texts):
        return False
    return learnt & (ledger.codes(crowd)[0] != MISSING)
