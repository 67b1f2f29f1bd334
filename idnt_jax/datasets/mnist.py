"""MNIST (LeCun, Cortes and Burges), from its four IDX files."""

import gzip
import math
import struct
import zlib

import numpy as np
from etils import epath

from idnt_jax.datasets.dataset import Dataset, class_codes, count_warnings, numbered_classes
from idnt_jax.datasets.download import RemoteFile, download
from idnt_jax.datasets.files import File, damaged, find_file, read_file, split_records
from idnt_jax.datasets.prepared import load_prepared
from idnt_jax.errors import InputError

_SHA256 = {
    "train-images-idx3": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
FILES = tuple(
    RemoteFile(f"https://storage.googleapis.com/cvdf-datasets/mnist/{name}-ubyte.gz", sha256)
    for name, sha256 in _SHA256.items()
)
_FOLDERS = ("mnist", "MNIST", "MNIST/raw", ".")


def load_mnist(root: epath.Path) -> Dataset:
    missing = [file for file in FILES if _find(root, file) is None]
    if missing and (prepared := load_prepared("mnist", root)):
        return prepared
    download(missing, root / "mnist")
    train_images, train_labels, test_images, test_labels = (
        _find(root, file) or root / "mnist" / file.name for file in FILES
    )
    train_x, train_truth = _read_split(train_images, train_labels)
    test_x, test_truth = _read_split(test_images, test_labels)
    warnings = count_warnings(str(train_images), len(train_x), 60_000)
    warnings += count_warnings(str(test_images), len(test_x), 10_000)
    classes = numbered_classes(10)
    return Dataset("mnist", train_x, train_truth, test_x, test_truth, classes, warnings=warnings)


def _find(root: epath.Path, file: RemoteFile) -> epath.Path | None:
    unzipped = file.name.removesuffix(".gz")
    # Some archivers restore the name stored inside the gzip file, which has a dot before "idx".
    return find_file(root, _FOLDERS, (file.name, unzipped, unzipped.replace("-idx", ".idx")))


def _read_split(images: epath.Path, labels: epath.Path) -> tuple[np.ndarray, np.ndarray]:
    x, truth = _read_idx(images, (28, 28)), _read_idx(labels, ())
    if len(x) != len(truth):
        raise InputError(f"{images} has {len(x):,} images but {labels} has {len(truth):,} labels.")
    return x[..., None].copy(), class_codes(truth, 10, str(labels))


def _read_idx(path: epath.Path, record_shape: tuple[int, ...]) -> np.ndarray:
    content = read_file(path).content
    # Browsers sometimes unzip a download and keep its name, so go by the content.
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (EOFError, OSError, zlib.error) as error:
            raise damaged(str(path), "is not a whole gzip file") from error
    magic = bytes([0, 0, 8, 1 + len(record_shape)])
    sizes = struct.pack(f">{len(record_shape)}I", *record_shape)
    header_size = 8 + len(sizes)
    if len(content) < header_size or content[:4] != magic or content[8:header_size] != sizes:
        raise damaged(str(path), f"is not an IDX file of {'images' if record_shape else 'labels'}")
    records = split_records(File(str(path), content), math.prod(record_shape), header_size)
    return records.reshape(-1, *record_shape)
