"""The peers' methods at their default settings. Each imports its library when it is called."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from cases import Answer, Case
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from idnt_jax.crowd import MISSING

# Crowd-Kit supplies the layers but no network or training loop, so these are our choices.
HIDDEN_UNITS, DROPOUT, BATCH, EPOCHS, MAX_STEPS = 128, 0.5, 128, 50, 3000


class Method(NamedTuple):
    run: Callable[[Case, int], Answer]
    #: Whether the seed matters. If not, it runs once.
    seeded: bool = True
    applies: Callable[[Case], bool] = lambda case: True
    #: Imported before the clock starts.
    libraries: tuple[str, ...] = ()


def _has_features(case: Case) -> bool:
    return case.x is not None


def _has_overlap(case: Case) -> bool:
    """With one label per item, an aggregator has nothing to compare."""
    return bool(case.crowd.labels_per_item.max() > 1)


def _logistic_regression() -> Pipeline:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def _with_classifier(case: Case, label: np.ndarray, confidence: np.ndarray | None) -> Answer:
    """Give a method that only aggregates a classifier, trained on its labels."""
    if case.x is None or case.test_x is None:
        return Answer(label, confidence)
    known = label != MISSING
    classifier = _logistic_regression().fit(case.x[known], label[known])
    return Answer(label, confidence, classifier.predict(case.test_x))


def majority_vote(case: Case, seed: int) -> Answer:
    crowd = case.crowd
    share = crowd.vote_counts().max(1) / np.maximum(crowd.labels_per_item, 1)
    return _with_classifier(case, crowd.majority_vote(seed), share)


def aggregate(name: str, case: Case, seed: int) -> Answer:
    from crowdkit import aggregation

    crowd, rows = case.crowd, np.arange(case.crowd.n_items)
    table = pd.DataFrame({"task": crowd.item, "worker": crowd.annotator, "label": crowd.label})
    # Wawa and ZeroBasedSkill ask scikit-learn if they are fitted, which needs its base class.
    model = type(name, (getattr(aggregation, name), BaseEstimator), {})()
    label = model.fit_predict(table.astype(int)).reindex(rows, fill_value=MISSING).to_numpy(int)
    confidence = None
    if (probabilities := getattr(model, "probas_", None)) is not None:
        confidence = probabilities.max(axis=1).reindex(rows, fill_value=0).to_numpy(float)
    return _with_classifier(case, label, confidence)


def crowdlab(case: Case, seed: int) -> Answer:
    from cleanlab.multiannotator import get_label_quality_multiannotator

    crowd, rows = case.crowd, np.flatnonzero(case.crowd.labels_per_item)
    assert case.x is not None
    answers = np.full((crowd.n_items, crowd.n_annotators), np.nan)
    answers[crowd.item, crowd.annotator] = crowd.label
    held_out = cross_val_predict(
        _logistic_regression(),
        case.x[rows],
        crowd.majority_vote(seed)[rows],
        cv=KFold(5, shuffle=True, random_state=seed),
        method="predict_proba",
    )
    quality = get_label_quality_multiannotator(
        answers[np.ix_(rows, np.unique(crowd.annotator))],
        held_out,
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )["label_quality"]
    label, confidence = np.full(crowd.n_items, MISSING), np.zeros(crowd.n_items)
    label[rows], confidence[rows] = quality["consensus_label"], quality["consensus_quality_score"]
    return _with_classifier(case, label, confidence)


def _learning_module(name: str) -> Any:
    """Skip crowdkit.learning's __init__, which needs transformers for an unrelated class."""
    spec = importlib.util.find_spec("crowdkit.learning")
    assert spec is not None
    sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{spec.name}.{name}")


def end_to_end(name: str, case: Case, seed: int) -> Answer:
    """Train an MLP through CrowdLayer or CoNAL. An item's label is the MLP's prediction."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    crowd, scaler = case.crowd, StandardScaler().fit(case.x)
    x = torch.tensor(scaler.transform(case.x), dtype=torch.float32)
    item, worker, label = torch.tensor(np.stack([crowd.item, crowd.annotator, crowd.label])).long()
    hidden = nn.Linear(x.shape[1], HIDDEN_UNITS), nn.ReLU(), nn.Dropout(DROPOUT)
    net = nn.Sequential(*hidden, nn.Linear(HIDDEN_UNITS, crowd.n_classes))
    module = _learning_module("conal" if name == "CoNAL" else "crowd_layer")
    layer = getattr(module, name)(crowd.n_classes, crowd.n_annotators)

    def loss(batch: torch.Tensor) -> torch.Tensor:
        inputs = x[item[batch]]
        given = (net(inputs), worker[batch])
        answers = layer(inputs, *given) if name == "CoNAL" else layer(*given)
        return nn.functional.cross_entropy(answers.reshape(len(batch), -1), label[batch])

    batches = [b for _ in range(EPOCHS) for b in torch.randperm(len(item)).split(BATCH)]
    loss(batches[0])  # CoNAL makes some of its parameters on first use
    optimiser = torch.optim.Adam([*net.parameters(), *layer.parameters()], fused=True)
    for batch in batches[:MAX_STEPS]:
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()

    def predict(values: np.ndarray | None) -> np.ndarray:
        scaled = torch.tensor(scaler.transform(values), dtype=torch.float32)
        return net.eval()(scaled).softmax(1).detach().numpy()

    train = predict(case.x)
    test_label = None if case.test_x is None else predict(case.test_x).argmax(1)
    return Answer(train.argmax(1), train.max(1), test_label)


_AGGREGATORS = ("DawidSkene", "OneCoinDawidSkene", "Wawa", "ZeroBasedSkill", "GLAD", "MMSR", "MACE")
PEERS = {
    "vote": Method(majority_vote),
    **{
        name: Method(partial(aggregate, name), False, _has_overlap, ("crowdkit.aggregation",))
        for name in _AGGREGATORS
    },
    **{
        name: Method(partial(end_to_end, name), True, _has_features, ("torch._dynamo", "crowdkit"))
        for name in ("CrowdLayer", "CoNAL")
    },
    "CROWDLAB": Method(
        crowdlab,
        True,
        lambda case: _has_features(case) and _has_overlap(case),
        ("cleanlab.multiannotator",),
    ),
}
