"""Our side of speed.py, through the code that the product runs."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import workloads
from measuring import Seconds, duration, timed
from workloads import Job, Timing, repeat

from idnt_jax.core.aggregation import dawid_skene
from idnt_jax.core.lrt import bulk_test
from idnt_jax.crowd import MISSING
from idnt_jax.datasets.registry import load_dataset
from idnt_jax.datasets.simulate import simulate_annotators
from idnt_jax.methods.defaults import MUON
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.paper.anchors import error_rate, select_anchors
from idnt_jax.methods.paper.published import fit_as_published
from idnt_jax.methods.paper.recipe import correction_stage
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import Settings, TransitionSettings
from idnt_jax.methods.supervised import CrossEntropy, supervised_stage
from idnt_jax.nets.classifier import Classifier
from idnt_jax.nets.fast import FastNet
from idnt_jax.nets.lenet import LeNet5
from idnt_jax.nets.resnet import resnet18
from idnt_jax.training.batch import AXIS
from idnt_jax.training.inputs import Inputs, Scaler
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Optimizer, Stage, Variables

SGD = Optimizer("sgd", workloads.LEARNING_RATE, weight_decay=0.0)
NETWORKS: dict[str, Any] = {"lenet": LeNet5, "resnet": resnet18, "fast": FastNet}
CACHE_LINE = 64


def machine(job: Job) -> Timing:
    """The best of XLA's and NumPy's matrix products in FLOP/s, and of their reads in bytes/s."""
    side, count = (256, 1 << 20) if job.quick else (2048, 1 << 27)
    square, tall = np.ones((side, side), np.float32), np.ones((count // 1024, 1024), np.float32)

    def fastest(left: np.ndarray, right: np.ndarray) -> float:
        placed, product = jax.device_put((left, right)), jax.jit(jnp.matmul)
        laps = repeat(lambda: product(*placed).block_until_ready(), 5)
        return min(lap.wall for lap in laps + repeat(lambda: left @ right, 5))

    rates = 2 * side**3 / fastest(square, square), tall.nbytes / fastest(tall, tall[0])
    return Timing([], np.array(rates))


def _flops(net: nn.Module, variables: Variables, x: np.ndarray, train: bool) -> float:
    """What XLA counts for one batch, forward or also backward, in the forms that we run."""
    variables = {name: tree["net"] for name, tree in variables.items() if tree}

    def forward(params: Any, x: jax.Array) -> jax.Array:
        logits, _ = net.apply(variables | {"params": params}, x, train, mutable="batch_stats")
        return logits.sum()  # type: ignore[no-any-return]

    work = jax.vmap(jax.grad(forward) if train else forward, (None, 0), axis_name=AXIS)
    lowered = jax.jit(work).lower(variables["params"], x[None].astype(np.float32))
    return float((lowered.cost_analysis() or {}).get("flops", 0))


def training(name: str, dtype: str, job: Job) -> Timing:
    """A lap is a whole epoch of the Trainer, so it includes the loop's own overheads."""
    x, label = workloads.training_batch(name, job.quick)
    laps, steps = workloads.training_laps(name, job.quick)
    net, checked = Classifier(NETWORKS[name](dtype=dtype), 10), workloads.CHECKED_STEPS
    optimizer = replace(MUON, linear=False) if name == "fast" else SGD
    inputs, marks = Inputs(x, Scaler(np.zeros(1, np.float32), np.ones(1, np.float32))), []

    def feed(epoch: int, learners: list[Variables]) -> list[Feed]:
        marks.append(Seconds.now())
        rows = np.tile(np.arange(len(x)), 1 if epoch < checked else steps)
        return [Feed(rows, {"label": label})]

    stage = Stage("steps", CrossEntropy(net), inputs, optimizer, 1, feed, batch_size=len(x))
    start = Trainer().run(stage)
    first_call, trainer = Seconds.now().since(marks.pop()).wall, Trainer()
    trainer.run(replace(stage, epochs=checked + laps, start=start))
    marks.append(Seconds.now())
    return Timing(
        [end.since(began).per(steps) for began, end in pairwise(marks[checked:])],
        np.array([row["loss"] for row in trainer.history[:checked]]),
        first_call,
        flops=_flops(net, start[0], x, train=True),
        handed_over={"params": start[0]["params"]["net"]},
    )


