"""What it says about an item's class that these annotators, and not others, labelled it.

The clue is counted on the vote and never on the posterior, which it would feed until "was given to
this annotator" had become a class of its own. docs/method.md has the formula.
"""

import jax
import jax.numpy as jnp
from jax import Array

from idnt_jax.core.annotators import CROWD
from idnt_jax.core.counts import matmul

#: Teams work together, so who labelled an item with n labels counts as n ** (1 - TEAMWORK) clues.
TEAMWORK = 0.2
#: Strengths of the crowd's class shares, in items: for each class against an annotator's own
#: shares, and in all against a stratum's.
ANNOTATOR_PRIOR, STRATUM_PRIOR = 4.0, 2.0
#: Added to counts of items, so that a class for which nobody else voted gives no clue.
FLOOR = 1e-3
#: The clue counts not at all, and in full, at these z-scores of its power to foretell answers.
CHANCE, PROOF = 1.0, 3.0


@jax.jit
def selection_clue(
    item: Array,
    annotator: Array,
    label: Array,
    weight: Array,
    vote: Array,
    say: Array,
    strata: Array,
    load: Array,
) -> Array:
    """A log-likelihood ratio for each item and class, [N, K], from counts without that item.

    Args:
        item: Codes [M], sorted.
        annotator: Codes [M].
        label: Codes [M].
        weight: [M], how much each annotation counts.
        vote: [N, K], each item's vote shares.
        say: [N], how much each item counts.
        strata: [N, S], one-hot: whether an item has few labels, the usual number, or many.
        load: [R, S], the sum of `say` over each annotator's items in each stratum.
    """
    n_items, n_classes = vote.shape
    strength = max(CROWD, ANNOTATOR_PRIOR * n_classes)
    own_say = say[:, None] * strata
    sizes, loads = own_say.sum(0) - own_say, (load[annotator] - own_say[item]).clip(0)
    size = jax.ops.segment_sum(weight, item, n_items)

    def for_class(foretold: Array, k: Array) -> tuple[Array, Array]:
        votes = vote[:, k]
        counted = say * votes
        others = matmul(counted, strata) - counted[:, None] * strata
        share = others.sum(1) / jnp.maximum(sizes.sum(1), FLOOR)
        by_stratum = (others + STRATUM_PRIOR * share[:, None]) / (sizes + STRATUM_PRIOR)
        # The items of this class that each annotator had: as seen, as expected of their strata,
        # and as expected of the whole crowd.
        prior = strength * share[item] + FLOOR
        seen = jax.ops.segment_sum(counted[item], annotator, len(load))[annotator] - counted[item]
        usual = (loads * by_stratum[item]).sum(1) + prior
        plain = loads.sum(1) * share[item] + prior
        special = jax.ops.segment_sum(weight * jnp.log((seen + prior) / usual), item, n_items)
        # Doubtful items get more labels, and their first answers already say all that this does.
        # So strata count only as far as every annotator of the item keeps to them.
        kept_to = jnp.log(usual / plain)
        least = jax.ops.segment_min(kept_to, item, n_items)
        most = jax.ops.segment_max(kept_to, item, n_items)
        shared = jnp.where(size > 0, jnp.clip(0.0, least, most), 0)
        # An annotator's own habits tilt the vote too, but foretell nothing of the others' answers.
        surplus = (size * (votes - share))[item] - weight * ((label == k) - share[item])
        foretold = foretold.at[item].add(weight * jnp.log((seen + prior) / plain) * surplus)
        return foretold, special / jnp.maximum(size, 1) ** TEAMWORK + shared * jnp.sqrt(size)

    # A class at a time, so that [M, K] is never held.
    foretold, clue = jax.lax.scan(for_class, jnp.zeros_like(size), jnp.arange(n_classes))
    z = foretold.sum() / (jnp.linalg.norm(foretold) + FLOOR)
    return clue.T * ((z - CHANCE) / (PROOF - CHANCE)).clip(0, 1)
