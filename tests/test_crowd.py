from dataclasses import replace

import numpy as np
import pytest

from idnt_jax.crowd import MISSING, Crowd


@pytest.fixture(params=range(3))
def answers(request):
    matrix = np.random.default_rng(request.param).integers(-1, 3, (12, 4))
    matrix[[0, 7, 11]] = MISSING
    return matrix


def as_matrix(crowd):
    matrix = np.full((crowd.n_items, crowd.n_annotators), MISSING)
    matrix[crowd.item, crowd.annotator] = crowd.label
    return matrix


def test_codes_in_any_order_are_sorted_by_item_and_annotator(answers):
    crowd = Crowd.from_matrix(answers)
    order = np.random.default_rng(0).permutation(crowd.n_annotations)
    codes = (crowd.item[order], crowd.annotator[order], crowd.label[order])
    rebuilt = Crowd.from_codes(*codes, crowd.items, crowd.annotators, crowd.classes)
    np.testing.assert_array_equal(as_matrix(rebuilt), answers)
    np.testing.assert_array_equal([rebuilt.item, rebuilt.annotator], np.nonzero(answers >= 0))


def test_offsets_delimit_the_annotations_of_each_item(answers):
    crowd = Crowd.from_matrix(answers)
    for row, labels in zip(answers, np.split(crowd.label, crowd.offsets[1:-1]), strict=True):
        np.testing.assert_array_equal(labels, row[row >= 0])


def test_take_is_row_indexing(answers):
    crowd = replace(Crowd.from_matrix(answers), gold=np.arange(12) % 3)
    rows = np.array([11, 3, 3, 0, 5])
    taken = crowd.take(rows)
    np.testing.assert_array_equal(as_matrix(taken), answers[rows])
    np.testing.assert_array_equal([taken.items, taken.gold], [rows, rows % 3])


def test_votes_are_counted_and_the_majority_has_the_most(answers):
    crowd = Crowd.from_matrix(answers)
    counts = (answers[:, :, None] == np.arange(3)).sum(axis=1)
    np.testing.assert_array_equal(crowd.vote_counts(), counts)
    for votes, winner in zip(counts, crowd.majority_vote(), strict=True):
        assert votes[winner] == votes.max() if votes.any() else winner == MISSING


def test_ties_are_broken_evenly_and_by_the_seed():
    crowd = Crowd.from_matrix(np.tile([0, 1], (1000, 1)))
    assert 0.45 < crowd.majority_vote(1).mean() < 0.55
    assert (crowd.majority_vote(1) == crowd.majority_vote(1)).all()
    assert (crowd.majority_vote(1) != crowd.majority_vote(2)).any()
