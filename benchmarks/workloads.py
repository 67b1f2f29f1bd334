"""The work that both sides of speed.py are given, and the form in which each reports."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from measuring import Seconds, timed
from simulated import Simulated, Size, simulate

BATCH, FAST_BATCH = 128, 256
LEARNING_RATE, MOMENTUM = 0.01, 0.9
#: Steps on one batch, from the same weights, whose losses the two sides must share.
CHECKED_STEPS = 2
ANNOTATORS = 5
THRESHOLD = 10.0
EM_ITERATIONS = 20


@dataclass(frozen=True)
class Job:
    quick: bool = False
    data_dir: str | None = None
    #: For a peer, what our side handed over: weights and data, so that both do the same work.
    given: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Timing:
    #: Each is one unit of work: a step, an epoch, a batch or a fit.
    laps: list[Seconds]
    #: What the two sides must agree on.
    answer: np.ndarray
    #: Wall seconds of the first call, which compiles.
    first_call: float | None = None
    #: The arithmetic, or else the memory traffic, that one unit takes.
    flops: float = 0
    traffic: float = 0
    note: str = ""
    handed_over: dict[str, Any] = field(default_factory=dict)


def repeat(work: Callable[[], object], repeats: int, units: int = 1) -> list[Seconds]:
    return [timed(work).per(units) for _ in range(repeats)]


def training_batch(net: str, quick: bool) -> tuple[np.ndarray, np.ndarray]:
    """Random NHWC images and their labels."""
    rng, size = np.random.default_rng(0), 8 if quick else FAST_BATCH if net == "fast" else BATCH
    side = 28 if net == "lenet" else 8 if quick else 32
    images = rng.standard_normal((size, side, side, 1 if net == "lenet" else 3), np.float32)
    return images, rng.integers(10, size=size, dtype=np.int32)


def training_laps(net: str, quick: bool) -> tuple[int, int]:
    """How many laps to time, and the steps in each."""
    return (2, 1) if quick else {"lenet": (15, 100), "fast": (9, 6), "resnet": (7, 1)}[net]


def batches_to_test(classes: int, quick: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """h [n, 128, K], τ [n, 128, 5, K, K] and answers [n, 128, 5], of which one is not -1."""
    rng = np.random.default_rng(0)
    shape = (2 if quick else 128 if classes <= 10 else 16, BATCH)
    truth = rng.integers(classes, size=shape)
    is_truth = truth[..., None] == np.arange(classes)
    prior = np.exp(rng.standard_normal((*shape, classes), np.float32) + np.float32(2) * is_truth)
    tau = rng.random((*shape, ANNOTATORS, classes, classes), np.float32)
    tau += np.eye(classes, dtype=np.float32) * classes / 2
    tau /= tau.sum(-1, keepdims=True)
    label = np.where(rng.random(shape) < 0.5, truth, rng.integers(classes, size=shape))
    answered = rng.integers(ANNOTATORS, size=(*shape, 1)) == np.arange(ANNOTATORS)
    answers = np.where(answered, label[..., None], -1).astype(np.int32)
    return prior / prior.sum(-1, keepdims=True), tau, answers


def em_crowd(quick: bool) -> tuple[Size, Simulated]:
    size = Size(200_000, 1_000, 10)
    size = size.shrunk() if quick else size
    return size, simulate(size)
