from dataclasses import replace

import numpy as np
import pandas as pd

import idnt_jax as idnt
from idnt_jax.run.decision import Decision
from tests.crowds import NAMES, blobs

DATA = blobs(n=3000, per_item=3)


def by_item(result):
    return result.labels.set_index("item").loc[DATA.ids]


def test_gold_steers_the_fit():
    """Two of three annotators swap the classes, which only gold can reveal."""
    truth = np.arange(200) % 2
    answers = np.stack([truth, 1 - truth, 1 - truth], 1)
    answers[np.random.default_rng(0).random(answers.shape) < 0.1] = -1
    gold = np.where(np.arange(200) < 60, truth, -1)
    assert (idnt.fit(answers).labels.label == truth).mean() < 0.1
    assert (idnt.fit(answers, gold=gold).labels.label == truth)[60:].mean() > 0.9


def test_gold_is_kept_and_calibrates_the_rest():
    plain, steered = (
        idnt.fit(DATA.annotations(), gold=g) for g in (None, DATA.gold(np.arange(100)))
    )
    assert "gold labels would calibrate it" in repr(plain)
    assert "calibrated on 100 gold" in repr(steered)
    known = by_item(steered)[:100]
    assert known.accepted.all()
    assert known.label.tolist() == NAMES[DATA.truth[:100]].tolist()


def test_a_target_precision_keeps_gold_out_of_the_fit_and_is_met():
    plain = idnt.fit(DATA.annotations())
    result = idnt.fit(DATA.annotations(), gold=DATA.gold(np.arange(500)), target_precision=0.92)
    others = by_item(result)[500:]
    pd.testing.assert_series_equal(others.confidence, by_item(plain)[500:].confidence)
    assert 0.3 < others.accepted.mean() < 1
    assert (others.label == NAMES[DATA.truth[500:]])[others.accepted].mean() >= 0.92


def test_too_little_gold_accepts_nothing_and_says_how_much_more(tmp_path):
    idnt.fit(DATA.annotations(), gold=DATA.gold(np.arange(10)), target_precision=0.95).save(
        tmp_path / "r"
    )
    result = idnt.load(tmp_path / "r")
    assert by_item(result).accepted.tolist() == [True] * 10 + [False] * 2990
    assert f"{result.summary['guarantee']['more_gold_needed']:,} more" in repr(result)


def test_control_questions_do_not_count_for_the_guarantee():
    controls = np.where(np.arange(3000) < 400, DATA.truth, -1).astype(np.int32)
    result = idnt.fit(replace(DATA.crowd, gold=controls), target_precision=0.9)
    assert result.summary["guarantee"]["n_gold"] == 0
    assert result.summary["n_gold"] == 400
    assert "400 control questions" in repr(result)


def test_a_method_that_trains_on_gold_is_calibrated_on_other_gold():
    gold = np.where(np.arange(3000) < 100, DATA.truth, -1)
    plan = Decision.plan(DATA.crowd, gold, "gce", None, None, out_of_fold=False)
    steering, checking = plan.steering >= 0, plan.checking >= 0
    assert steering.sum() == checking.sum() == 50
    assert not (steering & checking).any()


def test_the_summary_says_whether_the_model_or_the_vote_did_better_on_gold():
    rows = np.arange(400)
    result = idnt.fit(DATA.annotations(), gold=DATA.gold(rows))
    votes = DATA.crowd.vote_counts()[rows]
    leading = votes == votes.max(1, keepdims=True)
    check = result.summary["gold_check"]
    assert check["vote_right"] == round((leading[rows, DATA.truth[rows]] / leading.sum(1)).sum(), 1)
    # The items' own gold labels would have made it 400.
    unaided = by_item(idnt.fit(DATA.annotations())).label[:400] == NAMES[DATA.truth[rows]]
    assert abs(check["model_right"] - unaided.sum()) <= 8
    assert "the model did better" in repr(result)


def test_a_batchs_control_questions_leave_the_saved_calibration_in_place():
    saved = idnt.fit(DATA.annotations(), gold=DATA.gold(np.arange(100)))
    plan = Decision.plan(
        replace(DATA.crowd, gold=np.where(np.arange(3000) < 50, DATA.truth, -1)),
        *(None, "", None, None),
        out_of_fold=True,
    )
    own, flat = saved._model.reweighing, np.full((3000, 3), -np.log(3), np.float32)
    assert plan.apply(DATA.crowd, flat, flat, own, method="", seed=0)[1] is own
