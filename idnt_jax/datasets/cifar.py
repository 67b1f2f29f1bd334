"""CIFAR-10 and CIFAR-100 (Krizhevsky 2009), and CIFAR-10N's human labels (Wei et al. 2022)."""

import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from etils import epath

from idnt_jax.crowd import Crowd
from idnt_jax.datasets.dataset import Dataset, class_codes, count_warnings, numbered_classes
from idnt_jax.datasets.download import RemoteFile, download
from idnt_jax.datasets.files import (
    Bundle,
    File,
    damaged,
    find_file,
    read_file,
    split_records,
    unpickle_arrays,
)
from idnt_jax.datasets.prepared import load_prepared
from idnt_jax.errors import InputError

_IMAGE_BYTES = 3 * 32 * 32
_N_TRAIN, _N_TEST = 50_000, 10_000


@dataclass(frozen=True)
class Cifar:
    """A set's two published versions. Each lists its training files, then its test file."""

    name: str
    n_classes: int
    remote: RemoteFile
    binary: Bundle
    #: Bytes before each image in the binary version. The last of them is the class.
    label_bytes: int
    pickled: Bundle
    label_key: str
    names_key: str


_BATCHES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")
CIFAR10 = Cifar(
    name="cifar10",
    n_classes=10,
    remote=RemoteFile(
        "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    ),
    binary=Bundle(
        "cifar-10-binary.tar.gz",
        "cifar-10-batches-bin",
        tuple(f"{batch}.bin" for batch in _BATCHES),
        ("batches.meta.txt",),
    ),
    label_bytes=1,
    pickled=Bundle("cifar-10-python.tar.gz", "cifar-10-batches-py", _BATCHES, ("batches.meta",)),
    label_key="labels",
    names_key="label_names",
)
CIFAR100 = Cifar(
    name="cifar100",
    n_classes=100,
    remote=RemoteFile(
        "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
        "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
    ),
    binary=Bundle(
        "cifar-100-binary.tar.gz",
        "cifar-100-binary",
        ("train.bin", "test.bin"),
        ("fine_label_names.txt",),
    ),
    label_bytes=2,
    pickled=Bundle("cifar-100-python.tar.gz", "cifar-100-python", ("train", "test"), ("meta",)),
    label_key="fine_labels",
    names_key="fine_label_names",
)
HUMAN_LABELS = RemoteFile(
    "https://raw.githubusercontent.com/UCSC-REAL/cifar-10-100n/49df7d8a69/data/CIFAR-10_human.pt",
    "873e69c39cb9b5e97fb6bae2d60bb59b38a5cbc31d2b868f7903dcb2b9dd2310",
)
_HUMAN_COLUMNS = ("random_label1", "random_label2", "random_label3")


def load_cifar(cifar: Cifar, root: epath.Path) -> Dataset:
    dataset = _read_published(cifar, root) or load_prepared(cifar.name, root)
    if dataset is None:
        download([cifar.remote], root)
        dataset = _read_published(cifar, root)
        assert dataset is not None
    return dataset


def load_cifar10n(root: epath.Path) -> Dataset:
    """CIFAR-10 with the three human labels of each image as three annotators."""
    images = load_cifar(CIFAR10, root)
    path = find_file(root, (".", "cifar10n", "cifar-10-100n/data"), (HUMAN_LABELS.name,))
    if path is None:
        download([HUMAN_LABELS], root)
        path = root / HUMAN_LABELS.name
    clean, *columns = _read_human_labels(path)
    # The label file has no ids: only its copy of the true classes shows that the rows line up.
    n_items = len(images.train_truth)
    if not np.array_equal(clean[:n_items], images.train_truth):
        raise InputError(
            f"The labels in {path} do not line up with the CIFAR-10 images in {root}. "
            "CIFAR-10N needs the training images in their published order, with no gaps."
        )
    crowd = replace(
        Crowd.from_matrix(np.stack(columns, axis=1)[:n_items], CIFAR10.n_classes),
        annotators=np.array(_HUMAN_COLUMNS),
        classes=np.array(images.classes),
    )
    return replace(images, name="cifar10n", crowd=crowd)


def _read_human_labels(path: epath.Path) -> list[np.ndarray]:
    try:
        with zipfile.ZipFile(io.BytesIO(read_file(path).content)) as archive:
            pickled = File(str(path), archive.read("archive/data.pkl"))
    except (zipfile.BadZipFile, KeyError, zlib.error) as error:
        raise damaged(str(path), "is not CIFAR-10N's label file") from error
    columns = unpickle_arrays(pickled, ("clean_label", *_HUMAN_COLUMNS))
    if any(column.shape != (columns[0].size,) for column in columns):
        raise damaged(str(path), "has label columns of different lengths")
    return [class_codes(column, CIFAR10.n_classes, str(path)) for column in columns]


def _read_published(cifar: Cifar, root: epath.Path) -> Dataset | None:
    if files := cifar.binary.read(root):
        meta = files.get(cifar.binary.optional[0])
        names = meta.content.decode(errors="replace").split() if meta else []
        return _assemble(cifar, [files[n] for n in cifar.binary.required], _binary_batch, names)
    if files := cifar.pickled.read(root):
        meta = files.get(cifar.pickled.optional[0])
        names = unpickle_arrays(meta, [cifar.names_key])[0].tolist() if meta else []
        return _assemble(cifar, [files[n] for n in cifar.pickled.required], _pickled_batch, names)
    return None


def _binary_batch(cifar: Cifar, file: File) -> tuple[np.ndarray, np.ndarray]:
    records = split_records(file, cifar.label_bytes + _IMAGE_BYTES)
    return records[:, cifar.label_bytes :], records[:, cifar.label_bytes - 1]


def _pickled_batch(cifar: Cifar, file: File) -> tuple[np.ndarray, np.ndarray]:
    pixels, labels = unpickle_arrays(file, ("data", cifar.label_key))
    if pixels.dtype != np.uint8 or pixels.shape != (labels.size, _IMAGE_BYTES):
        raise damaged(file.where, "does not hold one 32×32 colour image for each label")
    return pixels, labels


def _assemble(
    cifar: Cifar,
    files: list[File],
    read_batch: Callable[[Cifar, File], tuple[np.ndarray, np.ndarray]],
    names: list[str],
) -> Dataset:
    arrays = []
    warnings: tuple[str, ...] = ()
    for split, official in ((files[:-1], _N_TRAIN), (files[-1:], _N_TEST)):
        planes, truth = [], []
        for file in split:
            pixels, labels = read_batch(cifar, file)
            planes.append(pixels.reshape(-1, 3, 32, 32))
            truth.append(class_codes(labels, cifar.n_classes, file.where))
            warnings += count_warnings(file.where, len(labels), official // len(split))
        channels = [np.concatenate([batch[:, c] for batch in planes]) for c in range(3)]
        arrays += [np.stack(channels, axis=-1), np.concatenate(truth)]
    classes = tuple(names) if len(names) == cifar.n_classes else numbered_classes(cifar.n_classes)
    train_x, train_truth, test_x, test_truth = arrays
    return Dataset(cifar.name, train_x, train_truth, test_x, test_truth, classes, warnings=warnings)
