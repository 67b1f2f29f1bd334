"""The E and M steps of the default's annotator model. docs/method.md has it on one page."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from idnt_jax.core.annotators import Annotators, log_likelihood, pool_annotators
from idnt_jax.core.counts import Counts, expected_counts, matmul, shares_of

#: An annotator's votes anchor EM in full from this share of the way from chance to perfect.
FULL_TRUST = 0.4
#: The prior on class shares, in items for each class.
SHARE_PRIOR = 4.0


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
    #: [N, K] or [N, 1], the clue in who labelled the item.
    selection: Array
    #: [N, K], the classes' probabilities by the plain rule: the vote, or the mean rating.
    plain: Array
    #: [N], the true class, or -1.
    gold: Array
    #: [N], how much an item counts in the M step.
    say: Array
    #: The probability that annotators err together.
    dependence: Array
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

    `record` holds counts from earlier batches.
    """
    counts = tally.counts if record is None else jax.tree.map(jnp.add, tally.counts, record)
    codes, n_items = (votes.item, votes.annotator, votes.label), len(votes.size)
    model = pool_annotators(counts, votes.scale)
    answers = log_likelihood(model, *codes, n_items, votes.weight)
    return answers + votes.selection, model


@jax.jit
def m_step(votes: Votes, tally: Tally, scores: Array, anchor: Array) -> tuple[Tally, Array, Array]:
    """Count under (1 − anchor) · posterior + anchor · vote, which keeps a class to its name.

    `scores` [N, K] is the log prior plus the evidence, and `anchor` is [N]. Also returns the
    negative marginal log-likelihood for each annotation, and the weights [N, K] that were counted.
    """
    total = jax.nn.logsumexp(scores, 1, keepdims=True)
    anchor = anchor[:, None]
    # The floor keeps denormal numbers, which are slow, out of the sums that follow.
    belief = (1 - anchor) * jnp.exp(jnp.maximum(scores - total, -50))
    belief += anchor * (_informed_vote(votes, tally) if votes.scale is None else votes.plain)
    gold = votes.gold[:, None]
    belief = jnp.where(gold < 0, belief, gold == jnp.arange(belief.shape[1])) * votes.say[:, None]
    codes, like = (votes.item, votes.annotator, votes.label), tally.counts
    counts = expected_counts(belief, *codes, len(like.total), like.cells is not None)
    return Tally(counts, belief.sum(0)), -total.sum() / len(votes.item), belief.astype(jnp.float16)


def _informed_vote(votes: Votes, tally: Tally) -> Array:
    """The vote [N, K], in which the class shares replace the answers of those near chance.

    Stray votes swell a rare class. So as far as the annotators seem independent, the vote is moved
    to the counted class shares and squared.
    """
    counts, shares = tally.counts, shares_of(tally.classes)
    tries = counts.total.sum(1) + 1
    accuracy = (counts.right.sum(1) + 1) / tries
    # Guessing does worse on a reviewer's items, which are more mixed than the crowd's.
    answers = counts.right + counts.given
    chance = (
        jnp.minimum(matmul(answers, shares), (answers * shares_of(counts.total)).sum(1)) / tries
    )
    trust = ((accuracy - chance) / (FULL_TRUST * (1 - chance) + 1e-9)).clip(0, 1)
    idle = (1 - trust)[votes.annotator] * votes.weight / votes.size[votes.item]
    vote = votes.plain.at[votes.item, votes.label].add(-idle).clip(0)
    heeded, voted = vote.sum(1, keepdims=True).clip(0, 1), matmul(votes.say, votes.plain) + 1
    independence = 1 - votes.dependence
    swing = jnp.where(tally.classes.any(), shares / shares_of(voted), 1) ** independence
    return heeded * shares_of((vote * swing) ** (1 + independence)) + (1 - heeded) * shares
