import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.annotations import read_annotations
from tests.readers.samples import WRITERS, long_frame, random_rows, triples, wide_frame

HEADER = "item,annotator,label\n"


def one_label_per_item(labels):
    return long_frame([(f"i{n}", "w", label) for n, label in enumerate(labels)])


@pytest.mark.parametrize("layout", WRITERS)
@pytest.mark.parametrize("seed", range(6))
def test_a_crowd_written_in_any_layout_reads_back(tmp_path, layout, seed):
    rows = random_rows(seed)
    WRITERS[layout](tmp_path / "no_extension", rows)
    crowd = read_annotations(tmp_path / "no_extension")
    assert triples(crowd) == sorted(rows)
    assert {names.dtype for names in (crowd.items, crowd.annotators, crowd.classes)} == {
        np.dtype("O")
    }


@pytest.mark.parametrize("seed", range(3))
def test_tables_in_memory_read_back(seed):
    rows = random_rows(seed)
    frame = long_frame(rows)
    for source in (
        frame,
        frame.astype("category"),
        frame.sample(frac=1, random_state=seed),
        frame.set_index(["item", "annotator"]),
        frame.to_dict("records"),
        frame.to_dict("list"),
        [frame[:5], frame[5:]],
        pa.table(frame),
        wide_frame(rows),
        wide_frame(rows).reset_index(),
        frame.pivot(index="item", columns="annotator"),
    ):
        assert triples(read_annotations(source)) == sorted(rows)


@pytest.mark.parametrize(
    "sample",
    [
        "wide.csv",
        "crowdkit_cr_line_ends.csv",
        "mturk_batch.csv",
        "toloka_assignments.tsv",
        "label_studio.json",
        "label_studio_one_project_each",
        "prodigy.jsonl",
    ],
)
def test_sample_exports_hold_the_expected_annotations(real_data, sample):
    def work_of_each_annotator(rows):
        names = {who for _, who, _ in rows}
        return sorted(sorted((i, label) for i, w, label in rows if w == who) for who in names)

    with (real_data / "exports/expected.csv").open() as file:
        expected = list(csv.reader(file))[1:]
    crowd = read_annotations(real_data / "exports" / sample)
    assert work_of_each_annotator(triples(crowd)) == work_of_each_annotator(expected)
    n_gold = 0 if crowd.gold is None else np.count_nonzero(crowd.gold >= 0)
    assert n_gold == (5 if "toloka" in sample else 0)


def test_items_keep_their_order_while_annotators_and_classes_are_sorted(save):
    crowd = read_annotations(save(HEADER + "7,10,10\n007,9,9\n7.0,b,x\n1e3,a,-2\n"))
    assert crowd.items.tolist() == ["7", "007", "7.0", "1e3"]
    assert crowd.annotators.tolist() == ["9", "10", "a", "b"]
    assert crowd.classes.tolist() == ["-2", "9", "10", "x"]
    assert crowd.notes == ()
    assert read_annotations(crowd) is crowd


def test_integers_in_memory_stay_integers_despite_gaps():
    frame = pd.DataFrame({"task": [5, 5, 2], "worker": [10, 9, 9], "label": [-1, None, 1]})
    assert triples(read_annotations(frame)) == [(2, 9, 1), (5, 10, -1)]
    wide = pd.DataFrame([[0, np.nan], [1, 2], [1, 1]])
    assert triples(read_annotations(wide))[:3] == [(0, 0, 0), (1, 0, 1), (1, 1, 2)]


