"""The one epoch loop."""

import math
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import jax
import numpy as np
from flax import traverse_util

from idnt_jax.errors import DivergenceError
from idnt_jax.progress import ProgressBar
from idnt_jax.storage.outline import checksum
from idnt_jax.training import chunks, step
from idnt_jax.training.evaluate import source_of
from idnt_jax.training.hosts import (
    is_first_host,
    on_first_host,
    require_agreement,
    require_coordination,
)
from idnt_jax.training.journal import Journal
from idnt_jax.training.stage import Feed, Optimizer, Stage, Variables

#: On a CPU, one call trains on about this many values of images, between looks at Ctrl-C.
PIXELS_PER_CALL = 1 << 21

T = TypeVar("T")

#: Is given each epoch's row of the history.
Callback = Callable[[dict[str, Any]], object]


class Trainer:
    """Runs a method's stages, and keeps the history and the checkpoints of one run.

    A method resumes by being called again: finished stages return what they returned before,
    and the unfinished one continues from its last saved epoch. All randomness derives from the
    seed, the stage's name, the epoch and the learner, so the result is the same to the bit.
    """

    def __init__(
        self,
        seed: int = 0,
        journal: Journal | None = None,
        progress: bool = False,
        callback: Callback | None = None,
    ) -> None:
        require_coordination()
        self.seed = seed
        self.journal = journal or Journal()
        self.progress = progress and is_first_host()
        self.callback = callback

    @property
    def history(self) -> list[dict[str, Any]]:
        return self.journal.history

    def remember(self, name: str, compute: Callable[[], T]) -> T:
        """Checkpoint costly work between stages: arrays, numbers, and lists and dicts of them."""
        return self.journal.remember(name, compute)

    def run(self, stage: Stage) -> list[Variables]:
        """Train, and return each learner's best variables (its last, if nothing validates)."""

        def train() -> list[Variables]:
            with step.single_precision(), self.journal.stage(stage.name) as saved:
                return self._epochs(stage, saved)

        return self.remember(stage.name, train)

    def report(self, name: str, losses: Sequence[float], seconds: float) -> None:
        """Enter the steps of a loop that ran in one piece, such as EM, in the history."""
        self.history[:] = [row for row in self.history if row["stage"] != name]
        for epoch, loss in enumerate(losses, 1):
            row = {"stage": name, "epoch": epoch, "loss": loss, "seconds": seconds / len(losses)}
            self.history.append(row)
            if self.callback is not None:
                self.callback(dict(row))

    def _end_epoch(self, row: dict[str, Any], snapshot: Callable[[], dict[str, Any]]) -> None:
        self.history.append(row)
        self.journal.end_epoch(row["stage"], row["seconds"], snapshot)
        # Last, so that a callback which raises loses no checkpoint.
        if self.callback is not None:
            self.callback(dict(row))

    def _epochs(self, stage: Stage, saved: dict[str, Any] | None) -> list[Variables]:
        count = len(stage.start)
        saved = saved or {"epoch": 0, "best": [None] * count, "loss": [np.inf] * count}
        best, best_loss = list(saved["best"]), list(saved["loss"])
        current = saved.get("current", list(stage.start))
        learners: list[_Learner] = []

        def snapshot() -> dict[str, Any]:
            record = {"best": list(best), "loss": list(best_loss)}
            states = [x.snapshot(own) for x, own in zip(learners, current, strict=True)]
            return record | {"epoch": epoch + 1, "current": current, "states": states}

        after = stage.work_after / count
        with ProgressBar(stage.name, stage.epochs, saved["epoch"], self.progress, after) as bar:
            for epoch in range(saved["epoch"], stage.epochs):
                began = time.perf_counter()
                feeds = stage.feed(epoch, current)
                _check_hosts_agree(stage, epoch, feeds)
                learners = learners or [
                    _Learner(stage, self.seed, i, feeds[i], saved.get("states", [None] * count)[i])
                    for i in range(count)
                ]
                for learner, feed in zip(learners, feeds, strict=True):
                    for share in learner.train_epoch(epoch, feed):
                        bar.advance(share / count)
                        self.journal.secure_results()
                losses, current = map(list, zip(*(x.collect() for x in learners), strict=True))
                row = {"stage": stage.name, "epoch": epoch + 1, "loss": float(np.mean(losses))}
                _check_finite(stage, epoch, row["loss"], current)
                row |= {key: float(np.mean([f.log[key] for f in feeds])) for key in feeds[0].log}
                if stage.validate is None:
                    best = current
                else:
                    # Rounding that differs between hosts must not choose different epochs.
                    scores = on_first_host(np.array(stage.validate(epoch, current), float).tolist)
                    for i, score in enumerate(scores):
                        if best[i] is None or score < best_loss[i] or not best_loss[i] < np.inf:
                            best[i], best_loss[i] = current[i], score
                    if np.isfinite(scores).all():
                        row["validation_loss"] = float(np.mean(scores))
                bar.describe(row)
                self._end_epoch(row | {"seconds": time.perf_counter() - began}, snapshot)
        return best


def _check_hosts_agree(stage: Stage, epoch: int, feeds: Sequence[Feed]) -> None:
    what = f"the items of epoch {epoch + 1} of the stage '{stage.name}'"
    require_agreement(what, lambda: [checksum(feed.rows) for feed in feeds])


def _check_finite(stage: Stage, epoch: int, loss: Any, variables: Sequence[Variables]) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((loss, variables))):
        rate = "your optimiser's learning rate"
        if isinstance(stage.optimizer, Optimizer):
            rate = f"a learning rate of {stage.optimizer.learning_rate:g}"
        raise DivergenceError(
            f"The loss diverged in epoch {epoch + 1} of the stage '{stage.name}', at {rate}. "
            "Lower the rate, or check that the backbone gives finite outputs."
        )


