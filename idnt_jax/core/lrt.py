"""The likelihood ratio test (10), which accepts a label for an item or abstains.

The score of class g is s_g = log h_g + Σ_r log τ[r, g, ỹ_r], summed over those who labelled the
item. The test accepts g if s_g − s_g′ > log Ω for every other class g′.
"""

from functools import partial
from typing import Annotated, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class Decision(NamedTuple):
    """The outcome of the test for each item.

    Attributes:
        label: The class with the best score, the first in a tie, whether accepted or not.
        accepted: Whether the margin exceeds log Ω.
        margin: The label's smallest log likelihood ratio against any other class. It is infinite
            if no other class is possible, and 0 if no class at all is.
    """

    label: Array
    accepted: Array
    margin: Array


@jax.jit
def pairwise_test(
    log_prior: Annotated[Array, "[B, K]"],
    log_transitions: Annotated[Array, "[B, R, K, K]"],
    answers: Annotated[Array, "[B, R]"],
    threshold: ArrayLike,
) -> Decision:
    """The test (10) as the paper states it, over all pairs of classes and all annotators.

    Args:
        log_prior: log h, [B, K].
        log_transitions: log τ, [B, R, K, K].
        answers: [B, R], the class that each annotator gave, or -1 where there is no answer.
        threshold: Ω, at least 1.

    Example:
        >>> tau = jnp.array([[0.9, 0.1], [0.1, 0.9]])
        >>> log_h, log_tau = jnp.log(jnp.full((2, 2), 0.5)), jnp.log(jnp.tile(tau, (2, 2, 1, 1)))
        >>> decision = idnt.pairwise_test(log_h, log_tau, jnp.array([[1, 1], [0, -1]]), 20.0)
        >>> print(decision.label, decision.accepted)  # ratios of 81 and 9
        [1 0] [ True False]
    """
    chex.assert_rank(log_prior, 2)
    _check_shapes(log_prior, log_transitions, answers)

    def evidence(log_transition: Array, answer: Array) -> Array:
        return jnp.where(answer >= 0, log_transition[:, jnp.maximum(answer, 0)], 0.0)

    def test_item(log_prior: Array, log_transitions: Array, answers: Array) -> Decision:
        scores = log_prior + jax.vmap(evidence)(log_transitions, answers).sum(0)
        log_ratios = jax.vmap(jax.vmap(_log_ratio, (None, 0)), (0, None))(scores, scores)
        weakest = jnp.where(jnp.eye(len(scores), dtype=bool), jnp.inf, log_ratios).min(1)
        return _decide(weakest.argmax(), weakest.max(), threshold)

    return jax.vmap(test_item)(log_prior, log_transitions, answers)


@jax.jit
def margin_test(scores: Annotated[Array, "[..., K]"], threshold: ArrayLike) -> Decision:
    """The test (10) in O(K) from the scores [..., K]: only the best two can decide it.

    Adding a constant to an item's scores changes nothing, so a log-posterior will do.

    Example:
        >>> scores = jnp.log(jnp.array([[0.01, 0.98, 0.01], [0.6, 0.3, 0.1]]))
        >>> decision = idnt.margin_test(scores, 20.0)
        >>> print(decision.label, decision.accepted)
        [1 0] [ True False]
    """
    chex.assert_shape(scores, (..., None))
    label = scores.argmax(-1)
    is_label = jnp.arange(scores.shape[-1]) == label[..., None]
    runner_up = jnp.where(is_label, -jnp.inf, scores).max(-1)
    return _decide(label, _log_ratio(scores.max(-1), runner_up), threshold)


@partial(jax.jit, static_argnames="in_logs")
def bulk_test(
    prior: Annotated[Array, "[..., K]"],
    transitions: Annotated[Array, "[..., R, K, K]"],
    answers: Annotated[Array, "[..., R]"],
    threshold: ArrayLike,
    in_logs: bool = True,
) -> Decision:
    """The decisions of `pairwise_test`, reading only the columns of τ that were answered.

    Args:
        prior: log h, [..., K], with any leading batch axes.
        transitions: log τ, [..., R, K, K].
        answers: [..., R], with -1 where there is no answer.
        threshold: Ω, at least 1.
        in_logs: False if `prior` and `transitions` are probabilities. That is much faster than
            taking the log of all of τ first.

    Example:
        >>> tau = jnp.array([[0.9, 0.1], [0.1, 0.9]])
        >>> h, both = jnp.array([0.5, 0.5]), jnp.stack([tau, tau])
        >>> decision = idnt.bulk_test(h, both, jnp.array([1, 1]), 20.0, in_logs=False)
        >>> print(decision.label, decision.accepted, f"{jnp.exp(decision.margin):.0f}")
        1 True 81
    """
    _check_shapes(prior, transitions, answers)
    n_annotators, n_classes = transitions.shape[-3:-1]
    log = jnp.asarray if in_logs else jnp.log
    annotators = jnp.arange(n_annotators)

    def column(tau: Array, annotator: Array, answer: Array) -> Array:
        return tau.at[annotator, :, answer].get(mode="clip", wrap_negative_indices=False)

    def from_everyone(prior: Array, tau: Array, answers: Array) -> Array:
        columns = jax.vmap(column, (None, 0, 0))(tau, annotators, answers)
        columns = jnp.where(answers[:, None] >= 0, columns, 0.0 if in_logs else 1.0)
        return log(prior) + log(columns).sum(0)

    def from_the_only_answer(prior: Array, tau: Array, answers: Array) -> Array:
        # Who answered what, as one number, so that one reduction finds both.
        code = jnp.where(answers >= 0, annotators * n_classes + answers, 0).max()
        return log(prior) + log(column(tau, code // n_classes, code % n_classes))

    # One label per item, the paper's protocol, needs no mask and 1/R of the reads and the logs.
    one_each = ((answers >= 0).sum(-1) == 1).all()
    over_items = partial(jnp.vectorize, signature="(k),(r,k,k),(r)->(k)")
    forms = over_items(from_the_only_answer), over_items(from_everyone)
    return margin_test(jax.lax.cond(one_each, *forms, prior, transitions, answers), threshold)


def threshold_schedule(
    epoch: Annotated[ArrayLike, "[...]"],
    epochs: ArrayLike,
    error_rate: ArrayLike,
    start: ArrayLike,
    end: ArrayLike,
) -> Annotated[Array, "[...]"]:
    """Ω_t = (1 − error_rate)(start + t (end − start) / T) at epoch t of T, and never under 1.

    Example:
        >>> print(idnt.threshold_schedule(jnp.arange(3), 2, error_rate=0.5, start=10, end=100))
        [ 5.  27.5 50. ]
    """
    progress = epoch / jnp.maximum(epochs, 1)
    return jnp.maximum((1 - error_rate) * ((1 - progress) * start + progress * end), 1.0)


def _log_ratio(score: Array, rival: Array) -> Array:
    """score − rival, where two impossible classes tie instead of giving NaN."""
    return jnp.where(jnp.isneginf(score) & jnp.isneginf(rival), 0.0, score - rival)


def _decide(label: Array, margin: Array, threshold: ArrayLike) -> Decision:
    return Decision(label, margin > jnp.log(threshold), margin)


def _check_shapes(prior: Array, transitions: Array, answers: Array) -> None:
    *batch, n_classes = prior.shape
    chex.assert_shape(answers, (*batch, None))
    chex.assert_shape(transitions, (*answers.shape, n_classes, n_classes))
