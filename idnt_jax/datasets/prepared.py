"""Image-classification sets prepared by tensorflow-datasets, read without TensorFlow."""

import io
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from PIL import Image, ImageOps

from idnt_jax.datasets.dataset import (
    Dataset,
    class_codes,
    count_warnings,
    every_fifth_of_each_class,
    split_dataset,
)
from idnt_jax.datasets.files import damaged
from idnt_jax.errors import InputError
from idnt_jax.lazy_array import LazyArray
from idnt_jax.readers.images import as_rgb

#: Larger images are reduced to squares of this side.
MAX_SIDE = 256
#: A set that is larger once decoded stays on disk, and is read batch by batch.
MAX_HELD_BYTES = 1 << 28
_TEST_SPLITS = ("test", "validation", "valid", "val")
_NAME = re.compile(r"(\w+(?:/\w[\w.-]*)?)(?::(\d+\.\d+\.\d+))?")


class _Split(NamedTuple):
    name: str
    #: Each reads one image, still encoded. `sizes` [n, 2] are their widths and heights.
    images: list[Callable[[], bytes]]
    sizes: np.ndarray
    truth: np.ndarray
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Images:
    """Decodes an image to uint8 [height, width, channels] when it is asked for.

    The library's NumPy decoder leaves the odd grey, palette or CMYK file of a colour set as it is.
    """

    images: list[Callable[[], bytes]]
    size: tuple[int, int]
    channels: int
    where: str

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, row: int) -> np.ndarray:
        try:
            picture = as_rgb(Image.open(io.BytesIO(self.images[row]())))
        except (OSError, SyntaxError) as error:
            raise damaged(self.where, f"has an image that cannot be decoded ({error})") from error
        picture = picture if picture.size == self.size else ImageOps.fit(picture, self.size)
        return np.asarray(picture)[..., : self.channels]


def load_prepared(name: str, root: epath.Path) -> Dataset | None:
    """The set `name[/config][:version]` under `root`, or None if it is not prepared there."""
    folder = _find_version(name, root)
    if folder is None:
        return None
    import tensorflow_datasets as tfds

    try:
        # Unlike loading by name, this reads nothing but the folder: no catalogue, no cloud.
        builder = tfds.builder_from_directory(folder)
    except Exception as error:
        raise damaged(str(folder), f"has metadata that cannot be read ({error})") from error
    image_key = _feature_key(builder.info, tfds.features.Image, "image", folder)
    label_key = _feature_key(builder.info, tfds.features.ClassLabel, "label", folder)
    classes = tuple(builder.info.features[label_key].names)

    train = _first_labelled_split(builder, ("train",), image_key, label_key)
    if train is None:
        splits = ", ".join(builder.info.splits)
        raise InputError(f"{folder} has no labelled train split. Its splits are {splits}.")
    test = _first_labelled_split(builder, _TEST_SPLITS, image_key, label_key)
    if test is None:
        images, truth, is_test = train.images, train.truth, every_fifth_of_each_class(train.truth)
        warnings = (*train.warnings, f"{name} has no test split; a fifth of it is held out.")
    else:
        images, truth = train.images + test.images, np.concatenate([train.truth, test.truth])
        is_test = np.arange(len(truth)) >= len(train.truth)
        warnings = train.warnings + test.warnings
        if test.name != "test":
            warnings += (f"{name} has no labelled test split; its {test.name} split is used.",)

    sizes = np.concatenate([split.sizes for split in (train, test) if split])
    side, size = int(np.median(sizes.min(1))), tuple(sizes[0].tolist())
    if side > MAX_SIDE or (sizes != size).any():
        size = (min(side, MAX_SIDE),) * 2
        warnings += (f"The images of {name} were scaled and cropped to {size[0]}×{size[1]}.",)
    channels = 1 if builder.info.features[image_key].shape[-1] == 1 else 3
    x = LazyArray.of(_Images(images, size, channels, str(folder)), name)
    held = x.size <= MAX_HELD_BYTES
    return split_dataset(name, x[:] if held else x, truth, is_test, classes, warnings)


