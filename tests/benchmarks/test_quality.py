import json

import numpy as np
import pandas as pd
import pytest


def spin(trial):
    while True:
        pass


def rows_of(output):
    """The cells of the Markdown rows in `output`, by their first cell."""
    lines = [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("|")]
    return {first: rest for first, *rest in lines}


def test_scores_equal_those_worked_out_by_hand(script):
    # Accepted and right, a tie, accepted on a class that nobody gave, and right but unsure.
    weights = pd.DataFrame({"1": [5, 1, 0, 1, 9], "2": [0, 1, 2, 3, 0]}, list("abcde"))
    truth = pd.Series({"d": "2", "c": "4", "b": "1", "a": "1"})
    assert script("scores").score(weights, truth, ordered=True) == pytest.approx(
        {
            "items": 4,
            "accuracy": 100 * (1 + 0.5 + 0 + 1) / 4,
            "macro_f1": 100 * (3 / 3.5 + 2 / 3.5 + 0) / 3,
            "brier": (0 + 0.5 + 2 + 0.125) / 4,
            "miscalibration": 100 * (3.25 - 2.5) / 4,
            "accepted": 50,
            "accepted_and_right": 25,
            "mean_error": (0 + 0.5 + 2 + 0) / 4,
        }
    )


def test_an_item_without_an_answer_is_a_guess(script):
    weights = pd.DataFrame({"x": [1], "y": [0]}, ["a"])
    assert script("scores").score(weights, pd.Series({"a": "x", "b": "y"}))["accuracy"] == 75


def test_related_crowds_count_once_and_small_ones_never_lose(script):
    columns = ["items", "accuracy", "accepted", "accepted_and_right"]
    values = {"a": [100, 67, 10, 10], "b": [500, 69, 30, 10], "c": [99, 50, 80, 80]}
    scores = {crowd: dict(zip(columns, row, strict=True)) for crowd, row in values.items()}
    vote = {crowd: {"accuracy": 70} for crowd in scores}
    means = script("scores").summarise(scores, vote, {"a": "ab", "b": "ab", "c": "c"})
    figures = [means[key] for key in ("accuracy", "precision", "losses_over_2", "worst_loss")]
    assert figures == [(68 + 50) / 2, 90, 1, 3]


def test_a_trial_hands_over_only_what_its_setting_allows(script, folder):
    pose_trial = script("trials").pose_trial
    (folder / "texts.csv").touch()
    trial, truth = pose_trial(folder, "gold")
    assert (len(trial.gold), len(truth), trial.item_files) == (50, 250, {})
    assert trial.gold.index.intersection(truth.index).empty
    trial, truth = pose_trial(folder, "one-each")
    assert sorted(trial.annotations["item"]) == sorted(truth.index)
    assert (trial.gold, trial.item_files) == (None, {"texts": folder / "texts.csv"})


def test_crowds_follow_the_index_or_else_their_files(script, tmp_path):
    trials = script("trials")

    def found(folder):
        crowds = trials.find_crowds([folder], list(trials.SETTINGS))
        return [(crowd.name, crowd.group, *crowd.settings) for crowd in crowds]

    with pytest.raises(SystemExit, match=r"no annotations\.csv"):
        found(tmp_path)
    for name, labels in {"pets": list("cdd"), "stars": [1, 2, 3]}.items():
        (tmp_path / name).mkdir()
        for file in ("annotations.csv", "truth.csv"):
            pd.DataFrame({"label": labels}).to_csv(tmp_path / name / file)
    (tmp_path / "pets/features.csv").touch()
    thin, ratings = ("three", "cascade", "two", "one"), ("ordered", "unflagged")
    assert found(tmp_path) == [
        ("pets", "pets", "votes", "features", "one-each", *thin),
        ("stars", "stars", "votes", *ratings, *thin),
    ]
    (tmp_path / "crowds.csv").write_text("name,group,settings\nstars,reviews,ordered\n")
    assert found(tmp_path) == found(tmp_path / "stars") == [("stars", "reviews", *ratings)]


def test_the_halves_share_a_file_and_a_failing_peer_scores_as_the_vote(
    script, folder, monkeypatch, capsys
):
    accuracy, path = script("accuracy"), folder / "results.json"
    monkeypatch.setitem(accuracy.PEERS, "Wawa", accuracy.Peer(lambda trial: 1 / 0))
    flags = [str(folder), "--settings", "votes", "--results", str(path)]
    accuracy.main([*flags, "--peers", "Wawa"])
    capsys.readouterr()
    accuracy.main([*flags, "--only", "us", "--by-crowd"])
    rows = rows_of(capsys.readouterr().out)
    assert rows["Wawa"] == [*rows["Vote"][:-1], "1 of 1"]
    assert rows["The best peer for each crowd, in hindsight"] == rows["Vote"]
    assert rows[folder.name][2].startswith("failed: ZeroDivisionError")
    saved = json.loads(path.read_text())["votes"][folder.name]
    assert saved["idnt-cf"]["accuracy"] > saved["Vote"]["accuracy"] > 60


def test_a_peer_that_never_ends_is_stopped_and_runs_again_only_with_more_time(script):
    accuracy = script("accuracy")
    record = accuracy.run_peer(accuracy.Peer(spin), None, 0.01)
    assert record["failure"] == "stopped after 0.01 CPU s"
    assert [accuracy.is_due("GLAD", record, limit) for limit in (0.01, 1, 0)] == [False, True, True]


def test_the_ablation_starts_from_the_products_fit(script, folder):
    ablation, (trial, _) = script("ablation"), script("trials").pose_trial(folder, "gold")
    task, expected = ablation.task_of(trial), script("accuracy").run_ours(trial)
    whole = ablation.run_without([], task)
    np.testing.assert_allclose(whole.loc[expected.index, expected.columns], expected, atol=1e-6)
    assert abs(ablation.run_without(list(ablation.PARTS), task) - whole).max(axis=None) > 0.01


def test_the_ablation_leaves_out_each_group_in_turn(script):
    groups = {"a": "ab", "b": "ab", "c": "c", "d": "d"}
    whole = {crowd: {"accuracy": 80, "brier": 0.3} for crowd in groups}
    changes = {"a": -8, "b": -4, "c": 0, "d": 3}
    without = {crowd: {"accuracy": 80 + changes[crowd], "brier": 0.3} for crowd in groups}
    _, row = script("ablation").change_rows(whole, {"copies": without}, groups)
    assert row["Accuracy"] == "-1.00 (-3.00 to +1.50)"


def test_features_and_truth_are_joined_by_item(script, folder, case):
    truth = case.crowd.classes[case.truth]
    assert [f"c{value:.0f}" for value in case.x[:, 0]] == truth.tolist()
    trial, _ = script("trials").pose_trial(folder, "features")
    peers_x = script("accuracy_peers").item_features(trial).loc[case.crowd.items, 0]
    assert np.corrcoef(peers_x, case.x[:, 0])[0, 1] == pytest.approx(1)


def test_review_adds_the_withheld_labels_of_the_chosen_items_only(script, folder):
    whole, one_each = (case.crowd for case in script("cases").read_cases(folder))
    more = script("decisions").topped_up(one_each, whole, np.array(["i3", "i7"]))
    counts = dict(zip(more.items, more.labels_per_item, strict=True))
    assert {item: n for item, n in counts.items() if n != 1} == {"i3": 5, "i7": 5}


def test_gold_items_are_not_scored(script, case):
    gold, others = script("decisions").draw_gold(case, 100, draw=0)
    assert others.sum() == 200
    np.testing.assert_array_equal(gold, np.where(others, -1, case.truth))
