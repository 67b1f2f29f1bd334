"""Data sets by name."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np
import platformdirs
from etils import epath

from idnt_jax.datasets.cifar import CIFAR10, CIFAR100, load_cifar, load_cifar10n
from idnt_jax.datasets.dataset import (
    Dataset,
    every_fifth_of_each_class,
    numbered_classes,
    split_dataset,
)
from idnt_jax.datasets.labelme import load_labelme
from idnt_jax.datasets.mnist import load_mnist
from idnt_jax.datasets.prepared import load_prepared
from idnt_jax.errors import InputError
from idnt_jax.storage.locations import locate


def _load_digits(_root: epath.Path) -> Dataset:
    """scikit-learn's 8×8 digits, with every fifth image of each class held out."""
    from sklearn.datasets import load_digits

    x, truth = load_digits(return_X_y=True)
    x, truth = x.astype(np.float32), truth.astype(np.int32)
    return split_dataset("digits", x, truth, every_fifth_of_each_class(truth), numbered_classes(10))


LOADERS: dict[str, Callable[[epath.Path], Dataset]] = {
    "mnist": load_mnist,
    "cifar10": partial(load_cifar, CIFAR10),
    "cifar100": partial(load_cifar, CIFAR100),
    "cifar10n": load_cifar10n,
    "labelme": load_labelme,
    "digits": _load_digits,
}


def load_dataset(name: str, data_dir: str | os.PathLike | None = None) -> Dataset:
    """A benchmark data set, downloaded if need be.

    Args:
        name: "mnist", "cifar10", "cifar100", "cifar10n", "labelme", "digits" (which needs no
            download), or a set that tensorflow-datasets has prepared.
        data_dir: The default is $IDNT_DATA_DIR, then the user's cache.

    Returns:
        `train_x` [N, ...] and `test_x`, as uint8 images or unscaled features; their class codes
        `train_truth` [N] and `test_truth`; the names `classes`; and `crowd`, which is None unless
        people labelled the set. The images of a prepared set over 256 MB stay on disk: index
        them by rows, or read them all with `np.asarray`.

    Example:
        >>> idnt.load_dataset("digits")
        Dataset('digits', 1,438 training and 359 test items of shape (64,), 10 classes)
    """
    default = platformdirs.user_cache_path("idnt-jax", appauthor=False) / "datasets"
    root = locate(data_dir or os.environ.get("IDNT_DATA_DIR") or default)
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. --data-dir takes the folder that holds the data.")
    dataset = LOADERS[name](root) if name in LOADERS else load_prepared(name, root)
    if dataset is None:
        raise InputError(
            f"{name!r} is not one of {', '.join(LOADERS)}, and tensorflow-datasets has not "
            f"prepared it in {root}. Run `tfds build {name} --data_dir={root}` where TensorFlow "
            "is installed, or name the folder that has it with --data-dir."
        )
    return dataset
