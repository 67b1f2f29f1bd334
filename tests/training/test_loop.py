from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
import pytest

from idnt_jax.core.lrt import margin_test
from idnt_jax.errors import DivergenceError
from idnt_jax.methods.ensemble import log_probs
from idnt_jax.methods.supervised import CrossEntropy
from idnt_jax.nets.classifier import Classifier
from idnt_jax.nets.lenet import LeNet5
from idnt_jax.nets.mlp import MLP
from idnt_jax.training import chunks, evaluate, loop
from idnt_jax.training.batch import batch_mean
from idnt_jax.training.checkpoints import Checkpoints
from idnt_jax.training.inputs import Inputs, Scaler
from idnt_jax.training.journal import Journal
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Optimizer
from tests.training.toys import CLASSES, assert_identical, blobs, toy_stage

X, TRUTH, _ = blobs(100)
ROWS = np.arange(100)
NET = Classifier(MLP((8,), dropout=0.2), CLASSES)


class Linear(nn.Module):
    """Its gradient is each batch's mean of the targets, whatever the weights are."""

    @nn.compact
    def __call__(self, batch):
        weights = self.param("weights", nn.initializers.zeros, (100,))
        return batch_mean(batch.targets["own"] @ weights, batch.weight)


def linear_stage(rows=ROWS, **choices):
    feed = Feed(rows, {"own": np.eye(100, dtype=np.float32)})
    return toy_stage(Linear(), Inputs.standardised(X), feed, **choices)


def classifier_stage(inputs, net=NET, **choices):
    return toy_stage(CrossEntropy(net), inputs, Feed(ROWS, {"label": TRUTH}), **choices)


def test_steps_equal_sgd_by_hand_with_the_last_batch_and_the_schedule():
    optimizer = Optimizer("sgd", 1.0, cosine=True)
    (found,) = Trainer().run(linear_stage(epochs=1, optimizer=optimizer))
    sizes, rates = [16] * 6 + [4], optimizer.rates((np.arange(7) + 0.5) / 7, 1)
    # With momentum, a batch's gradient goes on acting in every later step.
    moves = [-(rates[i:] * 0.9 ** np.arange(7 - i)).sum() / size for i, size in enumerate(sizes)]
    expected = np.sort(np.repeat(moves, sizes))
    np.testing.assert_allclose(np.sort(found["params"]["weights"]), expected, rtol=1e-5)


def test_an_epoch_without_items_changes_nothing():
    start = {"params": {"weights": np.arange(100, dtype=np.float32)}}
    (found,) = Trainer().run(linear_stage(ROWS[:0], start=[start]))
    assert_identical(found["params"], start["params"])


def test_masked_weights_stay_zero():
    mask = {"weights": ROWS % 2 == 0}
    (found,) = Trainer().run(linear_stage(masks=[mask]))
    np.testing.assert_array_equal(found["params"]["weights"] != 0, mask["weights"])


def test_each_learner_keeps_its_best_epoch():
    scores, seen = [[3, np.nan], [1, 2], [2, 1], [2, 2], [2, 2]], []

    def validate(epoch, learners):
        seen.append(learners)
        return scores[epoch]

    best = Trainer().run(linear_stage(epochs=5, start=({}, {}), validate=validate))
    assert len(seen) == 5
    assert_identical(best, [seen[1][0], seen[2][1]])


