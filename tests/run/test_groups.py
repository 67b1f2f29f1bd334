"""`by`: each annotator is good in one of two languages, and there are no features."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.cli import main
from tests.crowds import NAMES, answers_of, thinned

LANGUAGES = np.array(["French", "German"])


def batch(seed, n=900, swapped=False):
    random = np.random.default_rng(seed)
    truth, language = random.integers(3, size=n), random.integers(2, size=n)
    fluent = (language[:, None] == np.arange(6) % 2) != swapped
    answers = thinned(random, answers_of(random, truth, np.where(fluent, 0.95, 0.5), 3), 3)
    item, who = np.nonzero(answers >= 0)
    columns = {
        "item": [f"b{seed}-{own:03}" for own in item],
        "annotator": [f"w{own}" for own in who],
        "label": NAMES[answers[item, who]],
        "language": LANGUAGES[language[item]],
    }
    return pd.DataFrame(columns), NAMES[truth]


TABLE, TRUTH = batch(0)
BY_ITEM = TABLE.groupby("item").language.first()


@cache
def fitted():
    return idnt.fit(TABLE, by="language", budget=100)


def is_fluent(table, language):
    return language.to_numpy() == LANGUAGES[table.annotator.str[1].astype(int) % 2]


def test_the_labels_gain_and_the_table_says_who_is_good_where():
    result = fitted()
    assert (result.labels.label == TRUTH).mean() > (
        idnt.fit(TABLE).labels.label == TRUTH
    ).mean() + 0.03
    table = result.annotators_by_group
    true = np.where(is_fluent(table, table.group), 0.95, 0.5)
    assert table.n_annotations.sum() == len(TABLE)
    np.testing.assert_allclose(table.accuracy, true, atol=0.08)
    assert len(result.summary["depend_on_the_item"]) == 6
    tau = result.transition(by=["German", "French"], annotators="w1")
    np.testing.assert_allclose(np.einsum("nrkk->n", tau) / 3, [0.95, 0.5], atol=0.08)


def test_after_an_audit_the_intervals_hold_the_true_accuracies():
    gold = pd.Series(TRUTH, BY_ITEM.index).sample(100, random_state=0)
    table = idnt.fit(TABLE, by="language", gold=gold).annotators_by_group
    true = np.where(is_fluent(table, table.group), 0.95, 0.5)
    assert ((table.accuracy_low < true) & (true < table.accuracy_high)).mean() > 0.8
    assert (table.accuracy_high - table.accuracy_low).max() < 0.2


@pytest.mark.parametrize("name", ["review", "orders"])
def test_an_item_goes_to_whoever_is_good_at_its_kind(name):
    asked = getattr(fitted(), name).head(100)
    fluent_so_far = pd.Series(is_fluent(TABLE, TABLE.language)).groupby(TABLE.item).sum()
    asked = asked[(fluent_so_far[asked.item] < 3).to_numpy()].drop_duplicates("item")
    assert len(asked) > 50 and is_fluent(asked, BY_ITEM[asked.item]).all()


def test_a_saved_run_keeps_its_groups_and_uses_them_on_a_batch_until_they_go_stale(tmp_path):
    fitted().save(tmp_path / "run")
    result = idnt.load(tmp_path / "run")
    for name in ("annotators_by_group", "review", "orders"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(fitted(), name))
    later, truth = batch(1, 400)
    later.loc[later.annotator == "w5", "annotator"] = "newcomer"
    with_field, without = (result.correct(own) for own in (later, later.iloc[:, :3]))
    assert (with_field.labels.label == truth).mean() > (without.labels.label == truth).mean() + 0.02
    assert "w0" in with_field.summary["depend_on_the_item"]
    assert "newcomer" not in with_field.summary["depend_on_the_item"]
    respelt = result.correct(later.assign(language=later.language.str.upper()))
    pd.testing.assert_frame_equal(respelt.labels, with_field.labels)
    few = result.correct(later.head(9).assign(language=np.repeat(["german", "French", "Thai"], 3)))
    assert "knows nothing of the 'language' 'Thai'" in repr(few)
    known = without.transition(annotators=["w0", "w1"], by="german")
    np.testing.assert_array_equal(known, result.transition(by="German")[:, :2])
    assert with_field.summary["method_facts"]["instance_weight"] > 0.5
    assert "has no field 'language'" in repr(without)
    assert result.correct(batch(2, 400, swapped=True)[0]).summary["depend_on_the_item"] == []


def test_the_command_writes_the_table_and_an_overwrite_without_groups_drops_it(tmp_path):
    TABLE.to_csv(tmp_path / "crowd.csv", index=False)
    command = ["correct", str(tmp_path / "crowd.csv"), "--out", str(tmp_path / "run")]
    assert main([*command, "--by", "Language"]) == 0
    written = pd.read_csv(tmp_path / "run/annotators_by_group.csv")
    assert list(written) == [
        "annotator",
        "group",
        "n_annotations",
        "accuracy",
        "accuracy_low",
        "accuracy_high",
    ]
    np.testing.assert_allclose(written.accuracy, fitted().annotators_by_group.accuracy, atol=1e-4)
    assert json.loads((tmp_path / "run/summary.json").read_text())["by"] == "language"
    assert main([*command, "--overwrite"]) == 0
    assert not (tmp_path / "run/annotators_by_group.csv").exists()


def test_a_class_that_is_common_in_one_group_is_not_taken_for_a_habit():
    random = np.random.default_rng(0)
    group = np.arange(900) % 2
    truth = np.where(random.random(900) < 0.9, group, 1 - group)
    answers = thinned(random, answers_of(random, truth, np.full(6, 0.75), 2), 3)
    result = idnt.fit(answers, by=pd.Series(group))
    assert result.summary["method_facts"]["kept_terms"] == []
    assert (result.labels.label == truth).mean() > (
        idnt.fit(answers).labels.label == truth
    ).mean() + 0.04


def test_groups_never_overrule_labels_that_nothing_checks():
    sole = TABLE.drop_duplicates("item").assign(
        label=lambda t: t.label.where(t.index % 7 == 0, "ant")
    )
    assert not idnt.fit(sole, by="language").labels.changed.any()


def test_any_method_gets_the_table_from_a_series_in_any_order_and_spelling():
    by = BY_ITEM.where(np.arange(900) % 9 > 0, BY_ITEM.str.lower() + " ").iloc[::-1].iloc[3:]
    result = idnt.fit(TABLE.iloc[:, :3], by=by, method="mv")
    counts = TABLE[TABLE.item.isin(by.index)].groupby(["annotator", "language"]).size()
    found = result.annotators_by_group.set_index(["annotator", "group"]).n_annotations
    assert found.to_dict() == counts.to_dict()
    assert "3 items have no 'language'" in repr(result)


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        ("topic", "no field 'topic'.*'language'"),
        (BY_ITEM.index.to_series(), "900 values among 900 items"),
        (BY_ITEM.reset_index(drop=True), "none of the items"),
        (pd.concat([BY_ITEM, BY_ITEM[:1] + "ish"]), "several groups to 1 item"),
        (["French"], "not list"),
        (TABLE.language, "a row for each annotation"),
        ("w0", "read as an annotator.*--annotator w1,w2"),
    ],
)
def test_what_gives_no_groups_is_refused(by, cause):
    with pytest.raises(idnt.InputError, match=cause):
        idnt.fit(TABLE, by=by)
