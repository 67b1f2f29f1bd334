from dataclasses import replace

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.findings.skill import estimate_skill

ACCURACIES = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.34])


def skill_in(findings):
    return estimate_skill(findings.crowd, findings.gold, findings.annotator_scores)


def test_it_is_the_share_of_answers_that_are_no_guess(simulate):
    findings, truth = simulate(ACCURACIES, n_items=6000, per_item=2)
    expected = np.tile((ACCURACIES - 1 / 3) / (2 / 3), (2, 1))
    np.testing.assert_allclose(skill_in(replace(findings, gold=truth)), expected, atol=0.04)
    # Without gold, the best is compared only with weaker colleagues, and so seems a little worse.
    np.testing.assert_allclose(skill_in(findings), expected, atol=0.16)
    assert (np.diff(skill_in(findings)) < 0).all()


def test_always_giving_the_commonest_answer_is_no_skill(findings_of):
    random = np.random.default_rng(0)
    truth = (random.random(2000) < 0.1).astype(int)
    answers = np.stack([0 * truth, *(truth ^ (random.random((2, 2000)) < 0.15))], 1)
    findings = findings_of(answers, 5 * np.eye(2)[truth])
    assert findings.annotator_scores.accuracy.argmax() == 0
    assert (skill_in(findings)[:, 0] < 0.05).all()
    assert (skill_in(findings)[:, 1:] > 0.25).all()


def test_sole_labels_are_judged_by_the_posterior(findings_of):
    truth = np.arange(200) % 2
    answers = np.full((200, 2), MISSING)
    answers[:100, 0], answers[100:, 1] = truth[:100], truth[100:] ^ (np.arange(100) < 30)
    skill = skill_in(findings_of(answers, 9 * np.eye(2)[truth]))
    np.testing.assert_allclose(skill, [[0.97, 0.41]] * 2, atol=0.02)
