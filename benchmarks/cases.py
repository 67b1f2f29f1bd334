"""A crowd with its truth as class codes, for the checks in decisions.py.

Its folder is as trials.py describes, and may also hold annotations_one_each.csv.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from trials import ANNOTATIONS, TRUTH, item_files

from idnt_jax import Result
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.problem import Problem
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.readers.items.gold import read_gold
from idnt_jax.reproduction.scoring import calibration_error
from idnt_jax.run.decision import Decision
from idnt_jax.run.items import Items, ItemSource
from idnt_jax.run.posing import pose

ONE_EACH = "annotations_one_each.csv"
QUICK_ITEMS = 120


@dataclass(frozen=True, eq=False)
class Case:
    """`truth` and `x` follow `crowd.items`. Texts are already encoded."""

    name: str
    crowd: Crowd
    truth: np.ndarray
    x: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Case:
        x = None if self.x is None else self.x[rows]
        return replace(self, crowd=self.crowd.take(rows), truth=self.truth[rows], x=x)

    def features(self) -> pd.DataFrame | None:
        """`x` as a user would pass it."""
        if self.x is None:
            return None
        return pd.DataFrame(self.x).add_prefix("f").assign(item=self.crowd.items)

    def pose(self, seed: int) -> tuple[Problem, np.ndarray]:
        """The problem that `fit` would pose, and each of this case's items' place in it."""
        task = pose(self.crowd, Items(self.x), Decision.without_gold(self.crowd), seed)
        return task.problem, np.argsort(task.order)

    def score(self, result: Result) -> dict[str, float]:
        """Items whose truth is unknown are left out."""
        known = self.truth != MISSING
        labels = result.labels.set_index("item").loc[self.crowd.items[known]]
        correct = labels["label"].to_numpy() == self.crowd.classes[self.truth[known]]
        ece = calibration_error(labels["confidence"].to_numpy(), correct)
        return {"labels": float(correct.mean()), "ece": ece}


def annotations_table(crowd: Crowd) -> pd.DataFrame:
    columns = {
        "item": crowd.items[crowd.item],
        "annotator": crowd.annotators[crowd.annotator],
        "label": crowd.classes[crowd.label],
    }
    return pd.DataFrame(columns)


def add_folder_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument(
        "--quick", action="store_true", help=f"use {QUICK_ITEMS} items, to try the script"
    )


def read_cases(folder: Path, quick: bool = False) -> Iterator[Case]:
    """The folder's crowd, and then its crowd with one label each if it has one."""
    yield read_case(folder, ANNOTATIONS, quick)
    if (folder / ONE_EACH).exists():
        yield read_case(folder, ONE_EACH, quick)


def read_case(folder: Path, annotations: str = ANNOTATIONS, quick: bool = False) -> Case:
    files = item_files(folder)
    source = ItemSource(files.get("features"), files.get("texts"))
    crowd, items = source.join(read_annotations(folder / annotations))
    crowd, truth = read_gold(folder / TRUTH, crowd)
    name = folder.resolve().name + ", one each" * (annotations == ONE_EACH) + ", quick" * quick
    values = source.encoded(items, progress=True).values
    case = Case(name, crowd, truth, None if values is None else np.asarray(values))
    if not quick:
        return case
    by_id = np.argsort(crowd.items)
    return case.take(np.random.default_rng(0).permutation(by_id)[:QUICK_ITEMS])