def test_an_array_keeps_empty_rows_and_columns(tmp_path):
    answers = np.array([[3, -1, 1], [-1, -1, -1], [1, -1, -1]])
    np.save(tmp_path / "answers.npy", answers)
    for source in (
        answers,
        answers.tolist(),
        np.where(answers < 0, np.nan, answers),
        np.ma.masked_less(answers, 0),
        tmp_path / "answers.npy",
    ):
        crowd = read_annotations(source)
        assert triples(crowd) == [(0, 0, 3), (0, 2, 1), (2, 0, 1)]
        assert (crowd.n_items, crowd.n_annotators) == (3, 3)
    assert read_annotations(answers, missing=[]).classes.tolist() == [-1, 1, 3]
    assert read_annotations(answers, missing=[-1, 3]).classes.tolist() == [1]


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["Pop", "pop ", " POP", "Pop", "pop.", "ｐｏｐ"], "Pop"),
        (["Pop", "pop"], "pop"),
        (["hip  hop", "hip\u00a0hop"], "hip hop"),
        (["cafe\u0301", "café"], "café"),
        (["1.0", "1", "1,0", "+1", "1E+00", "1.000000000000000000e+00"], "1"),
        (["-1", "−1", "-1.0"], "-1"),
        (["2,5", "2.5", "2.5"], "2.5"),
        (["pop\0", "pop"], "pop"),
    ],
)
def test_spellings_merge_whatever_the_row_order_and_are_reported(spellings, name):
    for order in (spellings, spellings[::-1]):
        crowd = read_annotations(one_label_per_item(order))
        assert crowd.classes.tolist() == [name]
        assert "Merged" in crowd.notes[0]


def test_codes_that_only_look_like_equal_numbers_stay_apart():
    assert read_annotations(one_label_per_item(["1.1", "1.10", "01", "1"])).n_classes == 4


def test_exact_labels_keeps_case():
    crowd = read_annotations(one_label_per_item(["a", "A", "a|A"]), exact_labels=True)
    assert crowd.classes.tolist() == ["A", "a", "a|A"]


def test_in_a_long_table_placeholders_are_classes_until_named(save):
    path = save(HEADER + "a,w,NA\nb,w,-1\nc,w,None\nd,w,cat\ne,w,\n")
    crowd = read_annotations(path)
    assert crowd.classes.tolist() == ["-1", "NA", "None", "cat"]
    assert "--missing=NA" in " ".join(crowd.notes)
    assert "1 answer with an empty or missing label" in crowd.notes[0]
    assert read_annotations(path, missing=[-1, "na"]).classes.tolist() == ["None", "cat"]


def test_repeated_rows_count_once_and_the_last_answer_stands(save):
    crowd = read_annotations(save(HEADER + "a,w,x\na ,w,X\nb,w,x\nb,w,y\nb,w,\n"))
    assert triples(crowd) == [("a", "w", "x"), ("b", "w", "y")]
    notes = " ".join(crowd.notes)
    assert "1 item id" in notes and "1 repeated row" in notes and "1 repeated answer" in notes


def test_files_of_different_layouts_are_read_together(tmp_path):
    rows = random_rows(0)
    WRITERS["mturk"](tmp_path / "a.csv", rows[:30])
    WRITERS["prodigy"](tmp_path / "b.jsonl", rows[20:])
    for name in ("notes.md", ".DS_Store", "~$a.xlsx"):
        (tmp_path / name).write_text("not a table")
    assert triples(read_annotations([tmp_path / "a.csv", str(tmp_path / "b.jsonl")])) == sorted(
        rows
    )
    crowd = read_annotations(tmp_path)
    assert triples(crowd) == sorted(rows)
    assert "left out 1 file ('notes.md')" in crowd.notes[0]


def test_files_of_one_annotator_each_may_hold_the_texts_too(save, tmp_path):
    save("id,text,label\n1,hello,x\n", "ann.csv")
    save("id,text,label\n1,hello,y\n", "bob.csv")
    assert triples(read_annotations(tmp_path)) == [("1", "ann", "x"), ("1", "bob", "y")]