class _Learner:
    """One network's state on the devices."""

    def __init__(self, stage: Stage, seed: int, index: int, feed: Feed, leaves: Any) -> None:
        self.stage = stage
        self.entropy = [seed, zlib.crc32(stage.name.encode()), index]
        self.source = source_of(stage.inputs)
        self.resident = self.source.values is not None
        self.on_cpu = jax.default_backend() == "cpu"
        self.stride = chunks.MAX_STEPS
        # Placing ahead is slow, and pays only for bulky chunks and those used by many calls.
        self.places_ahead = not self.resident
        if self.on_cpu and stage.inputs.is_image:
            self.places_ahead = True
            pixels = stage.batch_size * math.prod(stage.inputs.values.shape[1:])
            self.stride = min(self.stride, max(PIXELS_PER_CALL // pixels, 1))
        self.steps: Callable[..., step.TrainState] | None = None
        rows = np.zeros(1, np.int64)
        example, _ = next(chunks.cut(stage.inputs, feed, rows, stage.batch_size, 1, self.resident))
        seed_words = np.random.SeedSequence(self.entropy).generate_state(4)
        context, key = step.replicate((feed.context, seed_words))
        optimizer = stage.optimizer
        start = step.compile_start(
            stage.objective, optimizer.kind if isinstance(optimizer, Optimizer) else optimizer
        )
        self.state = start(self.source, example, context, key)
        if leaves is not None:
            saved = step.replicate(jax.tree.unflatten(jax.tree.structure(self.state), leaves))
            self.state = jax.tree.map(_typed_like, self.state, saved)
        elif given := traverse_util.flatten_dict(stage.start[index]):
            # Merged out here, so that one compiled `start` serves whatever is given.
            variables = traverse_util.path_aware_map(
                lambda path, fresh: step.replicate(given[path]) if path in given else fresh,
                self.state.variables,
            )
            self.state = self.state.replace(**variables)
        self.step = int(step.unreplicate(self.state.step))
        self.epoch_steps = 0
        self.mask = None
        if stage.masks is not None:
            free = jax.tree.map(lambda weights: np.ones(weights.shape[1:], bool), self.state.params)
            self.mask = step.replicate(stage.masks[index] if stage.masks else free)

    def train_epoch(self, epoch: int, feed: Feed) -> Iterator[float]:
        """Yield the share of the epoch that each call covers."""
        stage, size = self.stage, self.stage.batch_size
        random = np.random.default_rng([*self.entropy, epoch + 1])
        rows, seed = random.permutation(feed.rows), random.integers(1 << 32, size=4, dtype="u4")
        self.epoch_steps, done = -(-len(rows) // size), 0
        self.state = self.state.replace(loss_sum=step.replicate(np.float32(0)))
        length = chunks.chunk_steps(stage.inputs, feed, size, self.resident)
        pieces = chunks.cut(stage.inputs, feed, rows, size, length, self.resident)
        for chunk, used in pieces if self.resident else chunks.prefetched(pieces):
            plan = step.Plan(np.int32(self.step), np.int32(used), seed, feed.context)
            if isinstance(stage.optimizer, Optimizer):
                when = epoch + (done + np.arange(length) + 0.5) / self.epoch_steps
                plan = plan._replace(
                    rates=stage.optimizer.rates(
                        when, stage.epochs, stage.first_epoch, stage.later_epochs
                    ),
                    weight_decay=np.float32(stage.optimizer.weight_decay),
                )
            plan = step.stack(plan)
            if self.places_ahead:
                chunk, plan = step.shard((chunk, plan))
            plan = plan._replace(mask=self.mask)
            self.steps = self.steps or self._steps(chunk, plan)
            for first in range(0, used, self.stride):
                # The host runs at most this far ahead, which bounds memory and keeps the bar true.
                self.state.step.block_until_ready()  # type: ignore[union-attr]
                self.state = self.steps(self.state, self.source, chunk, plan)
                yield min(self.stride, used - first) / self.epoch_steps
            self.step, done = self.step + used, done + used

    def _steps(self, chunk: chunks.Chunk, plan: step.Plan) -> Callable[..., step.TrainState]:
        """A loop of `stride` steps, since a call costs the host a fifth of a small step's time."""
        stage = self.stage
        build = partial(step.compile_steps, stage.objective, stage.shift if stage.augment else None)
        looped = build(self.stride)
        # On a CPU, XLA's own convolutions are many times slower inside a loop.
        if self.on_cpu and step.convolves(looped, self.state, self.source, chunk, plan):
            self.stride = 1
            return build(1)
        return looped

    def collect(self) -> tuple[float, Variables]:
        """The last epoch's mean loss, and the variables."""
        loss_sum, variables = step.unreplicate((self.state.loss_sum, self.state.variables))
        return float(loss_sum) / max(self.epoch_steps, 1), variables

    def snapshot(self, variables: Variables) -> list[np.ndarray]:
        """The state's leaves. It shares `variables`, from `collect`, so they are saved once."""
        rest = self.state.replace(params=None, batch_stats=None)
        rest = jax.tree.map(lambda x: jax.random.key_data(x) if _is_key(x) else x, rest)
        return jax.tree.leaves(step.unreplicate(rest).replace(**variables))


def _is_key(leaf: jax.Array) -> bool:
    """An optimiser that adds noise keeps a random key, which is saved as its bits."""
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _typed_like(fresh: jax.Array, saved: jax.Array) -> jax.Array:
    if _is_key(fresh):
        return jax.random.wrap_key_data(saved, impl=jax.random.key_impl(fresh))
    return saved
