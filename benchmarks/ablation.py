"""What each part of idnt-cf adds, on the crowds and in the settings of accuracy.py.

A part is worth keeping if switching it off does harm whichever group of crowds is left out.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from measuring import log, markdown
from scores import Scores, by_group, score
from trials import SETTINGS, WITH_FEATURES, Trial, add_crowd_flags, find_crowds, pose_trial

from idnt_jax import read_annotations
from idnt_jax.methods.registry import find_method
from idnt_jax.run.decision import Decision
from idnt_jax.run.items import ItemSource, gather
from idnt_jax.run.path import solve
from idnt_jax.run.posing import Task, pose
from idnt_jax.training.compilation import enable_compilation_cache

METHOD = "idnt-cf"
#: Fields of CrossFitting, and the value that switches each off.
FEATURE_PARTS = dict.fromkeys(("discriminant", "even_classes", "mixup", "instance_terms"), False)
PARTS = {"anchor": 0.0, "copies": False, "selection": False, "tempering": False} | FEATURE_PARTS
FIGURES = {"accuracy": ("Accuracy", 2), "brier": ("Brier", 4)}


def task_of(trial: Trial) -> Task:
    """The task that `fit` would pose."""
    source = ItemSource(trial.item_files.get("features"), trial.item_files.get("texts"))
    crowd = read_annotations(trial.annotations)
    crowd, items, (gold, _) = gather(crowd, source, trial.gold, trial.ordered)
    decision = Decision.plan(crowd, gold, METHOD, None, None, out_of_fold=True)
    return pose(crowd, source.encoded(items, progress=False), decision, seed=0)


def run_without(parts: Sequence[str], task: Task) -> pd.DataFrame:
    changes: dict[str, Any] = {part: PARTS[part] for part in parts}
    settings = task.problem.settings
    settings = replace(settings, cross_fitting=replace(settings.cross_fitting, **changes))
    task = replace(task, problem=replace(task.problem, settings=settings))
    solution, _ = solve(task, *find_method(METHOD))
    items, classes = (pd.Index(ids).astype(str) for ids in (task.crowd.items, task.crowd.classes))
    return pd.DataFrame(np.exp(solution.findings.log_posterior), items, classes)


def leaving_one_out(values: pd.Series) -> pd.Series:
    """For each value, the mean of the others."""
    return (values.sum() - values) / (len(values) - 1)


def change_rows(
    whole: Mapping[str, Scores],
    without: Mapping[str, Mapping[str, Scores]],
    groups: Mapping[str, str],
) -> Iterator[dict[str, str]]:
    """The default's means, and then how they change without each part."""
    reference = by_group(whole, groups)
    yield {"Switched off": "Nothing"} | {
        title: f"{reference[key].mean():.{digits}f}" for key, (title, digits) in FIGURES.items()
    }
    for part, scores in without.items():
        changes, row = by_group(scores, groups) - reference, {"Switched off": f"`{part}`"}
        for key, (title, digits) in FIGURES.items():
            row[title] = f"{changes[key].mean():+.{digits}f}"
            if len(changes) > 1:
                others = leaving_one_out(changes[key])
                row[title] += f" ({others.min():+.{digits}f} to {others.max():+.{digits}f})"
        yield row


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_crowd_flags(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args(argv)

    enable_compilation_cache()
    all_crowds = find_crowds(args.folders, args.settings)
    for setting, description in SETTINGS.items():
        crowds = [crowd for crowd in all_crowds if setting in crowd.settings]
        parts = [p for p in args.parts if setting in WITH_FEATURES or p not in FEATURE_PARTS]
        if not (crowds and parts):
            continue
        whole: dict[str, Scores] = {}
        without: dict[str, dict[str, Scores]] = {part: {} for part in parts}
        for crowd in crowds:
            trial, truth = pose_trial(crowd.path, setting)
            task = task_of(trial)
            whole[crowd.name] = score(run_without([], task), truth)
            log(crowd.name, setting, f"{whole[crowd.name]['accuracy']:.1f}")
            for part, scores in without.items():
                scores[crowd.name] = score(run_without([part], task), truth)
                log(crowd.name, setting, f"without {part} {scores[crowd.name]['accuracy']:.1f}")
        rows = change_rows(whole, without, {crowd.name: crowd.group for crowd in crowds})
        print(f"### {setting}\n\n{description}\n\n{markdown(list(rows))}\n", flush=True)
    print("Changes in the mean. In brackets, their range as each group of crowds is left out.")


if __name__ == "__main__":
    main()
