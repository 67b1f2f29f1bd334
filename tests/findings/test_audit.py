import numpy as np
import pytest
from scipy.stats import binomtest, chisquare

from idnt_jax.findings.audit import (
    accuracy_interval,
    draw_audit,
    lottery,
    representative,
    share_interval,
)

IDS = np.array([f"item{i}" for i in range(200)], object)
NONE = np.zeros(200, bool)


def test_every_item_is_as_likely_to_be_drawn():
    drawn = np.concatenate([draw_audit(IDS, seed, NONE) for seed in range(400)])
    assert len(drawn) == 400 * 50
    assert chisquare(np.bincount(drawn, minlength=200)).pvalue > 0.01


def test_the_draw_follows_the_ids_and_the_seed_alone():
    shuffled = np.random.default_rng(0).permutation(IDS)
    assert shuffled[lottery(shuffled, 3)].tolist() == IDS[lottery(IDS, 3)].tolist()
    assert lottery(np.arange(9), 0).tolist() == lottery(np.arange(9).astype(str), 0).tolist()
    # A user's half-filled audit, and every saved record, rely on the keys never changing.
    assert lottery(np.arange(200), 0)[:4].tolist() == [136, 155, 140, 23]


def test_the_next_audit_goes_on_where_the_last_was_left():
    first, known = draw_audit(IDS, 0, NONE), NONE.copy()
    known[first[:20]] = True
    second = draw_audit(IDS, 0, known)
    assert second[:30].tolist() == first[20:].tolist()
    assert len(set(second) - set(first)) == 20


def test_its_size_is_what_is_wanted_or_all_that_there_is():
    assert len(draw_audit(IDS, 0, NONE, wanted=120)) == 120
    assert sorted(draw_audit(IDS[:7], 0, NONE[:7])) == list(range(7))


def test_the_interval_is_clopper_and_pearsons_among_endless_items():
    for right, total in ((0, 20), (41, 50), (50, 50)):
        exact = binomtest(right, total).proportion_ci()
        assert share_interval(right, total) == pytest.approx(exact)


@pytest.mark.parametrize("n", [90, 400])
@pytest.mark.parametrize("audit_first", [True, False])
def test_the_interval_covers_whether_the_audit_or_the_decisions_came_first(n, audit_first):
    random, hits = np.random.default_rng(0), []
    for _ in range(300):
        right = random.random(n) < np.linspace(0.3, 1, n)  # The doubtful come first.
        audited = random.choice(np.arange(0 if audit_first else n // 4, n), 40, replace=False)
        decided = np.setdiff1d(np.arange(n // 4), audited)
        rest = np.delete(right, [*audited, *decided])
        low, high = accuracy_interval(right[audited], right[decided], len(rest))
        hits.append(low <= rest.mean() <= high)
    assert np.mean(hits) >= 0.95


def test_gold_is_thinned_to_the_rate_of_the_thinnest_cohort():
    cohort, order = np.repeat([0, 1], [100, 200]), np.arange(300)
    for n_later, expected in ((0, [0, 0]), (19, [10, 19]), (100, [50, 100])):
        gold = (order < 50) | (order >= 300 - n_later)
        assert np.bincount(cohort, representative(order, gold, cohort)).tolist() == expected
