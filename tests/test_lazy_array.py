"""Sources with random access, which are read batch by batch."""

import numpy as np
import pytest

import idnt_jax as idnt
from idnt_jax.lazy_array import LazyArray, lazily
from tests.methods.test_contract import blobs


class Source:
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, row):
        return self.items[row]


@pytest.mark.parametrize(
    "record", [lambda x: x, lambda x: {"id": "a", "image": x, "label": 3}, lambda x: (x, 3)]
)
def test_it_is_indexed_as_an_array_is_and_never_reads_a_label(record):
    x = np.random.default_rng(0).integers(256, size=(9, 2, 2, 3), dtype=np.uint8)
    rows = lazily(Source([record(own) for own in x]), "x")
    for index in (4, -1, slice(2, 7, 2), np.array([[8, 0], [3, 3]]), np.arange(0)):
        np.testing.assert_array_equal(rows[index], x[index], strict=True)
    np.testing.assert_array_equal(np.asarray(rows.take(np.array([5, 1]), 0)), x[[5, 1]])


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ([1.0, np.nan], "NaN"),
        ([1.0], "must be alike"),
        ("text", "no rectangular array"),
        ({"label": 1}, "holds none"),
        ({"x": [1, 2], "y": [0, 1]}, "holds 2 arrays"),
    ],
)
def test_a_bad_item_is_named_by_its_row(item, cause):
    crowd, x, *_ = blobs()
    items = [*x[:150, :2], item, *x[151:, :2]]
    with pytest.raises(idnt.InputError, match=f"row 150.*{cause}"):
        idnt.fit(crowd, Source(items))


@pytest.mark.parametrize("method", ["idnt-cf", "idnt"])
def test_a_source_gives_what_its_array_does_without_being_read_whole(method, monkeypatch):
    crowd, x, _, new_x, _ = blobs()
    settings = idnt.Settings(epochs=2, cross_fitting={"folds": 2})
    held = idnt.fit(crowd, x, method=method, settings=settings)
    monkeypatch.delattr(LazyArray, "__array__")
    monkeypatch.setattr("idnt_jax.training.evaluate.padded", None)  # which places inputs whole
    read = idnt.fit(crowd, Source(x), method=method, settings=settings)
    np.testing.assert_allclose(read.labels.confidence, held.labels.confidence, atol=1e-5)
    predicted = read.predict_proba(Source(new_x))
    monkeypatch.undo()
    np.testing.assert_allclose(predicted, held.predict_proba(new_x), atol=1e-5)


@pytest.mark.parametrize("kind", ["paper", "experts"])
def test_a_source_gets_the_simulated_annotators_that_its_array_does(kind):
    _, x, truth, *_ = blobs()
    crowds = (idnt.simulate_annotators(own, truth, 3, "mid", kind=kind) for own in (x, Source(x)))
    np.testing.assert_array_equal(*(own.crowd.label for own in crowds))
