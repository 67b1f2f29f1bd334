"""What every method promises. Run as a script, it fits them all for the test of two devices."""

import copy
import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import flax.linen as nn
import jax
import numpy as np
import pytest

import idnt_jax as idnt
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.own_transition import OwnTransition
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.registry import METHODS, find_method
from idnt_jax.methods.settings import CrossFitting, Settings, TransitionSettings
from idnt_jax.nets.mlp import MLP
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.journal import Journal
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Optimizer

ITEMS, UNLABELLED, GOLD = 200, slice(0, 10), slice(10, 16)
# Without dropout and mixup, the number of devices changes no random draw.
BACKBONE = MLP((8,), dropout=0.0)
OPTIMIZER = Optimizer("adam", 0.02)
SETTINGS = Settings(
    OPTIMIZER,
    epochs=12,
    warm_up_epochs=4,
    batch_size=32,
    transition=TransitionSettings(3, 2, OPTIMIZER, width=4),
    cross_fitting=CrossFitting(2, 1, 1, 6, optimizer=OPTIMIZER, mixup=False),
)
every_method = pytest.mark.parametrize("name", METHODS)


@cache
def blobs(n_classes=3, labels_per_item=2):
    """Separate classes, and four simulated annotators who answer at random 30% of the time."""
    random = np.random.default_rng(0)
    truth = random.integers(n_classes, size=2 * ITEMS)
    x = (4 * np.eye(4)[truth] + random.normal(size=(2 * ITEMS, 4))).astype(np.float32)
    guesses = random.integers(n_classes, size=(ITEMS, 4))
    answers = np.where(random.random((ITEMS, 4)) < 0.3, guesses, truth[:ITEMS, None])
    answers[random.random((ITEMS, 4)).argsort(1) >= labels_per_item] = MISSING
    answers[UNLABELLED] = MISSING
    return Crowd.from_matrix(answers), x[:ITEMS], truth[:ITEMS], x[ITEMS:], truth[ITEMS:]


def pose(name, crowd, x, truth, backbone=BACKBONE):
    gold, rows = np.full(ITEMS, MISSING, np.int32), slice(None) if name == "clean" else GOLD
    gold[rows] = truth[rows]
    return Problem(
        crowd, Inputs.standardised(x), backbone, SETTINGS, gold=gold, sampled=gold != MISSING
    )


class Saves(list):
    """Checkpoints in memory. The last one is restored."""

    def save(self, state):
        self.append(copy.deepcopy(state))

    def restore(self):
        return self[-1] if len(self) else None

    def __bool__(self):
        return True


@cache
def run(name):
    problem, saves = pose(name, *blobs()[:3]), Saves()
    trainer = Trainer(0, Journal(saves, interval=0))
    fit = find_method(name)[1](problem, trainer)
    return SimpleNamespace(problem=problem, fit=fit, saves=saves, history=trainer.history)


def accuracy(scores, truth):
    return np.mean(scores.argmax(1) == truth)


@every_method
def test_it_learns(name):
    _, _, truth, new_x, new_truth = blobs()
    problem, fit = run(name).problem, run(name).fit
    predicted = fit.classifier.log_probs(Inputs(new_x, problem.inputs.scaler))
    assert accuracy(predicted, new_truth) > 0.85
    # Annot-Mix's τ(x) goes to the identity on so few items, which leaves its labels near the vote.
    assert accuracy(fit.log_posterior, truth) > (0.65 if name == "annot-mix" else 0.75)
    assert accuracy(fit.log_posterior[UNLABELLED], truth[UNLABELLED]) >= 0.7


@every_method
def test_its_posterior_and_transitions_are_finite_distributions(name):
    crowd, fit = run(name).problem.crowd, run(name).fit
    assert fit.log_posterior.dtype == np.float32 and np.isfinite(fit.log_posterior).all()
    np.testing.assert_allclose(np.exp(fit.log_posterior).sum(1), 1, atol=1e-5)
    if fit.log_transition is None:
        assert fit.log_prior is None
        return
    tables = fit.log_transition(crowd.item, crowd.annotator)
    np.testing.assert_allclose(np.exp(tables).sum(2), np.ones((len(tables), 3)), atol=1e-5)
    assert np.exp(tables).mean(0).argmax(1).tolist() == [0, 1, 2]
    if fit.log_prior is not None and not name.startswith("idnt"):  # whose evidence is out of fold
        scores = np.broadcast_to(fit.log_prior, (ITEMS, 3)).copy()
        np.add.at(scores, crowd.item, tables[np.arange(len(tables)), :, crowd.label])
        plain = slice(GOLD.stop, None)
        expected = jax.nn.softmax(scores)[plain]
        np.testing.assert_allclose(np.exp(fit.log_posterior[plain]), expected, atol=1e-4)


