"""Fit a method to a crowd, and draw the findings and the model from it."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import flax.linen as nn
import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.findings.findings import Findings
from idnt_jax.methods.cross_fitted.annotator_model import Answers
from idnt_jax.methods.cross_fitted.calibration import Calibration
from idnt_jax.methods.cross_fitted.stacking import class_shares
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.risk import model_bounds
from idnt_jax.methods.settings import Settings
from idnt_jax.run.decision import Decision
from idnt_jax.run.items import Items
from idnt_jax.run.model import Model, Predictor
from idnt_jax.training.inputs import Inputs

#: A classifier needs items both to train on and to hold out.
MIN_LABELLED_ITEMS = 10


def check_crowd(crowd: Crowd, has_features: bool) -> None:
    if crowd.n_annotations == 0:
        raise InputError("There are no annotations.")
    if crowd.n_classes < 2:
        raise InputError(
            f"Every annotation has the label {crowd.classes.tolist()[0]!r}, so there is nothing to "
            "decide. At least two classes are needed; --label names another column."
        )
    if has_features and (labelled := int((crowd.labels_per_item > 0).sum())) < MIN_LABELLED_ITEMS:
        raise InputError(
            f"Only {labelled} items have labels, and a classifier needs {MIN_LABELLED_ITEMS}. "
            "Leave out the features to combine the annotations alone."
        )


def pose(
    crowd: Crowd, items: Items, backbone: nn.Module | None, gold: np.ndarray, seed: int
) -> tuple[Problem, np.ndarray]:
    """The problem with its items sorted by id, so that the order of a file's rows changes nothing.

    Also returns that order: the problem's item i is the crowd's item `order[i]`.
    """
    ids = crowd.items
    order = np.argsort(
        ids.astype(np.dtypes.StringDType()) if ids.dtype == object else ids, kind="stable"
    )
    inputs = None if items.values is None else Inputs.standardised(items.values, order)
    if inputs is not None and inputs.is_image and backbone is None:
        from idnt_jax.nets.small_cnn import SmallCNN

        backbone = SmallCNN()
    settings = Settings.for_size(crowd.n_items)
    return Problem(crowd.take(order), inputs, backbone, settings, seed, gold[order]), order


def checksum(*arrays: np.ndarray) -> int:
    value = 0
    for array in arrays:
        value = zlib.crc32(np.ascontiguousarray(array).data, value)
    return value


def fingerprint(problem: Problem) -> dict[str, Any]:
    """Enough to tell whether a checkpoint was made from these annotations and features."""
    crowd, inputs = problem.crowd, problem.features

    sample = problem.all_rows[:: max(crowd.n_items // 256, 1)]
    return {
        "annotations": checksum(crowd.item, crowd.annotator, crowd.label),
        "gold": checksum(problem.known),
        "features": inputs and checksum(inputs.read(sample), *inputs.scaler),
        "backbone": problem.backbone and type(problem.backbone).__qualname__,
        "seed": problem.seed,
    }


def conclude(
    problem: Problem,
    fit: Fit,
    method: str,
    history: Sequence[dict[str, Any]],
    items: Items,
    decision: Decision,
    original: tuple[Crowd, np.ndarray] | None = None,
) -> tuple[Findings, Model]:
    """`original` is the crowd and the order from `pose`, which `items` and `decision` follow."""
    crowd, log_posterior = problem.crowd, fit.log_posterior
    if original:
        crowd, log_posterior = original[0], log_posterior[np.argsort(original[1])]
    findings, calibration = decision.apply(
        crowd,
        log_posterior,
        method=method,
        seed=problem.seed,
        history=tuple(history),
        notes=tuple(_cautions(problem, fit)),
        texts=items.texts,
        images=items.images,
    )
    findings = replace(findings, bounds=model_bounds(problem.crowd, fit, findings.threshold))

    predictor = None
    if fit.classifier is not None:
        shape = problem.inputs.values.shape[1:]
        predictor = Predictor(
            fit.classifier, problem.inputs.scaler, shape, items.columns, items.encoder
        )
    # The record is kept untempered, as the fit had it, because a new batch is tempered in its turn.
    tempering = Calibration(fit.facts.get("sharpness", 1.0))
    posterior = problem.with_gold(Calibration(1 / tempering.sharpness)(fit.log_posterior))
    np.exp(np.maximum(posterior, -50, out=posterior), out=posterior)
    model = Model(
        crowd.classes,
        crowd.annotators,
        Answers(problem.crowd).count(posterior),
        np.log(class_shares(posterior)),
        (tempering,) if calibration is None else (tempering, calibration),
        predictor,
        fit.facts.get("pooling", "classes"),
    )
    return findings, model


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
