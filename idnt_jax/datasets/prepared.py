"""Image-classification sets prepared by tensorflow-datasets, read without TensorFlow."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Iterator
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
from idnt_jax.readers.images import as_rgb

#: Larger images are reduced to squares of this side.
MAX_SIDE = 256
_TEST_SPLITS = ("test", "validation", "valid", "val")
_NAME = re.compile(r"(\w+(?:/\w[\w.-]*)?)(?::(\d+\.\d+\.\d+))?")


class _Split(NamedTuple):
    name: str
    images: list[bytes]
    truth: np.ndarray
    warnings: tuple[str, ...]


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

    try:
        x, resized = _decode(images, is_grey=builder.info.features[image_key].shape[-1] == 1)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise damaged(str(folder), f"has an image that cannot be decoded ({error})") from error
    if resized:
        warnings += (f"The images of {name} were scaled and cropped to {x.shape[1]}×{x.shape[2]}.",)
    return split_dataset(name, x, truth, is_test, classes, warnings)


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
            examples: list[tuple[Any, bytes, int]] = [
                (example.get("id"), example[image_key], example[label_key])
                for example in _examples(builder, split, image_key)
            ]
        except InputError:
            raise
        except Exception as error:  # Each file format and decoder has its own errors.
            raise damaged(where, f"cannot be read ({error})") from error
        # Preparing shuffles the examples. CIFAR's ids ("train_00042") give the published order.
        if all(isinstance(example[0], bytes | str) for example in examples):
            examples.sort(key=lambda example: (len(example[0]), example[0]))
        labels = np.array([label for _, _, label in examples])
        if (labels >= 0).any():
            return _Split(
                split,
                [image for _, image, _ in examples],
                class_codes(labels, builder.info.features[label_key].num_classes, where),
                count_warnings(where, len(labels), builder.info.splits[split].num_examples),
            )
    return None


def _examples(builder: Any, split: str, image_key: str) -> Iterator[dict[str, Any]]:
    """A split's examples, with their images still encoded."""
    import tensorflow_datasets as tfds

    decoders = {image_key: tfds.decode.SkipDecoding()}
    file_format = builder.info.file_format
    if file_format is None or file_format.value == "tfrecord":
        for path in builder.info.splits[split].filepaths:
            for record in _tfrecords(path):
                yield builder.info.features.deserialize_example_np(record, decoders=decoders)
    else:
        source = builder.as_data_source(split=split, decoders=decoders)
        yield from (source[row] for row in range(len(source)))


def _tfrecords(path: epath.Path) -> Iterator[bytes]:
    """The records of the default file format, which the library reads only through TensorFlow."""
    content = path.read_bytes()
    start = 0
    while start < len(content):
        # A record is its 8-byte length, a 4-byte checksum, its data, and another checksum.
        (length,) = struct.unpack("<Q", content[start : start + 8].ljust(8, b"\0"))
        end = start + 12 + length
        if end + 4 > len(content):
            raise damaged(str(path), "ends inside a record")
        yield content[start + 12 : end]
        start = end + 4


def _decode(images: list[bytes], is_grey: bool) -> tuple[np.ndarray, bool]:
    """uint8 NHWC, and whether the images had to be brought to another size.

    The library's NumPy decoder leaves the odd grey, palette or CMYK file of a colour set as it is.
    """
    sizes = np.array([Image.open(io.BytesIO(image)).size for image in images])
    side = int(np.median(sizes.min(1)))
    resized = bool(side > MAX_SIDE or (sizes != sizes[0]).any())
    width, height = (min(side, MAX_SIDE),) * 2 if resized else sizes[0]
    x = np.empty((len(images), height, width, 1 if is_grey else 3), np.uint8)
    for row, image in enumerate(images):
        picture = as_rgb(Image.open(io.BytesIO(image)))
        picture = ImageOps.fit(picture, (width, height)) if resized else picture
        x[row] = np.asarray(picture)[..., : x.shape[3]]
    return x, resized
