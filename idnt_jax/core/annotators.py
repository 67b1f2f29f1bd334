"""From annotators' counts to τ[r, k, l], the chance that r answers l when the truth is k.

Every estimate has the form (own counts + strength · expectation) / (own total + strength), where
the expectation comes from the level above. So an annotator with few labels resembles the crowd.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logit

from idnt_jax.core.counts import Counts, matmul, shares_of, sum_rows, table_log_likelihood

#: Before anything is known about them, annotators are taken to be right this often.
STARTING_ACCURACY = 0.7
#: Nobody is taken to be right, or wrong, less often than this.
LEAST_RATE = 0.005


class Strengths(NamedTuple):
    """The weight of each expectation, in annotations."""

    #: Of the broader estimate against the crowd's own, and of the crowd against an annotator.
    crowd: float
    skill: float
    #: Of the crowd's wrong answers against an annotator's own.
    confusion: float


class Annotators(NamedTuple):
    """log τ[r, k, k] = right[r, k]; otherwise wrong[r, k] + shared[k, l] + liking[r, l].

    With few enough annotators and classes, τ is a plain array [R, K, K] instead.
    """

    right: Array
    wrong: Array
    shared: Array
    liking: Array


def pool_annotators(
    counts: Counts, shares: Array, strengths: Strengths, credit: Array | float = 1.0
) -> Annotators | Array:
    """log τ for named classes, whose `shares` [K] are those among all the items.

    Whoever's items were mostly of one class gets `credit` for items of the others, answered as well
    as their own. Otherwise they would seem to give that class whatever the truth is.
    """
    chex.assert_shape(shares, counts.total.shape[1:])
    right, total, diagonal = counts.right, counts.total, jnp.eye(len(shares), dtype=bool)
    hits, tries = right.sum(1, keepdims=True), total.sum(1, keepdims=True)
    overall = _shrunk(hits.sum(), tries.sum(), STARTING_ACCURACY, strengths.crowd)
    # The typical annotator, rather than the typical annotation: a few people give most labels.
    say = shares_of((tries / (tries + strengths.crowd)).T)
    typical = matmul(say, _shrunk(hits, tries, overall, strengths.skill))
    own = _shrunk(hits, tries, typical, strengths.skill)
    by_class = _shrunk(right.sum(0), total.sum(0), overall, strengths.crowd)
    expected = jax.nn.sigmoid(logit(own) + logit(by_class) - logit(overall))
    skew = (jnp.square(shares_of(total)) / (shares + 1e-9)).sum(1, keepdims=True)
    unseen = credit * jnp.maximum(jnp.square(jnp.minimum(skew, 1e3)) * tries * shares - total, 0)
    credited = unseen * jnp.maximum(own, 1 / len(shares))
    accuracy = _shrunk(right + credited, total + unseen, expected, strengths.skill)

    shared, prior = shares_of(counts.shared + ~diagonal), strengths.crowd
    liking = (counts.given + prior) / (matmul(jnp.maximum(total - right, 0), shared) + prior)
    if counts.cells is None:
        wrong = (1 - accuracy) / matmul(liking, shared.T)
        return Annotators(*map(jnp.log, (accuracy, wrong, jnp.where(diagonal, 1, shared), liking)))
    usual = strengths.confusion * shares_of(shared * liking[:, None])
    when_wrong = shares_of(counts.cells + usual + (unseen - credited)[..., None] * shared)
    accuracy = accuracy[..., None]
    return jnp.log(jnp.where(diagonal, accuracy, (1 - accuracy) * when_wrong))


def pool_raters(counts: Counts, shares: Array, strengths: Strengths, scale: Array) -> Array:
    """log τ for ratings, whose places `scale` [K] are about 1 apart.

    A rater either guesses, by their own habits, or answers in a bell around shift + slope · truth.
    Three rounds of EM share their answers between the two.
    """
    assert counts.cells is not None
    table = counts.cells + counts.right[..., None] * jnp.eye(len(scale), dtype=scale.dtype)
    truth, error = scale - matmul(shares, scale), scale - scale[:, None]
    design, prior = jnp.stack([jnp.ones_like(truth), truth]), strengths.skill
    tries, answers = counts.total.sum(1), table.sum(1)
    habits = shares_of(answers + prior * shares_of(answers.sum(0) + 1))[:, None]

    def squares_of(meant: Array) -> Array:
        """One rater's squared residuals [K, K], from a ridge regression of error on truth."""
        (a, b), (_, c) = matmul(design * (meant.sum(1) + prior * shares), design.T)
        u, v = matmul(design, (meant * error).sum(1))
        shift, slope = jnp.array([c * u - b * v, a * v - b * u]) / (a * c - b * b)
        return jnp.square(error - (shift + slope * truth)[:, None])

    def pooled(own: Array, total: Array) -> Array:
        usual = (own.sum() + strengths.crowd * (1 - STARTING_ACCURACY)) / (
            total.sum() + strengths.crowd
        )
        return ((own + prior * usual) / (total + prior) + LEAST_RATE)[:, None, None]

    def fitted(meant: Array) -> tuple[Array, Array]:
        """τ under the answers that were `meant` and not guessed, and its part from the bell."""
        squares, n_meant = jax.vmap(squares_of)(meant), meant.sum((1, 2))
        bell = jax.nn.softmax(-squares / (2 * pooled((meant * squares).sum((1, 2)), n_meant)))
        guessing = jnp.minimum(pooled(tries - n_meant, tries), 1)
        return (1 - guessing) * bell + guessing * habits, (1 - guessing) * bell

    def em_round(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        return fitted(table * state[1] / state[0])

    # At first, the answers that a rater gives no more often than by habit are taken for guesses.
    seen = shares_of(table + prior * habits)
    tau, _ = jax.lax.fori_loop(0, 3, em_round, (seen + habits / 2, seen))
    return jnp.log(shares_of(table + strengths.confusion * tau))


def tables_of(log_tau: Annotators | np.ndarray, annotators: np.ndarray) -> np.ndarray:
    """log τ of the given annotators, [n, K, K], on the host."""
    if not isinstance(log_tau, Annotators):
        return log_tau[annotators]  # type: ignore[no-any-return]
    right, wrong, shared, liking = log_tau
    table = wrong[annotators, :, None] + shared + liking[annotators, None]
    return np.where(np.eye(len(shared), dtype=bool), right[annotators, None], table)


def log_likelihood(
    model: Annotators | Array,
    item: Array,
    annotator: Array,
    label: Array,
    n_items: int,
    weight: Array,
) -> Array:
    """Σᵣ weight · log τ[r, k, ỹᵢᵣ] for every item and class, [N, K]."""
    if not isinstance(model, Annotators):
        return table_log_likelihood(model, item, annotator, label, n_items, weight)
    total = sum_rows(model.wrong, annotator, item, n_items, weight)
    total += sum_rows(model.shared.T, label, item, n_items, weight)
    liking = model.liking[annotator, label]
    total += jax.ops.segment_sum(weight * liking, item, n_items)[:, None]
    when_right = (model.right - model.wrong)[annotator, label] - liking
    return total.at[item, label].add(weight * when_right)


def _shrunk(right: Array, total: Array, expected: Array | float, strength: float) -> Array:
    return ((right + strength * expected) / (total + strength)).clip(LEAST_RATE, 1 - LEAST_RATE)
