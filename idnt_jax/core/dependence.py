"""Two ways in which annotators fail to be independent: copying, and erring together."""

import jax
import jax.numpy as jnp
from jax import Array

from idnt_jax.core.counts import matmul, shares_of, sum_rows

#: A pair's disagreements, as a share of those expected: up to the first figure they are copies,
#: and from the second they are not.
COPIED, INDEPENDENT = 0.15, 0.35
#: Disagreements added to both sides of that ratio, so that a few shared items prove nothing.
BENEFIT_OF_DOUBT = 10.0
#: The rates of echoing that stand for a crowd that errs together.
ECHO_RATES = (0.03, 0.06, 0.12, 0.2)
#: Beforehand the odds on that are this over the number of items, since few can vouch for little.
EVEN_ODDS_ITEMS = 100


@jax.jit
def copy_similarity(shared: Array, differing: Array, by_chance: Array) -> Array:
    """How far each two annotators are copies of each other, from 0 to 1, [R, R].

    Two who are both excellent also agree. So their skill κ is judged by the others alone, from
    κ(r, t) κ(r, u) / κ(t, u) = κᵣ², and independent ones differ by_chance · (1 − κᵣ κₛ) times.

    Args:
        shared: [R, R], the items that both labelled, with zeros on the diagonal.
        differing: [R, R], those on which their answers differ.
        by_chance: [R, R], how many would differ if neither looked at the items.
    """

    def ratio(expected: Array) -> Array:
        return (differing + BENEFIT_OF_DOUBT) / (expected + BENEFIT_OF_DOUBT)

    other = ratio(by_chance) > (COPIED + INDEPENDENT) / 2
    possible, agreed = by_chance * other, (by_chance - differing) * other
    with_others = (agreed.sum(1) / jnp.maximum(possible.sum(1), 1e-6)).clip(0, 1)
    company = shared * other / jnp.maximum((shared * other).max(1, keepdims=True), 1)
    agreed, possible = ((matmul(company, pairs) * company).sum(1) for pairs in (agreed, possible))
    # Only what the others surely share counts against the pair: guessers are no judges of it.
    among_others = jnp.maximum(agreed - 3 * jnp.sqrt(possible), 0) / jnp.maximum(possible, 1e-6)
    skill = jnp.sqrt((with_others**2 + 0.02) / (among_others + 0.02)).clip(0, 1)
    excess = INDEPENDENT - ratio(by_chance * (1 - skill[:, None] * skill))
    return (excess / (INDEPENDENT - COPIED)).clip(0, 1) * ~other


def echo_log_likelihood(
    rate: Array, counts: Array, item: Array, label: Array, seen: Array, place: Array
) -> Array:
    """The best log-likelihood of the votes if an answer may echo an earlier one: Pólya's urn.

    P(answer | class k) = ((1 − rate) C[k, answer] + rate · seen) / (1 − rate + rate · place), with
    C and the class shares fitted by EM. It ignores who answered, and the order does not matter.

    Args:
        rate: The correlation between two answers to one item, given its class.
        counts: [N, K], the votes.
        item, label: [M], the same votes one by one.
        seen, place: [M], how many of the item's earlier answers are the same, and how many in all.
    """
    (n_items, n_classes), each = counts.shape, jnp.arange(len(item))

    def em_round(_: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        posterior, fresh, _ = state
        confusion = sum_rows(posterior[item] * fresh, each, label, n_classes).T
        # Shrunk to one accuracy, or with few items a class C would learn their lures by heart.
        right = (confusion.trace() + 1) / (confusion.sum() + 2)
        even = jnp.where(jnp.eye(n_classes, dtype=bool), right, (1 - right) / (n_classes - 1))
        confusion = shares_of(confusion + n_classes**2 / 2 * even)
        own = (1 - rate) * confusion.T[label]
        either = own + rate * seen[:, None]
        scores = sum_rows(jnp.log(either), each, item, n_items)
        scores += jnp.log(shares_of(posterior.sum(0) + 1))
        total = jax.nn.logsumexp(scores, 1, keepdims=True)
        return jnp.exp(scores - total), own / either, total.sum()

    start = shares_of(counts), jnp.ones((len(item), n_classes), counts.dtype), counts.sum()
    fitted: Array = jax.lax.fori_loop(0, 30, em_round, start)[2]
    return fitted - jnp.log(1 - rate + rate * place).sum()


@jax.jit
def dependence(counts: Array, item: Array, label: Array, seen: Array, place: Array) -> Array:
    """The posterior probability that answers echo each other. Arguments as for the urn."""
    rates = jnp.array([0, *ECHO_RATES], counts.dtype)
    fits = jax.lax.map(
        lambda rate: echo_log_likelihood(rate, counts, item, label, seen, place), rates
    )
    factor = jax.nn.logsumexp(fits[1:] - fits[0]) - jnp.log(len(ECHO_RATES))
    return jax.nn.sigmoid(jnp.log(EVEN_ODDS_ITEMS / len(counts)) + factor)
