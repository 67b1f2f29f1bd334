"""The Dataset: a benchmark's inputs, true classes and, where people labelled it, its crowd."""

from dataclasses import dataclass

import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.lazy_array import Rows


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Inputs are uint8 NHWC images or unscaled float32 features [N, D]. Truth is int32 [N]."""

    name: str
    train_x: Rows
    train_truth: np.ndarray
    test_x: Rows
    test_truth: np.ndarray
    classes: tuple[str, ...]
    #: Real annotations of the rows of `train_x`.
    crowd: Crowd | None = None
    #: Training rows that may be augmented copies of one image share a number. Split by it.
    groups: np.ndarray | None = None
    #: One sentence for each way in which the data differs from the published set.
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"Dataset({self.name!r}, {len(self.train_x):,} training and {len(self.test_x):,} "
            f"test items of shape {self.train_x.shape[1:]}, {len(self.classes):,} classes)"
        )


def every_fifth_of_each_class(truth: np.ndarray) -> np.ndarray:
    """A fixed test mask [N] for a set that is published without a test split."""
    is_test = np.zeros(len(truth), bool)
    is_test[np.argsort(truth, kind="stable")[4::5]] = True
    return is_test


def split_dataset(
    name: str,
    x: Rows,
    truth: np.ndarray,
    is_test: np.ndarray,
    classes: tuple[str, ...],
    warnings: tuple[str, ...] = (),
) -> Dataset:
    train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    parts = x.take(train, 0), truth[train], x.take(test, 0), truth[test]
    return Dataset(name, *parts, classes, warnings=warnings)


def class_codes(labels: np.ndarray, n_classes: int, where: str) -> np.ndarray:
    """`labels` as int32, once every one is known to be a class."""
    invalid = np.flatnonzero(~np.isin(labels, np.arange(n_classes)))
    if len(invalid):
        raise InputError(
            f"{where}: record {invalid[0] + 1:,} has the label {labels[invalid[0]]}, "
            f"but the classes run from 0 to {n_classes - 1}."
        )
    return labels.astype(np.int32)


def numbered_classes(n_classes: int) -> tuple[str, ...]:
    return tuple(str(code) for code in range(n_classes))


def count_warnings(where: str, found: int, official: int) -> tuple[str, ...]:
    """A warning if a file or split has another number of records than the published one."""
    if found == official:
        return ()
    return (f"{where} has {found:,} records; the published one has {official:,}.",)
