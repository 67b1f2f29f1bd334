"""Which terms a crowd can afford, where they start, and the stages in which they train."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from idnt_jax.core.annotators import Annotators
from idnt_jax.core.item_terms import AXES, LURES, Params
from idnt_jax.crowd import MISSING
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.transition.model import CONTENDERS
from idnt_jax.methods.transition.objective import Shapes, TermsPosterior
from idnt_jax.methods.transition.viewing import Viewed
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs, Scaler
from idnt_jax.training.stage import Feed, Stage, Variables

#: A step has about this many annotations, and an epoch repeats its items to make this many steps.
BATCH_ANNOTATIONS, MIN_STEPS = 400, 100
#: In training, an item's sum over the classes covers only its likeliest few.
TRAINED_CONTENDERS = 4
#: A term may have this many weights for each annotation. Larger ones are cut or left out.
WEIGHTS_PER_ANNOTATION = 2
#: A model is fitted on a sample of the items that has at most this many annotations.
MAX_ANNOTATIONS = 200_000
#: A unit of ψ searches among directions, and so fits more noise than a count of its weights says.
#: It pays the first price until the useless units have faded, and then the second, to sharpen.
SEARCHING_THRIFT, THRIFT = 2.0, 1.0
#: The share of the search that passes before then.
SEARCHING = 0.7


class Learning:
    """A problem as `TermsPosterior` takes it. `scores` [N, K] rank each item's classes."""

    def __init__(
        self,
        problem: Problem,
        matrices: Annotators | np.ndarray,
        log_prior: np.ndarray,
        scores: np.ndarray,
        weight: np.ndarray,
        viewed: Viewed | None,
    ) -> None:
        self.problem, self.settings = problem, problem.settings.transition
        crowd = self.crowd = problem.crowd
        self.weight = weight
        values = np.zeros((crowd.n_items, 1), np.float32) if viewed is None else viewed.values
        self.inputs = Inputs(values, Scaler(np.float32(0), np.float32(1)))  # type: ignore[arg-type]
        work = np.bincount(crowd.annotator, weight, crowd.n_annotators)
        self.work = (work / work.sum()).astype(np.float32)
        self.context = {"matrices": matrices, "work": self.work}

        self.ranked = np.argsort(-scores, axis=1)[:, :CONTENDERS].astype(np.int32)
        size = np.bincount(crowd.item, weight, crowd.n_items)
        self.targets = {
            "truths": self.ranked[:, :TRAINED_CONTENDERS],
            "log_prior": log_prior,
            "group": crowd.group,
            "compared": (size > 1.5) | (problem.known != MISSING),
        }
        self.module = TermsPosterior(self._shapes(viewed))
        self.batch_size = max(BATCH_ANNOTATIONS * crowd.n_items // crowd.n_annotations, 8)

    def _shapes(self, viewed: Viewed | None) -> Shapes:
        crowd, width = self.crowd, self.settings.width
        sizes = crowd.n_annotators, crowd.n_classes, crowd.n_classes
        budget = WEIGHTS_PER_ANNOTATION * min(crowd.n_annotations, MAX_ANNOTATIONS)
        wanted = [("constant", name, 1) for name in ("ease", "skill", "pair lure")]
        pulls = [name for name in AXES if name not in LURES]
        shapes: dict[tuple[str, ...], tuple[int, ...]] = {}
        if viewed is not None:
            wanted += [("units", name, width) for name in pulls]
            wanted += [("inputs", name, viewed.n_own) for name in LURES]
            shapes["prior", "units"] = crowd.n_classes, width
            for layer in ("value", "gate"):
                shapes["psi", layer, "kernel"] = viewed.values.shape[1], width
                shapes["psi", layer, "bias"] = (width,)
        if crowd.by is not None:
            wanted += [("groups", name, len(crowd.by.names)) for name in pulls]
        for source, name, length in wanted:
            shape = [size if has else 1 for size, has in zip(sizes, AXES[name], strict=True)]
            room = budget // math.prod(shape)
            if name in LURES:  # The inputs come strongest first. Two classes have one wrong answer.
                length = min(length, room) * (crowd.n_classes > 2)
            if length and (length <= room or name in ("ease", "skill")):
                shapes[source, name] = *shape, length
        return tuple(shapes.items())

    def usable(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that have answers which something checks, or a sample of them."""
        sizes = self.crowd.labels_per_item
        rows = rows[(sizes[rows] > 0) & self.problem.checked[rows]]
        rows = rows[np.argsort(self.problem.shuffled_rank[rows], kind="stable")]
        return np.sort(rows[np.cumsum(sizes[rows]) - sizes[rows] < MAX_ANNOTATIONS])

    def search(self, name: str, rows: np.ndarray) -> Stage:
        """From a fresh start to the posterior's peak."""
        progress = np.arange(self.settings.map_epochs) / self.settings.map_epochs
        thrifts = np.where(progress < SEARCHING, SEARCHING_THRIFT, THRIFT)
        thrifts *= progress >= self.settings.spike_delay
        return self._stage(name, thrifts, [rows], [self._start()], [])

    def tuning(self, name: str, rows: np.ndarray, peak: Variables, masks: list[Params]) -> Stage:
        """On from the peak, with a learner for each mask."""
        thrifts = np.full(self.settings.tuning_epochs, THRIFT)
        starts = [masked(peak, own) for own in masks]
        return self._stage(name, thrifts, [rows] * len(masks), starts, masks)

    def relearning(
        self, name: str, rows: list[np.ndarray], start: Variables, mask: Params
    ) -> Stage:
        """Under the slabs that `start` has, with a learner for each set of `rows`."""
        count, thrifts = len(rows), np.zeros(self.settings.tuning_epochs)
        return self._stage(name, thrifts, rows, [start] * count, [mask] * count)

    def judged(self, variables: Variables, rows: np.ndarray) -> np.ndarray:
        """log h and the evidence, [2, rows, K]. Other classes get the contenders' least."""
        targets = self.targets | {
            "truths": self.ranked,
            "compared": np.ones(len(self.ranked), bool),
        }
        feed = Feed(rows, targets, self.crowd, self.context, {}, self.weight)
        log_prior, own = evaluate(self.module, variables, self.inputs, feed, "judged")
        evidence = np.repeat(own.min(1, keepdims=True), self.crowd.n_classes, 1)
        np.put_along_axis(evidence, self.ranked[rows], own, 1)
        return np.stack([log_prior, evidence])

    def _start(self) -> Variables:
        """The terms are 0. Half of ψ's gates are open, which makes plain tanh units."""
        random = np.random.default_rng(self.problem.seed)
        weights = {path: np.zeros(shape, np.float32) for path, shape in self.module.shapes}
        norm = max(math.sqrt(np.square(self.inputs.values[:4096]).sum(1).mean()), 1e-6)
        for path, own in weights.items():
            if path[0] == "psi":
                own += random.normal(0, 1 / norm if path[2] == "kernel" else 0.5, own.shape)
                if path[1] == "gate":
                    own[..., ::2] = 0 if path[2] == "kernel" else 2
        slab = self.settings.prior.slab_variance
        variances = {
            path: np.full(own.shape[-1], slab, np.float32) for path, own in weights.items()
        }
        return {
            "params": {"weights": traverse_util.unflatten_dict(weights)},
            "batch_stats": {"variances": traverse_util.unflatten_dict(variances)},
        }

    def _stage(
        self,
        name: str,
        thrifts: np.ndarray,
        rows: Sequence[np.ndarray],
        starts: list[Variables],
        masks: list[Params],
    ) -> Stage:
        """It has an epoch for each of the `thrifts`."""

        def feed(own: np.ndarray, epoch: int) -> Feed:
            context: dict[str, Any] = self.context | {
                "items": np.float32(max(len(own), 1)),
                "narrowest": np.float32(self.settings.prior.spike_variance),
                "thrift": np.float32(self.settings.anneal * thrifts[epoch]),
            }
            steps = max(len(own) // self.batch_size, MIN_STEPS) * bool(len(own))
            shuffled = np.random.default_rng(epoch).permutation(own)
            return Feed(
                np.resize(shuffled, steps * self.batch_size),
                self.targets,
                self.crowd,
                context,
                {},
                self.weight,
            )

        return Stage(
            name,
            self.module,
            self.inputs,
            self.settings.optimizer,
            len(thrifts),
            lambda epoch, _: [feed(own, epoch) for own in rows],
            starts,
            masks=[{"weights": own} for own in masks],
            batch_size=self.batch_size,
        )


def masked(variables: Variables, mask: Params) -> Variables:
    weights = jax.tree.map(np.multiply, variables["params"]["weights"], mask)
    return variables | {"params": {"weights": weights}}
