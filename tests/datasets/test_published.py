import gzip
import pickle
from fractions import Fraction

import numpy as np
import pytest

from idnt_jax.datasets.registry import load_dataset
from idnt_jax.errors import InputError
from tests.datasets import samples
from tests.datasets.samples import IMAGES, LABELS, tar, write

BINARY, PICKLED = samples.cifar10_binary(), samples.cifar10_pickled()
BATCH = "cifar-10-batches-bin/data_batch_2.bin"


@pytest.mark.parametrize(
    ("files", "folder"),
    [
        (BINARY, "."),
        (BINARY, "cifar-10-batches-bin"),
        ({"cifar-10-binary.tar.gz": tar(BINARY)}, "."),
        ({"cifar-10-binary.tar.gz": tar(BINARY), BATCH: b"half extracted"}, "."),
        (PICKLED, "."),
        ({"cifar-10-python.tar.gz": tar(PICKLED)}, "."),
    ],
)
def test_every_published_form_of_cifar10_reads_alike(tmp_path, files, folder):
    write(tmp_path, files)
    data = load_dataset("cifar10", tmp_path / folder)
    np.testing.assert_array_equal(data.train_x, IMAGES[:10], strict=True)
    np.testing.assert_array_equal(data.test_x, IMAGES[10:], strict=True)
    np.testing.assert_array_equal(data.train_truth, LABELS[:10].astype(np.int32), strict=True)
    assert data.classes == tuple(samples.NAMES)
    assert "has 2 records; the published one has 10,000" in data.warnings[0]


def test_cifar100_takes_the_fine_label(tmp_path):
    records = np.column_stack([LABELS, LABELS + 90, samples.PLANES]).astype(np.uint8).tobytes()
    write(tmp_path / "cifar-100-binary", {"train.bin": records, "test.bin": records})
    data = load_dataset("cifar100")
    np.testing.assert_array_equal(data.train_truth, LABELS + 90)
    np.testing.assert_array_equal(data.test_x, IMAGES)
    assert len(data.classes) == 100


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (BINARY | {BATCH: BINARY[BATCH][:-1]}, "data_batch_2.bin ends inside record 2"),
        (BINARY | {BATCH: b""}, "data_batch_2.bin has no records"),
        (BINARY | {BATCH: b"\x0a" + BINARY[BATCH][1:]}, "record 1 has the label 10"),
        ({BATCH: BINARY[BATCH]}, "lacks data_batch_1.bin"),
        ({"cifar-10-binary.tar.gz": tar(BINARY)[:-4]}, "not a whole tar archive"),
        ({"cifar-10-binary.tar.gz": b"<html>"}, "not a whole tar archive"),
        ({"cifar-10-binary.tar.gz": tar({"other": b""})}, "lacks cifar-10-batches-bin/data"),
        (
            PICKLED | {"cifar-10-batches-py/test_batch": pickle.dumps(Fraction(1, 2))},
            "asks for fractions.Fraction",
        ),
    ],
)
def test_damaged_cifar_files_are_named(tmp_path, files, message):
    write(tmp_path, files)
    with pytest.raises(InputError, match=message):
        load_dataset("cifar10")


def test_an_archive_writes_nothing(tmp_path):
    write(tmp_path / "data", {"cifar-10-binary.tar.gz": tar(BINARY | {"../outside": b"x"})})
    before = set(tmp_path.rglob("*"))
    assert len(load_dataset("cifar10", tmp_path / "data").train_x) == 10
    assert set(tmp_path.rglob("*")) == before


def test_cifar10n_has_three_annotators_and_checks_the_order(tmp_path):
    write(tmp_path, BINARY | samples.human_labels(LABELS[:10]))
    crowd = load_dataset("cifar10n").crowd
    np.testing.assert_array_equal(crowd.label.reshape(10, 3), (LABELS[:10, None] + [1, 2, 3]) % 10)
    write(tmp_path, samples.human_labels(LABELS[1:11]))
    with pytest.raises(InputError, match="do not line up"):
        load_dataset("cifar10n")


@pytest.mark.parametrize(("folder", "unzip"), [("mnist", False), (".", False), ("MNIST/raw", True)])
def test_mnist_is_found_zipped_or_not(tmp_path, folder, unzip):
    files = samples.mnist()
    if unzip:
        files = {name[:-3]: gzip.decompress(content) for name, content in files.items()}
    write(tmp_path / folder, files)
    data = load_dataset("mnist")
    np.testing.assert_array_equal(data.train_x, IMAGES[:10, :28, :28, :1], strict=True)
    np.testing.assert_array_equal(data.test_truth, LABELS[10:])
    assert "has 10 records; the published one has 60,000" in data.warnings[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-9], "not a whole gzip file"),
        (lambda content: gzip.decompress(content)[:-1], "ends inside record 10"),
        (lambda content: gzip.decompress(content)[:-784], "has 9 images but .* has 10 labels"),
        (lambda content: b"<html>", "not an IDX file of images"),
    ],
)
def test_damaged_mnist_files_are_named(tmp_path, damage, message):
    files, name = samples.mnist(), "train-images-idx3-ubyte.gz"
    write(tmp_path, files | {name: damage(files[name])})
    with pytest.raises(InputError, match=f"{name}.* {message}"):
        load_dataset("mnist")


@pytest.mark.parametrize(
    ("image_of_row", "n_groups"),
    [(np.arange(30) % 3, 3), (np.arange(30) // 10, 3), (np.array([0, 1, 2, 2, 1, 0] * 5), 2)],
)
def test_labelme_keeps_copies_of_an_image_in_one_group(tmp_path, image_of_row, n_groups):
    answers = np.array([[0, -1], [0, -1], [7, 2]])[image_of_row]
    write(tmp_path, {"deep_LabelMe.tar.gz": tar(samples.labelme(answers))})
    data = load_dataset("labelme")
    assert (data.train_x.shape, data.train_x.dtype) == ((30, 12), np.float32)
    assert (data.crowd.n_annotations, data.crowd.n_classes) == (40, 8)
    assert len(set(zip(image_of_row, data.groups, strict=True))) == 3
    assert len(set(data.groups)) == n_groups


def test_digits_has_a_balanced_split_of_raw_features():
    data = load_dataset("digits")
    assert (data.train_x.shape, data.test_x.shape) == ((1438, 64), (359, 64))
    assert (data.train_x.dtype, data.train_x.max()) == (np.float32, 16)
    assert np.ptp(np.bincount(data.test_truth)) <= 3


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="'cifar-10' is not one of mnist, cifar10"):
        load_dataset("cifar-10")


@pytest.mark.slow
def test_the_real_images_are_complete_and_cifar10n_has_its_published_noise(real_images):
    mnist, cifar = (load_dataset(name, real_images) for name in ("mnist", "cifar10n"))
    assert mnist.warnings == cifar.warnings == ()
    assert mnist.train_truth[:5].tolist() == [5, 0, 4, 1, 9]
    wrong = cifar.crowd.label.reshape(-1, 3) != cifar.train_truth[:, None]
    np.testing.assert_allclose(wrong.mean(0), [0.1723, 0.1812, 0.1764], atol=1e-4)
