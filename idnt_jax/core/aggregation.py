"""Dawid and Skene's EM (1979): one confusion matrix per annotator, and no features.

Annotations are three arrays of codes [M], `item`, `annotator` and `label`, sorted by item.
"""

from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from idnt_jax.core.counts import confusion_counts, matmul, shares_of, table_log_likelihood


class DawidSkene(NamedTuple):
    """A fitted Dawid-Skene model.

    Attributes:
        log_posterior: [N, K], each item's class given its annotations. An item with none has
            the prior.
        log_confusion: [R, K, K], indexed by annotator, true class and answer.
        log_prior: [K], the class frequencies.
        log_likelihood: Σᵢ log Σₖ π[k] Πᵣ T[r, k, ỹᵢᵣ] under that prior and those confusions.
        iterations: How many rounds of EM ran.
    """

    log_posterior: Array
    log_confusion: Array
    log_prior: Array
    log_likelihood: Array
    iterations: Array


class _State(NamedTuple):
    posterior: Array
    log_confusion: Array
    log_prior: Array
    log_likelihood: Array
    change: Array
    rounds: Array


@partial(jax.jit, static_argnames=("n_items", "n_annotators", "n_classes"))
def dawid_skene(
    item: Array,
    annotator: Array,
    label: Array,
    n_items: int,
    n_annotators: int,
    n_classes: int,
    iterations: ArrayLike = 100,
    tolerance: ArrayLike = 1e-5,
    pseudo_count: ArrayLike = 1e-10,
) -> DawidSkene:
    """Fit by EM from the vote shares, for at least one round and at most `iterations`.

    It stops once a round changes the log-likelihood by less than `tolerance` per annotation.
    `pseudo_count` is added to every cell of the confusion counts; the default only keeps the logs
    finite, and 0.1 to 1 suits annotators who have few labels.
    """
    chex.assert_rank(item, 1)
    chex.assert_equal_shape([item, annotator, label])
    votes = jnp.zeros((n_items, n_classes)).at[item, label].add(1.0)
    labelled = jnp.minimum(votes.sum(1), 1.0)

    def log_joint(log_confusion: Array, log_prior: Array) -> Array:
        return log_prior + table_log_likelihood(log_confusion, item, annotator, label, n_items)

    def em_round(state: _State) -> _State:
        counts = confusion_counts(state.posterior, item, annotator, label, n_annotators)
        model = _log_shares(counts + pseudo_count), _log_shares(matmul(labelled, state.posterior))
        scores = log_joint(*model)
        # Spelled out so that the posterior and the likelihood share one exponential.
        best = scores.max(1, keepdims=True)
        odds = jnp.exp(scores - best)
        total = odds.sum(1, keepdims=True)
        log_likelihood = (best + jnp.log(total)).sum()
        change = jnp.abs(log_likelihood - state.log_likelihood)
        return _State(odds / total, *model, log_likelihood, change, state.rounds + 1)

    def improving(state: _State) -> Array:
        return (state.rounds < jnp.maximum(iterations, 1)) & (state.change >= tolerance * len(item))

    blank = jnp.zeros((n_annotators, n_classes, n_classes)), jnp.zeros(n_classes)
    infinite = jnp.asarray(jnp.inf)
    start = _State(shares_of(votes), *blank, -infinite, infinite, jnp.zeros((), int))
    end = jax.lax.while_loop(improving, em_round, start)
    model = end.log_confusion, end.log_prior
    return DawidSkene(jax.nn.log_softmax(log_joint(*model)), *model, end.log_likelihood, end.rounds)


def _log_shares(counts: Array) -> Array:
    return jnp.log(jnp.maximum(shares_of(counts), 1e-37))
