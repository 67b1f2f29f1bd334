"""Tables whose headings mislead. The data chooses the reading, or the user is shown both."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers import limits, signs
from idnt_jax.readers.annotations import read_annotations, read_questions
from tests.readers.disguises import Sample, held
from tests.readers.reading_back import advised, read
from tests.readers.samples import triples

COLUMNS = ["item", "annotator", "label"]


@pytest.fixture
def crowd():
    crowd = Sample(3, complete=True, n_items=40)
    crowd.people = crowd.people[:3]
    crowd.frame = crowd.frame[crowd.frame["annotator"].isin(crowd.people)].reset_index(drop=True)
    return crowd


@pytest.fixture
def rows(crowd):
    return crowd.frame[COLUMNS]


def offered(source):
    """The result of each reading that the refusal offers."""
    with pytest.raises(InputError, match="more than one way") as refusal:
        read_questions(source)
    return [read(source, **flags) for flags in advised(refusal.value)]


def per_item(rows, values):
    return np.array(values)[rows["item"].factorize()[0] % len(values)]


def test_agreement_is_that_of_all_pairs_of_labels_for_an_item():
    item, label = np.random.default_rng(0).integers(0, (9, 3), (60, 2)).T
    pairs = [(a, b) for a in range(60) for b in range(a)]
    alike = np.mean([label[a] == label[b] for a, b in pairs if item[a] == item[b]])
    chance = np.mean([label[a] == label[b] for a, b in pairs])
    assert signs.agreement(item, label).kappa == pytest.approx((alike - chance) / (1 - chance))


@pytest.mark.parametrize("n_items", [40, 1200])
def test_the_data_overrules_weak_headings(n_items):
    crowd = Sample(3, n_items=n_items)
    rows = crowd.frame[COLUMNS].sample(frac=1, random_state=0)
    tables = [
        rows.rename(columns={"item": "photo"}).assign(example_id=range(len(rows))),
        rows.rename(columns={"label": "tree"}).assign(grade=crowd.rng.integers(5, size=len(rows))),
        rows.rename(columns={"label": "tree"}).assign(tag=per_item(rows, ["park", "street"])),
        rows.set_axis(["дерево", "кто", "вид"], axis=1).iloc[:, ::-1],
    ]
    for table in tables:
        assert read(table) == crowd.expected
        assert "going by the data" in read_annotations(table).notes[0]


def test_a_sure_heading_is_overruled_only_by_the_user(crowd, rows):
    table = rows.rename(columns={"label": "tree"}).assign(label=per_item(rows, ["old", "new"]))
    first, second = offered(table)
    assert first == crowd.expected and {row[2] for row in second[0]} == {"old", "new"}


def test_a_status_of_the_item_drops_nothing(crowd, rows):
    assert read(rows.assign(status=per_item(rows, ["shipped", "returned"]))) == crowd.expected
    dropped, kept = offered(rows.assign(status=per_item(rows, ["completed", "cancelled"])))
    assert kept == crowd.expected and len(dropped[0]) == len(rows) / 2
    marked = read_annotations(rows.assign(status=["rejected", "ok", "ok"] * 40))
    assert marked.n_annotators == 2 and "40 rejected answers" in marked.notes[0]


def test_a_start_and_an_end_may_describe_the_item_or_be_part_of_it(crowd, rows):
    assert read(rows.assign(start=0, end=per_item(rows, [5, 9]))) == crowd.expected
    stretches = rows.assign(item="tape", start=rows["item"].factorize()[0], end=99)
    with pytest.raises(InputError, match="Span") as refusal:
        read_annotations(stretches)
    assert read_annotations(stretches, **next(advised(refusal.value))).n_items == 40


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2025-05-09T23:00:00Z", "2025-05-09T19:30:00-05:00"),
        ("9.5.2025 9:00", "9.5.2025 10:00"),
        ("30/04/2025 10:00", "01/05/2025 09:00"),
        ("12/31/2024 11:00 AM", "12/31/2024 1:00 PM"),
        ("Fri May 09 23:00:00 PDT 2025", "Mon May 12 08:00:00 PDT 2025"),
        ("1746831600", "1746831601"),
    ],
)
def test_the_later_time_wins_wherever_its_row_is(earlier, later):
    rows = [("a", "u", "new", later), ("b", "u", "x", earlier), ("a", "u", "old", earlier)]
    for order in (rows, rows[::-1]):
        crowd = read_annotations(pd.DataFrame(order, columns=[*COLUMNS, "saved at"]))
        assert triples(crowd) == [("a", "u", "new"), ("b", "u", "x")]


def test_a_flag_of_test_questions_is_not_gold(rows):
    rows = rows.assign(label=(rows["label"] == rows["label"][0]).astype(str))
    assert read_annotations(rows.assign(golden=per_item(rows, ["true", "false"]))).gold is None
    truth = rows.groupby("item")["label"].transform(lambda labels: labels.mode()[0])
    assert (read_annotations(rows.assign(golden=truth)).gold >= 0).all()


def test_two_columns_together_may_be_the_item(rows):
    number = rows["item"].factorize()[0]
    table = rows.assign(item=(number % 2).astype(str), search=number // 2)
    assert [read(table, item="item,search")[0]] == offered(table)[1]


def test_authors_are_not_annotators_and_a_truth_file_is_not_one_either(crowd, rows, tmp_path):
    rows = rows.assign(user=per_item(rows, ["poet", "critic", "fan"]))
    for who, own in rows.groupby("annotator"):
        own.drop(columns="annotator").to_csv(tmp_path / f"{who}.csv", index=False)
    own.drop(columns="annotator").to_csv(tmp_path / "gold.csv", index=False)
    assert read(tmp_path) == crowd.expected
    assert read_annotations(tmp_path, annotator=":file").n_annotators == 4


def test_a_file_may_be_a_question_or_an_annotator(tmp_path):
    crowd = Sample(0, complete=True, questions=("shape", "use"), n_items=60)
    crowd.frame["label"] = crowd.frame.groupby("question")["label"].transform(
        lambda labels: (labels.factorize()[0] % 2).astype(str)
    )
    for by, across in (("question", "annotator"), ("annotator", "question")):
        (tmp_path / by).mkdir()
        for name, own in crowd.frame.groupby(by):
            own.pivot(index="item", columns=across, values="label").to_csv(
                tmp_path / by / f"{name}.csv"
            )
        assert read(tmp_path / by) == crowd.expected


def test_two_people_headed_like_a_long_table(crowd):
    table = crowd.wide().iloc[:, :2].set_axis(["coder", "expert"], axis=1).reset_index(names="id")
    assert read_annotations(table).annotators.tolist() == ["coder", "expert"]


def test_a_final_decision_is_no_annotator(crowd):
    table = crowd.wide().rename_axis("item")
    final = table.mode(axis=1)[0]
    assert read(table.assign(**{"resolved label": final})) == crowd.expected
    without, with_it = offered(table.assign(besluit=final))
    assert without == crowd.expected and len(with_it[0]) == 160


def test_columns_that_answer_different_questions_are_not_pooled():
    crowd = Sample(0, complete=True, questions=("shape", "use"), n_items=80)
    first, second = (crowd.wide(question).iloc[:, :3] for question in ("shape", "use"))
    table = pd.concat([first.set_axis([*"abc"], axis=1), second.set_axis([*"xyz"], axis=1)], axis=1)
    assert [len(found[0]) for found in offered(table.rename_axis("item"))] == [240, 240, 480]


def test_headings_in_two_rows_are_questions_and_annotators(tmp_path):
    crowd = Sample(0, questions=("shape", "use"))
    table = pd.concat({question: crowd.wide(question) for question in ("shape", "use")}, axis=1)
    table.to_csv(tmp_path / "a.csv")
    assert read(table) == read(tmp_path / "a.csv") == crowd.expected


def test_names_in_two_parts_may_all_be_annotators():
    crowd = Sample(0, complete=True, n_items=80)
    names = ["north_a", "north_b", "south_a", "south_b"]
    table = crowd.wide().iloc[:, :4].set_axis(names, axis=1).rename_axis("item")
    assert read_annotations(table).annotators.tolist() == names


@pytest.mark.parametrize("form", ["counts", "shares", "uneven", "blank zeros", "with total"])
def test_counts_of_votes_are_refused_with_the_reason(form):
    rows = Sample(0, complete=form != "uneven", n_items=40).frame
    rows = rows.sample(frac=0.8, random_state=0) if form == "uneven" else rows
    table = pd.crosstab(rows["item"], rows["label"].radd("class "))
    table = {
        "shares": table.div(table.sum(axis=1), axis=0).round(2),
        "blank zeros": table.mask(table == 0),
        "with total": table.assign(n=table.sum(axis=1)),
    }.get(form, table)
    with pytest.raises(InputError, match=r"counts or shares of votes.*who gave which label"):
        read_annotations(table)


def test_answers_by_annotator_beside_their_shares(crowd, save):
    records = [
        {
            "id": item,
            "by": dict(zip(own["annotator"], own["label"], strict=True)),
            "top": own["label"].iloc[0],
        }
        | {"share": own["label"].value_counts(normalize=True).to_dict()}
        for item, own in crowd.frame.groupby("item")
    ]
    expected = held(crowd.frame.assign(annotator="by." + crowd.frame["annotator"]))
    assert read(save(records)) == read(save(pd.DataFrame(records).to_csv(index=False))) == expected


def test_lists_of_unequal_length_name_the_row(save):
    rows = "".join(f"{n};x,x,y;a,b,c\n" for n in range(12))
    with pytest.raises(InputError, match=r"row 14.*3 votes and 2 annotators"):
        read_annotations(save(f"id;votes;raters\n{rows}z;y,y,y;a,b\n"))


def test_json_may_begin_with_unlabelled_items(save):
    items = [{"id": n, "work": []} for n in range(150)]
    items.append({"id": "http://a//b", "work": [{"rater": "u", "label": "x"}]})
    text = "// exported\n" + json.dumps(items, indent=1).replace("[\n", "[ // items\n", 1)
    assert triples(read_annotations(save(items))) == [("http://a//b", "u", "x")]
    with pytest.raises(InputError, match=r"line 1.*not valid JSON"):
        read_annotations(save(text))


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_zip_is_read_in_memory_within_one_limit(save, tmp_path, monkeypatch):
    table = "item,label\n" + "a,x\n" * 200
    path = save(zipped({"/abs/u.csv": table, "/abs/v.csv": table, "/abs/logo.png": ""}), "in/a.zip")
    crowd = read_annotations(path)
    assert crowd.annotators.tolist() == ["u", "v"] and "logo.png" in crowd.notes[0]
    assert [found.name for found in tmp_path.rglob("*")] == ["in", "a.zip"]
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1500)
    for content in (path.read_bytes(), zipped({"inner.zip": path.read_bytes()})):
        with pytest.raises(InputError, match="when unpacked, and the limit is 1,500"):
            read_annotations(save(content))


def test_minus_one_is_a_class_beside_other_negative_numbers():
    ratings = np.random.default_rng(0).integers(-2, 3, (200, 4))
    for array in (ratings, ratings.astype(float), ratings.astype(str)):
        assert read_annotations(array).n_annotations == 800
    crowd = read_annotations(np.where(ratings == -2, np.nan, ratings))
    assert crowd.classes.tolist() == [0, 1, 2] and "-1 as no answer" in crowd.notes[0]
    assert "-1" not in " ".join(read_annotations(ratings.clip(-1)).notes)


def test_an_array_of_raters_by_items_gets_a_warning_and_stays_as_it_is():
    votes = Sample(0, complete=True, n_items=100).wide().to_numpy()[:, :3]
    with pytest.warns(UserWarning, match="3 items by 100 annotators.*transpose"):
        assert read_annotations(votes.T).n_items == 3
    assert read_annotations(votes).notes == ()
