"""MaDL (Herde, Huseljic and Sick, 2023): τ from embeddings of the item and of the annotator."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.scipy.stats import gamma

from idnt_jax.methods.baselines.embedded import (
    Confusions,
    Linear,
    Paced,
    PairNorm,
    answers_under,
    fit_embedded,
    uniform,
)
from idnt_jax.methods.baselines.tables import answer_loss, pick, with_known
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import check_size
from idnt_jax.training.batch import Batch
from idnt_jax.training.loop import Trainer

HIDDEN_WIDTH = 128
STARTING_ACCURACY = 0.8
#: The shape and the rate of the gamma prior on the kernel's bandwidth, whose mode is 1.
SHAPE, RATE = 1.25, 0.25


class MaDL(Paced):
    net: nn.Module
    n_annotators: int
    n_classes: int
    width: int = 16

    def setup(self) -> None:
        r, q, pace = self.n_annotators, self.width, self.pace
        self.people = self.learnt("people", uniform(r**-0.5), r, q)
        self.offset = self.learnt("offset", uniform(r**-0.5), q)
        self.products = self.learnt("products", uniform(3**0.5 / q), q, q, q)
        self.bandwidth = self.learnt("bandwidth", nn.initializers.ones)
        self.embed_item, self.wide, self.narrow = (
            Linear(n, pace=pace) for n in (q, HIDDEN_WIDTH, q)
        )
        self.norms = PairNorm(pace=pace), PairNorm(pace=pace)
        self.confusions = Confusions(self.n_classes, STARTING_ACCURACY, pace=pace)

    def log_tables(
        self, features: jax.Array, annotator: jax.Array, weight: jax.Array | None = None
    ) -> jax.Array:
        person, item = self.people[annotator] + self.offset, self.embed_item(features)
        both = person + item
        products = jnp.einsum("pij,ci,cj->cp", self.products, both, both)
        hidden = nn.relu(self.norms[0](self.wide(jnp.hstack([person, item, products])), weight))
        return self.confusions(nn.relu(self.norms[1](self.narrow(hidden), weight) + person))

    def log_transition(self, x: jax.Array, annotator: jax.Array) -> jax.Array:
        return self.log_tables(self.net.features(x), annotator)

    def __call__(self, batch: Batch) -> jax.Array:
        features, given = self.net.features(batch.x, train=True), batch.annotations
        log_classes = jax.nn.log_softmax(self.net.head(features))
        tables = self.log_tables(features[given.row], given.annotator, given.weight)
        answers = answers_under(with_known(log_classes, batch)[given.row], tables)
        bandwidth = jnp.maximum(self.bandwidth, 1e-3)
        say = annotator_weights(jax.lax.stop_gradient(self.people), bandwidth)[given.annotator]
        loss = answer_loss(say * pick(answers, given.label), log_classes, batch)
        return loss - gamma.logpdf(bandwidth, SHAPE, scale=1 / RATE)


def annotator_weights(people: jax.Array, bandwidth: jax.Array) -> jax.Array:
    """The inverse of the density around each embedding [R, Q], scaled to a mean of 1."""
    squares = jnp.square(people).sum(1)
    distances = squares[:, None] + squares - 2 * people @ people.T
    inverse = 1 / jnp.exp(-bandwidth * distances).sum(1)
    return inverse / inverse.mean()


def fit(problem: Problem, trainer: Trainer) -> Fit:
    r = problem.crowd.n_annotators
    check_size(r * r, f"a distance for each two of {r:,} annotators")
    return fit_embedded(problem, trainer, MaDL(problem.net, r, problem.crowd.n_classes))
