"""Run one experiment in its folder: start it, resume it, or find it finished."""

import json
import sys
import time
import zlib
from dataclasses import asdict
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.datasets.dataset import Dataset
from idnt_jax.datasets.registry import load_dataset
from idnt_jax.errors import InputError
from idnt_jax.lazy_array import blocks_of
from idnt_jax.readers.tables.spreadsheet import write_csv
from idnt_jax.report.tables import labels_table
from idnt_jax.reproduction.own_methods import method_with, settings_in
from idnt_jax.reproduction.preparation import adjusted, prepare, settle
from idnt_jax.reproduction.presets import as_recorded, find_preset, recorded
from idnt_jax.reproduction.scoring import score
from idnt_jax.reproduction.specification import Experiment
from idnt_jax.run import resuming
from idnt_jax.run.fingerprint import backbone_fields
from idnt_jax.run.items import Items
from idnt_jax.run.path import solve
from idnt_jax.run.posing import Task
from idnt_jax.run.settings import check_changes
from idnt_jax.run.solution import write_solution
from idnt_jax.storage.folders import METRICS, as_json, made_whole, strays_in, whole_folder
from idnt_jax.storage.locations import Location, locate, remove
from idnt_jax.storage.outline import checksum
from idnt_jax.training.hosts import is_first_host, on_first_host

REMEDY = "Choose another --out."


def run_experiment(
    experiment: Experiment, out: Location, data_dir: Location | None = None, progress: bool = True
) -> dict[str, Any]:
    """Return the metrics, having written them to `out` with the history, labels and model."""

    def say(message: str) -> None:
        if progress and is_first_host():
            print(message, file=sys.stderr, flush=True)

    began, experiment, folder = time.monotonic(), settle(experiment), locate(out)
    name = experiment.method or ""
    method = method_with(name, dict(experiment.changes))
    config: dict[str, Any] = asdict(experiment)
    given = {resuming.GIVEN: dict(config.pop("changes"))}
    check_changes(settings_in(given[resuming.GIVEN]))
    asked = {"experiment": config} | given
    # Another experiment's folder is refused before any data is loaded.
    on_first_host(lambda: resuming.check_config(out, asked, REMEDY, tuple(asked)))
    data = load_dataset(experiment.dataset, data_dir)
    identity = _identity(data)
    if finished := on_first_host(lambda: _finished_metrics(out, identity)):
        say(f"{out} is already finished.")
        return finished

    for warning in data.warnings:
        say(f"Warning: {warning}")
    preset = find_preset(experiment.preset, data.name, data.train_x.shape[1:])
    preset = adjusted(preset, experiment)
    if begun := on_first_host(lambda: resuming.unfinished_config(out)):
        preset = as_recorded(preset, begun)
    training = recorded(preset)
    whole_config = asked | training | {"data": identity}
    whole_config["backbone_fields"] = backbone_fields(preset.backbone)
    journal = resuming.open_journal(out, whole_config, REMEDY)
    if journal.resumed:
        say(f"Resuming from the checkpoint in {out}.")

    prepared = prepare(experiment, preset, data, progress)
    say(f"{name} on {data.name}: {prepared.problem.crowd}")
    task = Task.of(prepared.problem, Items(prepared.data.train_x, encoder=prepared.encoder))
    solution, fit = solve(task, name, method, journal, progress)
    findings = solution.findings
    metrics = score(prepared, fit, findings) | {
        "bounds": findings.bounds and findings.bounds | {"basis": "model-based"},
        "warnings": list(data.warnings),
        "config": config | given | training,
        "seconds": time.monotonic() - began,
        "resumed": journal.resumed,
        **solution.details,
        "format_version": resuming.FORMAT_VERSION,
    }

    def write() -> None:
        resuming.claim(out, whole_config, REMEDY)
        with whole_folder(folder, METRICS, in_place=True) as scratch:
            write_solution(scratch / "model", solution)
            write_csv(labels_table(findings), scratch / "labels.csv")
            write_csv(pd.DataFrame(list(findings.history)), scratch / "history.csv")
            (scratch / METRICS).write_text(as_json(metrics))
        remove(folder / resuming.CHECKPOINTS)

    on_first_host(write)
    return metrics


def _identity(data: Dataset) -> dict[str, int]:
    crowd = data.crowd
    labels = (data.train_truth,) if crowd is None else (crowd.item, crowd.annotator, crowd.label)
    sample = blocks_of(data.train_x.take(np.arange(0, len(data.train_x), 97), 0))
    return {
        "items": len(data.train_x),
        "checksum": reduce(lambda value, block: zlib.crc32(block.tobytes(), value), sample, 0),
        "labels": checksum(*labels),
    }


def _finished_metrics(out: Location, identity: dict[str, int]) -> dict[str, Any] | None:
    resuming.check_config(out, {"data": identity}, REMEDY, only="data")
    folder = made_whole(out)
    if not (folder / METRICS).exists():
        return None
    try:
        metrics = json.loads((folder / METRICS).read_text())
    except ValueError:
        raise InputError(f"{folder / METRICS} is damaged. Delete it to run again.") from None
    for leftover in (folder / resuming.CHECKPOINTS, *strays_in(folder)):
        remove(leftover)  # by a kill in the run's last moments
    return metrics  # type: ignore[no-any-return]
