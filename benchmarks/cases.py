"""A folder of crowd labels with their truth, and how a method's answer is scored on it.

A folder holds annotations.csv and truth.csv. It may also hold annotations_one_each.csv, either
features.csv[.gz] or texts.csv, and test_truth.csv with test_features.csv[.gz] or test_texts.csv.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from measuring import mean_and_spread

from idnt_jax import Result, fit
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.problem import Problem
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.readers.gold import read_gold
from idnt_jax.reproduction.scoring import calibration_error
from idnt_jax.run.decision import Decision
from idnt_jax.run.items import Items, ItemSource
from idnt_jax.run.posing import pose

ALL, ONE_EACH = "annotations.csv", "annotations_one_each.csv"
QUICK_ITEMS = 120

Scores = dict[str, float | None]


class Answer(NamedTuple):
    """A method's class codes, and its confidence in the training items' if it has any."""

    label: np.ndarray
    confidence: np.ndarray | None = None
    test_label: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """`truth` and `x` follow `crowd.items`. Texts are already encoded, the same for everyone."""

    name: str
    crowd: Crowd
    truth: np.ndarray
    x: np.ndarray | None = None
    test_x: np.ndarray | None = None
    test_truth: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Case:
        x = None if self.x is None else self.x[rows]
        return replace(self, crowd=self.crowd.take(rows), truth=self.truth[rows], x=x)

    def features(self) -> pd.DataFrame | None:
        """`x` as a user would pass it."""
        return None if self.x is None else as_table(self.x).assign(item=self.crowd.items)

    def pose(self, seed: int) -> tuple[Problem, np.ndarray]:
        """The problem that `fit` would pose, and each of this case's items' place in it."""
        task = pose(self.crowd, Items(self.x), Decision.without_gold(self.crowd), seed)
        return task.problem, np.argsort(task.order)

    def codes(self, names: pd.Series) -> np.ndarray:
        return pd.Index(self.crowd.classes).get_indexer(pd.Index(names))

    def score(self, answer: Answer) -> Scores:
        """Items whose truth is unknown are left out."""
        known = self.truth != MISSING
        correct = (answer.label == self.truth)[known]
        scores: Scores = {"labels": float(correct.mean()), "test": None, "ece": None}
        if answer.confidence is not None:
            scores["ece"] = calibration_error(answer.confidence[known], correct)
        if answer.test_label is not None and self.test_truth is not None:
            right = answer.test_label == self.test_truth
            scores["test"] = float(right[self.test_truth != MISSING].mean())
        return scores


def annotations_table(crowd: Crowd) -> pd.DataFrame:
    columns = {
        "item": crowd.items[crowd.item],
        "annotator": crowd.annotators[crowd.annotator],
        "label": crowd.classes[crowd.label],
    }
    return pd.DataFrame(columns)


def answer_of(result: Result, case: Case) -> Answer:
    labels, test_label = result.labels.set_index("item").loc[case.crowd.items], None
    if case.test_x is not None:
        test_label = case.codes(result.predict(as_table(case.test_x))["label"])
    return Answer(case.codes(labels["label"]), labels["confidence"].to_numpy(), test_label)


def fit_answer(case: Case, seed: int = 0) -> Answer:
    """What a user gets from `fit` with its defaults."""
    return answer_of(fit(case.crowd, case.features(), seed=seed), case)


def as_table(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("f")


def score_cells(runs: Sequence[Scores]) -> dict[str, str]:
    return {
        "Labels, %": mean_and_spread(run["labels"] for run in runs),
        "Test, %": mean_and_spread(run["test"] for run in runs),
        "ECE": mean_and_spread((run["ece"] for run in runs), scale=1, digits=3),
        "CPU s": mean_and_spread((run["cpu"] for run in runs), scale=1),
    }


def add_folder_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument(
        "--quick", action="store_true", help=f"use {QUICK_ITEMS} items, to try the script"
    )


def read_cases(folder: Path, quick: bool = False, test_texts: bool = False) -> Iterator[Case]:
    """The folder's crowd, and then its crowd with one label each if it has one."""
    yield read_case(folder, ALL, quick, test_texts)
    if (folder / ONE_EACH).exists():
        yield read_case(folder, ONE_EACH, quick, test_texts)


def read_case(
    folder: Path, annotations: str = ALL, quick: bool = False, test_texts: bool = False
) -> Case:
    source, test_source = _source(folder, ""), _source(folder, "test_")
    crowd, items = source.join(read_annotations(folder / annotations))
    crowd, truth = read_gold(folder / "truth.csv", crowd)
    name = folder.resolve().name + ", one each" * (annotations == ONE_EACH) + ", quick" * quick
    case = Case(name, crowd, truth, source.encoded(items, progress=True).values)
    if test_source.kind == "features" or (test_source.kind and test_texts):
        ids, items = test_source.read()
        none = np.empty(0, np.int32)
        unlabelled = Crowd(none, none, none, np.asarray(ids), crowd.annotators, crowd.classes)
        case = replace(
            case,
            test_x=test_source.encoded(items, progress=True).values,
            test_truth=read_gold(folder / "test_truth.csv", unlabelled)[1],
        )
    if not quick:
        return case
    by_id = np.argsort(crowd.items)
    return case.take(np.random.default_rng(0).permutation(by_id)[:QUICK_ITEMS])


def _source(folder: Path, prefix: str) -> ItemSource:
    for name in ("features.csv.gz", "features.csv", "texts.csv"):
        if (path := folder / f"{prefix}{name}").exists():
            return ItemSource(texts=path) if name == "texts.csv" else ItemSource(features=path)
    return ItemSource()
