from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import entropy

from idnt_jax.crowd import MISSING
from idnt_jax.findings import review


def test_gain_is_the_expected_fall_in_entropy():
    rng = np.random.default_rng(0)
    prior, answers = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(4), 3)
    joint = prior[:, None] * answers
    fall = entropy(prior, base=2) - sum(cell.sum() * entropy(cell, base=2) for cell in joint.T)
    assert review.information_gain(np.log(prior)[None], answers[None, :, :3]) == pytest.approx(fall)


def test_answer_probabilities_sum_to_one(simulate):
    findings, _ = simulate([0.95, 0.7, 0.2], n_classes=4)
    model = review.AnswerModel(findings.confusions, findings.annotator_scores)
    annotator, truth, answer = np.indices((4, 4, 4))
    probabilities = model.probability(annotator - 1, truth, answer)
    np.testing.assert_allclose(probabilities.sum(2), 1)
    assert probabilities.min() > 0
    np.testing.assert_allclose(probabilities[0], model.pooled)


@pytest.mark.parametrize("shortlist", [2, 64])
def test_the_annotator_is_new_to_the_item_and_not_flagged(simulate, monkeypatch, shortlist):
    monkeypatch.setattr(review, "SHORTLIST", shortlist)
    monkeypatch.setattr(review, "ITEMS_PER_BLOCK", 64)
    findings, _ = simulate([0.95, 0.9, 0.85, 0.8, 0.334, 0.334], per_item=4)
    crowd, queue = findings.crowd, findings.review
    assert findings.annotator_scores.no_better_than_chance.tolist() == [False] * 4 + [True] * 2
    for item, annotator in zip(queue.item, queue.annotator, strict=True):
        free = {0, 1, 2, 3} - set(crowd.annotator[crowd.item == item])
        assert annotator in (free or {MISSING})
    assert MISSING in queue.annotator


def test_each_doubt_goes_to_whoever_tells_its_classes_apart(findings_of):
    truth = np.arange(200) % 4
    blurs_0_and_1, blurs_2_and_3 = np.maximum(truth, 1), np.minimum(truth, 2)
    lucky_newcomer = np.where(np.arange(200) < 3, truth, -1)
    answers = np.r_[np.c_[blurs_0_and_1, blurs_2_and_3, lucky_newcomer], np.full((2, 3), -1)]
    queue = findings_of(answers, 40 * np.r_[np.eye(4)[truth], [[1, 1, 0, 0], [0, 0, 1, 1]]]).review
    assert dict(zip(queue.item[:2], queue.annotator[:2], strict=True)) == {200: 1, 201: 0}


def test_confident_items_stay_ranked_and_gold_is_left_out(findings_of):
    margins = np.array([300, 5, 0.1, 40, 12, 900, 0])
    findings = findings_of([[0, -1]] * 7, np.c_[margins, np.zeros(7)])
    queue = replace(findings, gold=np.array([-1] * 6 + [0])).review
    assert queue.item.tolist() == [2, 1, 4, 3, 0, 5]
    assert (np.diff(queue.gain) <= 0).all()
    assert queue.gain[2] > 0


def test_the_top_of_the_queue_holds_the_errors(simulate):
    findings, truth = simulate(np.linspace(0.5, 0.95, 20), n_items=2000, per_item=2)
    wrong = (findings.label != truth)[findings.review.item]
    assert wrong[:400].mean() > 2 * wrong.mean()
