"""A benchmark kept as a folder of annotation, feature and truth tables."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import numpy as np
from etils import epath

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.datasets.dataset import Dataset
from idnt_jax.datasets.files import find_file
from idnt_jax.errors import InputError


def load_table_folder(folder: str | os.PathLike, annotations: str = "annotations.csv") -> Dataset:
    """Read `annotations`, features, truth, test_features and test_truth (.csv or .csv.gz)."""
    root = epath.Path(folder).expanduser()
    tables = [(annotations,)] + [
        (f"{stem}.csv.gz", f"{stem}.csv")
        for stem in ("features", "truth", "test_features", "test_truth")
    ]
    paths = []
    for names in tables:
        path = find_file(root, (".",), names)
        if path is None:
            raise InputError(f"{root} lacks {' or '.join(names)}.")
        paths.append(path)
    if "://" not in str(root):
        return _read_tables(Path(root).resolve().name, *map(Path, paths))
    with tempfile.TemporaryDirectory() as local:
        for path in paths:
            path.copy(Path(local, path.name))
        return _read_tables(root.name, *(Path(local, path.name) for path in paths))


def _read_tables(
    name: str, annotations: Path, features: Path, truth: Path, test_features: Path, test_truth: Path
) -> Dataset:
    from idnt_jax.readers.annotations import read_annotations
    from idnt_jax.readers.items.features import align_features, read_features

    train, test = read_features(features), read_features(test_features)
    if train.columns != test.columns:
        raise InputError(f"{test_features} does not have the columns of {features}.")
    if test.ids is None:
        raise InputError(f"{test_features} needs a column 'item' to match it with {test_truth}.")
    crowd, train_x = align_features(read_annotations(annotations), train)
    crowd, train_truth = _read_truth(truth, crowd)
    none = np.empty(0, np.int32)
    test_items = Crowd(none, none, none, test.ids, crowd.annotators, crowd.classes)
    _, test_codes = _read_truth(test_truth, test_items)
    classes = tuple(str(label) for label in crowd.classes)
    return Dataset(
        name, train_x, train_truth, test.values, test_codes, classes, crowd, warnings=crowd.notes
    )


def _read_truth(path: Path, crowd: Crowd) -> tuple[Crowd, np.ndarray]:
    from idnt_jax.readers.items.gold import read_gold

    crowd, truth = read_gold(path, crowd)
    if len(unknown := crowd.items[truth == MISSING]):
        raise InputError(f"{path} has no label for {len(unknown):,} items, such as {unknown[0]}.")
    return crowd, truth
