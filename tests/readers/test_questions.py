"""Several questions, tags, and the fields that describe an item."""

import json

import numpy as np
import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations, read_questions
from idnt_jax.readers.items.features import align_features, read_features
from idnt_jax.readers.items.fields import item_texts
from idnt_jax.readers.items.gold import read_gold
from idnt_jax.readers.items.text_join import join_texts
from tests.readers.disguises import Sample
from tests.readers.reading_back import advised
from tests.readers.samples import label_studio_annotation, long_frame, prodigy_task, triples

TAGS = ["red", "round", "ripe fruit"]
CHOSEN = np.random.default_rng(0).random((15, 3, 3)) < 0.5
SETS = [
    (f"i{i}", f"w{w}", [tag for tag, on in zip(TAGS, CHOSEN[i, w], strict=True) if on])
    for i, w in np.ndindex(15, 3)
]


def expected(sets):
    return {t: sorted((i, w, str(t in own).lower()) for i, w, own in sets) for t in TAGS}


def read(source, **flags):
    return {name: triples(crowd) for name, crowd in read_questions(source, **flags).items()}


@pytest.mark.parametrize("join", ["|".join, "#".join, ", ".join, ";".join, "\n".join, json.dumps])
def test_each_tag_is_a_question_and_an_empty_answer_is_none_of_them(join):
    table = long_frame([(i, w, join(own)) for i, w, own in SETS])
    assert read(table) == expected(SETS)
    assert read(table, missing=[]) == expected([row for row in SETS if row[2]])
    assert triples(read_annotations(table, label="Ripe fruit")) == expected(SETS)["ripe fruit"]
    with pytest.raises(InputError, match=r"no column 'blue'.*'red', 'ripe fruit', 'round'"):
        read_annotations(table, label="blue")


def test_tags_in_rows_in_exports_and_with_any_joiner(save):
    assert read(long_frame([(i, w, "+".join(own)) for i, w, own in SETS]), tags="+") == expected(
        SETS
    )
    in_rows = long_frame([(i, w, tag) for i, w, own in SETS for tag in own])
    assert read(in_rows) == expected([row for row in SETS if row[2]])
    assert read(save([prodigy_task(i, w, "", accept=own) for i, w, own in SETS])) == expected(SETS)
    tasks = [
        {"data": {"url": i}, "annotations": [label_studio_annotation(w, "")]} for i, w, _ in SETS
    ]
    for task, (_, _, own) in zip(tasks, SETS, strict=True):
        task["annotations"][0]["result"][0]["value"]["choices"] = own
    assert read(save(tasks)) == expected(SETS)


def test_one_joined_answer_among_many_may_be_a_slip():
    table = long_frame([(n, "w", "x|y" if n == 0 else "xy"[n % 2]) for n in range(50)])
    with pytest.raises(InputError, match="row 0") as refusal:
        read_questions(table)
    found = [read_questions(table, **flags) for flags in advised(refusal.value)]
    assert [[c.n_classes for c in crowds.values()] for crowds in found] == [[2, 2], [3], [2]]


def test_a_question_is_chosen_by_name_and_tags_keep_theirs():
    tagged = long_frame([(i, w, "|".join(own)) for i, w, own in SETS]).assign(question="look")
    table = pd.concat([tagged, tagged.assign(question="size", label=["big", "small", "big"] * 15)])
    assert list(read(table)) == ["look: red", "look: ripe fruit", "look: round", "size"]
    assert read_annotations(table, label="size").classes.tolist() == ["big", "small"]
    assert len(read(table, label="look")) == 3
    with pytest.raises(InputError, match=r"several questions.*--label.*read_questions"):
        read_annotations(table)


def test_gold_may_name_its_question_in_three_ways():
    crowd = read_annotations(long_frame([(i, w, "|".join(own)) for i, w, own in SETS]), label="red")
    for table in (
        {
            "item": ["i0", "i0", "i1"],
            "question": ["red", "round", "Red"],
            "label": [True, False, False],
        },
        {"item": ["i0", "i1"], "round": ["false", "true"], "red": ["true", "false"]},
        {"item": ["i0", "i1", "i2"], "label": ["round|red", "[]", ""]},
        {"item": ["i0", "i1"], "label": ["TRUE", "FALSE"]},
    ):
        assert read_gold(pd.DataFrame(table), crowd)[1][:3].tolist() == [1, 0, -1]


def test_fields_are_the_columns_that_describe_an_item():
    rows = Sample(0, n_items=20).frame.drop(columns="question").rename(columns={"item": "image"})
    rows = rows.assign(caption="A tree in " + rows["image"], year=2020, status="approved")
    rows = rows.assign(seconds=range(len(rows)), team=rows["annotator"].str[-1])
    crowd = read_annotations(rows)
    assert list(crowd.fields) == ["image", "caption", "year"]
    assert item_texts(crowd) == [f"A tree in {item}" for item in crowd.items]
    assert crowd.take(np.array([3])).fields["image"].tolist() == [crowd.items[3]]
    sole = rows.drop(columns="team").drop_duplicates("image").assign(comment=["hard"] + [""] * 19)
    assert list(read_annotations(sole).fields) == ["image", "caption", "year"]


def test_a_wide_tables_fields_leave_out_what_goes_with_an_annotator():
    crowd = Sample(0, n_items=20)
    table = crowd.wide().reset_index(names="item").assign(title=[f"no. {n}" for n in range(20)])
    table[f"{crowd.people[0]} remark"] = [f"hm {n}" for n in range(20)]
    assert list(read_annotations(table).fields) == ["title"]


@pytest.mark.parametrize("counter", ["id", "", "Nr"])
def test_gold_features_and_texts_join_on_the_column_that_holds_the_ids(save, counter):
    rows = Sample(0, complete=True, n_items=30).frame.drop(columns="question")
    rows["item"] = rows["item"].factorize()[0] + 1
    crowd = read_annotations(save(rows.to_csv(index=False)))
    ids = np.random.default_rng(0).permutation(30) + 1
    start = pd.DataFrame({counter: range(1, 31), "sku_id": ids})

    votes = crowd.majority_vote()
    gold = start.rename(columns={"sku_id": "Ware"}).assign(gold=crowd.classes[votes[ids - 1]])
    assert read_gold(save(gold.to_csv(index=False)), crowd)[1].tolist() == votes.tolist()
    features = read_features(save(start.assign(half=ids / 2).to_csv(index=False)), crowd=crowd)
    assert align_features(crowd, features)[1].tolist() == [[n / 2] for n in range(1, 31)]
    texts = save(start.assign(text=[f"item {n}" for n in ids]).to_csv(index=False))
    assert join_texts(crowd, texts)[1] == [f"item {n}" for n in range(1, 31)]
