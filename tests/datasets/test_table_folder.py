import pytest

from idnt_jax.datasets.registry import load_dataset
from idnt_jax.datasets.table_folder import load_table_folder
from idnt_jax.errors import InputError
from tests.datasets.samples import write

TABLES = {
    "annotations.csv": b"item,annotator,label\nb,ann,dog\na,ann,cat\na,bob,dog\n",
    "few.csv": b"item,annotator,label\nb,ann,dog\na,ann,cat\n",
    "features.csv": b"item,f0,f1\na,1.5,2\nb,3.5,4\n",
    "truth.csv": b"item,label\na,cat\nb,dog\n",
    "test_features.csv": b"item,f0,f1\ny,5.5,6\nz,7.5,8\n",
    "test_truth.csv": b"item,label\nz,cat\ny,dog\n",
}


def labelled(x, truth, classes):
    return {row[0]: classes[code] for row, code in zip(x, truth, strict=True)}


@pytest.mark.parametrize("folder", [".", "labelme", "crowds/labelme"])
def test_tables_are_joined_by_item(tmp_path, folder):
    write(tmp_path / folder, TABLES)
    data = load_dataset("labelme")
    assert labelled(data.train_x, data.train_truth, data.classes) == {1.5: "cat", 3.5: "dog"}
    assert labelled(data.test_x, data.test_truth, data.classes) == {5.5: "dog", 7.5: "cat"}
    assert dict(zip(data.train_x[:, 0], data.crowd.labels_per_item, strict=True)) == {
        1.5: 2,
        3.5: 1,
    }


def test_another_annotation_file_can_be_named(tmp_path):
    write(tmp_path, TABLES)
    assert load_table_folder(tmp_path, "few.csv").crowd.n_annotations == 2
    with pytest.raises(InputError, match=r"lacks none\.csv"):
        load_table_folder(tmp_path, "none.csv")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("truth.csv", b"item,label\na,cat\n"),
        ("test_truth.csv", b"item,label\nz,cat\ny,bird\n"),
        ("test_features.csv", b"item,f0,other\ny,5.5,6\nz,7.5,8\n"),
        ("test_features.csv", b"f0,f1\n5.5,6\n7.5,8\n"),
    ],
)
def test_a_table_that_does_not_fit_is_named(tmp_path, name, content):
    write(tmp_path, TABLES | {name: content})
    with pytest.raises(InputError, match=name):
        load_table_folder(tmp_path)


def test_the_real_music_crowd(real_data):
    data = load_table_folder(real_data / "crowds/music")
    assert (data.train_x.shape, data.test_x.shape) == ((700, 124), (300, 124))
    assert (data.crowd.majority_vote() == data.train_truth).mean() == pytest.approx(0.71, abs=0.03)
