import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.readers.items import feature_table
from idnt_jax.readers.items.features import align_features, match_columns, read_features
from idnt_jax.readers.items.joining import align_ids
from tests.readers.samples import long_frame, triples

IDS = ["007", "7", "b"]
VALUES = np.array([[0.5, -1234.5], [1.25, 2.0], [3.0, 4.0]], np.float32)
FRAME = pd.DataFrame({"item": IDS, "x": VALUES[:, 0], "z": VALUES[:, 1]})
CSV = FRAME.to_csv(index=False)


def crowd_of(*items):
    return read_annotations(long_frame([(item, "w", f"c{n % 2}") for n, item in enumerate(items)]))


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        gzip.compress(CSV.encode()),
        CSV.replace(",", "\t").encode("utf-16"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CSV.replace(",", ";").replace(".", ",").replace("-1234", "−1\u00a0234"),
        CSV.replace("-1234.5", '"-1,234.5"'),
        CSV.replace("-1234.5", '"($1,234.50)"').replace("1.25", "125%"),
        CSV.replace("-1234.5", "1234.5-"),
        CSV.replace(",", ", "),
        CSV.replace("item", "Foto"),
        CSV.replace("item", ""),
        CSV.replace("\n", "\n,cm,kg\n", 1),
        "Measurements\n\n" + CSV + "\n,,\n",
        CSV + "Total,4.75,-1228.5\n",
        CSV + "7,1.25,2\n",
        FRAME.to_csv(),
        FRAME[["x", "z", "item"]].to_csv(index=False),
        FRAME.assign(remarks="checked", label=[0, 1, 0]).to_csv(index=False),
        FRAME.to_json(orient="records", lines=True),
        FRAME.to_parquet(),
        FRAME.set_index("item").to_parquet(),
    ],
    ids=lambda _: "",
)
def test_files_as_people_save_them_give_the_same_features(save, content):
    features = read_features(save(content))
    assert (features.ids.tolist(), features.columns) == (IDS, ("x", "z"))
    assert features.values.dtype == np.float32
    np.testing.assert_array_equal(features.values, VALUES)


def test_other_containers(save, tmp_path):
    FRAME.to_excel(tmp_path / "features.xlsx", index=False)
    embedded = pd.DataFrame({"id": IDS, "embedding": VALUES.tolist()})
    for source in (
        tmp_path / "features.xlsx",
        save(embedded.to_parquet(), "embedded.parquet"),
        save(embedded.to_csv(index=False), "embedded.csv"),
        save(FRAME.to_csv(index=False, header=False), "headerless.csv"),
        FRAME,
        FRAME.set_index("item").rename_axis(None),
        dict(zip(IDS, VALUES, strict=True)),
    ):
        features = read_features(source)
        assert features.ids.tolist() == IDS
        np.testing.assert_array_equal(features.values, VALUES)


def test_sources_without_ids(save, tmp_path):
    np.savetxt(tmp_path / "plain.txt", VALUES)
    for source in (
        tmp_path / "plain.txt",
        save(pd.DataFrame(VALUES).to_csv(index=False), "numbered.csv"),
        save(FRAME[["x", "z"]].to_csv()),
        FRAME[["x", "z"]],
        VALUES.tolist(),
        scipy.sparse.csr_matrix(VALUES),
    ):
        features = read_features(source)
        assert features.ids is None
        np.testing.assert_array_equal(features.values, VALUES)


def test_distinct_whole_numbers_lead_a_table_without_a_header_as_ids(save):
    features = read_features(save("".join(f"{20 - n},0.5,{n}\n" for n in range(12))))
    assert (features.ids[0], features.values.shape, features.columns) == ("20", (12, 2), None)


def test_an_array_is_kept_as_it_is():
    images = np.zeros((2, 4, 4, 3), np.uint8)
    assert read_features(images).values is images


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,x\n", "is empty"),
        (CSV.replace("1.25", ""), r"row 3 \(item '7'\), column 'x' is empty"),
        (CSV.replace("1.25", "NA"), "row 3.*column 'x' is 'NA'"),
        (CSV.replace("4.0", "-inf"), "row 4.*column 'z' is '-inf'"),
        (CSV.replace("4.0", "1e300"), "row 4.*finite"),
        (CSV.replace("4.0", "4 kg"), "row 4, column 'z': '4 kg' is not a number"),
        (CSV + "7,0,0\n", "row 5.*different features.*row 3"),
        (CSV + ",0,0\n", "row 5 has no item id"),
        ("item,x\na,1,5\nb,2,5\n", "row 2 has 3 cells"),
        ('item,x\na,12\nb,"1,234"\n', "row 3.*decimals or thousands"),
        ('item,x\na,"[1, 2]"\nb,"[1, 2]"\nc,[1]\n', "row 4.*has 1 numbers"),
        ("item,text\na,hello there\n", "--texts"),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_bad_tables_name_the_row_and_the_cause(save, content, message):
    with pytest.raises(InputError, match=rf"file\.csv.*{message}"):
        read_features(save(content))


