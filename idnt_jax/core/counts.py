"""Sums between items and annotators. Their cost follows the annotations, never N × R.

Annotations are three arrays of codes [M], `item`, `annotator` and `label`, sorted by item.
"""

from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

# Numbers gathered at a time: few enough to stay in a CPU's cache.
_CHUNK_SIZE = 2**18


class Counts(NamedTuple):
    """Expected numbers of annotations under a posterior. Those of two batches add up."""

    #: [R, K] by annotator and true class: all answers, and the right ones.
    total: Array
    right: Array
    #: [R, K] wrong answers by annotator and answer.
    given: Array
    #: [K, K] wrong answers by true class and answer.
    shared: Array
    #: [R, K, K] wrong answers by annotator, true class and answer. None where that is too large.
    cells: Array | None


@partial(jax.jit, static_argnames="n_annotators")
def confusion_counts(
    posterior: Array, item: Array, annotator: Array, label: Array, n_annotators: int
) -> Array:
    """The expected number of times that annotator r answered l to an item of class k, [R, K, K].

    `posterior` [N, K] holds each item's class probabilities.
    """
    chex.assert_rank([posterior, item], [2, 1])
    chex.assert_equal_shape([item, annotator, label])
    n_classes = posterior.shape[1]
    answer = _answer_code(annotator, label, n_classes)
    counts = sum_rows(posterior, item, answer, n_annotators * n_classes)
    return counts.reshape(n_annotators, n_classes, n_classes).swapaxes(1, 2)


@partial(jax.jit, static_argnames=("n_annotators", "with_cells"))
def expected_counts(
    posterior: Array,
    item: Array,
    annotator: Array,
    label: Array,
    n_annotators: int,
    with_cells: bool,
) -> Counts:
    """The margins of `confusion_counts`, which is itself only built `with_cells`."""
    n_classes = posterior.shape[1]
    wrong = ~jnp.eye(n_classes, dtype=bool)
    if with_cells:
        table = confusion_counts(posterior, item, annotator, label, n_annotators)
        cells = table * wrong
        right = jnp.diagonal(table, axis1=1, axis2=2)
        return Counts(table.sum(2), right, cells.sum(1), cells.sum(0), cells)
    agrees, blank = posterior[item, label], jnp.zeros((n_annotators, n_classes), posterior.dtype)
    return Counts(
        sum_rows(posterior, item, annotator, n_annotators),
        blank.at[annotator, label].add(agrees),
        blank.at[annotator, label].add(posterior.sum(1)[item] - agrees),
        sum_rows(posterior, item, label, n_classes).T * wrong,
        None,
    )


@partial(jax.jit, static_argnames="n_items")
def table_log_likelihood(
    log_tables: Array,
    item: Array,
    annotator: Array,
    label: Array,
    n_items: int,
    weight: Array | None = None,
) -> Array:
    """Σᵣ weight · log_tables[r, k, ỹᵢᵣ] for every item and class, [N, K]."""
    n_classes = log_tables.shape[1]
    columns = log_tables.swapaxes(1, 2).reshape(-1, n_classes)
    return sum_rows(columns, _answer_code(annotator, label, n_classes), item, n_items, weight)


def sum_rows(
    table: Array, rows: Array, into: Array, length: int, weight: Array | None = None
) -> Array:
    """totals[into] += weight · table[rows], [length, K], in chunks so that [M, K] is never held."""
    size = max(_CHUNK_SIZE // table.shape[1], 1)
    n_chunks = len(rows) // size

    def add(totals: Array, start: ArrayLike, count: int) -> Array:
        target, source, factor = jax.tree.map(
            lambda x: jax.lax.dynamic_slice(x, [start], [count]), (into, rows, weight)
        )
        values = table.at[source].get(mode="clip", wrap_negative_indices=False)
        values = values if factor is None else values * factor[:, None]
        return totals.at[target].add(values, wrap_negative_indices=False)

    totals = jnp.zeros((length, table.shape[1]), table.dtype)
    if n_chunks:
        totals = jax.lax.fori_loop(0, n_chunks, lambda i, sums: add(sums, i * size, size), totals)
    return add(totals, n_chunks * size, len(rows) % size)


def matmul(left: Array, right: Array) -> Array:
    """The matrix product in full float32, which a GPU or a TPU would otherwise round."""
    return jnp.matmul(left, right, precision="highest")


def shares_of(counts: Array) -> Array:
    """`counts` normalised over the last axis. All zeros count as uniform."""
    counts = jnp.maximum(counts, 1e-30)
    return counts / counts.sum(-1, keepdims=True)


def _answer_code(annotator: Array, label: Array, n_classes: int) -> Array:
    """One index in [R·K] for who answered what. Narrow codes are widened so as not to overflow."""
    return annotator.astype(int) * n_classes + label
