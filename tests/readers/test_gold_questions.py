import pandas as pd
import pytest

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations, read_questions
from idnt_jax.readers.items.gold import read_gold
from idnt_jax.run.questions import by_question

ROWS = pd.DataFrame(
    [(f"i{i}", f"w{w}") for i in range(12) for w in range(3)], columns=["item", "annotator"]
)
FIRST, SECOND = ["no"] * 18 + ["yes"] * 18, (["yes"] * 3 + ["no"] * 3) * 6


def tagged(a="round", b="text"):
    return ROWS.assign(label=[a] * 12 + [f"{a}|{b}"] * 12 + [b] * 12)


def gold(crowd, **columns):
    table = pd.DataFrame({"item": ["i0", "i1", "i2"]} | columns)
    return read_gold(table, crowd)[1][:3].tolist()


@pytest.mark.parametrize("heading", ["label", "round"])
@pytest.mark.parametrize("cells", [[1, 0, None], ["Yes", "no", "?"], ["true", "N", ""]])
def test_a_tag_takes_yes_and_no_in_any_usual_spelling(heading, cells):
    assert gold(read_annotations(tagged(), label="round"), **{heading: cells}) == [1, 0, -1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["true", "ture", "false"], "'ture' is neither"),
        (["round", "text|ruond", "[]"], "ruond' is neither"),
        (["true", "text", "false"], "'text' is a tag, but"),
    ],
)
def test_a_slip_in_a_tags_gold_is_refused_with_its_row(cells, message):
    with pytest.raises(InputError, match=f"row .*{message}"):
        gold(read_annotations(tagged(), label="round"), label=cells)


def test_one_and_zero_are_refused_where_they_are_also_tags():
    crowd = read_questions(tagged("0", "1"), tags="|")["1"]
    with pytest.raises(InputError, match="may be a tag"):
        gold(crowd, label=["1", "0", "1"])
    assert gold(crowd, label=['["1"]', '["0"]', "?"]) == [1, 0, -1]


def test_a_column_chosen_by_name_gets_its_own_gold():
    crowd = read_annotations(ROWS.assign(sentiment=FIRST, spam=SECOND), label="spam")
    assert gold(crowd, sentiment=["no"] * 3, spam=["yes", "no", "yes"]) == [1, 0, 1]
    assert gold(crowd, question=["spam", "sentiment", "spam"], label="yes") == [1, -1, 1]
    with pytest.raises(InputError, match="for the question 'spam'"):
        gold(crowd, question="sentiment", label="yes")


@pytest.mark.parametrize("name", ["answer", "spam"])
def test_naming_the_only_column_of_labels_leaves_plain_gold_as_it_is(name):
    crowd = read_annotations(ROWS.assign(**{name: FIRST}), label=name)
    assert gold(crowd, truth="yes", **{name: "no"}) == [1, 1, 1]
    assert gold(crowd, question=["Who?", "Why?", "When?"], label="yes") == [1, 1, 1]


def test_an_audits_headings_name_no_question(tmp_path):
    both = [ROWS.assign(question=q, answer=a) for q, a in (("label", FIRST), ("round", SECOND))]
    audit = pd.DataFrame({"item": ["i0", "i1"], "label": ["yes", "no"], "text": ["A", "B"]})
    (tmp_path / "round").mkdir()
    audit.to_csv(path := tmp_path / "round/audit.csv", index=False)
    for crowds in (read_questions(pd.concat(both)), read_questions(tagged())):
        assert by_question(path, crowds) == {"round": [path]}
        with pytest.raises(InputError, match="does not say which question"):
            by_question(audit, crowds)
    assert read_gold(audit, crowds["text"])[1][:2].tolist() == [1, 0]