def _find_version(name: str, root: epath.Path) -> epath.Path | None:
    parsed = _NAME.fullmatch(name)
    if parsed is None:
        return None
    version = parsed[2] or "*.*.*"
    for base in (root / parsed[1], root / "tensorflow_datasets" / parsed[1]):
        for pattern in (version, f"*/{version}"):
            folders = [
                info.parent
                for info in base.glob(f"{pattern}/dataset_info.json")
                if re.fullmatch(r"\d+\.\d+\.\d+", info.parent.name)
            ]
            configs = sorted({folder.parent.name for folder in folders})
            if len(configs) > 1:
                choices = ", ".join(f"{parsed[1]}/{config}" for config in configs)
                raise InputError(f"{base} holds several configurations. Name one of {choices}.")
            if folders:
                return max(folders, key=lambda folder: [int(n) for n in folder.name.split(".")])
    return None


def _feature_key(info: Any, kind: type, usual: str, folder: epath.Path) -> str:
    features = dict(info.features.items()) if hasattr(info.features, "items") else {}
    keys = [key for key, feature in features.items() if isinstance(feature, kind)]
    if len(keys) > 1:
        keys = [key for key in (*(info.supervised_keys or ()), usual) if key in keys][:1]
    if not keys:
        raise InputError(
            f"{folder} is not an image-classification set: among its features "
            f"({', '.join(features)}) there is no single {usual}."
        )
    return keys[0]


def _first_labelled_split(
    builder: Any, names: tuple[str, ...], image_key: str, label_key: str
) -> _Split | None:
    for split in (name for name in names if name in builder.info.splits):
        where = f"The {split} split of {builder.data_dir}"
        try:
            examples: list[tuple[Any, ...]] = []
            for read in _readers(builder, split, image_key):
                example = read()
                size = Image.open(io.BytesIO(example[image_key])).size
                image = partial(_field, read, image_key)
                examples.append((example.get("id"), image, size, example[label_key]))
        except InputError:
            raise
        except Exception as error:  # Each file format and decoder has its own errors.
            raise damaged(where, f"cannot be read ({error})") from error
        # Preparing shuffles the examples. CIFAR's ids ("train_00042") give the published order.
        if all(isinstance(example[0], bytes | str) for example in examples):
            examples.sort(key=lambda example: (len(example[0]), example[0]))
        labels = np.array([label for *_, label in examples])
        if (labels >= 0).any():
            return _Split(
                split,
                [image for _, image, *_ in examples],
                np.array([size for *_, size, _ in examples]),
                class_codes(labels, builder.info.features[label_key].num_classes, where),
                count_warnings(where, len(labels), builder.info.splits[split].num_examples),
            )
    return None


def _field(read: Callable[[], dict[str, Any]], key: str) -> Any:
    return read()[key]


def _readers(builder: Any, split: str, image_key: str) -> Iterator[Callable[[], dict[str, Any]]]:
    """For each of a split's examples, a function that reads it, with its image still encoded."""
    import tensorflow_datasets as tfds

    decoders = {image_key: tfds.decode.SkipDecoding()}

    def read(path: epath.Path, start: int, length: int) -> dict[str, Any]:
        with path.open("rb") as file:
            file.seek(start)
            record = file.read(length)
        return builder.info.features.deserialize_example_np(record, decoders=decoders)  # type: ignore[no-any-return]

    file_format = builder.info.file_format
    if file_format is None or file_format.value == "tfrecord":
        for path in builder.info.splits[split].filepaths:
            yield from (partial(read, path, *span) for span in _tfrecords(path))
    else:
        source = builder.as_data_source(split=split, decoders=decoders)
        yield from (partial(source.__getitem__, row) for row in range(len(source)))


def _tfrecords(path: epath.Path) -> Iterator[tuple[int, int]]:
    """Each record's start and length. The library reads this format only through TensorFlow."""
    start, size = 0, path.stat().length
    with path.open("rb") as file:
        while start < size:
            # A record is its 8-byte length, a 4-byte checksum, its data, and another checksum.
            file.seek(start)
            (length,) = struct.unpack("<Q", file.read(8).ljust(8, b"\0"))
            if start + 16 + length > size:
                raise damaged(str(path), "ends inside a record")
            yield start + 12, length
            start += 16 + length
