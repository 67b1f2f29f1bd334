import json
from dataclasses import replace

import numpy as np
import pytest

from idnt_jax.findings.guarantee import choose_threshold
from idnt_jax.report.facts import facts, percent, plain_words


@pytest.fixture
def findings(findings_of):
    posterior = [[1, 1e-9], [0.02, 0.98], [0.6, 0.4], [0.7, 0.3]]
    return findings_of([[0], [0], [0], [-1]], np.log(posterior))


@pytest.mark.filterwarnings("error")
def test_facts_are_strict_json(awkward):
    found = facts(awkward)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert not {"nan", "inf", "None"} & set(" ".join(plain_words(awkward)).split())


def test_estimates_leave_gold_out(findings):
    found = facts(replace(findings, gold=np.array([0, -1, -1, -1])))
    assert found["estimated_accuracy"] == pytest.approx(0.76)
    assert found["estimated_precision"] == pytest.approx(0.98)
    assert [found[key] for key in ("n_gold", "n_accepted", "n_to_review")] == [1, 2, 2]


def test_the_sentences_give_the_counts(findings):
    assert plain_words(findings)[:3] == [
        "1 annotator gave 3 labels to 4 items in 2 classes. 1 item has no annotation.",
        "2 labels (50%) are accepted; 2 items need another look.",
        "1 label (25%) differs from the majority vote.",
    ]


def test_only_calibration_lifts_the_warning_on_confidence(findings):
    with_gold = replace(findings, gold=np.array([0, -1, -1, -1]))
    warned = [
        "is optimistic where" in " ".join(plain_words(one))
        for one in (findings, with_gold, replace(with_gold, calibrated=True))
    ]
    assert warned == [True, True, False]


def test_the_guarantee_is_quoted_and_bounds_are_marked(findings):
    guarantee = choose_threshold([1.0], [True], findings.margin, 0.9)
    findings = replace(findings, guarantee=guarantee, threshold=np.inf, bounds={"upper": 0.1})
    assert guarantee.sentence in plain_words(findings)
    found = facts(findings)
    assert found["threshold"] is None
    assert found["guarantee"]["more_gold_needed"] == 21
    assert "model-based" in found["bounds"]["basis"]


def test_percentages_do_not_round_to_all_or_nothing():
    shares = (0, 0.001, 0.5, 0.999, 1)
    assert [percent(share) for share in shares] == ["0%", "<1%", "50%", ">99%", "100%"]


def test_decisions_are_counted_apart_from_gold(findings):
    decided = np.array([False, True, False, False])
    findings = replace(findings, gold=np.array([-1, 1, -1, -1]), decided=decided)
    assert [facts(findings)[key] for key in ("n_gold", "n_decided")] == [0, 1]
    assert "counting 1 decided;" in plain_words(findings)[1]
    assert "gold labels would calibrate" in facts(findings)["confidence_note"]


def test_the_sentence_on_orders_gives_the_forecast(simulate):
    findings, _ = simulate([0.9, 0.6, 0.6, 0.7, 0.8], budget=40)
    (gain,) = (row["expected_gain"] for row in facts(findings)["forecast"] if row["budget"] == 40)
    assert "lists 40 labels" in plain_words(findings)[-1]
    assert f"by {100 * gain:.1f} points." in plain_words(findings)[-1]
