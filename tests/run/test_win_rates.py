"""Three models, of which the later is the better, and five judges who see them on either side."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.cli import main
from idnt_jax.run.export_preferences import _messages

MODELS = np.array(["zeta", "mu", "alpha"])


def said(model, number):
    return f"Here is what {model} has to say about the question with the number {number}."


@cache
def judged():
    random, rows, pairs = np.random.default_rng(0), [], []
    for number in range(300):
        one, other = random.choice(3, 2, replace=False)
        wins = random.random() < 0.5 + 0.2 * (one - other)
        winner, loser = MODELS[[one, other] if wins else [other, one]]
        pairs.append((number, winner, loser, tied := random.random() < 0.1))
        for judge in range(5):
            a, b = random.permutation([winner, loser])
            choice = "model_a" if (a == winner) == (random.random() < 0.95) else "model_b"
            rows.append(
                {"question_id": number, "prompt": f"What is the use of thing number {number}?"}
                | {"topic": "xy"[number % 2], "model_a": a, "model_b": b, "judge": f"j{judge}"}
                | {"response_a": said(a, number), "response_b": said(b, number)}
                | {"winner": "tie" if tied else choice}
            )
    return pd.DataFrame(rows), pd.DataFrame(pairs, columns=["number", "winner", "loser", "tied"])


def exported(table, folder):
    idnt.fit(table, threshold=3).save(folder / "run")
    out = folder / "pairs.jsonl"
    status = main(["export", str(folder / "run"), "--format", "preferences", "--out", str(out)])
    return None if status else [json.loads(line) for line in out.read_text().splitlines()]


def test_win_rates_hold_the_truth_and_are_saved(tmp_path):
    table, pairs = judged()
    items = idnt.read_annotations(table).items
    truth = np.where(pairs.tied, "tie", np.where(pairs.winner < pairs.loser, "first", "second"))
    gold = pd.Series(truth, items).sample(90, random_state=0)
    teams = {"j0": "few", "j1": "few", "*": "many"}
    (result := idnt.fit(table, gold=gold, by="topic", teams=teams)).save(tmp_path)
    won = pd.concat(
        [pairs.assign(model=pairs.winner, won=1), pairs.assign(model=pairs.loser, won=0)]
    )
    true = won.won.mask(won.tied, 0.5).groupby(won.model.to_numpy()).mean()
    rates = result.win_rates[result.win_rates.group.isna()].set_index("model")
    assert rates.index.tolist() == ["alpha", "mu", "zeta"] and rates.n_pairs.sum() == 600
    assert true.between(rates.win_rate_low, rates.win_rate_high).all()
    assert (rates.win_rate_high - rates.win_rate_low).max() < 0.12
    assert len(pd.read_csv(tmp_path / "win_rates.csv")) == 9
    pd.testing.assert_frame_equal(idnt.load(tmp_path).win_rates, result.win_rates)
    assert "How often each model wins" in (tmp_path / "report.html").read_text("utf-8")


def test_the_export_gives_each_winner_as_chosen(tmp_path):
    table, pairs = judged()
    expected = [
        {"prompt": f"What is the use of thing number {number}?"}
        | {"chosen": said(winner, number), "rejected": said(loser, number)}
        for number, winner, loser, _ in pairs[~pairs.tied].to_numpy()
    ]
    records = exported(table, tmp_path)
    assert len(records) <= len(expected) and sum(own in expected for own in records) > 255
    assert sum(own not in expected for own in records) <= 2


def test_whole_conversations_are_split_at_the_prompt(tmp_path):
    table = judged()[0].copy()
    for side in "ab":
        turns = zip(table.prompt, table.pop(f"response_{side}"), strict=True)
        table[f"conversation_{side}"] = [
            [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]
            for asked, answer in turns
        ]
    record = exported(table.drop(columns="prompt"), tmp_path)[0]
    assert [[turn["role"] for turn in record[key]] for key in ("prompt", "chosen", "rejected")] == [
        ["user"],
        ["assistant"],
        ["assistant"],
    ]


@pytest.mark.parametrize("kept", [["question_id", "model_a", "model_b"], ["question_id"]])
def test_names_and_plain_labels_are_no_training_data(kept, tmp_path, capsys):
    table = judged()[0][[*kept, "judge", "winner"]].rename(columns={"winner": "label"})
    assert exported(table, tmp_path) is None and not (tmp_path / "pairs.jsonl").exists()
    assert "no pairs of responses" in capsys.readouterr().err


def test_other_columns_of_the_two_sides_pass_for_neither_responses_nor_models(tmp_path):
    table = judged()[0].drop(columns=["model_a", "model_b"])
    for side in "ab":
        table[f"reasoning_{side}"] = "On long reflection. " + table[f"response_{side}"]
        table[f"tokens_{side}"] = table[f"response_{side}"].str.len()
    table["winner"] = table.winner.str.replace("model", "response")
    assert all(own["chosen"].startswith("Here is") for own in exported(table, tmp_path))
    assert not (tmp_path / "run/win_rates.csv").exists()


def test_a_chat_ends_with_the_reply_that_was_judged():
    chat = [{"role": role, "content": "x"} for role in ["user", "assistant"] * 2]
    assert [len(_messages(str(chat), turn)) for turn in ("1", "2", "")] == [2, 4, 4]
