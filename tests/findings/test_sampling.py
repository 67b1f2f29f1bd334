import numpy as np
import pytest

from idnt_jax.findings.audit import lottery
from idnt_jax.findings.sampling import picked, sureness_test
from idnt_jax.findings.sampling import tests_on_votes as on_votes

N = 600


@pytest.fixture(scope="module")
def findings(simulate):
    return simulate([0.9, 0.8, 0.7, 0.6, 0.6], n_items=N)[0]


def marked(*rows):
    return np.isin(np.arange(N), np.concatenate(rows))


def demoted(findings, gold, decided=False, for_guarantee=True):
    tests = [*on_votes(findings.crowd, for_guarantee), sureness_test(findings.margin)]
    order, cohort = lottery(findings.crowd.items, 0), np.zeros(len(gold), int)
    parts = [part for part, _ in picked(order, gold, gold | decided, cohort, tests)]
    return np.any([np.zeros(N, bool), *parts], axis=0)


def test_random_gold_passes_even_after_the_doubtful_half_is_decided(findings):
    random, alarms = np.random.default_rng(0), 0
    doubtful = marked(np.argsort(findings.margin)[: N // 2])
    for size in [1, 5, 20, 50, 200] * 20:
        gold = marked(random.permutation(N)[:size])
        later = marked(random.permutation(np.flatnonzero(~doubtful))[:size])
        cases = (gold, False), (gold, doubtful), (later, doubtful)
        alarms += sum(demoted(findings, *case).any() for case in cases)
    assert alarms <= 2


@pytest.mark.parametrize("how", ["doubtful", "clear", "one class"])
def test_picked_gold_is_noticed(findings, how):
    order = {"doubtful": findings.margin, "clear": -findings.margin, "one class": findings.majority}
    gold = marked(np.argsort(order[how], kind="stable")[:20])
    assert (demoted(findings, gold) == gold).all()


@pytest.mark.parametrize("filled", [50, 15])
def test_an_audit_is_told_from_the_review_rows_in_the_same_file(findings, filled):
    audit, review = marked(findings.audit[:filled]), marked(findings.review.item[:80])
    found = demoted(findings, audit | review)
    assert not found[audit].any()
    assert found.sum() >= (review & ~audit).sum() - 1


def test_an_audit_with_only_its_easy_rows_filled_is_noticed(findings):
    easy = findings.audit[np.argsort(-findings.margin[findings.audit])[:22]]
    assert demoted(findings, marked(easy)).sum() >= 20


def test_a_guarantee_asks_more_of_the_mix_of_classes(findings):
    vote = findings.crowd.vote_counts().argmax(1)
    lead = np.ptp(findings.crowd.vote_counts(), axis=1)
    # Every item of one class, and a third of the others at each level of agreement.
    others = np.flatnonzero(vote > 0)[np.argsort(lead[vote > 0], kind="stable")][::3]
    gold = marked(np.flatnonzero(vote == 0), others)
    assert demoted(findings, gold).any()
    assert not demoted(findings, gold, for_guarantee=False).any()


def test_gold_for_every_item_passes(findings):
    assert not demoted(findings, np.ones(N, bool)).any()