def test_bad_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr(feature_table, "_CELLS_PER_CHUNK", 4)
    values = np.zeros((9, 2))
    values[5, 1], values[8, 0] = np.nan, np.inf
    np.save(tmp_path / "nan.npy", values)
    np.save(tmp_path / "objects.npy", np.array([{}]))
    (tmp_path / "short.npy").write_bytes((tmp_path / "nan.npy").read_bytes()[:-8])
    for source, message in (
        (tmp_path / "nan.npy", r"row 5: the value at \[5, 1\] is nan.* 2 are missing"),
        (tmp_path / "objects.npy", "pickled"),
        (tmp_path / "short.npy", "incomplete"),
        (np.zeros((0, 3)), "empty"),
        (["a", "b"], "should hold numbers"),
        ([[1, 2], [3]], "rectangular"),
        (scipy.sparse.coo_matrix((10**6, 10**6)), "the limit is"),
    ):
        with pytest.raises(InputError, match=message):
            read_features(source)


def test_rows_are_joined_by_id_and_unlabelled_ones_are_appended():
    crowd = replace(crowd_of("b", "007"), gold=np.array([1, 0], np.int32))
    joined, values = align_features(crowd, read_features(FRAME))
    assert joined.items.tolist() == ["b", "007", "7"]
    assert joined.gold.tolist() == [1, 0, -1]
    assert "Added 1 item" in joined.notes[-1]
    assert triples(joined) == triples(crowd)
    np.testing.assert_array_equal(values, VALUES[[2, 0, 1]])


def test_ids_are_compared_as_text_and_integers_survive():
    crowd, rows = align_ids(crowd_of(7, 3), np.array(["3", "9", "7"], object), "f")
    assert (crowd.items.tolist(), rows.tolist()) == ([7, 3, 9], [2, 0, 1])
    crowd, _ = align_ids(crowd_of(7), np.array(["007", "7"], object), "f")
    assert crowd.items.tolist() == ["7", "007"]


def test_ids_that_do_not_match_are_counted_and_shown():
    with pytest.raises(InputError, match=r"2 of the 3 annotated items: '01', '02'.*leading zeros"):
        align_ids(crowd_of("01", "02", "10"), np.array([1, 2, 10]), "f")
    with pytest.raises(InputError, match="1 id more than once: 'a'"):
        align_ids(crowd_of("a"), np.array(["a", "a"]), "f")


def test_an_item_with_neither_labels_nor_features_is_left_out():
    crowd, rows = align_ids(read_annotations([[0, 1], [-1, -1], [1, 1]]), np.array([2, 0]), "f")
    assert (crowd.items.tolist(), rows.tolist()) == ([0, 2], [1, 0])


@pytest.mark.parametrize(
    ("items", "rows", "note"),
    [
        (["2", "0"], [2, 0, 1], "row numbers, from 0"),
        (["3", "1", "2"], [2, 0, 1], "row numbers, from 1"),
        (["c", "a", "b"], [0, 1, 2], "first appear"),
        (["02", "00", "01"], [0, 1, 2], "first appear"),
    ],
)
def test_rows_without_ids_are_matched_by_number_or_by_order(items, rows, note):
    crowd, values = align_features(crowd_of(*items), read_features(VALUES))
    np.testing.assert_array_equal(values, VALUES[rows])
    assert note in crowd.notes[0]


def test_rows_without_ids_must_be_as_many_as_the_items():
    with pytest.raises(InputError, match=r"3 rows and no item ids.*2 items"):
        align_features(crowd_of("a", "b"), read_features(VALUES))


def test_numeric_ids_under_an_unknown_heading_are_not_used_as_a_feature():
    frame = pd.DataFrame({"nummer": np.arange(12)[::-1], "x": 0.5})
    with pytest.raises(InputError, match="'nummer' holds the item ids"):
        align_features(crowd_of(*range(12)), read_features(frame))
    assert read_features(frame, item="nummer").columns == ("x",)


def test_a_memory_mapped_file_is_not_copied(tmp_path):
    np.save(tmp_path / "features.npy", VALUES)
    features, crowd = read_features(tmp_path / "features.npy"), crowd_of(2, 0)
    joined, values = align_features(crowd, features)
    assert isinstance(values, np.memmap) and values is features.values
    assert joined.items.tolist() == [0, 1, 2]
    assert triples(joined) == triples(crowd)


def test_columns_are_matched_with_a_saved_model_by_name():
    shuffled = read_features(FRAME.assign(new=1.0).rename(columns={"x": "X"}).iloc[:, ::-1])
    np.testing.assert_array_equal(match_columns(shuffled, ["x", "z"]), VALUES)
    with pytest.raises(InputError, match=r"lacks 1 of the 2 columns.*'w'"):
        match_columns(shuffled, ["x", "w"])
    with pytest.raises(InputError, match="trained on 1 column"):
        match_columns(read_features(VALUES), ["x"])
