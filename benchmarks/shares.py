"""How often the intervals for the classes' shares hold the truth, and how wide they are.

Each crowd is cut to the items that have truth, and fitted once without gold, as a run does for
these intervals. Then it is audited at random, again and again. ppi-python gets the same
probabilities, at its default of a tuned weight. benchmarks/trials.py describes the folders.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci
from trials import find_crowds, pose_trial

import idnt_jax as idnt
from idnt_jax.crowd import MISSING
from idnt_jax.findings.audit import Check
from idnt_jax.findings.shares import class_shares

SETTINGS = "votes", "ordered"
MIN_ITEMS, AUDIT, Z = 500, 100, 1.959964


def wilson(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    reach = Z * np.sqrt(share * (1 - share) / AUDIT + (Z / AUDIT / 2) ** 2)
    centre, scale = share + Z**2 / AUDIT / 2, 1 + Z**2 / AUDIT
    return (centre - reach) / scale, (centre + reach) / scale


def measure(folder: Path, repeats: int) -> list[dict[str, Any]]:
    trial, known = pose_trial(folder, "votes")
    known = known[known.isin(trial.annotations["label"])]
    annotations = trial.annotations[trial.annotations["item"].isin(known.index)]
    if annotations["item"].nunique() < MIN_ITEMS:
        return []
    findings = idnt.fit(annotations)._findings
    crowd, chances = findings.crowd, np.exp(findings.log_posterior)
    truth = pd.Index(crowd.classes.astype(str)).get_indexer(known[crowd.items.astype(str)])
    is_class, everything = np.eye(crowd.n_classes)[truth], np.arange(crowd.n_items)
    shares, random, rows = is_class.mean(0), np.random.default_rng(0), []
    for _ in range(repeats):
        audited = np.isin(everything, drawn := random.choice(crowd.n_items, AUDIT, replace=False))
        check = Check(drawn, truth[drawn], audited[drawn], chances.astype(np.float16))
        own = replace(findings, check=check).given(np.where(audited, truth, MISSING))
        pairs = zip(is_class.T, chances.T.astype(float), strict=True)
        peer = [ppi_mean_ci(y[audited], p[audited], p[~audited], 0.05) for y, p in pairs]
        intervals: dict[str, Any] = {
            "Wilson, the audit alone": wilson(is_class[drawn].mean(0)),
            "ppi-python": np.reshape(peer, (-1, 2)).T.clip(0, 1),
            "idnt": class_shares(own, everything)[1:3],
        }
        for name, (low, high) in intervals.items():
            covered = ((low <= shares + 1e-9) & (shares - 1e-9 <= high)).mean()
            row = {"covered": 100 * covered, "width": 100 * (high - low).mean()}
            rows.append({"crowd": folder.name, "interval": name} | row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=200)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    crowds = [crowd for crowd in find_crowds(args.folders, SETTINGS) if crowd.settings]
    table = pd.DataFrame([row for crowd in crowds for row in measure(crowd.path, args.repeats)])
    means = table.groupby(["crowd", "interval"], sort=False).mean().unstack()
    print(means.round(1).to_string(), end="\n\n")
    relative = means["width"].div(means["width"]["Wilson, the audit alone"], axis=0)
    summary = {"covered": means["covered"].mean(), "on the worst crowd": means["covered"].min()}
    summary |= {"width": means["width"].mean(), "against Wilson's": relative.mean()}
    print(f"{len(means)} crowds\n{pd.DataFrame(summary).round(2).to_string()}")


if __name__ == "__main__":
    main()
