"""Classify items that nobody has labelled."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from idnt_jax.run.items import ItemSource
from idnt_jax.run.model import Model
from idnt_jax.training.inputs import Inputs


def read_inputs(
    model: Model, source: ItemSource, progress: bool = False
) -> tuple[np.ndarray, Inputs]:
    """The items' ids (row numbers if they have none), and the items as the model takes them."""
    predictor = model.required_predictor()
    source = replace(source, predictor=predictor)
    ids, items = source.read()
    for note in items.notes:
        warnings.warn(note, stacklevel=4)
    values = source.encoded(items, progress).values
    assert values is not None
    return np.arange(len(values)) if ids is None else ids, predictor.inputs(values, items.source)


def classify(
    model: Model, source: ItemSource, progress: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The items' ids and their log-probabilities [n, K]."""
    ids, inputs = read_inputs(model, source, progress)
    return ids, model.log_probs(inputs)


def predictions_table(model: Model, source: ItemSource, progress: bool = False) -> pd.DataFrame:
    ids, log_probs = classify(model, source, progress)
    label, confidence = model.classes[log_probs.argmax(1)], np.exp(log_probs.max(1))
    return pd.DataFrame({"item": ids, "label": label, "confidence": confidence})
