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

    kind: Literal["adam", "adamw", "sgd"] = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 5e-4
    #: Rise for the first twentieth of each stage, then fall to 0 along a cosine.
    cosine: bool = False
    #: Divide the rate by 10 from this epoch on.
    drop_epoch: int | None = None

    def rates(self, epoch: np.ndarray, epochs: int, first_epoch: int = 0) -> np.ndarray:
        """The learning rates at fractional epochs of a stage that lasts `epochs`."""
        rates = np.full(epoch.shape, self.learning_rate)
        if self.cosine:
            progress = epoch / epochs
            rates *= np.minimum(progress / WARM_UP_SHARE, 1) * (1 + np.cos(np.pi * progress)) / 2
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
    #: Crop and flip images at random.
    augment: bool = False
    #: Epochs that came before this stage, for `Optimizer.drop_epoch`.
    first_epoch: int = 0
