import json
import math
from dataclasses import asdict

import numpy as np
import pytest
from scipy.stats import fisher_exact

from idnt_jax.errors import InputError
from idnt_jax.findings import guarantee
from idnt_jax.findings.guarantee import choose_threshold

#: Each item's place in the order of falling margin, as a share.
RANK = (np.arange(1000) + 0.5) / 1000
MARGINS = 30 * (1 - RANK)


def spread_errors(rate):
    """Which items are right, with errors placed evenly at `rate` [N]."""
    return np.diff(np.floor(np.r_[0, np.cumsum(rate)] + 0.5)) == 0


def repeat_draws(correct, n_gold, n_draws, margins=MARGINS):
    """The mean share of the other items accepted, and how often they missed a target of 0.9."""
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(n_draws):
        gold = rng.permutation(len(margins)) < n_gold
        found = choose_threshold(margins[gold], correct[gold], margins, 0.9)
        accepted = ~gold & (margins > math.log(found.threshold or math.inf))
        assert accepted.sum() == found.n_accepted
        missed = accepted.any() and correct[accepted].mean() < 0.9
        outcomes.append((accepted.sum() / (~gold).sum(), missed))
    return np.mean(outcomes, axis=0)


@pytest.mark.parametrize("counts", [(30, 0, 70, 8), (120, 5, 280, 29), (9, 4, 3, 2)])
def test_the_p_value_is_fishers(counts):
    checked, wrong, others, bad = counts
    exact = fisher_exact([[wrong, checked - wrong], [bad, others - bad]], "less").pvalue
    assert guarantee._p_value(*counts) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("rate", "n_gold"),
    [
        (np.full(1000, 0.103), 300),
        (np.full(1000, 0.085), 600),
        (np.where(RANK < 0.4, 0.06, 0.16), 300),
        (0.15 - 0.09 * RANK, 100),
        (0.4 * RANK**2, 40),
    ],
)
def test_the_target_is_missed_in_at_most_a_tenth_of_draws(rate, n_gold, monkeypatch):
    monkeypatch.setattr(guarantee._Search, "more_gold_needed", lambda *_: None)
    assert repeat_draws(spread_errors(rate), n_gold, 400)[1] <= 0.1


def test_300_gold_labels_accept_over_half_despite_errors_at_the_largest_margins():
    correct = spread_errors(0.02 + 0.04 * RANK + 0.37 * RANK**3)
    assert (correct.mean(), correct[:500].mean()) == pytest.approx((0.87, 0.96), abs=0.005)
    coverage, missed = repeat_draws(correct, 300, 200)
    assert coverage > 0.55
    assert missed <= 0.1


def test_a_faultless_model_has_everything_accepted():
    found = choose_threshold(MARGINS[::10], np.ones(100, bool), MARGINS, 0.9)
    assert (found.threshold, found.n_accepted, found.more_gold_needed) == (1, 900, 0)
    assert (found.n_gold_accepted, found.n_gold_correct) == (100, 100)
    # The chance that all of 22 errors avoid a tenth of the items is the first below 0.1.
    assert found.precision_lower_bound == pytest.approx(1 - 21 / 900)


@pytest.mark.parametrize("n_gold", [0, 1, 10])
def test_too_few_gold_labels_say_how_many_more_would_do(n_gold):
    def with_gold(n):
        margins = MARGINS[np.linspace(0, 999, n).astype(int)]
        return choose_threshold(margins, np.ones(n, bool), MARGINS, 0.95)

    found = with_gold(n_gold)
    assert found.threshold is None
    assert f"About {found.more_gold_needed} more" in found.sentence
    assert with_gold(n_gold + found.more_gold_needed).threshold is not None
    assert with_gold(n_gold + found.more_gold_needed - 4).threshold is None


def test_a_target_out_of_reach_asks_for_no_more_gold():
    found = choose_threshold(MARGINS[::4], np.arange(250) % 4 > 0, MARGINS, 0.9)
    assert (found.threshold, found.more_gold_needed) == (None, None)
    assert "Lower the target" in found.sentence


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "margins", [40 * MARGINS, np.where(RANK < 0.7, np.inf, 1), np.ceil(MARGINS / 10)]
)
def test_huge_and_tied_margins_give_a_usable_threshold(margins):
    found = choose_threshold(margins[::4], RANK[::4] < 0.6, margins, np.float64(0.8))
    assert json.loads(json.dumps(asdict(found), allow_nan=False))["threshold"] >= 1
    accepted = margins > math.log(found.threshold)
    assert accepted.sum() == found.n_accepted + found.n_gold_accepted
    assert 600 <= accepted.sum() <= 750


@pytest.mark.parametrize("target", [0, 1, 95, math.nan])
def test_a_target_must_be_a_share(target):
    with pytest.raises(InputError, match="between 0 and 1"):
        choose_threshold(MARGINS, np.ones(1000, bool), MARGINS, target)
