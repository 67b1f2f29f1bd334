"""The E and M steps of the default's annotator model. docs/method.md has it on one page."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from idnt_jax.core.annotators import CROWD, Annotators, log_likelihood, pool_annotators
from idnt_jax.core.counts import Counts, expected_counts, shares_of, sum_rows

#: An annotator's votes anchor EM in full from this share of the way from chance to perfect.
FULL_TRUST = 0.4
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


@jax.jit
def m_step(votes: Votes, tally: Tally, scores: Array, anchor: Array) -> tuple[Tally, Array]:
    """Count under (1 − anchor) · posterior + anchor · vote, which keeps a class to its name.

    `scores` [N, K] is the log prior plus the evidence, and `anchor` is [N]. Also returns the
    negative marginal log-likelihood for each annotation.
    """
    total = jax.nn.logsumexp(scores, 1, keepdims=True)
    # The floor keeps denormal numbers, which are slow, out of the sums that follow.
    anchor = anchor[:, None]
    belief = (1 - anchor) * jnp.exp(jnp.maximum(scores - total, -50))
    belief += anchor * (_informed_vote(votes, tally) if votes.scale is None else votes.plain)
    return _tally(votes, belief, tally.counts), -total.sum() / len(votes.item)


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
    fold = jnp.arange(len(rows)) % GOLD_FOLDS

    def add_fold(number: Array, evidence: Array) -> Array:
        inside = fold == number
        own = votes._replace(say=votes.say * inside)
        part = _tally(own, votes.plain, tally.counts)
        rest = jax.tree.map(lambda whole, own: jnp.maximum(whole - own, 0), tally, part)
        return jnp.where(inside[:, None], e_step(votes, rest, record)[0], evidence)

    return jax.lax.fori_loop(0, GOLD_FOLDS, add_fold, jnp.zeros_like(votes.plain))  # type: ignore[no-any-return]


def _informed_vote(votes: Votes, tally: Tally) -> Array:
    """The vote [N, K], in which the class shares replace the answers of those near chance."""
    counts, shares = tally.counts, shares_of(tally.classes)
    tries = counts.total.sum(1) + 1
    accuracy, chance = (
        (counts.right.sum(1) + 1) / tries,
        (counts.right + counts.given) @ shares / tries,
    )
    trust = ((accuracy - chance) / (FULL_TRUST * (1 - chance) + 1e-9)).clip(0, 1)
    idle = (1 - trust)[votes.annotator] * votes.weight / votes.size[votes.item]
    vote = votes.plain.at[votes.item, votes.label].add(-idle).clip(0)
    return vote + (1 - vote.sum(1, keepdims=True)).clip(0) * shares


def _tally(votes: Votes, belief: Array, like: Counts) -> Tally:
    gold = votes.gold[:, None]
    belief = jnp.where(gold < 0, belief, gold == jnp.arange(belief.shape[1])) * votes.say[:, None]
    codes = votes.item, votes.annotator, votes.label
    counts = expected_counts(belief, *codes, len(like.total), like.cells is not None)
    return Tally(counts, belief.sum(0))
