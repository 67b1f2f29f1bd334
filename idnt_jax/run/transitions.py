"""A saved model's τ(x) for the items and annotators that a user names."""

import numbers
import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.findings.findings import Findings
from idnt_jax.methods.own_transition import OwnTransition
from idnt_jax.methods.transition.model import TransitionModel
from idnt_jax.methods.transition.terms import unpadded
from idnt_jax.readers.items.grouping import codes_among
from idnt_jax.run.items import ItemSource
from idnt_jax.run.model import Model
from idnt_jax.run.old_transitions import ItemEffects
from idnt_jax.run.prediction import read_inputs
from idnt_jax.training.inputs import Inputs
from idnt_jax.wording import counted, examples, shown

#: An answer may take up this share of the machine's memory.
MEMORY_SHARE = 0.5
#: A figure shows at most this many items.
MAX_DRAWN = 600


def transitions(
    model: Model, findings: Findings, source: ItemSource, names: Any, by: Any, draws: int | None
) -> np.ndarray:
    """τ(x) [n, R, K, K], or [draws, n, R, K, K]. If no items are given, n is 1."""
    annotators = _codes(model, findings.crowd.annotators if names is None else names)
    if draws is not None and (not isinstance(draws, numbers.Integral) or draws < 1):
        raise InputError(f"draws is a whole number from 1 up, not {draws!r}.")
    inputs = None if source.kind is None else read_inputs(model, source)[1]
    return _tau(model, findings, inputs, annotators, by, draws)


def answers_by_item(
    model: Model, findings: Findings, source: ItemSource, name: Any
) -> tuple[np.ndarray, np.ndarray]:
    """For a sample of the items: the predicted class [n], and its row of one annotator's τ(x)."""
    if name is None or source.kind is None:
        raise InputError("This figure needs an annotator, and features, texts or images.")
    annotators, (_, inputs) = _codes(model, [name]), read_inputs(model, source)
    rows = np.sort(np.random.default_rng(0).permutation(len(inputs))[:MAX_DRAWN])
    inputs = replace(inputs, values=inputs.read(rows))
    classes = model.log_probs(inputs).argmax(1)
    return classes, _tau(model, findings, inputs, annotators)[np.arange(len(rows)), 0, classes]


def opened(model: Model, findings: Findings, stacklevel: int = 3) -> TransitionModel:
    """The run's τ(x), or else the matrices that stand in for it."""
    if isinstance(model.transition, ItemEffects):
        raise InputError(
            "An earlier release saved this run's τ(x), and did not keep what its posterior needs. "
            "`transition(x)` still gives it. For more, fit the run again."
        )
    if isinstance(model.transition, OwnTransition):
        raise InputError(
            f"The method {findings.method} has a τ(x) of its own, without a posterior. "
            "`transition(x)` gives it."
        )
    if not model.keeps_transition:
        cause = f"The method {findings.method} keeps no τ(x)"
        if findings.method in ("idnt", "idnt-cf"):
            cause = "The release that saved this run did not keep τ(x), which a new fit would"
        warnings.warn(
            f"{cause}. This is each annotator's confusion matrix under the run's labels, the same "
            "for every item.",
            stacklevel=stacklevel,
        )
    matrices = unpadded(model.log_tau, len(model.annotators))
    return model.transition or TransitionModel({"matrices": matrices})


def _tau(
    model: Model,
    findings: Findings,
    inputs: Inputs | None,
    annotators: np.ndarray,
    by: Any = None,
    draws: int | None = None,
) -> np.ndarray:
    by = None if by is None else np.atleast_1d(np.asarray(by, object))
    n_items = len(inputs) if inputs is not None else 1 if by is None else len(by)
    _check_room(n_items * (draws or 1), len(annotators), len(model.classes))
    own = model.transition
    if inputs is None and own and (not isinstance(own, TransitionModel) or own.viewer):
        raise InputError("This run's τ depends on the item. Give features, texts or images.")
    if isinstance(own, ItemEffects | OwnTransition) and inputs is not None and draws is None:
        return _widened(own.transitions(inputs, annotators), model)
    tau = opened(model, findings, 5)
    group = _groups(model, by, n_items)
    seen = tau.viewer(inputs) if tau.viewer and inputs is not None else np.zeros((n_items, 1), "f4")
    everyone = np.broadcast_to(annotators, (n_items, len(annotators)))
    tables = np.empty((int(draws or 1), *everyone.shape, *[len(model.classes)] * 2), np.float32)
    for number, params in enumerate(tau.draws(draws, findings.seed) if draws else [tau.params]):
        tables[number] = _widened(np.exp(tau.log_tables(seen, group, everyone, params)), model)
    return tables if draws else tables[0]


def _groups(model: Model, by: np.ndarray | None, n_items: int) -> np.ndarray:
    """The places [n] among the fit's groups of those that `by` names, for all items or for each."""
    if by is None:
        return np.full(n_items, MISSING, np.int32)
    if not model.groups:
        raise InputError("This model has no groups. Fit it with by=.")
    if by.shape not in ((1,), (n_items,)):
        raise InputError(f"by names one group, or one for each of the {n_items:,} items.")
    codes = codes_among(by.tolist(), np.array(model.groups, object))
    if len(unknown := by[(codes == MISSING) & ~pd.isna(by)]):
        known = examples(model.groups)
        raise InputError(f"There is no group {shown(str(unknown[0]))}. Choose from {known}.")
    return np.broadcast_to(codes, n_items)


def _widened(tau: np.ndarray, model: Model) -> np.ndarray:
    """The fit says nothing of a class that came later, so every answer to it is as likely."""
    known, k = model.fitted_classes, len(model.classes)
    if len(known) == k:
        return tau
    wide = np.full((*tau.shape[:2], k, k), 1 / k, tau.dtype)
    wide[..., known, :] = 0
    wide[..., known[:, None], known] = tau
    return wide


def _codes(model: Model, names: Any) -> np.ndarray:
    several = isinstance(names, Iterable) and not isinstance(names, str)
    names = [str(name) for name in (names if several else [names])]
    place = {str(name): code for code, name in enumerate(model.annotators)}
    if unknown := [name for name in names if name not in place]:
        raise InputError(
            f"The model was not fitted on the annotator {shown(unknown[0])}. Name some that it "
            f"knows, such as {examples(place)}."
        )
    if not names:
        raise InputError("The list of annotators is empty.")
    return np.array([place[name] for name in names])


def _check_room(n_items: int, n_annotators: int, n_classes: int) -> None:
    size, memory = 4 * n_items * n_annotators * n_classes**2, _memory()
    if size > MEMORY_SHARE * memory:
        raise InputError(
            f"τ(x) for {counted(n_items, 'item')}, {counted(n_annotators, 'annotator')} and "
            f"{n_classes:,} classes takes {size / 1e9:,.1f} GB, too much of this machine's "
            f"{memory / 1e9:,.1f} GB. Ask for fewer items or draws, or name some annotators."
        )


def _memory() -> float:
    """In bytes: the machine's, or its container's if that is less."""
    limits = [np.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
