import numpy as np
import pytest

from idnt_jax.core.counts import expected_counts
from idnt_jax.methods.cross_fitted.crowd_model import no_counts
from idnt_jax.methods.cross_fitted.record import MEMORY, Batch, Record, count
from tests.crowds import blobs

DATA = blobs(per_item=6)
BATCH = Batch.of(DATA.crowd, np.eye(3)[DATA.truth], fitted=True)


@pytest.mark.parametrize("with_cells", [True, False])
def test_the_host_counts_as_the_device_does(with_cells):
    belief = np.random.default_rng(0).random((300, 3), np.float32)
    like = no_counts(DATA.crowd) if with_cells else no_counts(DATA.crowd)._replace(cells=None)
    found = count(BATCH, belief, np.full(len(like.total), 2, np.float32), like)
    expected = expected_counts(2 * belief, *BATCH[1:4], len(like.total), with_cells)
    for ours, theirs in zip(found[: 4 + with_cells], expected, strict=False):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize("checked", [True, False])
def test_work_fades_with_an_annotators_later_checked_labels(checked):
    record, memory = Record(DATA.crowd.annotators, (BATCH, BATCH)), 3 * MEMORY
    left = record.counts(DATA.crowd, np.full(300, checked)).total.sum(1)[:6]
    ages = np.arange(600) + 0.5 + 300 * checked
    np.testing.assert_allclose(left, np.exp(-ages / memory).sum(), rtol=1e-3)
