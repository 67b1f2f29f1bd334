import numpy as np
from scipy.stats import chisquare

from idnt_jax.findings.audit import draw_audit, lottery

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
