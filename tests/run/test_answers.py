"""Shares, teams and a chain of batches. Three cheap annotators miss half of one class together."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.cli import main
from tests.crowds import answers_of, blobs, ratings

N, RANDOM = 900, np.random.default_rng(0)
TRUTH = RANDOM.integers(3, size=N)
FOOLED = np.where((TRUTH == 1) & (RANDOM.random(N) < 0.5), 0, TRUTH)
CHEAP, DEAR = (answers_of(RANDOM, own, np.full((N, 3), 0.93), 3) for own in (FOOLED, TRUTH))
GOLD = pd.Series(TRUTH).sample(250, random_state=0)
TEAMS = pd.DataFrame({"annotator": range(6), "team": [*"cccddd"], "cost": [0.1] * 3 + [1] * 3})


@cache
def compared():
    return idnt.fit(np.hstack([CHEAP, DEAR]), gold=GOLD, teams=TEAMS, budget=2.5)


def test_the_audit_corrects_shares_that_the_labels_get_wrong(tmp_path):
    by = pd.Series(np.where(TRUTH == 2, "two", "other"))
    unaudited, result = idnt.fit(CHEAP), idnt.fit(CHEAP, gold=GOLD, by=by)
    table, share = result.class_scores, (TRUTH == 1).mean()
    assert unaudited.class_scores.share_low.isna().all()
    assert unaudited.class_scores.share[1] < table.share_low[1] < share < table.share_high[1]
    true = pd.crosstab(by, TRUTH, normalize="index").stack()
    groups = result.groups.set_index(["group", "class"]).loc[true.index]
    assert true.between(groups.share_low, groups.share_high).all()
    result.save(tmp_path)
    pd.testing.assert_frame_equal(idnt.load(tmp_path).groups, result.groups)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "groups.csv").share, result.groups.share)


def test_the_probabilities_behind_the_intervals_have_not_seen_the_audit():
    blind = idnt.fit(CHEAP, gold=GOLD)._findings.check.blind
    np.testing.assert_allclose(blind, idnt.fit(CHEAP).probabilities.iloc[:, 1:], atol=1e-3)


def test_a_mean_rating_has_an_interval():
    crowd, truth = ratings()[:2]
    gold = pd.Series(crowd.classes[truth]).sample(80, random_state=0)
    low, high = idnt.fit(crowd, gold=gold, ordered=True).summary["mean_rating_interval"]
    assert low < crowd.classes[truth].mean() < high < low + 0.5


def test_a_cheap_team_that_errs_together_is_not_recommended():
    table = compared().teams.set_index("policy")
    assert table.cost_per_item[["c alone", "d alone", "all together"]].tolist() == pytest.approx(
        [0.3, 3, 3.3]
    )
    assert table.accuracy_low["c alone"] < (FOOLED == TRUTH).mean() < table.accuracy_high["c alone"]
    assert not table.close_to_best["c alone"] and table.close_to_best["d alone"]
    assert compared().summary["recommended_policy"] == table.close_to_best.idxmax()
    alone = idnt.fit(CHEAP, gold=GOLD)
    assert table.accuracy["c alone"] == alone.summary["gold_check"]["model_right"] / 250
    passed_on = 1 - alone.labels.accepted.drop(GOLD.index).mean()
    cascade = table.cost_per_item["c first, then the others"]
    assert cascade == pytest.approx(0.3 + 3 * passed_on, abs=0.15)


@pytest.mark.parametrize(
    ("size", "chosen", "words"),
    [(0, None, "takes an audit"), (30, None, "too small"), (250, "c alone", "0.30 an")],
)
def test_a_cheap_team_that_is_as_good_is_recommended_once_the_audit_shows_it(size, chosen, words):
    good = answers_of(np.random.default_rng(1), TRUTH, np.full((N, 3), 0.95), 3)
    result = idnt.fit(np.hstack([good, DEAR]), gold=GOLD[:size] if size else None, teams=TEAMS)
    assert result.summary["recommended_policy"] == chosen and words in repr(result)


def test_a_budget_counts_money():
    thin = np.where(
        np.arange(6) % 3 == np.arange(N)[:, None] % 3, np.hstack([DEAR, DEAR[:, ::-1]]), -1
    )
    result = idnt.fit(thin, teams=TEAMS, budget=12.5)
    assert 11.5 < result.orders.cost.sum() <= 12.5 + 1e-9 and len(result.orders) > 60
    assert (result.orders.cost == TEAMS.cost[result.orders.annotator].to_numpy()).all()
    assert result.forecast.budget.iloc[-1] == pytest.approx(25, abs=1)
    assert len(idnt.fit(thin, teams=TEAMS.drop(columns="cost"), budget=12).orders) == 12
    with pytest.raises(idnt.InputError, match="whole number of labels"):
        idnt.fit(thin, budget=12.5)


def test_the_command_writes_what_the_function_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("answers.npy", np.hstack([CHEAP, DEAR]))
    GOLD.rename_axis("item").rename("label").to_csv("gold.csv")
    TEAMS.to_csv("teams.csv", index=False)
    flags = "--gold gold.csv --teams teams.csv --budget 2.5 --out run"
    assert main(["correct", "answers.npy", *flags.split()]) == 0
    for table in (pd.read_csv("run/teams.csv"), idnt.load("run").teams):
        pd.testing.assert_frame_equal(table, compared().teams, check_dtype=False)
    chosen = json.loads((tmp_path / "run/summary.json").read_text())["recommended_policy"]
    assert f"“{chosen}”" in (tmp_path / "run/report.html").read_text("utf-8")


def test_teams_in_a_new_batch_and_a_team_too_small_for_a_classifier():
    batch = compared().correct(np.hstack([CHEAP, DEAR])[:300], fresh=True, teams=TEAMS)
    assert len(batch.teams) == 4 and batch.teams.accuracy.isna().all()
    data = blobs(n=20)
    with pytest.raises(idnt.InputError, match="team 'few' labelled"):
        idnt.fit(data.crowd, data.x, teams={"0": "few", "*": "many"})


def test_a_chain_keeps_each_annotators_accuracy_batch_by_batch(tmp_path):
    def batch(week, accuracy):
        random = np.random.default_rng(week)
        answers = answers_of(random, TRUTH[:200], np.tile([accuracy, 0.9, 0.9, 0.9], (200, 1)), 3)
        return pd.DataFrame(answers, [f"{week}-{n}" for n in range(200)], ["r1", "r2", "r3", "r4"])

    first = idnt.fit(batch(1, 0.95))
    first.correct(batch(2, 0.7)).save(tmp_path / "second")
    second = idnt.load(tmp_path / "second")
    # The same batch again takes its own place.
    third = second.correct(batch(3, 0.4)).correct(batch(3, 0.4))
    numbers, scores = zip(*third._model.record.earlier_scores("r1"), strict=True)
    before = [own.annotators.accuracy[0] for own in (first, second)]
    assert numbers == (1, 2) and [own[1] for own in scores] == pytest.approx(before)
    third.save(tmp_path / "third")
    assert "was {:.0%}, {:.0%}".format(*before) in (tmp_path / "third/report.html").read_text(
        "utf-8"
    )


def test_gold_from_one_group_is_no_audit_of_all():
    by = pd.Series(np.arange(N) % 2)
    result = idnt.fit(DEAR, gold=GOLD[GOLD.index % 2 == 0], by=by.map({0: "en", 1: "de"}))
    assert result.class_scores.share_low.isna().all() and "mix of groups" in repr(result)


def test_a_pilot_that_is_audited_whole_gives_narrow_intervals():
    teams = idnt.fit(np.hstack([CHEAP, DEAR])[:300], gold=TRUTH[:300], teams=TEAMS).teams
    assert (teams.accuracy_high - teams.accuracy_low).max() < 0.2