def _mnist_problem(job: Job) -> Problem:
    data = load_dataset("mnist", job.data_dir)
    x, truth = (
        values[: 3000 if job.quick else None] for values in (data.train_x, data.train_truth)
    )
    crowd = simulate_annotators(x, truth, 10, "low", workloads.ANNOTATORS).crowd
    transition = TransitionSettings(
        1, 1, Optimizer("adam", 2e-4, 0.0), frozen_trunk=False, width=64
    )
    warm_up = 3 if job.quick else 1
    settings = Settings(SGD, warm_up + 1, warm_up, transition=transition)
    return Problem(crowd, Inputs.standardised(x), LeNet5(), settings)


def correction(job: Job) -> Timing:
    """After a short warm-up and fit of τ, time the first correction epoch, without validation."""
    problem, trainer = _mnist_problem(job), Trainer()
    crowd, net, inputs, rows = problem.crowd, problem.net, problem.inputs, problem.train_rows
    choices = {"epochs": problem.settings.warm_up_epochs, "start": ({}, {}), "validate": None}
    quick = Optimizer("sgd", 3 * workloads.LEARNING_RATE)
    warmed = trainer.run(supervised_stage(problem, "warm-up", optimizer=quick, **choices))
    belief, choice = Ensemble.of(net, warmed).log_probs(inputs), problem.settings.transition
    classes = belief.argmax(1).astype(np.int32)
    anchors = rows[select_anchors(belief[rows], choice.anchor_threshold, choice.anchor_share)]
    given = problem, trainer, warmed[0], anchors, classes
    _, likelihood = fit_as_published(*given)
    del trainer.journal.finished[
        "likelihood"
    ]  # The stages are remembered, and only this is redone.
    once = timed(lambda: fit_as_published(*given))

    stage = correction_stage(problem, warmed, likelihood, error_rate(crowd, anchors, classes))
    feeds, stage = stage.feed(0, warmed), replace(stage, validate=None)
    laps = repeat(lambda: Trainer().run(stage), 1 if job.quick else 3)

    labels = np.stack([feed.targets["label"][rows] for feed in feeds])
    accepted, batch = labels != MISSING, inputs.values[: workloads.BATCH]
    forward, step = (_flops(net, warmed[0], batch, train) for train in (False, True))
    answers = np.full((crowd.n_items, crowd.n_annotators), MISSING)
    answers[crowd.item, crowd.annotator] = crowd.label
    return Timing(
        laps,
        labels,
        flops=(labels.size * forward + accepted.sum() * step) / len(batch),
        note=f"{len(rows):,} items, {accepted.mean():.0%} accepted. We compute τ once for all "
        f"epochs, which takes {duration(once.wall)} and is not in the epoch's time.",
        handed_over={
            "x": inputs.scaler(inputs.read(rows)),
            "answers": answers[rows],
            "threshold": float(feeds[0].log["threshold"]),
            "pair": [variables["params"]["net"] for variables in warmed],
            "transition": trainer.journal.finished["transition, pruned"][0]["params"],
        },
    )


def ratio_test(classes: int, stacked: bool, job: Job) -> Timing:
    """The batches are on the device beforehand, as they are when a network has just made them."""
    arrays = workloads.batches_to_test(classes, job.quick)
    calls = jax.device_put([arrays] if stacked else list(zip(*arrays, strict=True)))
    threshold = jax.block_until_ready((jnp.float32(workloads.THRESHOLD), calls))[0]

    def run() -> Any:
        decisions = [bulk_test(*call, threshold, in_logs=False) for call in calls]
        jax.block_until_ready(decisions[-1])  # a device runs its calls in order
        return decisions

    first_call = timed(run).wall
    laps = repeat(run, 3 if job.quick else 101, units=len(arrays[0]))
    labels = [np.where(decision.accepted, decision.label, MISSING) for decision in run()]
    # An answer's column of τ is spread over K rows, and memory comes a cache line at a time.
    item_bytes = classes * min(4 * classes, CACHE_LINE) + 4 * (classes + workloads.ANNOTATORS)
    return Timing(laps, np.ravel(labels), first_call, traffic=workloads.BATCH * item_bytes)


def expectation_maximisation(job: Job) -> Timing:
    """From NumPy codes sorted by item, as a Crowd holds them, to a label for each item."""
    size, crowd = workloads.em_crowd(job.quick)
    shape, rounds = (size.items, size.annotators, size.classes), workloads.EM_ITERATIONS

    def run() -> np.ndarray:
        fitted = dawid_skene(*crowd[:3], *shape, iterations=rounds, tolerance=0.0)
        assert fitted.iterations == rounds
        return np.asarray(fitted.log_posterior).argmax(1)

    first_call = timed(run).wall
    # Each half of a round streams two indices per annotation, and the posterior.
    traffic = rounds * 2 * 4 * (2 * size.annotations + size.items * size.classes)
    return Timing(repeat(run, 5), run(), first_call, traffic=traffic)
