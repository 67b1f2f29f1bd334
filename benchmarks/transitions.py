"""What τ(x) adds to constant matrices on real crowds, and how well `by` scores the annotators.

A crowd is tried with its texts or features, or else by the subjects.csv (item, subject) in its
folder. benchmarks/trials.py describes the folders.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from trials import WITH_FEATURES, find_crowds, pose_trial, read_table

import idnt_jax as idnt

SUBJECTS = "subjects.csv"


def measure(folder: Path, setting: str) -> dict[str, Any]:
    trial, truth = pose_trial(folder, setting)
    options: dict[str, Any] = dict(trial.item_files)
    if not options:
        options["by"] = read_table(folder / SUBJECTS).set_index("item")["subject"]

    def accuracy(result: idnt.Result) -> float:
        labels = result.labels.set_index("item")["label"].astype(str)
        return 100 * float((labels.reindex(truth.index) == truth).mean())

    result = idnt.fit(trial.annotations, **options)
    facts = result.summary["method_facts"]
    row = {"crowd": folder.name, "setting": setting, "labels": accuracy(result)}
    row |= {"gain": facts["instance_gain"], "terms": ", ".join(facts["kept_terms"])}
    if facts["kept_terms"]:
        ablation = idnt.Settings(transition={"constant": True})
        row["constant"] = accuracy(idnt.fit(trial.annotations, settings=ablation, **options))
        row["gain per answer"] = facts["instance_gain"] / (len(trial.annotations) / 10)
    if "by" in options:
        row["correlation"] = _correlation(result, trial.annotations, truth, options["by"])
    return row


def _correlation(
    result: idnt.Result, annotations: pd.DataFrame, truth: pd.Series, by: pd.Series
) -> float:
    """Of estimated and true accuracies, without each annotator's mean and each group's."""

    def residuals(accuracy: pd.Series) -> pd.Series:
        for level in (0, 1):
            accuracy = accuracy - accuracy.groupby(level=level).transform("mean")
        return accuracy

    right = annotations["label"] == annotations["item"].map(truth)
    true = right.groupby([annotations["annotator"], annotations["item"].map(by).rename("group")])
    estimated = result.annotators_by_group.set_index(["annotator", "group"])["accuracy"]
    return float(residuals(estimated).corr(residuals(true.mean())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    warnings.simplefilter("ignore")
    rows = [
        measure(crowd.path, setting)
        for crowd in find_crowds(parser.parse_args().folders, WITH_FEATURES)
        for setting in crowd.settings or ["votes"] * (crowd.path / SUBJECTS).exists()
    ]
    print(pd.DataFrame(rows).round(3).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
