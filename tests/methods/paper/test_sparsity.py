"""The annealed prior on a transition network whose trunk reads the features themselves."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from idnt_jax.core.priors import SpikeAndSlab
from idnt_jax.crowd import Crowd
from idnt_jax.methods.paper import sparsity
from idnt_jax.methods.paper.published import TransitionPosterior, fit_as_published
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import Settings, TransitionSettings
from idnt_jax.methods.supervised import supervised_stage
from idnt_jax.nets.transition import TransitionNetwork
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Optimizer

ITEMS, CLASSES, NOISE_COLUMNS = 5000, 4, 60
PUBLISHED = TransitionSettings(20, 10, Optimizer(weight_decay=0.0), frozen_trunk=False, width=64)


@cache
def warmed_up():
    """Half of the answers name the largest of the first columns. The others are pure noise."""
    random = np.random.default_rng(0)
    x = random.normal(size=(ITEMS, CLASSES + NOISE_COLUMNS)).astype(np.float32)
    classes = random.integers(CLASSES, size=ITEMS, dtype=np.int32)
    misled = random.random((ITEMS, 2)) < 0.5
    answers = np.where(misled, x[:, :CLASSES].argmax(1)[:, None], classes[:, None])
    problem = Problem(Crowd.from_matrix(answers), Inputs.standardised(x))
    (warmed,) = Trainer().run(supervised_stage(problem, "warm-up", epochs=1))
    return problem, warmed, classes


@cache
def fitted(**choices):
    problem, warmed, classes = warmed_up()
    problem = replace(problem, settings=Settings(transition=replace(PUBLISHED, **choices)))
    held_out = problem.validation_rows if choices.get("best_epoch") else None
    trainer = Trainer()
    terms, _ = fit_as_published(problem, trainer, warmed, problem.train_rows, classes, held_out)
    return terms, trainer


@pytest.mark.slow
def test_the_kept_share_falls_as_the_inclusion_falls():
    rare, common = (
        fitted(prior=SpikeAndSlab(own))[0].facts["kept_weights"] for own in (1e-30, 0.5)
    )
    assert 0 < 1.3 * rare < fitted()[0].facts["kept_weights"] < common / 1.3


@pytest.mark.slow
def test_the_weights_of_pure_noise_go_first():
    trunk = fitted()[0].model.viewer.variables["params"]["net"]["trunk"]
    kept = (trunk["Dense_0"]["kernel"] != 0).mean(1)
    assert kept[CLASSES:].max() < kept[:CLASSES].min()
    assert kept[CLASSES:].mean() < kept[:CLASSES].mean() / 2


def test_the_spike_is_off_then_wide_then_narrow():
    spikes = sparsity.spike_schedule(10, 0.3, anneal=True)
    assert [bool(spike.on) for spike in spikes] == sparsity.spike_schedule(10, 0.3, anneal=False)
    assert [bool(spike.on) for spike in spikes] == [False] * 3 + [True] * 7
    assert spikes[3:] == [sparsity.WIDE] * 5 + [sparsity.NARROW] * 2
    assert sparsity.spike_schedule(2, 0.3, anneal=True)[-1] is sparsity.NARROW


@pytest.mark.slow
def test_the_best_epoch_is_the_one_that_is_pruned():
    # At this rate the network overfits, so its last epoch is not its best.
    optimizer = replace(PUBLISHED.optimizer, learning_rate=0.02)
    _, trainer = fitted(best_epoch=True, anneal=False, optimizer=optimizer, tuning_epochs=1)
    problem, _, classes = warmed_up()
    losses = [row["validation_loss"] for row in trainer.history if row["stage"] == "transition"]
    module = TransitionPosterior(
        TransitionNetwork(problem.net.backbone, 64), 2, CLASSES, PUBLISHED.prior
    )
    chosen, feed = (
        trainer.journal.finished["transition"][0],
        Feed(problem.validation_rows, crowd=problem.crowd),
    )
    likelihood = evaluate(module, chosen, problem.inputs, feed, "log_likelihood")
    loss = -likelihood[np.arange(len(feed.rows)), classes[feed.rows]].mean()
    assert loss == pytest.approx(min(losses), rel=1e-4) and loss < losses[-1]
    assert "validation_loss" not in trainer.history[-1]


def test_an_annealed_network_is_chosen_only_once_its_spike_is_narrow():
    history = fitted(best_epoch=True, map_epochs=10, tuning_epochs=1)[1].history
    assert [row["epoch"] for row in history if "validation_loss" in row] == [9, 10]
