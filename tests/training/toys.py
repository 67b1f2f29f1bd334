"""Tiny problems. Run as a program, it trains them on however many devices and hosts it is given."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax

from idnt_jax.commands.common import run_guarded
from idnt_jax.commands.distributed import add_host_flags
from idnt_jax.core.priors import SpikeAndSlab
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.methods.ensemble import log_probs
from idnt_jax.methods.paper.published import TransitionPosterior
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import CrossFitting, Settings, TransitionSettings
from idnt_jax.methods.supervised import CrossEntropy
from idnt_jax.nets.classifier import Classifier
from idnt_jax.nets.mlp import MLP
from idnt_jax.nets.transition import TransitionNetwork
from idnt_jax.training.batch import AXIS
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Optimizer, Stage
from idnt_jax.training.step import TrainState, train_step

ROOT = Path(__file__).parents[2]
CLASSES = 3


def blobs(count, width=4):
    """Features, their classes, and five simulated annotators who are right 80% of the time."""
    random = np.random.default_rng(0)
    truth = random.integers(CLASSES, size=count).astype(np.int32)
    x = 3 * np.eye(CLASSES, width)[truth] + random.normal(size=(count, width))
    guesses = random.integers(CLASSES, size=(count, 5))
    answers = np.where(random.random((count, 5)) < 0.7, truth[:, None], guesses)
    answers[:, 1:][random.random((count, 4)) < 0.6] = MISSING
    return x.astype(np.float32), truth, Crowd.from_matrix(answers, CLASSES)


def toy_stage(objective, inputs, given, **choices):
    """Two epochs of plain SGD on one feed, in which a wrongly scaled gradient would show."""
    defaults = {
        "name": "toy",
        "optimizer": Optimizer("sgd", 0.1),
        "epochs": 2,
        "batch_size": 16,
        "feed": lambda epoch, learners: [given] * len(learners),
    }
    return Stage(objective=objective, inputs=inputs, **defaults | choices)


def toy_problem():
    """Two or three epochs of every stage of either recipe."""
    x, _, crowd = blobs(150)
    settings = Settings(
        Optimizer("adamw", 0.03, cosine=True),
        epochs=5,
        warm_up_epochs=3,
        batch_size=32,
        transition=TransitionSettings(2, 2, width=4),
        cross_fitting=CrossFitting(folds=2, rounds=2, round_epochs=2, final_epochs=2),
    )
    return Problem(crowd, Inputs.standardised(x), MLP((8,)), settings)


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        x = nn.Conv(2, (3, 3), strides=2, use_bias=False)(x)
        return nn.tanh(nn.BatchNorm(not train, momentum=0.5, axis_name=AXIS)(x))


def own_loop(x, y):
    """Least squares by the public step, which differentiates the loss as a line search does."""

    def loss(variables, batch, key):
        return (batch[0] @ variables["params"] - batch[1]) ** 2

    def update(gradient, state, params, value_fn, **_):
        return -0.1 * jax.grad(value_fn)(params - 0.1 * gradient), state

    ahead = optax.GradientTransformationExtraArgs(lambda _: (), update)
    state = TrainState.create(apply_fn=None, params=np.zeros(4, np.float32), tx=ahead)
    for _ in range(2):
        state, _ = train_step(state, loss, (x, y), jax.random.key(0))
    return state.params, state.loss_sum


def train_toys():
    """Named arrays from two stages and a loop. An epoch's last batch leaves some devices idle."""
    x, truth, crowd = blobs(37)
    rows, trainer = np.arange(37), Trainer(seed=1)
    images = Inputs.standardised(
        np.random.default_rng(1).integers(256, size=(37, 6, 6, 1), dtype="u1")
    )
    net = Classifier(Normalised(), CLASSES)
    stage = toy_stage(CrossEntropy(net), images, Feed(rows, {"label": truth}), augment=True)
    (classifier,) = trainer.run(stage)

    features = Inputs.standardised(x)
    posterior = TransitionPosterior(TransitionNetwork(None, 4), 5, CLASSES, SpikeAndSlab())
    feed = Feed(rows, {"class": truth}, crowd, {"anchors": np.float32(37), "spike": np.False_})
    (transition,) = trainer.run(toy_stage(posterior, features, feed, name="transition"))
    results = {
        "classifier": classifier,
        "predictions": log_probs(net, classifier, images),
        "transition": transition,
        "likelihood": evaluate(posterior, transition, features, feed, "log_likelihood"),
        "own loop": own_loop(x, truth),
        "losses": np.array([row["loss"] for row in trainer.history]),
    }
    return {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(results)}


def assert_close(found, expected):
    assert set(found) == set(expected)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], 1e-4, 1e-5, err_msg=name)


def assert_identical(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    jax.tree.map(np.testing.assert_array_equal, found, expected)


def launch(*arguments, devices=1, **variables):
    """Start Python on CPU devices, with its two streams joined and no proxy to go through."""
    environment = {k: v for k, v in os.environ.items() if "_proxy" not in k.lower()} | {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        "IDNT_NO_DOWNLOAD": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    if "--coordinator" in arguments:
        arguments = ("-m", "tests.training.loopback", *arguments)
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=environment | {name: str(value) for name, value in variables.items()},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, status=0):
    """What the process printed, which must hold no traceback and no library's log."""
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    assert not any(noise in output for noise in ("Traceback", "absl", ".cc:", "Gloo")), output
    return output


def _main(args):
    np.savez(
        Path(args.folder, f"host{jax.process_index()}"), devices=jax.device_count(), **train_toys()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder")
    add_host_flags(parser)
    sys.exit(run_guarded(_main, parser.parse_args()))
