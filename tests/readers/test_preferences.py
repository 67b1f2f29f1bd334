"""A against B: the item is the pair, whichever side each judge saw."""

import numpy as np
import pandas as pd
import pytest

import idnt_jax as idnt
from idnt_jax.errors import InputError
from idnt_jax.methods.leaning import find_leaning
from idnt_jax.readers.annotations import read_annotations
from tests.readers.reading_back import advised
from tests.readers.samples import triples

ARENA = ["prompt", "model_a", "model_b", "judge", "winner"]


def battles(seed, leaning=(0, 0, 0, 0.6, 0.6, 0.5), n_items=600, shuffled=True, first_wins=0.5):
    """Each pair is seen by three judges. Returns the table, and each prompt's better side."""
    rng, rows = np.random.default_rng(seed), []
    truth = rng.random(n_items) < first_wins
    for item, first_is_better in enumerate(truth):
        for judge in rng.choice(len(leaning), 3, replace=False):
            swapped = shuffled and rng.random() < 0.5
            left = (first_is_better == (rng.random() < 0.85)) != swapped
            winner = "model_a" if left or rng.random() < leaning[judge] else "model_b"
            rows.append((f"q{item}", *["elk", "owl"][:: 1 - 2 * swapped], f"j{judge}", winner))
    return pd.DataFrame(rows, columns=ARENA), np.where(truth, "first", "second")


def test_both_orders_are_one_item_and_a_judge_of_both_counts_once():
    rows = [
        ("p", "owl", "elk", "ann", "model_a"),
        ("p", "elk", "owl", "bob", "model_a"),
        ("p", "elk", "owl", "cy", "tie (bothbad)"),
        *[("q", "elk", "owl", "ann", "model_a"), ("q", "owl", "elk", "ann", "model_b")],
        *[("q", "elk", "owl", "bob", "model_a"), ("q", "owl", "elk", "bob", "model_a")],
        *[("q", "elk", "owl", "cy", "tie"), ("q", "owl", "elk", "cy", "model_a")],
    ]
    crowd = read_annotations(pd.DataFrame(rows, columns=ARENA))
    assert crowd.items.tolist() == ["p | elk | owl", "q | elk | owl"]
    expected = ["second", "first", "tie", "first", "tie", "second"]
    assert [label for *_, label in triples(crowd)] == expected
    assert crowd.side.tolist() == [-1, 1, 1, 0, 0, 0]
    assert crowd.fields["model_a"].tolist() == ["elk", "elk"]


def test_the_winner_may_be_named_ticked_or_coded():
    table = battles(0, n_items=30)[0]
    expected, is_left = triples(read_annotations(table)), table["winner"] == "model_a"
    named = table.assign(winner=table["model_a"].where(is_left, table["model_b"]))
    crowd_kit = named.set_axis(["prompt", "left", "right", "worker", "label"], axis=1)
    ticks = table.assign(winner_model_a=is_left * 1, winner_model_b=~is_left * 1)
    for other in (named, crowd_kit, ticks.drop(columns="winner")):
        assert triples(read_annotations(other)) == expected
    assert triples(read_annotations(table.assign(winner=~is_left * 1), wins="0,1")) == expected
    assert "model_a" in read_annotations(table, sides="").classes


def test_a_label_that_names_neither_side_is_asked_about():
    table = battles(0, n_items=30)[0]
    table.loc[0, "winner"] = "skip"
    with pytest.raises(InputError) as refusal:
        read_annotations(table)
    missing, tie = (read_annotations(table, **f) for f in list(advised(refusal.value))[:2])
    assert (missing.n_annotations, tie.n_annotations, tie.n_classes) == (89, 90, 3)


def test_a_left_side_that_is_better_is_no_leaning():
    table = battles(0, (0,) * 6, shuffled=False, first_wins=0.9)[0]
    assert not find_leaning(read_annotations(table)).is_notable.any()


def test_the_labels_beat_the_vote_and_the_leaning_judges_are_named(tmp_path):
    table, truth = battles(0, n_items=1500)
    crowd = read_annotations(table)
    result = idnt.fit(crowd)
    vote = np.mean(crowd.classes[crowd.majority_vote()] == truth)
    assert np.mean(result.labels["label"].to_numpy() == truth) > vote + 0.015
    assert "left side, whatever it shows: 'j3', 'j4', 'j5'." in str(result)
    result.save(tmp_path / "run")
    leaning = idnt.load(tmp_path / "run").annotators["leaning"]
    np.testing.assert_allclose(leaning, [0, 0, 0, 0.6, 0.6, 0.5], atol=0.15)
