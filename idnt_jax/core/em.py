"""The E and M steps of the default's annotator model. docs/method.md has it on one page."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from idnt_jax.core.annotators import CROWD, Annotators, log_likelihood, pool_annotators
from idnt_jax.core.counts import Counts, expected_counts, shares_of, sum_rows

GOLD_FOLDS = 25


class Votes(NamedTuple):
    """A crowd as the steps take it."""

    #: Codes [M], sorted by item.
    item: Array
    annotator: Array
    label: Array
    #: [M]: 1, or less for an annotation that has copies.
    weight: Array
    #: [N], the sum of an item's weights.
    size: Array
    #: [N], the weight of the clue that an annotator was given the item.
    presence: Array
    #: [N, K], the classes' probabilities by the plain rule: the vote, or the mean rating.
    plain: Array
    #: [N], the true class, or -1.
    gold: Array
    #: [N], how much an item counts in the M step.
    say: Array
    #: [K], the classes' places if they are ratings.
    scale: Array | None


class Tally(NamedTuple):
    """The state of EM."""

    counts: Counts
    #: [K], the expected number of items in each class.
    classes: Array


@jax.jit
def e_step(votes: Votes, tally: Tally, record: Counts | None) -> tuple[Array, Annotators | Array]:
    """Each item's evidence [N, K]: log P(who labelled it, and what they said | class). Also log τ.

    `record` holds counts from earlier batches. They tell how annotators answer, but not which
    items they are given now.
    """
    counts = tally.counts if record is None else jax.tree.map(jnp.add, tally.counts, record)
    codes, n_items = (votes.item, votes.annotator, votes.label), len(votes.size)
    model = pool_annotators(counts, votes.scale)
    answers = log_likelihood(model, *codes, n_items, votes.weight)
    shares = shares_of(tally.classes + 1e-3)
    selection = jnp.log(shares_of(tally.counts.total + CROWD * shares) / shares)
    who = sum_rows(selection, votes.annotator, votes.item, n_items, votes.weight)
    return answers + who * votes.presence[:, None], model


@partial(jax.jit, static_argnames=("n_annotators", "with_cells"))
def m_step(
    votes: Votes,
    scores: Array,
    anchor: ArrayLike,
    n_annotators: int,
    with_cells: bool,
) -> tuple[Tally, Array]:
    """Count under (1 − anchor) · posterior + anchor · vote, which keeps a class to its name.

    `scores` [N, K] is the log prior plus the evidence. Also returns the negative marginal
    log-likelihood for each annotation.
    """
    total = jax.nn.logsumexp(scores, 1, keepdims=True)
    # The floor keeps denormal numbers, which are slow, out of the sums that follow.
    belief = (1 - anchor) * jnp.exp(jnp.maximum(scores - total, -50)) + anchor * votes.plain
    return _tally(votes, belief, n_annotators, with_cells), -total.sum() / len(votes.item)


@jax.jit
def held_out_evidence(
    votes: Votes, tally: Tally, record: Counts | None, rows: Array, place: Array, index: Array
) -> Array:
    """`e_step` for the gold items `rows`, each from a tally without its own fold of them.

    `index` holds their annotations' indices in [M], and `place` the place of each one's item.
    """
    by_annotation = (x[index] for x in (votes.annotator, votes.label, votes.weight))
    by_item = (x[rows] for x in (votes.size, votes.presence, votes.plain, votes.gold, votes.say))
    votes = Votes._make((place, *by_annotation, *by_item, votes.scale))
    fold, counts = jnp.arange(len(rows)) % GOLD_FOLDS, tally.counts

    def add_fold(number: Array, evidence: Array) -> Array:
        inside = fold == number
        own = votes._replace(say=votes.say * inside)
        part = _tally(own, votes.plain, len(counts.total), counts.cells is not None)
        rest = jax.tree.map(lambda whole, own: jnp.maximum(whole - own, 0), tally, part)
        return jnp.where(inside[:, None], e_step(votes, rest, record)[0], evidence)

    return jax.lax.fori_loop(0, GOLD_FOLDS, add_fold, jnp.zeros_like(votes.plain))  # type: ignore[no-any-return]


def _tally(votes: Votes, belief: Array, n_annotators: int, with_cells: bool) -> Tally:
    gold = votes.gold[:, None]
    belief = jnp.where(gold < 0, belief, gold == jnp.arange(belief.shape[1])) * votes.say[:, None]
    codes = votes.item, votes.annotator, votes.label
    return Tally(expected_counts(belief, *codes, n_annotators, with_cells), belief.sum(0))
