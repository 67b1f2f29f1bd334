"""The default's crowd model, fitted by EM in one compiled loop. docs/method.md has it on a page."""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from idnt_jax.core.annotators import (
    LEAST_RATE,
    Strengths,
    log_likelihood,
    pool_annotators,
    pool_raters,
)
from idnt_jax.core.counts import Counts, expected_counts, shares_of

#: The most steps that one call takes.
MAX_STEPS = 12


class Votes(NamedTuple):
    """A crowd as the steps take it."""

    #: Codes [M], sorted by item, and weights: 1, or less for an answer that others repeat.
    item: Array
    annotator: Array
    label: Array
    weight: Array
    #: [N, K], the classes' probabilities by the plain rule: the vote, or the mean rating.
    plain: Array
    #: [N, K] or [1, 1], evidence that does not depend on τ.
    clue: Array
    #: [N]: the true class or -1, how much the item counts, and its fold.
    gold: Array
    say: Array
    fold: Array
    #: [K], the classes' places if they are ratings.
    scale: Array | None
    #: From 0 to 1: how far annotators are credited for the classes that they were seldom given.
    credit: Array


class Tally(NamedTuple):
    """What has been counted: annotators' answers, and the items in each class [K]."""

    counts: Counts
    classes: Array


class State(NamedTuple):
    """Arrays alone, on the device or on the host."""

    #: [N, K], the weights under which the next step counts.
    belief: Any
    #: [N, K], log P(the item's answers | class).
    evidence: Any
    #: [R], Youden's index: 0 for guessing or for one constant answer, and 1 for no mistakes.
    skill: Any
    log_shares: Any
    log_tau: Any
    #: Each step's negative marginal log-likelihood for an annotation, [MAX_STEPS].
    losses: Any


def refine(
    votes: Votes,
    belief: Array,
    prior: tuple[Array, Array],
    anchor: Array,
    before: Tally,
    strengths: Strengths,
    n_steps: Array,
    n_folds: Array,
) -> State:
    """Take `n_steps` of EM, and then give each of `n_folds` its evidence from the others' counts.

    Left alone, EM confirms its own guesses. So the share `anchor` [N] of an item's belief comes
    from a model too simple to drift: class shares × (vote weighted by skill)², or the mean rating.
    An item's log prior is prior[0] + prior[1] · log shares. `before` is added to every count.
    """
    chex.assert_equal_shape([belief, votes.plain, prior[0]])
    codes, (n_items, n_classes) = (votes.item, votes.annotator, votes.label), belief.shape
    gold, anchor = votes.gold[:, None], anchor[:, None]

    def step(belief: Array, counted: Array, losses: Array, number: Array) -> State:
        belief = jnp.where(gold < 0, belief, gold == jnp.arange(n_classes)) * counted[:, None]
        like = before.counts
        own = Tally(
            expected_counts(belief, *codes, len(like.total), like.cells is not None), belief.sum(0)
        )
        counts, classes = jax.tree.map(jnp.add, own, before)
        shares, steady, skill = shares_of(classes), votes.plain, jnp.zeros(len(like.total))
        if votes.scale is None:
            log_tau = pool_annotators(counts, shares, strengths, votes.credit)
            right = log_tau.right if like.cells is None else jnp.diagonal(log_tau, 0, 1, 2)  # type: ignore[union-attr,arg-type]
            skill = jnp.maximum(jnp.exp(right).sum(1) - 1, 0) / (n_classes - 1)
            trust = votes.weight * skill[votes.annotator]
            vote = jnp.full_like(belief, LEAST_RATE).at[votes.item, votes.label].add(trust)
            steady = shares_of(shares * jnp.square(vote) * jnp.exp(votes.clue))
        else:
            log_tau = pool_raters(counts, shares, strengths, votes.scale)
        evidence = votes.clue + log_likelihood(log_tau, *codes, n_items, votes.weight)
        scores = prior[0] + prior[1] * jnp.log(shares) + evidence
        total = jax.nn.logsumexp(scores, 1, keepdims=True)
        # The floor keeps denormal numbers, which are slow, out of the sums that follow.
        belief = (1 - anchor) * jnp.exp(jnp.maximum(scores - total, -50)) + anchor * steady
        loss = -(total[:, 0] * (votes.fold >= 0)).sum() / (votes.item < n_items - 1).sum()
        losses = losses.at[number].set(loss, mode="drop")
        return State(belief, evidence, skill, jnp.log(shares), log_tau, losses)

    def advance(number: Array, state: State) -> State:
        fitting = number < n_steps
        left_out = ~fitting & (votes.fold == number - n_steps)
        new = step(state.belief, votes.say * ~left_out, state.losses, number)
        evidence = jnp.where(fitting | left_out[:, None], new.evidence, state.evidence)
        kept = jax.tree.map(lambda now, then: jnp.where(fitting, now, then), new, state)
        return kept._replace(evidence=evidence)  # type: ignore[no-any-return]

    shapes = jax.eval_shape(step, belief, votes.say, jnp.zeros(MAX_STEPS), n_steps)
    blank = jax.tree.map(lambda own: jnp.zeros(own.shape, own.dtype), shapes)
    return jax.lax.fori_loop(0, n_steps + n_folds, advance, blank._replace(belief=belief))  # type: ignore[no-any-return]
