import numpy as np
import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations
from tests.readers.samples import random_rows, triples, wide_frame


def table(*rows):
    return "item,a,b,c\n" + "".join(f"i{n},{row}\n" for n, row in enumerate(rows))


@pytest.mark.parametrize(
    ("rows", "classes"),
    [
        (["0,1,-1", "2,2,1"], ["0", "1", "2"]),
        (["cat,-1,dog", "cat,dog,dog"], ["cat", "dog"]),
        (["0,-1,-1", "-1,1,-1"], ["0", "1"]),
        (["1,-1,1", "-1,-1,1"], ["-1", "1"]),
        (["-2,-1,0", "-1,2,0"], ["-2", "-1", "0", "2"]),
        (["0,-1,", "2,2,-1"], ["-1", "0", "2"]),
        (["1,NA,-1", "0,0,1"], ["-1", "0", "1"]),
        (["cat,NA,NA", "NA,NA,dog"], ["cat", "dog"]),
        (["cat,NA,", "NA,NA,cat"], ["NA", "cat"]),
        (["None,None,None", "None,None,mild"], ["None", "mild"]),
    ],
)
def test_a_placeholder_is_no_answer_only_where_the_table_needs_one(save, rows, classes):
    assert read_annotations(save(table(*rows))).classes.tolist() == classes


@pytest.mark.parametrize(
    ("rows", "value"), [(["0,1,1", "-1,0,1"], "-1"), (["x,x,y", "NA,y,y"], "NA")]
)
def test_an_ambiguous_placeholder_names_the_flag_that_settles_it(save, rows, value):
    path = save(table(*rows))
    with pytest.raises(InputError, match=f"row 3.*--missing={value}"):
        read_annotations(path)
    assert read_annotations(path, missing=value).n_annotations == 5
    assert read_annotations(path, missing=[""]).n_annotations == 6


def test_a_data_frame_of_an_array_reads_like_the_array():
    answers = np.array([[0, 1, 1], [-1, 0, 1], [1, 1, 0]])
    assert triples(read_annotations(pd.DataFrame(answers))) == triples(read_annotations(answers))


def test_a_matrix_saved_as_text_has_row_numbers_for_items(tmp_path):
    answers = np.random.default_rng(0).integers(-1, 4, (20, 6))
    np.savetxt(tmp_path / "answers.txt", answers)
    crowd = read_annotations(tmp_path / "answers.txt")
    np.testing.assert_array_equal(crowd.vote_counts(), read_annotations(answers).vote_counts())


def test_other_columns_are_not_annotators():
    rows = random_rows(0)
    frame = wide_frame(rows).rename_axis("Foto").reset_index()
    frame["caption"] = [f"picture number {n}" for n in range(len(frame))]
    frame["truth"], frame["gold"] = "cat", ["dog"] + [None] * (len(frame) - 1)
    crowd = read_annotations(frame)
    assert triples(crowd) == sorted(rows)
    assert "'caption', 'truth'" in crowd.notes[0]
    assert crowd.classes[crowd.gold[crowd.gold >= 0]].tolist() == ["dog"]
    chosen = read_annotations(frame, format="wide", item="foto", annotator="w0, truth")
    assert chosen.annotators.tolist() == ["truth", "w0"]


def test_numbered_pairs_of_worker_and_label(save):
    path = save("item,worker_1,label_1,time_1,worker_2,label_2,time_2\na,u,x,3,v,y,3\nb,v,x,3,,,\n")
    assert triples(read_annotations(path)) == [("a", "u", "x"), ("a", "v", "y"), ("b", "v", "x")]


def test_a_row_of_totals_is_not_an_item_but_the_word_total_may_be(save):
    rows = table("0,1,1", "1,1,0", "1,1,")
    assert read_annotations(save(rows + "Total,2,3,1\n")).n_items == 3
    assert read_annotations(save(rows + "total,0,1,1\n")).n_items == 4


def test_an_annotator_may_be_called_expert(save):
    crowd = read_annotations(save("item,expert,novice\na,x,x\nb,y,x\nc,,\n"))
    assert crowd.annotators.tolist() == ["expert", "novice"]
    assert crowd.labels_per_item.tolist() == [2, 2, 0]


def test_features_are_not_mistaken_for_annotations():
    with pytest.raises(InputError, match="cannot tell how"):
        read_annotations(pd.DataFrame(np.random.default_rng(0).random((30, 4))))


def test_an_empty_row_keeps_its_number_in_a_table_without_ids(save):
    crowd = read_annotations(save("u,v\nx,x\n,\ny,x\n"))
    assert crowd.items.tolist() == ["0", "1", "2"]
    assert crowd.labels_per_item.tolist() == [2, 0, 2]


def test_numeric_rows_of_item_annotator_and_label_are_not_three_annotators():
    n = np.arange(300)
    rows = np.stack([n // 3, n % 3, n % 2], axis=1)
    for source in (rows, pd.DataFrame(rows)):
        with pytest.raises(InputError, match="--format"):
            read_annotations(source)
    with pytest.raises(InputError, match="--annotator"):
        read_annotations(pd.DataFrame(rows, columns=["item", "who", "label"]))
    assert triples(read_annotations(rows, format="long")) == list(map(tuple, rows.tolist()))
