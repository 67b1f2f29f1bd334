"""The cross-fitted recipe's instance terms: x shapes which wrong answer an annotator gives.

They never touch P(right), so x cannot explain a label away.
"""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from idnt_jax.core.counts import table_log_likelihood
from idnt_jax.core.em import State
from idnt_jax.core.posterior import log_prior
from idnt_jax.core.priors import SpikeAndSlab
from idnt_jax.core.two_part import two_part_log_probs
from idnt_jax.methods.cross_fitted.crowd_model import CrowdModel
from idnt_jax.methods.item_effects import ItemEffects, Member, Psi
from idnt_jax.methods.logspace import log_sum, normalise
from idnt_jax.methods.paper.transition_model import pairs_feed
from idnt_jax.methods.problem import MIN_GAIN
from idnt_jax.methods.sparsity import fit_sparse
from idnt_jax.nets.transition import TransitionNetwork, coarsened
from idnt_jax.training.batch import Batch, batch_mean
from idnt_jax.training.evaluate import evaluate
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.loop import Trainer
from idnt_jax.training.shapes import compiled
from idnt_jax.training.stage import Feed, Optimizer, Variables

FOLDS = 4
WIDTH = 32
MAP_EPOCHS, TUNING_EPOCHS = 8, 2
OPTIMIZER = Optimizer(learning_rate=3e-3, weight_decay=0.0, cosine=True)
#: A slab narrow enough to matter on a few thousand items.
PRIOR = SpikeAndSlab(slab_variance=0.05)
EFFECT_VARIANCE = 0.1
#: A step costs K² for each annotation. Beyond this many classes the terms are left out.
MAX_CLASSES = 128
#: The terms learn from wrong answers alone, and fewer than this teach them nothing.
MIN_MISTAKES = 500


class InstanceLikelihood(nn.Module):
    """The annotations' negative marginal log-likelihood under the prior h, with ψ's prior."""

    n_annotators: int
    n_classes: int

    def setup(self) -> None:
        self.psi, zeros = TransitionNetwork(None, WIDTH), nn.initializers.zeros
        self.annotator_weights = self.param("A", zeros, (self.n_annotators, self.n_classes, WIDTH))
        self.class_weights = self.param("B", zeros, (self.n_classes, self.n_classes, WIDTH))

    def _tables(self, batch: Batch, row: jax.Array, annotator: jax.Array) -> jax.Array:
        psi1, psi2 = self.psi(coarsened(batch.x))
        by_annotator = jnp.einsum("mlp,mp->ml", self.annotator_weights[annotator], psi1[row])
        by_class = jnp.einsum("klq,bq->bkl", self.class_weights, psi2)[row]
        return two_part_log_probs(
            batch.context["base"][annotator], by_annotator[:, None] + by_class
        )

    def log_likelihood(self, batch: Batch) -> jax.Array:
        given = batch.annotations
        tables = self._tables(batch, given.row, given.annotator)
        answer = jax.nn.one_hot(given.label, self.n_classes) * given.weight[:, None]
        return jax.ops.segment_sum((tables * answer[:, None]).sum(2), given.row, len(batch.x))

    def log_transition(self, batch: Batch) -> jax.Array:
        return self._tables(batch, jnp.arange(len(batch.x)), batch.targets["annotator"])

    def __call__(self, batch: Batch) -> jax.Array:
        marginal = jax.nn.logsumexp(batch.targets["log_prior"] + self.log_likelihood(batch), 1)
        effects = (self.annotator_weights, self.class_weights)
        weights, context = self.psi.variables["params"], batch.context
        prior = log_prior(weights, effects, PRIOR, EFFECT_VARIANCE, context["spike"])
        return -batch_mean(marginal, batch.weight) - prior / context["items"]


