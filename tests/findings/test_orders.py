from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from idnt_jax.crowd import MISSING
from idnt_jax.findings.orders import expected_gain, plan_orders
from idnt_jax.report.tables import forecast_table, orders_table

ACCURACIES = np.array([0.95, 0.85, 0.75, 0.7, 0.65, 0.6, 0.55, 0.33])


@pytest.fixture(scope="module")
def found(simulate):
    return simulate(ACCURACIES, n_items=2000, per_item=2)


def test_the_gain_is_that_of_drawing_the_evidence():
    random, chances, squared = np.random.default_rng(0), np.array([0.7, 0.3]), 2.0
    first_is_true = random.random(400_000) < chances[0]
    ratio = random.normal(np.where(first_is_true, squared, -squared) / 2, np.sqrt(squared))
    right = (np.log(chances[0] / chances[1]) + ratio > 0) == first_is_true
    assert expected_gain(chances, np.array([squared])) == pytest.approx(
        right.mean() - 0.7, abs=3e-3
    )
    three = np.array([0.5, 0.3, 0.2])
    np.testing.assert_allclose(expected_gain(three, np.array([[0, 0], [1e4, 1e4]])), [0, 0.5])


@pytest.mark.parametrize("seed", range(6))
def test_nobody_is_asked_twice_or_beyond_capacity(simulate, seed):
    random = np.random.default_rng(seed)
    gold = np.where(random.random(40) < 0.2, 0, MISSING)
    findings, _ = simulate([0.8] * 5, 40, [2, 3, 30][seed % 3], seed=seed, gold=gold)
    budget, capacity = random.integers(1, 90), random.integers(1, 20)
    orders, crowd = plan_orders(findings, budget, capacity), findings.crowd
    pairs = pd.MultiIndex.from_arrays(
        [np.append(crowd.item, orders.item), np.append(crowd.annotator, orders.annotator)]
    )
    assert pairs.is_unique
    assert (gold[orders.item] == MISSING).all()
    unasked = (gold == MISSING).sum() - np.bincount(crowd.annotator, gold[crowd.item] == MISSING)
    assert (np.bincount(orders.annotator) <= capacity).all()
    assert len(orders.item) == min(budget, np.minimum(unasked, capacity).sum())


def test_the_best_are_asked_first_and_guessers_never(found):
    findings, _ = found
    assert findings.annotator_scores.no_better_than_chance[7]
    assert set(plan_orders(findings, 100, capacity=50).annotator) == {0, 1}
    assert set(plan_orders(findings, 100, capacity=5).annotator) == set(range(7))


def test_an_item_does_not_go_to_a_copy_of_someone_who_has_answered(found):
    copies = sparse.csr_array(([1.0, 1.0], ([0, 1], [1, 0])), (8, 8))
    orders, crowd = plan_orders(replace(found[0], copies=copies), 1500), found[0].crowd
    items = orders.item[orders.annotator < 2]
    assert 0 < len(items) == len(set(items) - set(crowd.item[crowd.annotator < 2]))


def test_a_smaller_budget_buys_the_first_rows_and_gains_what_was_forecast(found):
    small, large = (replace(found[0], budget=budget, capacity=90) for budget in (100, 200))
    pd.testing.assert_frame_equal(orders_table(small), orders_table(large)[:100])
    forecast = forecast_table(large).set_index("budget")
    assert forecast.expected_gain[100] == pytest.approx(small.orders.gain.sum() / 2000)
    assert forecast.expected_accuracy[0] == pytest.approx(found[0].confidence.mean())
    assert forecast.expected_accuracy.is_monotonic_increasing


def test_the_forecast_is_cautious_where_annotators_are_independent(found):
    (findings, truth), random = found, np.random.default_rng(1)
    orders, gains = plan_orders(findings, 800, capacity=300), []
    accuracy = ACCURACIES[orders.annotator]
    for _ in range(20):
        shift = (random.random(800) > accuracy) * random.integers(1, 3, 800)
        scores, answers = findings.log_posterior.copy(), (truth[orders.item] + shift) % 3
        np.add.at(scores, (orders.item, answers), np.log(2 * accuracy / (1 - accuracy)))
        gains.append((scores.argmax(1) == truth).sum() - (findings.label == truth).sum())
    # The forecast allows for answers that echo each other, which halves their evidence or more.
    assert 0.4 * np.mean(gains) < orders.gain.sum() < np.mean(gains)


def test_any_findings_can_be_planned_for(awkward):
    forecast = forecast_table(replace(awkward, budget=10**12))
    assert forecast.expected_accuracy.between(0, 1).all()
