import re
from dataclasses import astuple, replace

import numpy as np
import pytest

from idnt_jax.crowd import MISSING
from idnt_jax.findings.guarantee import choose_threshold
from idnt_jax.report.facts import facts
from idnt_jax.report.verdict import verdict


@pytest.fixture(scope="module")
def verdict_on(simulate):
    findings, truth = simulate([0.95, 0.5, 0.5, 0.6])

    def build(n_known=0, decided=False, control=False, **fields):
        gold = np.where(np.arange(300) < n_known, truth, MISSING)
        crowd = replace(findings.crowd, gold=gold if control else None)
        decided = (gold != MISSING) & decided
        if n_known >= 20 and not (decided.any() or control):
            fields = {"accuracy_interval": [0.704, 0.921]} | fields
        changed = replace(findings, crowd=crowd, gold=gold, decided=decided, **fields)
        return verdict(changed, facts(changed))

    return build


def check(ours, theirs):
    return {"n_items": 50, "model_right": 35 + ours, "vote_right": 35 + theirs} | {
        "only_model_right": ours,
        "only_vote_right": theirs,
        "n_accepted": 30,
        "accepted_right": 30,
    }


@pytest.mark.parametrize(
    "known",
    [{}, {"n_known": 5}, {"n_known": 50, "decided": True}, {"n_known": 50, "control": True}],
)
def test_only_a_random_sample_counts_as_a_check(verdict_on, known):
    found = verdict_on(**known, gold_check=check(10, 0))
    assert (found.checked, found.step) == (False, "audit")
    assert "by its own estimate" in found.trust
    assert "Only an audit can show" in found.vote


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    # Five wins in five come by luck once in 16 times, either way, and six once in 32.
    [
        (5, 0, "could be luck"),
        (6, 0, "model did better, by"),
        (1, 9, "vote did better, by"),
        (2, 2, "level"),
    ],
)
def test_a_gap_to_the_vote_must_be_beyond_luck(verdict_on, ours, theirs, words):
    assert words in verdict_on(50, gold_check=check(ours, theirs)).vote


def test_an_audit_gives_the_delivered_labels_interval_first(verdict_on):
    found = verdict_on(50, gold_check=check(0, 0))
    intervals = re.findall(r"between (\d+)% and (\d+)%", found.certainty)
    assert intervals == [("70", "93"), (str(int(100 * 0.025 ** (1 / 30))), "100")]
    assert (found.checked, found.step) == (True, "decide")


def test_a_few_accepted_items_give_no_interval(verdict_on):
    found = verdict_on(50, gold_check=check(0, 0) | {"n_accepted": 1, "accepted_right": 1})
    assert found.certainty.count("between") == 1


def test_a_guarantee_that_lacks_gold_asks_for_more(verdict_on):
    guarantee = choose_threshold(np.ones(20), np.ones(20, bool), np.ones(300), 0.95)
    found = verdict_on(20, guarantee=guarantee, threshold=np.inf)
    assert found.certainty.endswith(guarantee.sentence) and found.step == "audit"


def test_with_nothing_left_the_step_is_to_export(verdict_on):
    found = verdict_on(300)
    assert found.step == "export"
    assert "expects" not in str(astuple(found))
