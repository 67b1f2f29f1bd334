"""From a model's posterior to an honest one."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

#: The correlation of two answers' evidence in a crowd that seems independent, and in one that
#: errs together. It is far above the rates that votes show, since the truth is not in them.
CORRELATIONS = (0.015, 0.45)
#: The share of the discounted weight that passes to the plain vote.
TO_THE_VOTE = 0.45


@jax.jit
def discount(
    log_prior: Array,
    evidence: Array,
    plain: Array,
    size: Array,
    dependence: ArrayLike,
    sole_exponent: ArrayLike,
) -> Array:
    """log[(1 − m) softmax(log_prior + b · evidence) + m · plain], [N, K].

    b = 1 / (1 + ρ (size − 1)) is the design effect of `size` [N] answers with correlation ρ, which
    follows `dependence`, and m = TO_THE_VOTE · (1 − b). The posterior of an item with one answer is
    raised to `sole_exponent` instead.
    """
    low, high = CORRELATIONS
    size = size[:, None]
    kept = 1 / (1 + (low + dependence * (high - low)) * jnp.maximum(size - 1, 0))
    scores = (log_prior + kept * evidence) * jnp.where((size > 0) & (size < 1.5), sole_exponent, 1)
    share = TO_THE_VOTE * (1 - kept)
    return jnp.logaddexp(jnp.log1p(-share) + jax.nn.log_softmax(scores), jnp.log(share * plain))


@jax.jit
def pool(opinions: Array, point: Array) -> Array:
    """log softmax(Σⱼ weightⱼ · opinionsⱼ + offset), [N, K], for log-probabilities [J, N, K].

    `point` [J + K] holds the weights and then the offset.
    """
    weights, offset = point[: len(opinions)], point[len(opinions) :]
    return jax.nn.log_softmax((weights[:, None, None] * opinions).sum(0) + offset)


@jax.jit
@jax.value_and_grad
def pool_loss(point: Array, opinions: Array, evidence: Array) -> Array:
    """−Σᵢ log Σₖ poolᵢₖ · exp(evidenceᵢₖ), and its gradient. `evidence` is [N, K]."""
    return -jax.nn.logsumexp(pool(opinions, point) + evidence, 1).sum()


@jax.jit
def match_shares(opinions: Array, point: Array, shares: Array) -> Array:
    """`point` with the offset under which the pool's mean prediction is `shares` [K]."""

    def shift(_: Array, point: Array) -> Array:
        predicted = jnp.exp(pool(opinions, point)).mean(0)
        return point.at[len(opinions) :].add(jnp.log(shares / (predicted + 1e-9)))

    return jax.lax.fori_loop(0, 15, shift, point)  # type: ignore[no-any-return]
