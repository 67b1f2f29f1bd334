"""Classify items that nobody has labelled."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from idnt_jax.run.items import ItemSource
from idnt_jax.run.model import Model


def classify(
    model: Model, source: ItemSource, progress: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The items' ids (row numbers if they have none) and their log-probabilities [n, K]."""
    predictor = model.required_predictor()
    source = replace(source, predictor=predictor)
    ids, items = source.read()
    for note in items.notes:
        warnings.warn(note, stacklevel=3)
    values = source.encoded(items, progress).values
    assert values is not None
    log_probs = predictor.classifier.log_probs(predictor.inputs(values, items.source))
    return np.arange(len(log_probs)) if ids is None else ids, log_probs


def predictions_table(model: Model, source: ItemSource, progress: bool = False) -> pd.DataFrame:
    ids, log_probs = classify(model, source, progress)
    label, confidence = model.classes[log_probs.argmax(1)], np.exp(log_probs.max(1))
    return pd.DataFrame({"item": ids, "label": label, "confidence": confidence})
