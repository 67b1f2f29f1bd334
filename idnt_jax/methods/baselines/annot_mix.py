"""Annot-Mix (Herde, Lührs, Huseljic and Sick, 2024): mixup of items, annotators and answers."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from idnt_jax.crowd import MISSING
from idnt_jax.methods.baselines.embedded import (
    Confusions,
    Linear,
    Paced,
    PairNorm,
    answers_under,
    fit_embedded,
    uniform,
)
from idnt_jax.methods.baselines.tables import answer_loss
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.training.batch import Batch
from idnt_jax.training.loop import Trainer

STARTING_ACCURACY = 0.9


class AnnotMix(Paced):
    net: nn.Module
    n_annotators: int
    n_classes: int
    #: The network runs once for each annotation, so a batch's list is cut to this many an item.
    most_labels: int
    #: Whether the items also pass unmixed, for the loss on their known classes.
    with_gold: bool = False
    width: int = 128

    def setup(self) -> None:
        r, q, pace = self.n_annotators, self.width, self.pace
        self.people = self.learnt("people", uniform(r**-0.5), r, q)
        self.offset = self.learnt("offset", uniform(r**-0.5), q)
        self.embed_item, self.hidden = Linear(q, pace=pace), Linear(q, pace=pace)
        self.norm, self.dropout = PairNorm(pace=pace), nn.Dropout(0.5)
        self.confusions = Confusions(self.n_classes, STARTING_ACCURACY, pace=pace)

    def log_tables(
        self, features: jax.Array, people: jax.Array, weight: jax.Array | None = None
    ) -> jax.Array:
        pairs = jnp.hstack([self.embed_item(jax.lax.stop_gradient(features)), people + self.offset])
        hidden = self.hidden(self.dropout(pairs, deterministic=weight is None))
        return self.confusions(nn.relu(self.norm(hidden, weight)))

    def log_transition(self, x: jax.Array, annotator: jax.Array) -> jax.Array:
        return self.log_tables(self.net.features(x), self.people[annotator])

    def __call__(self, batch: Batch) -> jax.Array:
        given = jax.tree.map(lambda own: own[: self.most_labels * len(batch.x)], batch.annotations)
        own, partner, share = pairing(self.make_rng("dropout"), given.weight)

        def mixed(values: jax.Array, index: jax.Array) -> jax.Array:
            weight = share.reshape(-1, *[1] * (values.ndim - 1))
            return weight * values[index[own]] + (1 - weight) * values[index[partner]]

        x, count = mixed(batch.x, given.row), len(share)
        features = self.net.features(jnp.concatenate([x, batch.x]) if self.with_gold else x, True)
        log_classes = jax.nn.log_softmax(self.net.head(features))
        tables = self.log_tables(
            features[:count], mixed(self.people, given.annotator), given.weight
        )
        answers = answers_under(log_classes[:count], tables)
        fit = (answers * mixed(jnp.eye(self.n_classes), given.label)).sum(1)
        plain = log_classes[count:] if self.with_gold else jnp.zeros((len(batch.x), 1))
        return answer_loss(fit, plain, batch._replace(annotations=given))


def pairing(key: jax.Array, weight: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """For each slot [C]: its annotation, a partner, and its own share of the two, from Beta(1, 1).

    The real annotations come first. Padding repeats them, which keeps a backbone's BatchNorm sound.
    """
    share, order = jax.random.uniform(key, (2, len(weight)))
    own = jnp.arange(len(weight)) % jnp.maximum((weight > 0).sum(), 1)
    return own, jnp.argsort(order + (weight == 0))[own], share


def fit(problem: Problem, trainer: Trainer) -> Fit:
    crowd, with_gold = problem.crowd, bool((problem.known != MISSING).any())
    sizes = crowd.n_annotators, crowd.n_classes, int(crowd.labels_per_item.max())
    return fit_embedded(problem, trainer, AnnotMix(problem.net, *sizes, with_gold))
