import itertools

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
