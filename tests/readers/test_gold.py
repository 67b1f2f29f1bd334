import numpy as np
import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.readers.items.gold import read_gold
from tests.readers.samples import long_frame


@pytest.fixture(scope="module")
def crowd():
    return read_annotations(long_frame([("007", "w", "cat"), ("7", "w", "dog"), ("b", "w", "NA")]))


@pytest.mark.parametrize(
    "content",
    [
        "item,label\nb,dog\n007,NA\n",
        "Checked by hand\n\nItem ID;Truth\r\nb; DOG \r\n007;na\r\n7;\r\n",
        "label,gold,task\ncat,dog,b\ncat,NA,007\n",
        "Foto,Tier\nb,dog\n007,NA\n",
        "b,dog\n007,NA\n",
        ",0\nb,dog\n007,NA\n",
        "item,label\nb,dog\nb,Dog\n007,NA\nelsewhere,cat\n",
        {"b": "dog", "007": "NA"},
    ],
)
def test_files(save, crowd, content):
    _, gold = read_gold(save(content), crowd)
    assert gold.dtype == np.int32
    assert gold.tolist() == [0, -1, 2]


@pytest.mark.parametrize(
    "source",
    [
        {"b": "dog", "007": "NA", 7: None},
        pd.Series({"b": "dog", "007": "NA"}),
        pd.Series(["NA", None, "dog"]),
        pd.DataFrame({"item": ["b", "007"], "label": ["dog", "NA"]}),
        ["NA", None, "dog"],
        np.array([0, -1, 2]),
    ],
)
def test_objects_in_memory(crowd, source):
    assert read_gold(source, crowd)[1].tolist() == [0, -1, 2]


def test_numbers_are_class_names_where_the_classes_are_numbers(save):
    crowd = read_annotations(np.array([[1, 2], [5, 5], [2, 2]]))
    assert read_gold(np.array([2, -1, 1]), crowd)[1].tolist() == [1, -1, 0]
    assert read_gold(save("item,label\n1,5.0\n"), crowd)[1].tolist() == [-1, 2, -1]
    signed = read_annotations(long_frame([("a", "w", -1), ("b", "w", 1)]))
    assert read_gold([np.nan, -1], signed)[1].tolist() == [-1, 0]


def test_omissions_are_added_to_the_notes(save, crowd):
    noted, _ = read_gold(save("item,label\nb,dog\n7,\nelsewhere,cat\n"), crowd)
    blank, stranger = noted.notes[len(crowd.notes) :]
    assert "1 row with no label" in blank and "'elsewhere'" in stranger


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,label\nb,cat\n7,dgo\n", "row 3: 'dgo' is not one of the classes. Is it 'dog'"),
        ("item,label\nb,cat\nb,dog\n", "row 3.*different labels.*row 2"),
        ("item,label\nB,cat\n", "none of its 1 item.*case"),
        ("item,label\nb,\n", "no gold labels"),
        ("item,label\n", "is empty"),
        ("item,first,second\nb,cat,dog\n", "which column"),
        ("item,label\nb,\"['cat', 'dog']\"\n", "Multi-label"),
    ],
)
def test_bad_files_name_the_cause(save, crowd, content, message):
    with pytest.raises(InputError, match=rf"file\.csv.*{message}"):
        read_gold(save(content), crowd, new_classes=True)


def test_an_array_needs_a_label_for_each_item(crowd):
    with pytest.raises(InputError, match="3 items"):
        read_gold(["cat"], crowd)


def test_a_workbook_without_a_header_keeps_its_first_row(tmp_path, crowd):
    path = tmp_path / "gold.xlsx"
    pd.DataFrame([["b", "dog"], ["007", "cat"]]).to_excel(path, index=False, header=False)
    assert read_gold(path, crowd)[1].tolist() == [1, -1, 2]
