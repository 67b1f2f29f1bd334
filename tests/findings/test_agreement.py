import itertools
from dataclasses import replace

import numpy as np
import pytest

from idnt_jax.crowd import Crowd
from idnt_jax.findings.agreement import krippendorff_alpha


@pytest.mark.parametrize("seed", range(5))
def test_alpha_equals_its_definition_over_all_pairs(seed):
    answers = np.random.default_rng(seed).choice([-1, -1, 0, 0, 1, 3], (25, 4))
    units = [row[row >= 0] for row in answers if (row >= 0).sum() > 1]
    pooled = np.concatenate(units)
    within = sum(
        (a != b) / (len(unit) - 1) for unit in units for a, b in itertools.permutations(unit, 2)
    )
    between = np.mean([a != b for a, b in itertools.permutations(pooled, 2)])
    expected = 1 - within / len(pooled) / between
    assert krippendorff_alpha(Crowd.from_matrix(answers)) == pytest.approx(expected)


def test_perfect_agreement_is_one():
    assert krippendorff_alpha(Crowd.from_matrix(np.array([[0, 0, -1], [1, 1, 1]]))) == 1


@pytest.mark.parametrize("answers", [[[0, -1], [-1, 1]], [[0, 0], [1, -1]]])
def test_alpha_is_undefined_without_pairs_or_without_variation(answers):
    assert np.isnan(krippendorff_alpha(Crowd.from_matrix(np.array(answers))))


def test_ordinal_alpha_equals_its_definition_by_coincidences():
    answers = np.random.default_rng(0).integers(-1, 5, (40, 4))
    answers[:20] = np.sort(answers[:20], axis=0)
    coincidences = np.zeros((5, 5))
    for row in (row[row >= 0] for row in answers):
        for one, other in itertools.permutations(row, 2):
            coincidences[one, other] += 1 / (len(row) - 1)
    totals, distance = coincidences.sum(1), np.zeros((5, 5))
    for low, high in itertools.combinations(range(5), 2):
        between = totals[low : high + 1].sum() - (totals[low] + totals[high]) / 2
        distance[low, high] = distance[high, low] = between**2
    expected = totals @ distance @ totals / (totals.sum() - 1)
    crowd = replace(Crowd.from_matrix(answers), scale=np.arange(5.0))
    assert krippendorff_alpha(crowd) == pytest.approx(
        1 - (coincidences * distance).sum() / expected
    )
