import numpy as np

from idnt_jax.findings.findings import Findings
from tests.crowds import blobs


def test_the_plain_rules_buy_hidden_labels_within_the_limits(script):
    buying, data = script("buying"), blobs(per_item=5)
    market = buying.open_market(data.crowd, data.truth, kept=2, draw=0)
    assert (np.bincount(data.crowd.item[market.owned]) == 2).all()
    answers = np.where(market.for_sale() < 0, data.answers, -1)
    first = Findings(type(data.crowd).from_matrix(answers), None, 20, None, "", 0)
    at_random, by_margin = buying.plain_orders(market, first, budget=60, capacity=15, draw=0)
    for rows in (at_random, by_margin):
        assert len(set(rows)) == 60
        assert not market.owned[rows].any()
        assert np.bincount(data.crowd.annotator[rows]).max() <= 15
    assert (first.crowd.vote_counts()[data.crowd.item[by_margin]].max(1) == 1).all()