def test_a_truth_file_in_the_folder_does_not_become_an_annotator(save, tmp_path):
    save(HEADER + "a,w,x\n", "annotations.csv")
    save("item,label\na,x\n", "truth.csv")
    with pytest.raises(InputError, match=r"truth\.csv has no annotator column"):
        read_annotations(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "is empty"),
        ("[]", "is empty"),
        (HEADER + "a,w,\n", "holds no annotations"),
        (HEADER + "a,w,x\n\n,v,x\n", "row 4 has a label but no item"),
        (HEADER + "a,w,x\nb,,x\n", "row 3 has a label but no annotator"),
        (HEADER + "a,w,x\nb,w,x|y\n", "row 3.*Multi-label"),
        (HEADER + 'a,w,x\nb,w,y\nc,w,"y, x"\n', "row 4.*Multi-label"),
        (HEADER + "a,w,\"['x', 'y']\"\n", "row 2.*Multi-label"),
        (HEADER + "".join(f"{n},w,x\n{n},w,y\n" for n in range(12)), "Multi-label"),
        (HEADER + 'a,w,"[{""start"": 0, ""end"": 4}]"\n', "row 2.*Span"),
        ("item,annotator,label,start,end\na,w,PER,0,4\n", "Span"),
        ("item,worker,answer,choice\na,w,x,y\n", "'answer', 'choice'.*--label"),
        ("item,worker,colour,shape\na,w,x,y\n", "--label"),
        ("id,text,worker,label\n1,hi,v,x\n2,hi,w,x\n", "--item"),
        ("foo,bar,baz\na,v,x\na,w,x\nb,v,y\n", "--item, --annotator and --label"),
        ("i1,v,x\ni1,w,x\ni2,v,y\n", "no header"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(save, content, message):
    with pytest.raises(InputError, match=rf"file\.csv.*{message}"):
        read_annotations(save(content))


@pytest.mark.parametrize(
    "source", [None, 3, [], np.zeros(4), np.zeros((0, 3)), pd.DataFrame(), "gone"]
)
def test_unusable_sources_are_input_errors(source):
    with pytest.raises(InputError):
        read_annotations(source)


def test_columns_can_be_given_by_name_or_number(save):
    expected = [("i1", "v", "x"), ("i1", "w", "x"), ("i2", "v", "y")]
    body = "v,i1,x\nw,i1,x\nv,i2,y\n"
    named = save("Who,What,Which\n" + body)
    assert triples(read_annotations(named, item="what", annotator="Who", label="which")) == expected
    with pytest.raises(InputError, match=r"no column 'nope' \(--item\).*'Who'"):
        read_annotations(named, item="nope", annotator="Who")
    assert triples(read_annotations(save(body), item="2", annotator="1", label="3")) == expected


def test_a_row_number_is_not_taken_for_the_item(save):
    crowd = read_annotations(save("id,Image ID,user_id,Class\n1,a,v,x\n2,a,w,x\n"))
    assert crowd.items.tolist() == ["a"]


@pytest.mark.parametrize(
    "labels",
    [
        [f"comment{n}" for n in range(60_000)],
        [f"comment{n}" for n in range(200)],
        [f"this is what I think of item {n}" for n in range(30)],
    ],
    ids=["huge", "never repeated", "sentences"],
)
def test_free_text_is_refused_by_name(labels):
    with pytest.raises(InputError, match=r"free text.*--label"):
        read_annotations(one_label_per_item(labels))


def test_a_column_that_only_repeats_within_an_item_is_free_text():
    with pytest.raises(InputError, match=r"100 different labels for 100 items.*free text"):
        read_annotations(long_frame([(n // 3, n % 3, f"title {n // 3}") for n in range(300)]))


def test_many_classes_and_annotators_are_legitimate():
    n = np.arange(20_000)
    crowd = read_annotations(pd.DataFrame({"item": n, "annotator": n % 10_000, "label": n % 1000}))
    assert (crowd.n_annotators, crowd.n_classes) == (10_000, 1000)
    assert limits.MAX_ROWS > 10_000_000


@pytest.mark.parametrize(
    "limit",
    ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_CLASSES", "MAX_ANNOTATORS", "MAX_FILE_BYTES"],
)
def test_each_limit_is_enforced(save, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="the limit is 2"):
        read_annotations(save(HEADER + "a,u,x\na,v,y\na,w,z\n"))


def test_the_readers_leave_jax_alone_and_the_flags_need_no_array_library():
    script = """
import sys
import idnt_jax.commands.inspect
assert not {"numpy", "pandas", "pyarrow"} & set(sys.modules)
from idnt_jax.findings import agreement
from idnt_jax.readers import annotations
from idnt_jax.readers.items import features
from idnt_jax.readers.items import gold
from idnt_jax.readers.tables import spreadsheet
from idnt_jax.readers.items import texts
assert "jax" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
