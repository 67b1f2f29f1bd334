"""Finished runs, reduced to a mean and a standard deviation over their seeds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import pandas as pd

from idnt_jax.reproduction.paper.plan import Choices, Run
from idnt_jax.reproduction.paper.published import published


class Results(Protocol):
    """Where finished runs are read: their folders, or a page's record."""

    def finished(self, run: Run) -> bool: ...
    def metrics(self, run: Run) -> dict[str, Any]: ...
    def history(self, run: Run) -> pd.DataFrame: ...


#: A finished run -> its points: the quantity, the position along the axis, and the value.
Reader = Callable[[Results, Run], Iterator[tuple[str, int, float]]]

#: The transition error of each annotator's mean true matrix.
YARDSTICK = "constant matrices"
#: How the names begin of the stages that train no classifier.
_TRANSITION_STAGES = ("transition", "instance terms")


def accuracies(store: Results, run: Run) -> Iterator[tuple[str, int, float]]:
    metrics = store.metrics(run)
    for name in ("test_accuracy", "label_accuracy"):
        yield name, 0, 100 * metrics[name]


def _errors(store: Results, run: Run) -> tuple[Sequence[float], Sequence[float]]:
    """By annotator, those of its τ and of the yardstick. `clean` has no τ, and another's crowd."""
    metrics = store.metrics(run)
    if not (errors := metrics["transition_error_by_annotator"]):
        return (), ()
    return errors, metrics.get("constant_error_by_annotator") or ()


def transition_errors(store: Results, run: Run) -> Iterator[tuple[str, int, float]]:
    for name, errors in zip(("transition_error", YARDSTICK), _errors(store, run), strict=True):
        for number, error in enumerate(errors, 1):
            yield name, number, error


def errors_and_accuracies(store: Results, run: Run) -> Iterator[tuple[str, int, float]]:
    yield from accuracies(store, run)
    for name, errors in zip(("error", "yardstick"), _errors(store, run), strict=True):
        if errors:
            yield name, 0, sum(errors) / len(errors)


def classifier_epochs(history: pd.DataFrame) -> pd.DataFrame:
    return history[~history["stage"].str.startswith(_TRANSITION_STAGES)]


def accepted_labels(store: Results, run: Run) -> Iterator[tuple[str, int, float]]:
    """By the classifier's epoch, which also counts those that test no label, as in a warm-up."""
    history = store.history(run)
    if "accepted" not in history:
        return
    for epoch, row in enumerate(classifier_epochs(history).to_dict("records"), 1):
        if pd.isna(row["accepted"]):
            continue
        yield "accepted", epoch, row["accepted"]
        if row["accepted"]:
            yield "accepted_accuracy", epoch, 100 * row["accepted_accuracy"]


def sweep(store: Results, runs: Sequence[Run]) -> tuple[list[Run], pd.DataFrame]:
    """The runs of each cell's best setting, and a table of all that competed.

    The best predicts held-out noisy labels most often, over the seeds that all have finished.
    """
    cells: dict[Run, dict[Any, dict[int, Run]]] = {}
    for run in filter(store.finished, runs):
        cell = replace(run, experiment=replace(run.experiment, seed=0, changes=()))
        settings = cells.setdefault(cell, {})
        settings.setdefault(run.experiment.changes, {})[run.experiment.seed] = run
    chosen: list[Run] = []
    rows = []
    for cell, settings in cells.items():
        best = next(iter(settings))
        if len(settings) > 1:
            seeds = set.intersection(*map(set, settings.values()))
            scores = {
                changes: pd.Series(
                    [store.metrics(own[seed])["held_out_accuracy"] for seed in seeds], dtype=float
                ).mean()
                for changes, own in settings.items()
            }
            best = max(scores, key=scores.__getitem__)
            names = {"method": cell.experiment.method, "noise": cell.experiment.noise or "real"}
            names["annotators"] = str(cell.experiment.annotators) * cell.source.simulated
            rows += [
                names | {"settings": _shown(own), "held_out": 100 * score, "chosen": own == best}
                for own, score in scores.items()
            ]
        chosen += settings[best].values()
    return chosen, pd.DataFrame(rows)


def _shown(changes: Sequence[tuple[str, Any]]) -> str:
    return " ".join(f"{key}={value}" for key, value in changes)


def summarise(
    store: Results,
    runs: Sequence[Run],
    choices: Choices,
    read: Reader,
    axis: str | None = None,
    with_paper: bool = False,
) -> pd.DataFrame:
    """A row for each setting, quantity and position along `axis`. Accuracies are in percent."""
    values: dict[tuple[Run, str, int], dict[int, float]] = {}
    for run in filter(store.finished, runs):
        setting = replace(run, experiment=replace(run.experiment, seed=0))
        for quantity, position, value in read(store, run):
            own = setting
            if quantity == YARDSTICK:  # It is the crowd's, so every method's run has the same.
                plain = replace(setting.experiment, method=YARDSTICK, changes=(), code=None)
                own, quantity = replace(run, experiment=plain), "transition_error"
            values.setdefault((own, quantity, position), {})[run.experiment.seed] = value

    rows = []
    for (run, quantity, position), found in values.items():
        experiment, sample = run.experiment, pd.Series(list(found.values()), dtype=float)
        row: dict[str, Any] = {
            "dataset": run.source.title,
            "preset": choices.preset,
            "train_items": choices.train_items,
            "noise": experiment.noise or "real",
            "annotators": experiment.annotators if run.source.simulated else None,
            "method": experiment.method,
        }
        if choices.changes:
            row["settings"] = _shown(experiment.changes)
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
            row["paper_mean"], row["paper_spread"], row["paper_misprint"] = paper or [None] * 3
        rows.append(row)
    return pd.DataFrame(rows)
