"""Finished runs, reduced to a mean and a standard deviation over their seeds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from idnt_jax.reproduction.paper.plan import Choices, Run
from idnt_jax.reproduction.paper.published import published
from idnt_jax.reproduction.paper.store import Store

#: A finished run -> its points: the quantity, the position along the axis, and the value.
Reader = Callable[[Store, Run], Iterator[tuple[str, int, float]]]

#: How the names begin of the stages that train no classifier.
_TRANSITION_STAGES = ("transition", "instance terms")


def accuracies(store: Store, run: Run) -> Iterator[tuple[str, int, float]]:
    metrics = store.metrics(run)
    for name in ("test_accuracy", "label_accuracy"):
        yield name, 0, 100 * metrics[name]


def transition_errors(store: Store, run: Run) -> Iterator[tuple[str, int, float]]:
    for number, error in enumerate(store.metrics(run)["transition_error_by_annotator"] or (), 1):
        yield "transition_error", number, error


def accepted_labels(store: Store, run: Run) -> Iterator[tuple[str, int, float]]:
    """By the classifier's epoch, which also counts those that test no label, as in a warm-up."""
    history = store.history(run)
    if "accepted" not in history:
        return
    training = history[~history["stage"].str.startswith(_TRANSITION_STAGES)]
    for epoch, row in enumerate(training.to_dict("records"), 1):
        if pd.isna(row["accepted"]):
            continue
        yield "accepted", epoch, row["accepted"]
        if row["accepted"]:
            yield "accepted_accuracy", epoch, 100 * row["accepted_accuracy"]


def summarise(
    store: Store,
    runs: Sequence[Run],
    choices: Choices,
    read: Reader,
    axis: str | None = None,
    with_paper: bool = False,
) -> pd.DataFrame:
    """A row for each setting, quantity and position along `axis`. Accuracies are in percent."""
    values: dict[tuple[Run, str, int], list[float]] = {}
    for run in filter(store.finished, runs):
        setting = replace(run, experiment=replace(run.experiment, seed=0))
        for quantity, position, value in read(store, run):
            values.setdefault((setting, quantity, position), []).append(value)

    rows = []
    for (run, quantity, position), found in values.items():
        experiment, sample = run.experiment, pd.Series(found, dtype=float)
        row: dict[str, Any] = {
            "dataset": run.source.title,
            "preset": choices.preset,
            "train_items": choices.train_items,
            "noise": experiment.noise or "real",
            "annotators": experiment.annotators if run.source.simulated else None,
            "method": experiment.method,
        }
        if experiment.threshold_schedule:
            row["r0"], row["r1"] = experiment.threshold_schedule
        if axis:
            row[axis] = position
        row |= {
            "quantity": quantity,
            "mean": sample.mean(),
            "sd": sample.std(),
            "seeds": len(found),
        }
        if with_paper:
            paper = published(run) if quantity == "test_accuracy" else None
            row["paper_mean"], row["paper_spread"] = paper and paper.mean, paper and paper.spread
            row["paper_misprint"] = paper and paper.misprint
        rows.append(row)
    return pd.DataFrame(rows)
