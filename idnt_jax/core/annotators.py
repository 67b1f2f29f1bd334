"""From annotators' counts to τ[r, k, l], the chance that r answers l when the truth is k.

Every estimate has the form (own counts + strength · expectation) / (own total + strength), where
the expectation comes from the level above. So an annotator with few labels resembles the crowd.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import logit

from idnt_jax.core.counts import Counts, matmul, shares_of, sum_rows, table_log_likelihood

#: Before anything is known about them, annotators are taken to be right this often.
STARTING_ACCURACY = 0.7
#: Nobody is taken to be right, or wrong, less often than this.
LEAST_RATE = 0.005
#: Strengths, in annotations: of the crowd's habits, of an annotator's skill, and of the crowd's
#: confusions against an annotator's own.
CROWD, SKILL, CONFUSION = 20.0, 4.0, 50.0


class Annotators(NamedTuple):
    """log τ[r, k, k] = right[r, k]; otherwise wrong[r, k] + shared[k, l] + liking[r, l].

    With few enough annotators and classes, τ is a plain array [R, K, K] instead.
    """

    right: Array
    wrong: Array
    shared: Array
    liking: Array


def pool_annotators(counts: Counts, scale: Array | None = None) -> Annotators | Array:
    """log τ. `scale` [K] holds the classes' places if they are ratings, a step being about 1."""
    if scale is not None:
        return jnp.log(_raters(counts, scale))
    accuracy, mistakes = _accuracy(counts), jnp.maximum(counts.total - counts.right, 0)
    diagonal = jnp.eye(len(counts.shared), dtype=bool)
    shared = shares_of(counts.shared + ~diagonal)
    liking = (counts.given + CROWD / 2) / (matmul(mistakes, shared) + CROWD / 2)
    if counts.cells is None:
        wrong = (1 - accuracy) / matmul(liking, shared.T)
        parts = accuracy, wrong, jnp.where(diagonal, 1, shared), liking
        return Annotators(*map(jnp.log, parts))
    when_wrong = shares_of(counts.cells + CONFUSION * shares_of(shared * liking[:, None]))
    accuracy = accuracy[..., None]
    return jnp.log(jnp.where(diagonal, accuracy, (1 - accuracy) * when_wrong))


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


@jax.jit
def log_transitions(counts: Counts, scale: Array | None, annotators: Array) -> Array:
    """log τ of the given annotators, [n, K, K]."""
    model = pool_annotators(counts, scale)
    if not isinstance(model, Annotators):
        return model[annotators]
    table = model.wrong[annotators, :, None] + model.shared + model.liking[annotators, None]
    return jnp.where(jnp.eye(len(model.shared), dtype=bool), model.right[annotators, None], table)


def _accuracy(counts: Counts) -> Array:
    """P(right | annotator, true class), [R, K]: effects of both, then the pair's own record."""

    def shrunk(right: Array, total: Array, expected: Array | float, strength: float) -> Array:
        return ((right + strength * expected) / (total + strength)).clip(LEAST_RATE, 1 - LEAST_RATE)

    right, total = counts.right, counts.total
    overall = shrunk(right.sum(), total.sum(), STARTING_ACCURACY, CROWD)
    # The typical annotator, rather than the typical annotation: a few people give most labels.
    hits, tries = right.sum(1), total.sum(1)
    typical = matmul(shares_of(tries / (tries + CROWD)), shrunk(hits, tries, overall, SKILL))
    by_annotator = shrunk(hits, tries, typical, SKILL)
    by_class = shrunk(right.sum(0), total.sum(0), overall, CROWD)
    expected = jax.nn.sigmoid(logit(by_annotator)[:, None] + logit(by_class) - logit(overall))
    return shrunk(right, total, expected, SKILL)


def _raters(counts: Counts, scale: Array) -> Array:
    """τ of ratings: a bell around shift + slope · truth, then the raters' habits as in names."""
    assert counts.cells is not None
    table = counts.cells + counts.right[..., None] * jnp.eye(len(scale), dtype=scale.dtype)
    crowd = shares_of(counts.total.sum(0))
    truth, error = scale - matmul(crowd, scale), scale - scale[:, None]

    def bell(table: Array) -> tuple[Array, Array]:
        """One rater's residuals [K, K] from a ridge regression, and their sum of squares."""
        design = jnp.stack([jnp.ones_like(truth), truth])
        normal = matmul(design * (table.sum(1) + SKILL * crowd + LEAST_RATE), design.T)
        shift_and_slope = jnp.linalg.solve(normal, matmul(design, (table * error).sum(1)))
        squares = jnp.square(error - matmul(shift_and_slope, design)[:, None])
        return squares, (table * squares).sum()

    squares, total = jax.vmap(bell)(table)
    tries = counts.total.sum(1)
    typical = (total.sum() + CROWD * (1 - STARTING_ACCURACY)) / (tries.sum() + CROWD)
    variance = (total + SKILL * typical) / (tries + SKILL) + LEAST_RATE
    tau = jax.nn.softmax(-squares / (2 * variance[:, None, None])) + LEAST_RATE / len(scale)
    # Scale to each rater's liking for an answer, then to the crowd's confusions.
    for axis in (1, 0):
        expected = (counts.total[..., None] * tau).sum(axis, keepdims=True)
        tau = shares_of(tau * (table.sum(axis, keepdims=True) + SKILL) / (expected + SKILL))
    return shares_of(table + CONFUSION * tau)
