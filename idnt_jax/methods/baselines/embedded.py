"""What MaDL and Annot-Mix share: a network from an item and an annotator to a confusion matrix."""

from collections.abc import Callable
from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.methods.custom import train_classifier
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import check_size, check_tables
from idnt_jax.training.batch import batch_mean
from idnt_jax.training.loop import Trainer
from idnt_jax.training.optimizers import ADAM_SHARE
from idnt_jax.training.stage import Optimizer

#: Their authors' optimiser for a convolutional network.
FOR_IMAGES = Optimizer("radam", 1e-3, 1e-4, cosine=True)


def uniform(bound: float) -> nn.initializers.Initializer:
    return lambda key, shape: jax.random.uniform(key, shape, minval=-bound, maxval=bound)  # type: ignore[return-value]


class Paced(nn.Module, kw_only=True):
    """A part of the annotators' network, which Adam moves at `pace` times the classifier's rate."""

    pace: float = 1.0

    @nn.nowrap
    def learnt(self, name: str, start: Callable[..., jax.Array], *shape: int) -> jax.Array:
        return self.pace * self.param(name, lambda key: start(key, shape) / self.pace)


class Linear(Paced):
    """It starts as PyTorch's does. Its weights are no `kernel`, so they have no weight decay."""

    width: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        start = uniform(x.shape[-1] ** -0.5)
        y = x @ self.learnt("weights", start, x.shape[-1], self.width)
        return y + self.learnt("bias", start, self.width) if self.use_bias else y


class PairNorm(Paced):
    """BatchNorm over pairs of an item and an annotator. Only training gives them a `weight`."""

    @nn.compact
    def __call__(self, x: jax.Array, weight: jax.Array | None) -> jax.Array:
        width = x.shape[1]
        running = self.variable(
            "batch_stats", "moments", jnp.stack, [jnp.zeros(width), jnp.ones(width)]
        )
        mean, variance = running.value
        if weight is not None and not self.is_initializing():
            each = jax.vmap(batch_mean, (1, None))
            mean = each(x, weight)
            variance = each(jnp.square(x - mean), weight)
            running.value += 0.1 * (jnp.stack([mean, variance]) - running.value)
        scale = self.learnt("scale", nn.initializers.ones, width) * jax.lax.rsqrt(variance + 1e-5)
        return (x - mean) * scale + self.learnt("bias", nn.initializers.zeros, width)


class Confusions(Paced):
    """The last layer, to log τ [C, K, K]. Its bias starts every annotator at this `accuracy`."""

    n_classes: int
    accuracy: float

    @nn.compact
    def __call__(self, hidden: jax.Array) -> jax.Array:
        k = self.n_classes
        start = np.log(self.accuracy * (k - 1) / (1 - self.accuracy))
        bias = self.learnt("bias", lambda *_: np.float32(start) * jnp.eye(k))
        logits = Linear(k * k, False, pace=self.pace)(hidden)
        return jax.nn.log_softmax(logits.reshape(-1, k, k) + bias)


def answers_under(log_classes: jax.Array, log_tables: jax.Array) -> jax.Array:
    """log (f T) [C, K], for log f [C, K] and log T [C, K, K]."""
    return jax.nn.logsumexp(log_classes[:, :, None] + log_tables, axis=1)


def fit_embedded(problem: Problem, trainer: Trainer, objective: Paced) -> Fit:
    """Under the authors' schedule for the data set if there is one, or else the shared budget."""
    settings, own = problem.settings, problem.settings.baselines
    settings = replace(
        settings,
        optimizer=own.embedded_optimizer or settings.optimizer,
        epochs=own.embedded_epochs or settings.epochs,
        batch_size=own.embedded_batch_size or settings.batch_size,
    )
    if isinstance(shared := settings.optimizer, Optimizer) and shared.kind == "muon":
        # The classifier needs Muon, but τ(x) keeps its authors' rate, or it could outrun f.
        pace = FOR_IMAGES.learning_rate / (ADAM_SHARE * shared.learning_rate)
        objective = objective.clone(pace=pace)
    problem, k = replace(problem, settings=settings), problem.crowd.n_classes
    check_tables(problem, gathered=True)
    check_size(objective.width * k * k, f"a layer of {k:,}² outputs")
    return train_classifier(problem, trainer, objective)
