"""The numbers of finished runs, in one small file that outlasts their folders."""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.reproduction.paper.plan import OURS, Run
from idnt_jax.reproduction.paper.sources import Source
from idnt_jax.reproduction.paper.store import Store
from idnt_jax.reproduction.paper.summaries import classifier_epochs
from idnt_jax.reproduction.specification import Experiment
from idnt_jax.storage.folders import whole_file

_METRICS = (
    "test_accuracy",
    "label_accuracy",
    "held_out_accuracy",
    "transition_error_by_annotator",
    "constant_error_by_annotator",
)
_HISTORY = ["stage", "accepted", "accepted_accuracy"]


class Record:
    """A line of JSON for each run. It reads like a `Store`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Run, dict[str, Any]] = {}
        for number, text in enumerate(path.read_bytes().splitlines() if path.exists() else (), 1):
            try:
                line = json.loads(text)
                self.lines[_run_of(line)] = line
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{path}, line {number}, is damaged. Delete that line.") from None

    def add(self, store: Store, runs: Iterable[Run]) -> None:
        """A run replaces its earlier line, and all the lines from its method before an edit."""
        for run in filter(store.finished, runs):
            metrics, experiment = store.metrics(run), run.experiment
            numbers: dict[str, Any] = {"metrics": {name: metrics.get(name) for name in _METRICS}}
            if experiment.method in OURS and "accepted" in (history := store.history(run)):
                epochs = classifier_epochs(history).reindex(columns=_HISTORY)
                numbers["history"] = epochs.to_dict("list")
            line = {
                "source": asdict(replace(run.source, data_dir=None)),
                "experiment": {k: v for k, v in asdict(experiment).items() if v not in (None, ())},
                **json.loads(pd.Series(numbers).to_json(double_precision=5)),
            }
            self.lines = {
                old: kept
                for old, kept in self.lines.items()
                if old.experiment.method != experiment.method
                or old.experiment.code == experiment.code
            } | {_run_of(line): line}

    def save(self) -> None:
        texts = sorted(json.dumps(line, separators=(",", ":")) for line in self.lines.values())
        with whole_file(self.path) as scratch:
            scratch.write_text("".join(f"{text}\n" for text in texts), "utf-8")

    def finished(self, run: Run) -> bool:
        return run in self.lines

    def metrics(self, run: Run) -> dict[str, Any]:
        return self.lines[run]["metrics"]  # type: ignore[no-any-return]

    def history(self, run: Run) -> pd.DataFrame:
        return pd.DataFrame(self.lines[run].get("history"))


def _run_of(line: dict[str, Any]) -> Run:
    fields = {name: _frozen(value) for name, value in line["experiment"].items()}
    return Run(Source(**line["source"]), Experiment(**fields))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
