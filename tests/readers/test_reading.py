"""A Reading is shown, saved, edited and used again, and there is always a way on."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from idnt_jax.cli import main
from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations, read_like, read_questions
from idnt_jax.readers.reading import from_json, to_json
from tests.readers import disguises
from tests.readers.reading_back import advised, read
from tests.readers.samples import WRITERS, label_studio_tasks, random_rows, triples


@pytest.fixture
def rows():
    frame = disguises.Sample(3, complete=True, n_items=30).frame
    return frame[["item", "annotator", "label"]]


def expected(rows):
    return sorted(rows.itertuples(index=False, name=None))


def saved(crowd, save, **changes):
    document = json.loads(crowd.reading)
    document["tables"][0] |= changes
    return save(document, "readings/reading.json")


@pytest.mark.parametrize("layout", WRITERS)
def test_a_saved_reading_reads_every_layout_the_same(tmp_path, save, layout):
    WRITERS[layout](path := tmp_path / "labels", rows := random_rows(1))
    crowd = read_annotations(path)
    assert to_json(from_json(crowd.reading, "")) == crowd.reading
    assert triples(read_annotations(path, reading=saved(crowd, save))) == sorted(rows)


def test_an_edited_reading_is_applied_as_it_stands(rows, save):
    crowd = read_annotations(table := rows.assign(other="x"))
    path = saved(crowd, save, label=["other"], not_annotators={"ines": "on leave"})
    edited = read_annotations(table, reading=path)
    assert edited.classes.tolist() == ["x"] and "ines" not in edited.annotators


@pytest.mark.parametrize(
    "changes",
    [
        *({"label": ["gone"]}, {"label": []}, {"item": []}, {"item": "item"}, {"colour": 1}),
        *({"format": "round"}, {"trim": {"item": "("}}, {"dates": "soon"}, {"opened": ["gone"]}),
        *({"stacked": {"label": {}}}, {"stacked": {"label": {"a": "gone"}}}, {"header_row": -2}),
        *({"ticked": {"label": {}}}, {"split": {"gone": ","}}, {"sides": {"item": "gone"}}),
        {"flags": {"ignore": 3}},
    ],
    ids=str,
)
def test_a_faulty_reading_is_an_input_error(rows, save, changes):
    path = save(rows.to_csv(index=False))
    with pytest.raises(InputError):
        read_annotations(path, reading=saved(read_annotations(path), save, **changes))


def test_one_schema_is_read_in_one_way(rows):
    rows = rows.rename(columns={"label": "category"})
    random = np.random.default_rng(0).choice(["y", "n"], len(rows))
    first, later = rows.assign(odd=random), rows.assign(odd=np.roll(rows["category"], 7))
    assert list(read_questions(later)) == ["category", "odd"]
    (earlier,) = read_questions(first).values()
    assert list(read_like(later, earlier.reading)) == ["category"]
    assert list(read_like(later, earlier.reading, label="odd")) == ["odd"]
    assert len(read_like(later.assign(more=1), earlier.reading)) == 2


def test_the_commands_show_save_and_reuse_a_reading(rows, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows.assign(shop="web", second=np.roll(rows["label"], 7)).to_csv("a.csv", index=False)
    flags = ["--label", "second", "--ignore", "shop"]
    assert main(["inspect", "a.csv", *flags, "--save-reading", "mine.json"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "label second" in shown and "left out: --ignore shop" in shown
    assert main(["inspect", "a.csv", "--save-reading", "mine.json"]) == 1
    assert main(["correct", "a.csv", "--reading", "mine.json", "--out", "run"]) == 0
    assert main(["correct", "a.csv", "--model", "run", "--out", "next"]) == 0
    assert main(["correct", "a.csv", "--out", "run", "--overwrite"]) == 0
    for run in ("run", "next"):
        (reading,) = from_json((tmp_path / run / "reading.json").read_text(), run)
        assert reading.label == ("second",)


def test_flags_name_what_a_person_can_point_at(rows, save):
    work = [{"who": who, "said": {"class": label}} for _, who, label in rows.to_numpy()]
    deep = [
        {"a": {"b": [{"k": item, "c": [own]}]}}
        for item, own in zip(rows["item"], work, strict=True)
    ]
    flags = {"item": "a.b.k", "annotator": "a.b.c.who", "label": "said.class"}
    assert read(save(deep), **flags) == read(save(deep)) == [expected(rows)]
    boxes = rows.drop(columns="label").join(pd.get_dummies(rows["label"], dtype=int))
    assert read(boxes, label=",".join(boxes.columns[2:])) == read(boxes) == [expected(rows)]
    slots = rows.assign(n=rows.groupby("annotator").cumcount()).pivot(
        index="annotator", columns="n"
    )
    slots.columns = [f"{'pq'[name == 'label']}{n}" for name, n in slots.columns]
    assert read(slots, item="p*", label="q*") == [expected(rows)]


@pytest.mark.parametrize(
    "flag", ["item", "annotator", "label", "question", "status", "sides", "ignore"]
)
@pytest.mark.parametrize("value", [":file", ":row", "0", "9", "*", ",", "item,label"])
def test_no_flag_ends_in_another_error_than_ours(rows, flag, value):
    for table in (rows[:35], rows[:35].pivot(index="item", columns="annotator", values="label")):
        try:
            assert read_questions(table, **{flag: value})
        except InputError as error:
            assert all(read_questions(table, **{flag: value} | own) for own in advised(error))


def test_each_offer_has_its_counts(rows):
    with pytest.raises(InputError, match=r"\(210 annotations of 30 items by 7 annotators, in \d "):
        read_annotations(rows.rename(columns={"label": "tree"}).assign(label="old"))


def test_every_table_in_a_folder_or_a_zip_is_read_or_named(rows, save, tmp_path):
    first, second = (part.to_csv(index=False) for part in (rows[:70], rows[70:]))
    save(first, "in/a.csv"), save(second, "in/late/more/a.csv"), save("x\n1\n", "in/old/b.csv")
    crowd = read_annotations(tmp_path / "in")
    assert triples(crowd) == expected(rows) and "b.csv" in " ".join(crowd.notes)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive, pytest.warns(match="Duplicate"):
        archive.writestr("a.csv", first), archive.writestr("a.csv", second)
    assert read(tmp_path / "a.zip") == [expected(rows)]
    save("item,text\na,b\n", "in/texts.csv")
    with pytest.raises(InputError) as refusal:
        read_annotations(tmp_path / "in")
    assert read(tmp_path / "in", **list(advised(refusal.value))[-1]) == [expected(rows)]


def test_day_and_month_are_asked_for_only_where_they_decide():
    table = pd.DataFrame({"item": "a", "annotator": "u", "label": ["x", "y"]})
    assert read(table.assign(date=["01/03/2025", "01/02/2025"])) == [[("a", "u", "x")]]
    with pytest.raises(InputError) as refusal:
        read_annotations(table := table.assign(date=["01/02/2025", "02/01/2025"]))
    assert [read(table, **flags)[0][0][2] for flags in advised(refusal.value)] == ["x", "y"]


def test_a_second_round_in_label_studio_joins_the_first(save):
    tasks = label_studio_tasks([("a", "u", "x"), ("b", "u", "y")])
    (again,) = label_studio_tasks([("a", "v", "y")])
    again["data"]["idnt_item"] = "a"
    assert read(save([*tasks, again])) == [[("a", "u", "x"), ("a", "v", "y"), ("b", "u", "y")]]


def test_argillas_rankings_are_left_out(save):
    def record(item):
        ranks = [
            {"user_id": who, "value": list(order)} for who, order in (("u", "ab"), ("v", "ba"))
        ]
        responses = {"order": ranks, "kind": [{"user_id": "u", "value": item}]}
        return {"id": item, "fields": {"text": item}, "responses": responses}

    crowd = read_annotations(save([record("p"), record("q")]))
    assert crowd.classes.tolist() == ["p", "q"] and "'order'" in crowd.notes[0]


def test_the_shared_cases_read_as_expected(real_data):
    def counts(rows):
        return len(rows), sorted(pd.Series([row[0] for row in rows]).value_counts())

    for case in pd.read_csv(real_data / "cases/cases.csv").itertuples():
        if case.kind == "annotations" and case.need in ("read", "questions"):
            (path,) = (real_data / "cases" / case.name).glob("input*")
            found = [row for crowd in read_questions(path).values() for row in triples(crowd)]
            wanted = pd.read_csv(path.with_name("expected.csv"), dtype=str).to_numpy()
            assert counts(found) == counts(wanted), case.name
