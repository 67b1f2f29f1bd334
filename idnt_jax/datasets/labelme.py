"""LabelMe with Mechanical Turk labels and VGG-16 features (Rodrigues and Pereira 2018)."""

import io

import numpy as np
from etils import epath

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.datasets.dataset import Dataset, class_codes, count_warnings, numbered_classes
from idnt_jax.datasets.download import RemoteFile, download
from idnt_jax.datasets.files import Bundle, File, damaged, find_file
from idnt_jax.datasets.table_folder import load_table_folder
from idnt_jax.errors import InputError

REMOTE = RemoteFile("http://fprodrigues.com/deep_LabelMe.tar.gz", sha256=None)
_PREPARED = Bundle(
    REMOTE.name,
    "LabelMe/prepared",
    (
        "answers.npy",
        "data_train_vgg16.npy",
        "labels_train.npy",
        "data_test_vgg16.npy",
        "labels_test.npy",
    ),
)
_N_CLASSES = 8
_N_TRAIN, _N_TEST = 10_000, 1_188
_COPIES_PER_IMAGE = 10


def load_labelme(root: epath.Path) -> Dataset:
    """The published arrays if they are there, else a folder of tables, else a download."""
    if files := _PREPARED.read(root):
        return _from_arrays(files, ())
    if table := find_file(root, ("labelme", "crowds/labelme", "."), ("annotations.csv",)):
        return load_table_folder(table.parent)
    download([REMOTE], root)
    files = _PREPARED.read(root)
    assert files is not None
    return _from_arrays(files, (f"{REMOTE.name} has no known checksum and was not verified.",))


def _from_arrays(files: dict[str, File], warnings: tuple[str, ...]) -> Dataset:
    train_x, train_truth = _read_split(files["data_train_vgg16.npy"], files["labels_train.npy"])
    test_x, test_truth = _read_split(files["data_test_vgg16.npy"], files["labels_test.npy"])
    where = files["answers.npy"].where
    answers = _read_array(files["answers.npy"])
    if answers.ndim != 2 or len(answers) != len(train_x):
        raise InputError(f"{where} has shape {answers.shape}, not [{len(train_x)}, annotators].")
    if not np.isin(answers, np.arange(MISSING, _N_CLASSES)).all():
        raise damaged(where, f"has answers other than {MISSING} and 0 to {_N_CLASSES - 1}")
    warnings += count_warnings(files["data_train_vgg16.npy"].where, len(train_x), _N_TRAIN)
    warnings += count_warnings(files["data_test_vgg16.npy"].where, len(test_x), _N_TEST)
    return Dataset(
        "labelme",
        train_x,
        train_truth,
        test_x,
        test_truth,
        numbered_classes(_N_CLASSES),
        crowd=Crowd.from_matrix(answers.astype(np.int32), _N_CLASSES),
        groups=_copy_groups(answers),
        warnings=warnings,
    )


def _read_array(file: File) -> np.ndarray:
    try:
        return np.lib.format.read_array(io.BytesIO(file.content), allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise damaged(file.where, "is not a whole NumPy array of numbers") from error


def _read_split(features: File, labels: File) -> tuple[np.ndarray, np.ndarray]:
    x, truth = _read_array(features), _read_array(labels)
    if x.size == 0 or truth.shape != x.shape[:1]:
        raise InputError(
            f"{features.where} has shape {x.shape}, which does not fit the shape {truth.shape} "
            f"of {labels.where}."
        )
    x = x.reshape(len(x), -1).astype(np.float32, copy=False)
    return x, class_codes(truth, _N_CLASSES, labels.where)


def _copy_groups(answers: np.ndarray) -> np.ndarray:
    """Number the training rows so that copies of one image share a number.

    The files name no images, but copies carry the same answers. Where those repeat in no regular
    order, all rows with equal answers form a group: that may join images, but never splits one.
    """
    rows = np.arange(len(answers), dtype=np.int32)
    n_images, left_over = divmod(len(answers), _COPIES_PER_IMAGE)
    if not left_over:
        for first_copy in (rows % n_images, rows - rows % _COPIES_PER_IMAGE):
            if np.array_equal(answers, answers[first_copy]):
                return np.unique(first_copy, return_inverse=True)[1].astype(np.int32)
    return np.unique(answers, axis=0, return_inverse=True)[1].ravel().astype(np.int32)
