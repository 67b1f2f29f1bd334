"""How a method describes its training to the loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import flax.linen as nn
import numpy as np
import optax

from idnt_jax.crowd import Crowd
from idnt_jax.training.inputs import Inputs

#: Flax collections ("params", "batch_stats") as nested dictionaries of NumPy arrays.
Variables = dict[str, Any]

WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class Optimizer:
    """An optimiser and its schedule. Weight decay acts on parameters named `kernel`."""

    kind: Literal["adam", "adamw", "radam", "sgd", "muon"] = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 5e-4
    #: Rise for the first twentieth of each stage, then fall to 0 along a cosine.
    cosine: bool = False
    #: Divide the rate by 10 from this epoch on.
    drop_epoch: int | None = None
    #: Fall in a straight line to 0 at the end of the run.
    linear: bool = False

    def rates(
        self, epoch: np.ndarray, epochs: int, first_epoch: int = 0, later_epochs: int = 0
    ) -> np.ndarray:
        """The learning rates at fractional epochs of a stage that lasts `epochs`."""
        rates = np.full(epoch.shape, self.learning_rate)
        if self.cosine:
            progress = epoch / epochs
            rates *= np.minimum(progress / WARM_UP_SHARE, 1) * (1 + np.cos(np.pi * progress)) / 2
        if self.linear:
            rates *= 1 - (first_epoch + epoch) / (first_epoch + epochs + later_epochs)
        if self.drop_epoch is not None:
            rates[first_epoch + epoch >= self.drop_epoch] /= 10
        return rates.astype(np.float32)


#: An Optax optimiser brings its own schedule and weight decay.
AnyOptimizer: TypeAlias = Optimizer | optax.GradientTransformation


def is_optax(value: Any) -> bool:
    """By its methods, since wrappers such as `optax.MultiSteps` have no common base."""
    return all(callable(getattr(value, name, None)) for name in ("init", "update"))


@dataclass(frozen=True)
class Feed:
    """What one learner is given for one epoch."""

    #: The items to visit. A row may repeat.
    rows: np.ndarray
    #: Arrays with a row for every item of the inputs; a batch gets its own rows.
    targets: dict[str, np.ndarray] = field(default_factory=dict)
    #: If set, a batch also gets the annotations of its items.
    crowd: Crowd | None = None
    #: Any pytree that the loss needs whole. New values cause no recompilation.
    context: Any = None
    #: Figures for the history, averaged over the learners.
    log: dict[str, float] = field(default_factory=dict)
    #: The weight of each of the crowd's annotations [M], if not 1.
    annotation_weights: np.ndarray | None = None


@dataclass(frozen=True)
class Stage:
    """Some epochs of one loss, for one or more learners that advance in step."""

    #: Unique within a run. It seeds the stage and names it in checkpoints and the history.
    name: str
    #: A module whose `__call__(batch)` returns the loss. It may use the "dropout" random stream.
    objective: nn.Module
    inputs: Inputs
    optimizer: AnyOptimizer
    epochs: int
    #: (epoch, every learner's variables) -> a feed for each learner. Called before each epoch.
    feed: Callable[[int, list[Variables]], Sequence[Feed]]
    #: A learner each: the variables it starts from. Whatever is missing is initialised afresh.
    start: Sequence[Variables] = ({},)
    #: (epoch, every learner's variables) -> their losses after it. Each keeps its best epoch.
    validate: Callable[[int, list[Variables]], Sequence[float]] | None = None
    #: A learner each: booleans shaped like its parameters. Those marked False are held at zero.
    #: An empty sequence holds none, but compiles the step that a masked stage will use again.
    masks: Sequence[Any] | None = None
    batch_size: int = 128
    #: Flip images at random, and move them by up to `shift` pixels.
    augment: bool = False
    #: The epochs before and after this stage, for the schedules that span a run.
    first_epoch: int = 0
    later_epochs: int = 0
    shift: int = 4
    #: What is left of the run after this stage, in epochs of one learner, for the time left.
    work_after: float = 0
