"""What it says about an item's class that these annotators, and not others, labelled it.

The clue is counted on the vote and never on the posterior, which it would feed until "was given to
this annotator" had become a class of its own. docs/method.md has the formula.
"""

import jax
import jax.numpy as jnp
from jax import Array

from idnt_jax.core.annotators import CROWD

#: Teams work together, so who labelled an item with n labels counts as n ** (1 - TEAMWORK) clues.
TEAMWORK = 0.2
#: Strengths of the crowd's class shares, in items: for each class against an annotator's own
#: shares, and in all against a stratum's.
ANNOTATOR_PRIOR, STRATUM_PRIOR = 4.0, 2.0
#: Added to counts of items, so that a class for which nobody else voted gives no clue.
FLOOR = 1e-3
#: The clue counts not at all, and in full, at these z-scores of its power to foretell answers.
CHANCE, PROOF = 1.0, 3.0


@jax.jit(static_argnames="n_annotators")
def selection_clue(
    item: Array,
    annotator: Array,
    label: Array,
    weight: Array,
    vote: Array,
    say: Array,
    stratum: Array,
    n_annotators: int,
) -> Array:
    """A log-likelihood ratio for each item and class, [N, K], from counts without that item.

    Args:
        item: Codes [M].
        annotator: Codes [M].
        label: Codes [M].
        weight: [M], how much each annotation counts.
        vote: [N, K], each item's vote shares.
        say: [N], how much each item counts.
        stratum: Codes [N] under N. Items that would be sent on alike share one.
        n_annotators: R.
    """
    n_items, n_classes = vote.shape
    strength = max(CROWD, ANNOTATOR_PRIOR * n_classes)

    def of_the_rest(values: Array, group: Array, n_groups: int) -> Array:
        return (jax.ops.segment_sum(values, group, n_groups)[group] - values).clip(0)

    size = jax.ops.segment_sum(weight, item, n_items)
    stratum_size = of_the_rest(say, stratum, n_items) + STRATUM_PRIOR
    workload = of_the_rest(say[item], annotator, n_annotators)

    def for_class(foretold: Array, k: Array) -> tuple[Array, Array]:
        counted = say * vote[:, k]
        share = (counted.sum() - counted).clip(0) / jnp.maximum(say.sum() - say, FLOOR)
        in_stratum = (of_the_rest(counted, stratum, n_items) + STRATUM_PRIOR * share) / stratum_size
        # How many items of this class each annotator had, and how many one would expect.
        prior = strength * share[item] + FLOOR
        seen = of_the_rest(counted[item], annotator, n_annotators) + prior
        by_strata = of_the_rest((say * in_stratum)[item], annotator, n_annotators) + prior
        by_chance = workload * share[item] + prior
        own = jax.ops.segment_sum(weight * jnp.log(seen / by_strata), item, n_items)
        # The answers that put an item in its stratum are evidence already. So the strata count
        # only as far as every annotator of the item keeps to them, as a team for one folder does.
        leaning = jnp.log(by_strata / by_chance)
        least = jax.ops.segment_min(leaning, item, n_items)
        most = jax.ops.segment_max(leaning, item, n_items)
        common = jnp.where(size > 0, jnp.clip(0.0, least, most), 0)
        # An annotator's own habits tilt the vote too, but foretell nothing of the others' answers.
        surplus = (size * (vote[:, k] - share))[item] - weight * ((label == k) - share[item])
        foretold = foretold.at[item].add(weight * jnp.log(seen / by_chance) * surplus)
        return foretold, own / jnp.maximum(size, 1) ** TEAMWORK + common * jnp.sqrt(size)

    # A class at a time, so that [M, K] is never held.
    foretold, clue = jax.lax.scan(for_class, jnp.zeros_like(size), jnp.arange(n_classes))
    z = foretold.sum() / (jnp.linalg.norm(foretold) + FLOOR)
    return clue.T * ((z - CHANCE) / (PROOF - CHANCE)).clip(0, 1)
