"""Columns, rows and answers that look like something else are neither lost nor taken for it."""

import json

import numpy as np
import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations, read_questions
from tests.readers.reading_back import advised

PEOPLE = ["ines", "kofi", "lena", "omar"]


def votes(classes=("oak", "elm", "fir"), people=PEOPLE, n_items=60):
    rng, shape = np.random.default_rng(0), (n_items, len(people))
    truth, guess = rng.choice(classes, (n_items, 1)), rng.choice(classes, shape)
    index = pd.Index([f"p{n}" for n in range(n_items)], name="item")
    return pd.DataFrame(np.where(rng.random(shape) < 0.7, truth, guess), index, people)


def offered(source):
    with pytest.raises(InputError, match="more than one way") as refusal:
        read_questions(source)
    return [read_questions(source, **flags) for flags in advised(refusal.value)]


def sizes(crowds):
    return {name: crowd.n_items for name, crowd in crowds.items()}


def hits(*answers):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"HITId": np.arange(30) // 3, "WorkerId": PEOPLE[:3] * 10})
    inputs = {f"Input.clip{n}": table["HITId"].astype(str) + f"-{n}.wav" for n in (1, 2)}
    return table.assign(**inputs, **{f"Answer.{a}": rng.choice([*"xy"], 30) for a in answers})


def test_an_answer_without_a_number_is_about_the_whole_hit():
    table = hits("noise1", "noise2", "better", "comment").assign(
        **{"Answer.age": [20, 31, 44] * 10}
    )
    crowds = read_questions(table)
    assert sizes(crowds) == {"noise": 20, "better": 10}
    assert "'comment', 'age'" in " ".join(crowds["noise"].notes)
    assert sizes(read_questions(table, item="clip")) == sizes(crowds)
    assert [read_annotations(table, label=name).n_items for name in crowds] == [20, 10]


def test_two_bare_answers_may_be_about_a_pair_or_about_one_item_each():
    table = hits("Q1", "Q2")
    assert list(map(sizes, offered(table))) == [{"Q1": 10, "Q2": 10}, {"Q": 20}]
    table.loc[27:, ["Input.clip2", "Answer.Q2"]] = ""
    assert read_annotations(table).n_items == 19


@pytest.mark.parametrize(
    "people", [["Media Desk", "News Desk", "Sports Desk"], ["Jo Mean", "Al Mode", "ines", "kofi"]]
)
def test_a_name_that_sounds_like_a_summary_needs_the_data_to_say_so(people):
    table = votes(people=people)
    assert read_annotations(table).annotators.tolist() == sorted(people)
    table = votes().assign(**{"final call of the panel": lambda t: t.mode(axis=1)[0]})
    assert read_annotations(table).annotators.tolist() == PEOPLE


@pytest.mark.parametrize(
    ("name", "cells", "is_item"),
    [
        ("p60", [2.5, 3.5, 2.5, 1], True),
        ("spare", [2.5, 4.5, 1.5, 1], True),
        ("warm-up", [9, 9, 9, 9], True),
        ("media", [1, 5, 5, 5], True),
        ("keskiarvo", lambda table: table.mean().round(2), False),
        ("yhteensä", lambda table: table.sum(), False),
        ("median", lambda table: table.median(), False),
        ("yksimielisyys", [0.71, 0.64, 0.8, 0.77], False),
    ],
)
def test_a_last_row_is_left_out_only_if_it_sums_up_the_others(save, name, cells, is_item):
    table = votes([1, 2, 3, 4, 5])
    last = ",".join(map(str, [name, *(cells(table) if callable(cells) else cells)]))
    assert read_annotations(save(f"{table.to_csv()}{last}\n")).n_items == 60 + is_item


def test_a_column_filled_only_on_disagreements_may_be_an_adjudicator():
    table = votes(people=PEOPLE[:3])
    table["lena"] = table["lena"].mask(table["ines"] == table["kofi"])
    assert [found["label"].n_annotators for found in offered(table)] == [2, 3]
    assert read_annotations(table.rename(columns={"lena": "resolved by Lena"})).n_annotators == 2
    assert read_annotations(table.set_axis(["r1", "r2", "r3"], axis=1)).n_annotators == 3


def test_a_stray_space_or_an_empty_cell_does_not_lose_a_field():
    rows = votes().melt(ignore_index=False, var_name="annotator", value_name="label").reset_index()
    rows = rows.assign(title="On " + rows["item"], height=rows.index % 60 / 2, Notiz="")
    rows.loc[61, "title"] += " "
    rows.loc[2, ["title", "height"]] = "", np.nan
    rows.loc[[5, 70], "Notiz"] = "unsure"
    fields = read_annotations(rows).fields
    assert fields.to_dict("list") == {
        "title": [f"On p{n}" for n in range(60)],
        "height": [n / 2 for n in range(60)],
    }


def test_one_list_of_two_among_many_may_be_a_slip():
    labels = [json.dumps(["x", "y"] if n == 0 else ["xy"[n % 2]]) for n in range(50)]
    found = offered(pd.DataFrame({"item": range(50), "annotator": "w", "label": labels}))
    assert list(map(sizes, found)) == [{"x": 50, "y": 50}, {"label": 49}]


def test_a_tag_that_looks_like_no_answer_gets_a_hint():
    table = pd.DataFrame({"item": range(4), "annotator": "w", "label": ["x|y", "x", "y", "N/A"]})
    assert "--missing=N/A" in " ".join(read_questions(table)["x"].notes)
    assert sizes(read_questions(table, missing="N/A")) == {"x": 3, "y": 3}


@pytest.mark.parametrize(
    ("heading", "answer", "n_items", "note"),
    [
        ("I consent to this study", "yes", 12, "left out"),
        ("Pick the colour of the sky", "blue", 12, "left out"),
        ("p99", "blue", 13, "kept 1 item"),
    ],
)
def test_a_surveys_checks_are_not_items(heading, answer, n_items, note):
    table = votes(["yes", "no"], n_items=12).T.reset_index(names="respondent")
    table.insert(5, heading, answer)
    crowd = read_annotations(table, format="survey")
    assert crowd.n_items == n_items
    assert any(note in own and heading in own for own in crowd.notes)
