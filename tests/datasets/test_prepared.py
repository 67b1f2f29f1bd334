import io
import struct
import sys

import numpy as np
import pytest
from PIL import Image

from idnt_jax.datasets.registry import load_dataset
from idnt_jax.errors import InputError
from tests.datasets import samples
from tests.datasets.samples import IMAGES, LABELS


@pytest.fixture
def prepare(monkeypatch, tmp_path):
    """Write splits of examples as tensorflow-datasets does, with its cloud look-ups off."""
    import tensorflow_datasets as tfds
    from array_record.python.array_record_module import ArrayRecordWriter
    from tensorflow_datasets.core.utils import gcs_utils

    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", True)
    visibility = tfds.core.visibility

    def write_shard(path, records):
        if "tfrecord" in path.name:
            path.write_bytes(b"".join(struct.pack("<Q4x", len(r)) + r + bytes(4) for r in records))
            return
        writer = ArrayRecordWriter(str(path), "group_size:1")
        for record in records:
            writer.write(record)
        writer.close()

    def write(place, splits, file_format="array_record"):
        name, *config, version = place.split("/")
        folder = tmp_path / place
        folder.mkdir(parents=True)
        kinds = {
            "id": tfds.features.Text(),
            "image": tfds.features.Image(shape=(None, None, 3), encoding_format="png"),
            "label": tfds.features.ClassLabel(names=samples.NAMES),
        }
        features = tfds.features.FeaturesDict({key: kinds[key] for key in splits["train"][0]})
        identity = tfds.core.DatasetIdentity(
            name, tfds.core.Version(version), str(folder), "tests", "".join(config) or None
        )
        info = tfds.core.DatasetInfo(builder=identity, features=features)
        info.set_file_format(file_format)
        for split, rows in splits.items():
            shard = folder / f"{name}-{split}.{file_format}-00000-of-00001"
            write_shard(shard, [features.serialize_example(row) for row in rows])
        split_infos = [tfds.core.SplitInfo(s, [len(rows)], 1) for s, rows in splits.items()]
        info.set_splits(tfds.core.SplitDict(split_infos))
        info.write_to_directory(folder)
        return folder

    with visibility.set_availables_tmp([visibility.DatasetType.TFDS_PUBLIC]):
        yield write


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def examples(rows, **changes):
    return [
        {"id": f"x_{n:02}", "image": png(IMAGES[n]), "label": LABELS[n]} | changes for n in rows
    ]


SPLITS = {"train": examples([4, 9, 0, 2, 7, 1, 3, 8, 6, 5]), "test": examples([11, 10])}


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord"])
def test_prepared_cifar10_is_put_back_in_the_order_of_cifar10n(prepare, tmp_path, file_format):
    prepare("cifar10/3.0.2", SPLITS, file_format)
    samples.write(tmp_path, samples.human_labels(LABELS[:10]))
    data = load_dataset("cifar10n")
    np.testing.assert_array_equal(data.train_x, IMAGES[:10], strict=True)
    np.testing.assert_array_equal(data.test_truth, LABELS[10:].astype(np.int32), strict=True)
    assert data.classes == tuple(samples.NAMES)
    assert "tensorflow" not in sys.modules


def test_a_name_selects_the_configuration_and_the_newest_version(prepare):
    for count, place in enumerate(["pets/a/1.9.0", "pets/a/1.10.0", "pets/b/1.0.0"], 1):
        prepare(place, SPLITS | {"train": examples(range(count))})
    sizes = [len(load_dataset(name).train_x) for name in ("pets/a:1.9.0", "pets/a", "pets/b")]
    assert sizes == [1, 2, 3]
    with pytest.raises(InputError, match="one of pets/a, pets/b"):
        load_dataset("pets")


def test_mixed_sizes_and_modes_and_a_hidden_test_split(prepare):
    validation = examples([0], image=png(IMAGES[0, :20, :, 0]))
    prepare("pets/1.0.0", SPLITS | {"test": examples([1], label=-1), "validation": validation})
    data = load_dataset("pets")
    assert data.test_x.shape == (1, 32, 32, 3)
    assert "its validation split is used" in data.warnings[0]
    assert "cropped to 32×32" in data.warnings[1]


def test_a_set_with_only_a_training_split_has_a_fifth_held_out(prepare):
    prepare("pets/1.0.0", {"train": SPLITS["train"]})
    data = load_dataset("pets")
    both = np.concatenate([data.train_x, data.test_x])
    assert (len(data.test_x), len(np.unique(both, axis=0))) == (2, 10)
    assert "held out" in data.warnings[0]


def test_a_set_without_labels_is_refused(prepare):
    prepare("photos/1.0.0", {"train": [{"image": png(IMAGES[0])}]})
    with pytest.raises(InputError, match="not an image-classification set"):
        load_dataset("photos")


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord"])
def test_a_cut_shard_is_an_error(prepare, file_format):
    (shard,) = prepare("pets/1.0.0", SPLITS, file_format).glob("*-train.*")
    shard.write_bytes(shard.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"pets.*(cannot be read|ends inside a record)"):
        load_dataset("pets")


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord"])
def test_a_large_set_stays_on_disk(prepare, file_format, monkeypatch):
    monkeypatch.setattr("idnt_jax.datasets.prepared.MAX_HELD_BYTES", 0)
    prepare("pets/1.0.0", SPLITS, file_format)
    data = load_dataset("pets")
    assert not isinstance(data.train_x, np.ndarray) and data.train_x.shape == IMAGES[:10].shape
    np.testing.assert_array_equal(data.train_x[[7, 2]], IMAGES[[7, 2]], strict=True)
    np.testing.assert_array_equal(np.asarray(data.test_x), IMAGES[10:], strict=True)