@dataclass(frozen=True, eq=False)
class InstanceTerms:
    """τ(x) out of fold, and the share of items that it, rather than the plain τ, explains."""

    module: InstanceLikelihood
    members: list[Variables]
    inputs: Inputs
    fold: np.ndarray
    base: np.ndarray
    weight: float
    #: The held-out log-likelihood that the mixture adds.
    gain: float
    kept_weights: float
    #: What the mixture adds to the plain τ's log-likelihood, [N, K].
    tilt: np.ndarray

    def log_transition(self, rows: np.ndarray, annotators: np.ndarray) -> np.ndarray:
        tables = self.base[annotators]
        for fold, member in enumerate(self.members):
            if len(own := np.flatnonzero(self.fold[rows] == fold)):
                inputs, feed = pairs_feed(
                    self.inputs, rows[own], annotators[own], {"base": self.base}
                )
                varying = evaluate(self.module, member, inputs, feed, "log_transition")
                tables[own] = _mix(tables[own], varying, self.weight)
        return tables  # type: ignore[no-any-return]

    @property
    def effects(self) -> ItemEffects:
        """For new items, which belong to no fold, every member speaks."""
        net = Psi(TransitionNetwork(None, WIDTH), coarse=True)
        return ItemEffects(net, [Member.of(own) for own in self.members], self.base, self.weight)


def fit_instance_terms(
    model: CrowdModel, trainer: Trainer, state: State, log_h: np.ndarray
) -> InstanceTerms | None:
    """Fit the terms around the current τ. None where they cannot apply."""
    problem = model.problem
    crowd, fold, log_h = problem.crowd, problem.folds(FOLDS), problem.with_gold(log_h.copy())
    # With two classes there is only one wrong answer.
    if isinstance(state.log_tau, tuple) or not 2 < crowd.n_classes <= MAX_CLASSES:
        return None
    plain = normalise(log_h + state.evidence)
    if (1 - np.exp(plain[crowd.item, crowd.label])).sum() < MIN_MISTAKES:
        return None
    base = np.asarray(state.log_tau)[: crowd.n_annotators]
    targets = {"log_prior": log_h}
    others = [
        np.flatnonzero((fold != f) & (crowd.labels_per_item > 0)) for f in range(fold.max() + 1)
    ]
    feeds = [
        Feed(rows, targets, crowd, {"base": base, "items": np.float32(max(len(rows), 1))})
        for rows in others
    ]
    module = InstanceLikelihood(crowd.n_annotators, crowd.n_classes)
    stage = problem.stage(
        "instance terms",
        module,
        optimizer=OPTIMIZER,
        epochs=MAP_EPOCHS,
        feed=lambda epoch, learners: feeds,
        start=[{}] * len(feeds),
        augment=False,
    )
    choice = problem.settings.transition
    members, kept = fit_sparse(
        trainer, stage, PRIOR, choice.spike_delay, TUNING_EPOCHS, choice.anneal
    )

    varying = np.empty_like(plain)
    for f, member in enumerate(members):
        feed = Feed(np.flatnonzero(fold == f), crowd=crowd, context={"base": base})
        varying[feed.rows] = evaluate(module, member, problem.inputs, feed, "log_likelihood")
    codes = crowd.item, crowd.annotator, crowd.label
    varying -= compiled(_log_likelihood, base, codes, plain)
    # Copies count once here too.
    varying *= (model.counted.sum(1) / np.maximum(crowd.labels_per_item, 1))[:, None]
    better, weights = log_sum(plain + varying), np.linspace(0, 1, 21)
    gains = np.array([_mix(0 * better, better, weight).sum(dtype=float) for weight in weights])
    gain = float(gains.max())
    weight = float(weights[gains.argmax()]) if gain > MIN_GAIN else 0.0
    tilt = _mix(0 * varying, varying, weight)
    return InstanceTerms(module, members, problem.inputs, fold, base, weight, gain, kept, tilt)


def _log_likelihood(tables: jax.Array, codes: tuple[jax.Array, ...], like: jax.Array) -> jax.Array:
    return table_log_likelihood(tables, *codes, len(like))  # type: ignore[no-any-return]


def _mix(plain: np.ndarray, varying: np.ndarray, weight: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        shares = np.log([1 - weight, weight], dtype=np.float32)
    return np.logaddexp(plain + shares[0], varying + shares[1])  # type: ignore[no-any-return]
