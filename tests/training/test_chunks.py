import jax
import numpy as np
import pytest

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.training import chunks
from idnt_jax.training.inputs import Inputs, Scaler
from idnt_jax.training.stage import Feed

ITEMS = 53
INPUTS = Inputs(np.arange(ITEMS, dtype=np.float32)[:, None], Scaler(np.float32(0), np.float32(1)))


def cut_on_each_host(monkeypatch, hosts, devices, *arguments):
    monkeypatch.setattr(jax, "device_count", lambda: hosts * devices)
    monkeypatch.setattr(jax, "local_device_count", lambda: devices)
    for host in range(hosts):
        monkeypatch.setattr(jax, "process_index", lambda host=host: host)
        yield list(chunks.cut(INPUTS, *arguments))


@pytest.mark.parametrize(("hosts", "devices"), [(1, 1), (1, 3), (2, 2)])
@pytest.mark.parametrize("count", [1, 16, ITEMS])
def test_every_row_has_weight_once_and_in_its_own_batch(monkeypatch, hosts, devices, count):
    rows = np.random.default_rng(0).permutation(ITEMS)[:count]
    feed, batches = Feed(rows, {"own": np.arange(ITEMS)}), {}
    for pieces in cut_on_each_host(monkeypatch, hosts, devices, feed, rows, 8, 3, False):
        assert sum(used for _, used in pieces) == -(-count // 8)
        for number, (chunk, _) in enumerate(pieces):
            assert chunk.weight.shape == (devices, 3, -(-8 // (hosts * devices)))
            np.testing.assert_array_equal(chunk.x[..., 0], chunk.targets["own"])
            for step in range(3):
                real = chunk.targets["own"][:, step][chunk.weight[:, step] > 0]
                batches.setdefault(3 * number + step, []).extend(real)
    assert batches == {step: list(rows[8 * step : 8 * step + 8]) for step in batches}


@pytest.mark.parametrize(("hosts", "devices"), [(1, 1), (2, 2)])
def test_annotations_equal_brute_force_with_a_much_labelled_item(monkeypatch, hosts, devices):
    random = np.random.default_rng(1)
    answers = np.where(random.random((ITEMS, 300)) < 0.006, random.integers(4, size=300), MISSING)
    answers[7], answers[8] = random.integers(4, size=300), MISSING
    rows = np.append(random.permutation(ITEMS), 7)
    feed, sizes = Feed(rows, crowd=Crowd.from_matrix(answers)), []
    for pieces in cut_on_each_host(monkeypatch, hosts, devices, feed, rows, 8, 2, True):
        sizes.append([chunk.annotations.row.shape[-1] for chunk, _ in pieces])
        for chunk, _ in pieces:
            for place in np.ndindex(devices, 2):
                given = [column[place] for column in chunk.annotations]
                found = [
                    (r, a, label) for r, a, label, weight in zip(*given, strict=True) if weight
                ]
                assert found == [
                    (row, annotator, answers[item, annotator])
                    for row, item in enumerate(chunk.x[place])
                    for annotator in np.flatnonzero(answers[item] != MISSING)
                    if chunk.weight[place][row]
                ]
    assert all(own == sizes[0] for own in sizes), "hosts must agree on the shapes"
    assert min(sizes[0]) < 300 <= max(sizes[0]) < 2 * 330


def test_a_much_labelled_item_does_not_pad_the_other_batches():
    item = np.append(np.arange(8192), np.full(4999, 4000))
    ids = np.arange(8192), np.arange(len(item)), np.arange(2)
    crowd = Crowd.from_codes(item, ids[1], item % 2, *ids)
    inputs = Inputs.standardised(np.zeros((8192, 1), np.float32))
    pieces = list(chunks.cut(inputs, Feed(ids[0], crowd=crowd), ids[0], 128, 64, True))
    assert sum(chunk.annotations.weight.sum() for chunk, _ in pieces) == len(item)
    assert sum(used * chunk.annotations.row.shape[-1] for chunk, used in pieces) < 6 * len(item)


def test_prefetching_keeps_the_order_and_passes_errors_on():
    def failing():
        yield from (1, 2)
        raise OSError("unreadable")

    source = chunks.prefetched(failing())
    assert [next(source), next(source)] == [1, 2]
    with pytest.raises(OSError, match="unreadable"):
        next(source)
