"""Columns, rows and files beside the labels, which look like votes, questions, times or people."""

import numpy as np
import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations, read_questions
from tests.readers.reading_back import advised

PEOPLE = ["kim", "lee", "max"]


def crowd(classes=("oak", "elm", "ash"), seed=0, team=""):
    rng = np.random.default_rng(seed)
    truth = rng.integers(len(classes), size=(90, 1))
    said = np.where(rng.random((90, 3)) < 0.75, truth, rng.integers(len(classes), size=(90, 3)))
    return pd.DataFrame(
        {
            "item": np.repeat([f"p{n}" for n in range(90)], 3),
            "annotator": [name + team for name in PEOPLE] * 90,
            "label": np.array(classes)[said.ravel()],
        }
    )


def drawn(values, size):
    return np.random.default_rng(9).choice(values, size)


def sizes(source, **flags):
    return {name: c.n_annotations for name, c in read_questions(source, **flags).items()}


def test_cells_like_votes_do_not_displace_the_annotators():
    pairs = drawn(["x/x", "y/y", "z/z", "x/y"], 90)
    long = crowd().rename(columns={"annotator": "user"}).assign(alleles=np.repeat(pairs, 3))
    wide, paired = (
        crowd(classes).pivot(index="item", columns="annotator", values="label").reset_index()
        for classes in (("oak", "elm"), ("a/a", "a/b", "b/b"))
    )
    for table in (long, wide.assign(alleles=pairs), wide.assign(score=pairs), paired):
        assert list(read_annotations(table).annotators) == PEOPLE


def test_votes_are_read_beside_their_majority_and_an_author():
    labels = crowd().groupby("item")["label"]
    table = pd.DataFrame({"Stimmen": labels.agg("/".join), "label": labels.first()}).reset_index()
    assert read_annotations(table.assign(user=drawn(PEOPLE, 90))).n_annotations == 270


@pytest.mark.parametrize("values", [range(8), ["Which tree?", "What tree is it?"]])
def test_a_heading_alone_does_not_make_questions(values):
    table = crowd().assign(question=drawn(values, 270))
    assert sizes(table) == {"label": 270}
    assert sizes(pd.concat([table, table[:4].assign(question="again")])) == {"label": 270}


def test_questions_with_annotators_of_their_own_are_told_apart():
    def both(column, classes):
        parts = {"kind": crowd(), "next": crowd(classes, seed=1, team="2")}
        return pd.concat(part.assign(**{column: name}) for name, part in parts.items())

    apart = {"kind": 270, "next": 270}
    assert sizes(both("vraag", ("old", "young"))) == apart
    assert sizes(both("question", ("oak", "elm", "ash"))) == apart
    doubtful = both("vraag", ("oak", "elm", "ash"))
    with pytest.raises(InputError, match="more than one way") as refusal:
        read_questions(doubtful)
    assert [sizes(doubtful, **f) for f in advised(refusal.value)] == [apart, {"label": 540}]


def test_columns_that_follow_from_the_label_are_no_questions():
    table = crowd(("oak", "elm", "fir", "yew"))
    assert sizes(table.assign(leafy=table["label"].isin(["oak", "elm"]))) == {"label": 270}
    table = crowd(("oak", "elm"))
    hit = table["label"] == table.groupby("item")["label"].transform("first")
    assert read_annotations(table.assign(hit=hit)).n_annotations == 270


@pytest.mark.parametrize(
    ("heading", "classes", "expected"),
    [
        ("category", ("old", "young"), {"label": 270, "category": 270}),
        ("label", ("old", "young"), {"a": 270, "b": 270}),
        ("category", ("Oak", "Elm", "Ash"), {"label": 540}),
    ],
)
def test_files_are_questions_if_their_classes_differ(save, heading, classes, expected):
    second = crowd(classes, team="2").rename(columns={"label": heading})
    paths = [save(t.to_csv(index=False), n) for t, n in ((crowd(), "a.csv"), (second, "b.csv"))]
    assert sizes(paths) == expected


def test_files_by_the_same_people_and_numbers_spelt_in_two_ways(save):
    def both(first, second):
        return sizes([save(t.to_csv(index=False), n) for t, n in ((first, "a"), (second, "b"))])

    assert both(crowd(), crowd(("old", "young"))) == {"a": 270, "b": 270}
    assert both(crowd((1, 2, 3)), crowd((1.0, 2.0, 3.0), team="2")) == {"label": 540}


def changed(**columns):
    """The label that counts where the first row says 'new' and the second 'old', and the notes."""
    rows = {"item": ["p", "p", "q"], "annotator": "kim", "label": ["new", "old", "other"]}
    read = read_annotations(pd.DataFrame(rows | columns))
    return read.classes[0], " ".join(read.notes)


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("2 APR 2023", "28 MAR 2023"),
        ("April 2, 2023", "March 28, 2023"),
        ("20230402", "20230328"),
        ("45018,25", "45013,5"),
        ("1680400000000000", "1680000000000000"),
        ("2023年4月2日 9:00", "2023年3月28日 9:00"),
        ("14:00:00", "9:30:00"),
    ],
)
def test_forms_of_time(new, old):
    label, notes = changed(time=[new, old, old])
    assert label == "new"
    assert "kept the latest" in notes


def test_only_the_time_of_the_answer_counts():
    seen, other = ["2023-04-02", "2023-03-28", "2023-03-28"], ["2020-01-01", "2020-01-01"]
    assert changed(created=[*other, "2020-01-02"], seen=seen)[0] == "new"
    assert changed(deadline=["2024-01-01", "2024-01-02", "2024-01-03"], seen=seen)[0] == "new"
    for columns in ({}, {"time": ["00:02:00", "00:01:00", "00:01:00"]}, {"date": "2023-04-02"}):
        label, notes = changed(**columns)
        assert label == "old"
        assert "kept the last row" in notes


def with_rows(table, name, statistic):
    rows = table.groupby("item")["label"].agg(statistic).reset_index().assign(annotator=name)
    return pd.concat([table, rows])


def majority(labels):
    return labels.mode()[0]


def test_a_computed_annotator_is_left_out_where_name_and_data_agree():
    for table, name, statistic in (
        (crowd((1, 2, 3, 4)), "gemiddelde", "mean"),
        (crowd(), "majority_vote", majority),
        (crowd(), "MV", majority),
    ):
        read = read_annotations(with_rows(table, name, statistic))
        assert list(read.annotators) == PEOPLE
        assert f"Left out the answers of '{name}'" in " ".join(read.notes)


def test_where_only_the_data_is_surprising_the_user_is_asked():
    table = with_rows(crowd(), "uitslag", majority)
    with pytest.raises(InputError) as refusal:
        read_annotations(table)
    assert [read_annotations(table, **f).n_annotators for f in advised(refusal.value)] == [3, 4]


def test_a_copier_a_very_good_annotator_and_one_called_gt_are_kept_without_a_word():
    truth = np.array(["oak", "elm", "ash"])[np.random.default_rng(0).integers(3, size=(90, 1))]
    expert = pd.DataFrame({"item": crowd()["item"][::3], "annotator": "ned", "label": truth[:, 0]})
    for table in (
        with_rows(crowd(), "ned", "first"),
        with_rows(crowd(("oak",)), "ned", "first"),
        pd.concat([crowd(), expert]),
        pd.concat([crowd(), expert.assign(annotator="GT", label=np.roll(truth[:, 0], 1))]),
    ):
        read = read_annotations(table)
        assert (read.n_annotators, read.notes) == (4, ())
