"""`fit` and `load`."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any

import flax.linen as nn

from idnt_jax.errors import InputError
from idnt_jax.methods.defaults import default_settings
from idnt_jax.methods.own_transition import OwnTransition, TransitionOf
from idnt_jax.methods.registry import Method, find_method
from idnt_jax.nets.adapters import as_backbone
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.readers.items.grouping import with_groups
from idnt_jax.readers.teams import read_teams
from idnt_jax.run.decision import Decision, check_acceptance, check_budget
from idnt_jax.run.fingerprint import fingerprint, given_settings
from idnt_jax.run.items import ItemSource, gather
from idnt_jax.run.model_files import find_model
from idnt_jax.run.path import solve
from idnt_jax.run.posing import check_crowd, pose
from idnt_jax.run.result import Result
from idnt_jax.run.resuming import GIVEN, open_journal
from idnt_jax.run.settings import Settings, changes_in, completed
from idnt_jax.run.settled.files import ledger_in
from idnt_jax.run.settled.handing_on import carried
from idnt_jax.run.solution import read_solution
from idnt_jax.run.teams import tasks_by_team, with_policies
from idnt_jax.storage.locations import Location
from idnt_jax.training.loop import Callback


def fit(
    crowd: Any,
    features: Annotated[Any, "[N, ...]"] = None,
    *,
    texts: Any = None,
    images: str | os.PathLike[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    image_size: int | None = None,
    method: str | Method = "idnt-cf",
    backbone: nn.Module | None = None,
    gold: Any = None,
    threshold: float | None = None,
    target_precision: float | None = None,
    seed: int = 0,
    checkpoints: Location | None = None,
    progress: bool = False,
    ordered: bool | Sequence[Any] | None = None,
    settings: Settings | None = None,
    callback: Callback | None = None,
    decisions: Any = None,
    budget: float | None = None,
    capacity: int | None = None,
    earlier: Location | None = None,
    by: Any = None,
    teams: Any = None,
) -> Result:
    """Correct a crowd's labels and, given features, train a classifier.

    Args:
        crowd: A Crowd, or anything that `read_annotations` takes.
        features: A file, DataFrame or array, joined by item id where it has one. Scaled for you.
            Any other source with a length and random access is read batch by batch.
        texts: In place of features, a file, DataFrame, dict or list of texts.
        images: In place of features, a folder of images named by item.
        encoder: For texts or images, a huggingface.co name or a folder.
        image_size: The side, in pixels, at which the encoder sees an image.
        method: A method's name, or a method of your own.
        backbone: Any Flax module from a batch of inputs to features. A linear layer is added.
        gold: The true labels of random items: a file, DataFrame, Series or dict, such as a filled
            `Result.audit`. Several go in a list of `Path`s or DataFrames.
        threshold: Accept a label that is this many times likelier than any other. By default
            `idnt-cf` sets it so that about 95% of those are right, and other methods take 20.
        target_precision: Instead choose the threshold on `gold`, with a guarantee.
        seed: Decides the folds, the initial weights and the order of the batches.
        checkpoints: A folder to save progress in. The same call then resumes.
        progress: Show progress bars.
        ordered: The classes are ratings: True if they are numbers, or else a list from low to high.
            False says that they are names. By default, `idnt-cf` decides from the answers.
        settings: The optimiser, the epochs, the batch size and the rest. See `Settings`.
        callback: Called after each epoch with a dict of its figures: a row of `Result.history`.
        decisions: An expert's labels for items of their own choice, in any form that `gold` takes.
        budget: Plan to buy this many more labels, or with costs to spend this much.
            See `Result.orders`.
        capacity: The most of those to ask of one annotator.
        earlier: A saved run whose gold labels and decisions carry over, if there is one there.
        by: A field of the items, such as a topic: a column's name, or a Series or dict by item.
            The model then learns who is good at which. See `Result.annotators_by_group`.
        teams: A table of annotator, team and optionally cost, or a dict of teams by annotator.
            The method then also runs on each team's answers alone. See `Result.teams`.

    Example:
        >>> epochs = []
        >>> fitted = idnt.fit(crowd, x, settings=quick, callback=epochs.append)
        >>> print(epochs[0]["stage"], np.mean(fitted.labels["label"] == truth) > 0.95)
        round 1 True
    """
    name, run = find_method(method)
    check_acceptance(threshold, target_precision)
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"The seed is a whole number from 0 up, not {seed!r}.")
    if callback is not None and not callable(callback):
        raise InputError(f"The callback is a function of an epoch's figures, not {callback!r}.")
    changes = changes_in(settings)
    source = ItemSource(features, texts, images, encoder, image_size)
    if backbone is not None and source.kind is None:
        raise InputError("A backbone needs features, texts or images to work on.")
    backbone, seed = None if backbone is None else as_backbone(backbone), int(seed)
    crowd = read_annotations(crowd)
    check_budget(budget, capacity, teams := read_teams(teams, crowd))
    ordered = False if ordered is None and name != "idnt-cf" else ordered
    crowd, items, given = gather(crowd, source, gold, ordered, decisions)
    check_crowd(crowd, source.kind is not None)
    ledger, notes = carried(crowd, items.texts, given, ledger_in(earlier, crowd.question))
    crowd = with_groups(ledger.with_its_classes(crowd), by, (texts, features))
    gold, decisions = ledger.codes(crowd)
    rules = name, threshold, target_precision, name == "idnt-cf"
    decision = Decision.plan(crowd, gold, *rules, decisions, seed, ledger.cohort_of(crowd))
    decision = replace(decision, notes=(*notes, *decision.notes))
    chosen = completed(default_settings(backbone, crowd.n_items), changes, name)

    items = source.encoded(items, progress)
    task = pose(crowd, items, decision, seed, backbone, settings=chosen, ledger=ledger)
    journal, alone = None, tasks_by_team(task, teams)
    if checkpoints is not None:
        remedy = "Delete that folder, or pass --overwrite, to start again."
        config = {"method": name, GIVEN: given_settings(task.problem, changes)}
        journal = open_journal(checkpoints, config | fingerprint(task.problem), remedy)
    solution, _ = solve(task, name, run, journal, progress, callback)
    solution = with_policies(solution, teams, alone, run, progress)
    return Result._of(solution).with_budget(budget, capacity)


def load(
    folder: Location,
    *,
    backbone: nn.Module | None = None,
    objective: Callable[[nn.Module], nn.Module] | None = None,
) -> Result:
    """Open a saved run.

    A backbone of your own is saved as a compiled program, so the run opens without its code. JAX
    runs such programs for a limited time; after that, pass the module itself as `backbone`.
    For a τ(x) of your own, pass as `objective` a function from `problem.net` to your objective.

    Example:
        >>> result.save("my-run")
        >>> idnt.load("my-run").labels.equals(result.labels)
        True
    """
    backbone = None if backbone is None else as_backbone(backbone)
    solution = read_solution(find_model(folder), backbone)
    model = solution.model
    if objective is not None and isinstance(model.transition, OwnTransition):
        net = TransitionOf(objective(model.required_predictor().classifier.committees[0].net))
        model = replace(model, transition=replace(model.transition, net=net))
    return Result._of(replace(solution, model=model))