def test_divergence_is_an_error_and_is_not_saved(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    stage = classifier_stage(Inputs.standardised(X), optimizer=Optimizer("sgd", 1e30))
    with pytest.raises(DivergenceError, match=r"epoch 1 of the stage 'toy'.*1e\+30"):
        Trainer(journal=Journal(checkpoints, 0)).run(stage)
    assert checkpoints.numbers() == []


def test_a_changing_number_of_items_compiles_nothing(caplog):
    inputs, counts = Inputs.standardised(X), [100, 1, 37, 0, 16, 2000]

    def feed(epoch, learners):
        if epoch == 1:
            caplog.clear()
        rows = np.arange(counts[epoch]) % 100
        log_probs(NET, learners[0] or warmed, inputs, rows if len(rows) else ROWS)
        return [Feed(rows, {"label": TRUTH})]

    (warmed,) = Trainer().run(classifier_stage(inputs))
    with jax.log_compiles():
        Trainer().run(classifier_stage(inputs, epochs=len(counts), feed=feed))
        assert not caplog.records
        jax.jit(lambda x: x)(0)
        assert caplog.records, "the log would have shown a compilation"


def test_a_large_mapped_file_is_streamed_and_gives_the_same_result(tmp_path, monkeypatch):
    order, scaler = np.random.default_rng(0).permutation(100), Scaler.standardising(X)
    resident = Inputs(X, scaler, order)
    expected = Trainer().run(classifier_stage(resident))
    predictions = log_probs(NET, expected[0], resident)
    assert evaluate.source_of(resident).values is not None

    np.save(tmp_path / "x.npy", X)
    mapped, sizes, read = Inputs(np.load(tmp_path / "x.npy", "r"), scaler, order), [], Inputs.read
    monkeypatch.setattr(evaluate, "CPU_RESIDENT_BYTES", X.nbytes - 1)
    monkeypatch.setattr(chunks, "MAX_BYTES", X.nbytes // 2)
    monkeypatch.setattr(Inputs, "read", lambda s, rows: sizes.append(rows.size) or read(s, rows))
    assert_identical(Trainer().run(classifier_stage(mapped)), expected)
    assert max(sizes) == 32
    np.testing.assert_array_equal(log_probs(NET, expected[0], mapped), predictions)


@pytest.mark.parametrize("stride", [1, 4])
def test_the_steps_in_a_call_do_not_change_the_result(stride, monkeypatch):
    """An epoch has seven steps. Images take `stride` of them a call, and features all."""
    monkeypatch.setattr(loop, "PIXELS_PER_CALL", stride * 16 * 4)
    scaler = Scaler.standardising(X)
    images = Inputs(X.reshape(100, 1, 1, 4), scaler)
    few, whole = (Trainer().run(classifier_stage(i)) for i in (images, Inputs(X, scaler)))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), few, whole)


class AlongFeatures(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        return nn.Conv(2, (3,))(x[..., None]).reshape(len(x), -1)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators always take the loop")
@pytest.mark.parametrize(
    ("backbone", "shape", "calls"),
    [(LeNet5(), (2, 2, 1), 1), (LeNet5(plain=True), (2, 2, 1), 7), (AlongFeatures(), (4,), 7)],
)
def test_only_xlas_own_convolutions_are_kept_out_of_the_loop(backbone, shape, calls):
    stage = classifier_stage(
        Inputs.standardised(X.reshape(100, *shape)), Classifier(backbone, CLASSES)
    )
    feed = stage.feed(0, [{}])[0]
    learner = loop._Learner(stage, 0, 0, feed, None)
    shares = list(learner.train_epoch(0, feed))
    assert (len(shares), sum(shares)) == (calls, pytest.approx(1))
    with jax.no_tracing():
        assert list(learner.train_epoch(1, feed)) == shares


def test_bfloat16_trains_and_leaves_the_weights_and_the_test_in_float32():
    inputs, net = (
        Inputs.standardised(X),
        replace(NET, backbone=nn.Dense(8, dtype="bfloat16")),
    )
    (variables,) = Trainer().run(classifier_stage(inputs, net, epochs=5))
    log_prior = log_probs(net, variables, inputs)
    label, _, margin = margin_test(log_prior, 20.0)
    assert np.mean(label == TRUTH) > 0.9
    assert {x.dtype.name for x in jax.tree.leaves((variables, log_prior, margin))} == {"float32"}
    exact = log_probs(replace(NET, backbone=nn.Dense(8)), variables, inputs)
    assert 1e-4 < np.abs(log_prior - exact).max() < 0.5