@every_method
@pytest.mark.parametrize("share", [0.45, 0.85])
def test_it_resumes_to_the_same_bits(name, share):
    whole = run(name)
    saves = Saves([copy.deepcopy(whole.saves[int(share * len(whole.saves))])])
    trainer = Trainer(0, Journal(saves, interval=np.inf))
    fit = find_method(name)[1](whole.problem, trainer)
    np.testing.assert_array_equal(fit.log_posterior, whole.fit.log_posterior)
    assert [row["loss"] for row in trainer.history] == [row["loss"] for row in whole.history]


@pytest.mark.parametrize("name", list(METHODS)[2:])
def test_a_baseline_spends_the_shared_budget(name):
    assert len(run(name).history) == SETTINGS.epochs


@every_method
def test_it_repeats_through_the_api_and_saves_and_loads(name, tmp_path, monkeypatch):
    monkeypatch.setattr(Settings, "for_size", lambda n_items: SETTINGS)
    # The page does not depend on the method, and drawing it would double this file's time.
    monkeypatch.setattr("idnt_jax.report.page.render_page", lambda *_, **__: "")
    crowd, x, _, new_x, _ = blobs()
    problem, fit = run(name).problem, run(name).fit
    gold = {item: int(label) for item, label in enumerate(problem.known) if label != MISSING}
    result = idnt.fit(crowd, x, method=name, backbone=BACKBONE, gold=gold)
    result.save(tmp_path / "run")
    loaded = idnt.load(tmp_path / "run")
    expected = np.exp(fit.classifier.log_probs(Inputs(new_x, problem.inputs.scaler)))
    np.testing.assert_allclose(loaded.predict_proba(new_x), expected, atol=1e-6)
    assert loaded.labels.equals(result.labels)
    if isinstance(fit.transition, OwnTransition):
        expected = np.exp(fit.log_transition(np.arange(5), np.full(5, 2)))
        np.testing.assert_allclose(loaded.transition(x[:5])[:, 2], expected, atol=1e-5)


def test_following_the_accepted_labels_leaves_training_alone(monkeypatch):
    monkeypatch.setattr("idnt_jax.methods.baselines.tables.OBSERVED_ITEMS", 50)
    whole, truth, trainer = run("geocrowdnet-f"), blobs()[2], Trainer()

    def observer(rows, labels):
        return {"right": (labels == truth[rows]).sum(), "seen": len(rows)}

    fit = find_method("geocrowdnet-f")[1](replace(whole.problem, observer=observer), trainer)
    np.testing.assert_array_equal(fit.log_posterior, whole.fit.log_posterior)
    last = trainer.history[-1]
    assert "accepted" not in whole.history[-1] and last["right"] > 0.9 * last["seen"] > 20
    assert last["accepted_fraction"] == last["seen"] / 50
    assert last["accepted"] == pytest.approx(last["seen"] / 50 * len(whole.problem.train_rows))


class Tiny(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        x = nn.Conv(4, (2, 2), padding=0, use_bias=False)(x)
        return nn.tanh(nn.BatchNorm(not train, momentum=0.5, axis_name="batch")(x))


@cache
def run_on_images(name):
    """The posterior and the prediction for new items: two classes, and one label an item."""
    crowd, x, truth, new_x, _ = blobs(2, 1)
    problem = pose(name, crowd, x.reshape(-1, 2, 2, 1), truth, Tiny())
    fit = find_method(name)[1](problem, Trainer())
    new = Inputs(new_x.reshape(-1, 2, 2, 1), problem.inputs.scaler)
    return np.exp([fit.log_posterior, fit.classifier.log_probs(new)])


@pytest.mark.slow
@every_method
def test_it_learns_two_classes_from_images_with_one_label_each(name):
    assert np.isfinite(run_on_images(name)).all()
    assert accuracy(run_on_images(name)[1], blobs(2, 1)[4]) > 0.85


@pytest.mark.slow
def test_two_devices_give_what_one_does(tmp_path):
    flags = "--xla_force_host_platform_device_count=2 --xla_backend_optimization_level=0"
    command = [sys.executable, "-P", __file__, tmp_path / "two.npz"]
    subprocess.run(command, env=os.environ | {"XLA_FLAGS": flags}, check=True)
    two = np.load(tmp_path / "two.npz")
    assert two["devices"] == 2
    gaps = {name: np.abs(two[name] - run_on_images(name)).max() for name in METHODS}
    del gaps["annot-mix"]  # Each device draws its own pairs and its own dropout.
    assert {name: gap for name, gap in gaps.items() if not gap < 1e-3} == {}


if __name__ == "__main__":
    outputs = {name: run_on_images(name) for name in METHODS}
    np.savez(sys.argv[1], devices=jax.device_count(), **outputs)
