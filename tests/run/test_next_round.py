"""Audit, decide, buy, and come back next week."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.cli import main
from idnt_jax.run.decision import Decision
from tests.crowds import NAMES, blobs

DATA = blobs()
TRUTH = pd.Series(NAMES[DATA.truth], DATA.ids)


@pytest.fixture(scope="module")
def plain():
    return idnt.fit(DATA.annotations())


def settled(table):
    return table[["item"]].assign(label=TRUTH[table.item].to_numpy())


def chances(result):
    return result.probabilities.set_index("item").sort_index()


def week(number, **names):
    table = blobs(seed=number).annotations().replace(names)
    return table.assign(item=f"week{number}-" + table.item)


@pytest.mark.parametrize("method", ["idnt-cf", "em", "mv", "saved"])
def test_decisions_fix_their_labels_and_check_nothing(plain, method):
    verdicts = settled(plain.review[:60])
    verdicts.loc[0, "label"] = "ant" if verdicts.label[0] == "bee" else "bee"

    def run(**given):
        if method == "saved":
            return plain.correct(DATA.annotations(), **given)
        return idnt.fit(DATA.annotations(), method=method, **given)

    decided, as_gold = run(decisions=verdicts), run(gold=verdicts)
    labels = decided.labels.set_index("item").loc[verdicts.item]
    assert labels.label.tolist() == verdicts.label.tolist()
    assert labels.accepted.all()
    assert (decided.summary["calibrated"], decided.summary["gold_check"]) == (False, None)
    assert not set(verdicts.item) & {*decided.review.item, *decided.audit.item}
    pd.testing.assert_frame_equal(chances(as_gold), chances(decided))
    assert "not a random sample" in repr(as_gold)
    assert "not a random sample" not in repr(decided)


@pytest.mark.slow
def test_decisions_teach_the_model():
    """Two of three annotators swap the classes."""
    truth = np.arange(200) % 2
    answers = np.stack([truth, 1 - truth, 1 - truth], 1)
    answers[np.random.default_rng(0).random(answers.shape) < 0.1] = -1
    decided = idnt.fit(answers, decisions=np.where(np.arange(200) < 150, truth, -1))
    assert (decided.labels.label == truth)[150:].mean() > 0.9
    assert (decided.correct(answers).labels.label == truth)[150:].mean() > 0.9


def test_gold_that_only_the_fit_shows_to_be_picked_is_fitted_again_as_decisions(plain):
    sure = plain.labels.query("log_ratio > 0").sort_values("log_ratio")
    votes = DATA.crowd.vote_counts().max(1)[sure.index]
    # The surest of the items with a split vote and of the others: the votes show nothing.
    picked = settled(pd.concat([sure[votes == 1][-25:], sure[votes == 2][-35:]]))
    codes = np.where(TRUTH.index.isin(picked.item), DATA.truth, -1)
    assert Decision.plan(DATA.crowd, codes, "", None, None, True).sampled.sum() == 60
    as_gold, decided = (idnt.fit(DATA.annotations(), **{k: picked}) for k in ("gold", "decisions"))
    assert "much clearer" in repr(as_gold)
    pd.testing.assert_frame_equal(chances(as_gold), chances(decided))


def test_only_the_audit_counts_toward_the_guarantee(plain):
    audit, review = settled(plain.audit), settled(plain.review[:60])
    for given in ({"gold": audit, "decisions": review}, {"gold": [audit, review]}):
        result = idnt.fit(DATA.annotations(), target_precision=0.8, **given)
        assert 50 <= result.summary["guarantee"]["n_gold"] <= 50 + len(given) % 2
    assert (
        idnt.fit(DATA.annotations(), gold=review, target_precision=0.8).labels.accepted.sum() == 60
    )
    with pytest.raises(idnt.InputError, match="needs gold labels drawn at random"):
        idnt.fit(DATA.annotations(), decisions=review, target_precision=0.8)


def test_a_decision_overrules_a_gold_label_and_two_gold_labels_must_agree():
    cat, ant = (pd.DataFrame({"item": ["item0003"], "label": [name]}) for name in ("cat", "ant"))
    result = idnt.fit(DATA.annotations(), gold=cat, decisions=ant)
    assert result.labels.label[3] == "ant"
    assert "differ on 1 item ('item0003')" in repr(result)
    with pytest.raises(idnt.InputError, match=r"Table 2 contradicts.*item0003"):
        idnt.fit(DATA.annotations(), gold=[cat, ant])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"budget": 0}, "budget is a whole number"),
        ({"budget": 2.5}, "budget is a whole number"),
        ({"budget": 5, "capacity": 0}, "capacity is a whole number"),
        ({"capacity": 5}, "give a budget too"),
    ],
)
def test_a_bad_budget_is_named(given, message):
    with pytest.raises(idnt.InputError, match=message):
        idnt.fit(DATA.annotations(), **given)


def test_buying_comes_with_a_caution_where_one_class_dominates(plain):
    uneven = idnt.fit(blobs(shares=[0.9, 0.05, 0.05]).annotations(), budget=5)
    runs = uneven.with_budget(9), uneven.with_budget(None), plain.with_budget(5)
    assert [repr(run).count("overuse the rare classes") for run in runs] == [1, 0, 0]


@pytest.mark.slow
def test_the_third_batch_profits_from_the_second(plain, tmp_path):
    plain.correct(week(1, w0="poor", w5="good")).save(tmp_path / "second")
    second = idnt.load(tmp_path / "second")
    twice = second.correct(week(1, w0="poor", w5="good"))
    pd.testing.assert_frame_equal(chances(twice), chances(second), atol=1e-4)
    for good, poor in (("ant", "cat"), ("cat", "ant")):
        tie = pd.DataFrame({"item": "x", "annotator": ["good", "poor"], "label": [good, poor]})
        before, after = (chances(run.correct(tie)).loc["x"] for run in (plain, second))
        # Two labels that differ get little confidence, so compare their odds.
        assert before[good] / before[poor] < 1.25 and after[good] / after[poor] > 1.75


def counted_in(result):
    return sum(len(batch.item) for batch in result._model.record.batches)


def test_a_batch_given_twice_counts_once(plain):
    once = plain.correct(week(1))
    twice = once.correct(week(1).iloc[::-1])
    pd.testing.assert_frame_equal(chances(twice), chances(once), atol=1e-4)
    assert counted_in(twice) == counted_in(once) == 1200
    assert "had seen 600 annotations" in repr(twice)
    assert "had seen" not in repr(once)


def test_each_annotation_counts_once_however_the_batches_overlap(plain):
    first, second = DATA.annotations(), week(1)
    mixed = pd.concat([first[:300], second[300:]])
    result = plain.correct(second).correct(mixed).correct(first)
    assert counted_in(result) == 1200


def test_other_items_under_the_same_ids_are_another_batch(plain):
    result = plain.correct(blobs(seed=1).annotations())
    assert counted_in(result) == 1200


def test_a_weeks_audit_calibrates_the_weeks_after(plain):
    audited = plain.correct(DATA.annotations(), gold=settled(plain.audit))
    assert audited.correct(week(1)).summary["calibrated"]


@pytest.fixture
def run(tmp_path, monkeypatch, plain):
    monkeypatch.chdir(tmp_path)
    DATA.annotations().to_csv("a.csv", index=False)
    plain.with_budget(20).save("run")
    return Path("run")


def correct(flags=""):
    return main(f"correct a.csv --out run --overwrite {flags}".split())


def test_the_whole_loop_from_the_command(run):
    settled(pd.read_csv(run / "review.csv")[:30]).to_csv(run / "decisions.csv", index=False)
    audit = pd.read_csv(run / "audit.csv")
    assert (list(audit), len(audit), audit.label.count()) == (["item", "label"], 50, 0)
    audit.assign(label=settled(audit[:40]).label).to_csv(run / "audit.csv", index=False)
    mine = {path: path.read_bytes() for path in (run / "audit.csv", run / "decisions.csv")}
    flags = "--gold run/audit.csv --decisions run/decisions.csv"
    with pytest.warns(UserWarning, match="audit-2.csv"):
        assert correct(f"{flags} --budget 40 --capacity 9") == 0
    orders = pd.read_csv(run / "orders.csv")
    assert (len(orders), orders.annotator.value_counts().max()) == (40, 9)
    pd.testing.assert_frame_equal(idnt.load(run).orders, orders, check_dtype=False)
    assert pd.read_csv(run / "classes.csv")["count"].sum() == 300

    settled(pd.read_csv(run / "audit-2.csv")).to_csv(run / "audit-2.csv", index=False)
    with pytest.warns(UserWarning, match="audit-3.csv"):
        assert correct(f"{flags} --gold run/audit-2.csv") == 0
    assert json.loads((run / "summary.json").read_text())["gold_check"]["n_items"] == 90
    assert idnt.load(run)._findings.is_sampled.sum() == 90
    assert {path: path.read_bytes() for path in mine} == mine
    assert not (run / "orders.csv").exists()


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("audit.csv", b"item,label\n1,\n2,cat\n"),
        ("audit.csv", b"item,label\n1,\n2,,cat\n"),
        ("audit.csv", b"item,label,remark\n1,,unsure\n"),
        ("audit.csv", "item\tlabel\n1\tcat\n".encode("utf-16")),
        ("orders.csv", b"item,annotator,accuracy_gain,label\n1,w0,0.1,cat\n"),
        ("review.csv", b"item,label,who\n1,cat,me\n"),
        ("classes.csv", b"class,meaning\ncat,a feline\n"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*holds your work")
def test_a_file_that_was_filled_in_outlives_any_overwrite(
    plain, tmp_path, monkeypatch, name, content, inside
):
    monkeypatch.setattr("idnt_jax.report.page.render_page", lambda *_, **__: "")
    plain.with_budget(5).save(run := tmp_path / "run")
    always = {path.name for path in run.iterdir()} - {"orders.csv", "forecast.csv"}
    (run / name).write_bytes(content)
    monkeypatch.chdir(run if inside else tmp_path)
    for result in (plain.with_budget(5), plain):
        result.save(run, overwrite=True)
        assert (run / name).read_bytes() == content
    beside = {name.replace(".", "-2.")} - {"orders-2.csv"}
    assert {path.name for path in run.iterdir()} == {name, *always, *beside}


def test_an_audit_shows_the_exports_texts_and_is_valid_gold(tmp_path):
    table = DATA.annotations()
    table["text"] = "This is what " + table.item + " says, at length"
    audit = idnt.fit(table).audit
    assert (audit.text == "This is what " + audit.item + " says, at length").all()
    audit.assign(label=settled(audit).label).to_csv(tmp_path / "audit.csv", index=False)
    result = idnt.fit(table, gold=tmp_path / "audit.csv")
    assert set(result.labels.item[result._findings.is_sampled]) == set(audit.item)
