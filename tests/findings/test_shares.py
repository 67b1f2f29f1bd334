from dataclasses import replace

import numpy as np
import pytest

from idnt_jax.crowd import MISSING
from idnt_jax.findings.audit import Check
from idnt_jax.findings.shares import class_shares, corrected_means, mean_rating

N = 2000
ALL = np.arange(N)
TRUTH = np.random.default_rng(0).choice(3, N, p=[0.7, 0.29, 0.01])
SHARES = np.bincount(TRUTH) / N
BELIEFS = {
    "nearly right": np.where(np.random.default_rng(1).random(N) < 0.95, TRUTH, 0),
    "sure of one class": np.zeros(N, int),
    "upside down": 2 - TRUTH,
    "random": np.random.default_rng(2).integers(3, size=N),
}


@pytest.fixture
def audited(findings_of):
    def build(belief, rows, decided=()):
        own = findings_of(belief[:, None], 6 * np.eye(3)[belief])
        check = Check(rows, belief[rows], rows >= 0, np.exp(own.log_posterior).astype("f2"))
        own = replace(own, check=check, decided=np.isin(ALL, decided))
        return own.given(np.where(np.isin(ALL, [*rows, *decided]), TRUTH, MISSING))

    return build


def audits(size, among=ALL, count=100):
    return (np.random.default_rng(seed).choice(among, size, replace=False) for seed in range(count))


def coverage(found, truth=SHARES):
    return np.mean([(own.low <= truth) & (truth <= own.high) for own in found], 0)


@pytest.mark.parametrize("belief", BELIEFS)
def test_the_intervals_hold_however_wrong_the_model_is(audited, belief):
    found = [class_shares(audited(BELIEFS[belief], rows), ALL) for rows in audits(100)]
    assert coverage(found).min() >= 0.9
    np.testing.assert_allclose(np.mean([own.value for own in found], 0), SHARES, atol=0.015)
    assert all(own.value.sum() == pytest.approx(1) for own in found)
    width, alone = np.mean([own.high[0] - own.low[0] for own in found]), 3.92 * np.sqrt(0.21 / 100)
    assert width < alone * (0.5 if belief == "nearly right" else 1.1)


@pytest.mark.parametrize("first", ["audit", "decisions"])
def test_decisions_on_the_models_mistakes_do_not_bias_it(audited, first):
    belief = np.where((TRUTH == 1) & (ALL % 2 == 0), 0, TRUTH)
    wrong, among = np.flatnonzero(belief != TRUTH), np.flatnonzero(belief == TRUTH)
    drawn = audits(100, ALL if first == "audit" else among)
    found = [class_shares(audited(belief, own, np.setdiff1d(wrong, own)), ALL) for own in drawn]
    assert coverage(found).min() >= 0.9


def test_a_small_group_gets_an_interval_that_holds(audited):
    group = ALL[:60]
    found = [class_shares(audited(BELIEFS["upside down"], rows), group) for rows in audits(100)]
    assert coverage(found, np.bincount(TRUTH[group], minlength=3) / 60).min() >= 0.95


def test_an_audit_of_everything_gives_the_truth(audited):
    found = class_shares(audited(BELIEFS["random"], ALL), ALL)
    np.testing.assert_allclose(found[:3], [SHARES] * 3, atol=1e-6)


def test_without_an_audit_it_is_the_models_mean_and_no_count_of_labels(findings_of):
    found = class_shares(findings_of([[0], [0]], np.log([[0.6, 0.4], [0.8, 0.2]])), np.arange(2))
    np.testing.assert_allclose(found.value, [0.7, 0.3], atol=1e-6)
    assert np.isnan([found.low, found.high]).all() and found.to_halve is None


def test_constant_predictions_leave_students_interval():
    from scipy.stats import t

    y = (np.arange(50) < 10)[:, None] * 1.0
    found = corrected_means(y, np.full_like(y, 0.9), np.array([0.9]), 500)
    reach = t.ppf(0.975, 48) * np.sqrt((8 / 48 + 1.5 / 50) * (1 / 50 - 1 / 500))
    np.testing.assert_allclose(np.ravel(found[:3]), [0.2, 0.2 - reach, 0.2 + reach])


def test_the_further_items_that_it_asks_for_halve_the_interval(audited):
    def found(size):
        return [class_shares(audited(BELIEFS["random"], r), ALL) for r in audits(size, count=10)]

    more = int(np.mean([own.to_halve for own in found(100)]))
    now, then = (np.mean([max(o.high - o.low) for o in found(n)]) for n in (100, 100 + more))
    assert then / now == pytest.approx(0.5, abs=0.03)


def test_a_mean_rating_is_on_the_scale(audited):
    scale, found = np.array([1.0, 2.0, 5.0]), []
    for rows in audits(100):
        own = audited(BELIEFS["upside down"], rows)
        found.append(mean_rating(replace(own, crowd=replace(own.crowd, scale=scale)), ALL))
    assert coverage(found, scale @ SHARES) >= 0.9
    assert np.mean([own.value for own in found]) == pytest.approx(scale @ SHARES, abs=0.03)
