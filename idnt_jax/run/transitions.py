"""A saved model's τ(x) for the items and annotators that a user names."""

import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.findings.findings import Findings
from idnt_jax.methods.cross_fitted.crowd_model import tables_of
from idnt_jax.run.items import ItemSource
from idnt_jax.run.model import Model
from idnt_jax.run.prediction import read_inputs
from idnt_jax.training.inputs import Inputs
from idnt_jax.wording import counted, examples, shown

#: An answer may take up this share of the machine's memory.
MEMORY_SHARE = 0.5
#: A figure shows at most this many items.
MAX_DRAWN = 600


def transitions(model: Model, findings: Findings, source: ItemSource, names: Any) -> np.ndarray:
    """τ(x) [n, R, K, K], or [1, R, K, K] if no items are given and τ is the same for all."""
    annotators = _codes(model, findings.crowd.annotators if names is None else names)
    if source.kind is None and model.effects is not None:
        raise InputError("This run's τ depends on the item. Give features, texts or images.")
    inputs = None if source.kind is None else read_inputs(model, source)[1]
    return _tau(model, findings, inputs, annotators)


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


def _tau(
    model: Model, findings: Findings, inputs: Inputs | None, annotators: np.ndarray
) -> np.ndarray:
    n_items = 1 if inputs is None else len(inputs)
    _check_room(n_items, len(annotators), len(model.classes))
    if model.effects is not None and inputs is not None:
        return _widened(model.effects.transitions(inputs, annotators), model)
    if not model.keeps_transition:
        cause = f"The method {findings.method} keeps no τ(x)"
        if findings.method in ("idnt", "idnt-cf"):
            cause = "The release that saved this run did not keep τ(x), which a new fit would"
        warnings.warn(
            f"{cause}. This is each annotator's confusion matrix under the run's labels, the same "
            "for every item.",
            stacklevel=4,
        )
    plain = np.exp(tables_of(model.log_tau, annotators)).astype(np.float32)
    return np.repeat(_widened(plain[None], model), n_items, axis=0)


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
            f"{memory / 1e9:,.1f} GB. Ask for fewer items at a time, or name some annotators."
        )


def _memory() -> float:
    """In bytes: the machine's, or its container's if that is less."""
    limits = [np.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
