"""A few differing cells do not cost an item's column, and an annotation's column stays out."""

import numpy as np
import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations, read_questions
from idnt_jax.readers.items.text_join import join_texts

EDITS = {
    "case": str.capitalize,
    "letter": lambda text: text[1:],
    "addition": lambda text: f"{text}!",
    "all": lambda text: "???",
}


def rows_of(n_items, n_people=3):
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(n_items), n_people)
    said = np.where(rng.random(len(item)) < 0.8, item % 2, 1 - item % 2)
    return pd.DataFrame(
        {
            "item": [f"p{n}" for n in item],
            "annotator": ["kim", "lee", "max"][:n_people] * n_items,
            "label": np.array(["good", "bad"])[said],
            "text": [f"toaster number {n} burns" for n in item],
        }
    )


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(("n_items", "strays"), [(600, [0]), (600, range(0, 1800, 200)), (3, [0])])
def test_the_items_commonest_text_counts(save, edit, n_items, strays):
    rows = rows_of(n_items)
    expected = rows["text"][::3].tolist()
    rows.loc[strays, "text"] = rows["text"][strays].map(EDITS[edit])
    crowd = read_annotations(path := save(rows.to_csv(index=False)))
    assert crowd.fields["text"].tolist() == expected
    crowd, texts = join_texts(crowd, path)
    assert texts == expected
    assert f"commonest text for {len(strays)} differing row" in " ".join(crowd.notes)


def test_an_annotator_whose_tool_changes_every_text():
    rows = rows_of(600)
    expected = rows["text"][::3].tolist()
    rows.loc[::3, "text"] = rows["text"][::3].str.upper()
    assert read_annotations(rows).fields["text"].tolist() == expected


def test_of_two_rows_the_columns_usual_spelling_counts():
    rows = rows_of(5, 2).assign(shop=["Web"] + ["web"] * 9)
    assert read_annotations(rows).fields["shop"].tolist() == ["web"] * 5


@pytest.mark.parametrize("stray", ["kitchn", "garden"])
@pytest.mark.parametrize("n_items", [60, 300])
def test_a_stray_cell_does_not_make_a_question_of_a_field(stray, n_items):
    rows = rows_of(n_items).rename(columns={"label": "sentiment"})
    aisles = ["kitchen", "garden", "toys"] * (n_items // 3)
    (crowd,) = read_questions(rows.assign(aisle=[stray, *np.repeat(aisles, 3)[1:]])).values()
    assert list(crowd.classes) == ["bad", "good"] and crowd.fields["aisle"].tolist() == aisles


def test_a_question_on_which_annotators_agree_well_is_still_a_question():
    rows, row = rows_of(300).rename(columns={"label": "sentiment"}), np.arange(900)
    rows["aisle"] = np.array(["kitchen", "garden", "toys"])[(row // 3 + (row % 25 == 0)) % 3]
    assert list(read_questions(rows)) == ["sentiment", "aisle"]


def test_a_stray_cell_in_label_studios_csv_is_no_answer_and_no_new_item():
    rows = rows_of(20).rename(columns={"item": "id"}).assign(annotation_id=range(60), lead_time=1)
    expected = rows["text"][::3].tolist()
    rows.loc[0, "text"] = "Toaster number 0 burns"
    crowd = read_annotations(rows)
    assert crowd.items.tolist() == crowd.fields["text"].tolist() == expected


@pytest.mark.parametrize("n_items", [10, 600])
def test_columns_about_an_annotation_stay_out(n_items):
    rows, row = rows_of(n_items), np.arange(3 * n_items)
    rows = rows.assign(
        flagged=row == 4,
        weight=np.where(row % 100 == 7, 0.5, 1),
        wave=np.where(row % 7 == 2, "wave 2", "wave 1"),
        stamp=[f"2024-01-01 10:{n // 60:02}:{n % 60:02}" for n in row],
        second=(row // 3 + (row % 14 == 0)) % 2,
        why=np.where(row % 10 == 0, "hard to say", ""),
        status=np.where(row == 1, "Approved", "approved"),
    )
    assert list(read_annotations(rows, label="label").fields) == ["text"]


def test_texts_that_do_differ_are_refused():
    rows = rows_of(20)
    with pytest.raises(InputError, match="different texts"):
        join_texts(read_annotations(rows), rows.assign(text=[f"remark {n}" for n in range(60)]))
