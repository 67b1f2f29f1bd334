"""Theorem 2's bounds on the risk of the test (10), and Corollary 3's plug-in form.

Every bound takes the class priors h and the transitions τ to be right. The arguments are:

    log_prior: log h, [n, K].
    log_transitions: log τ, [n, A, K, K], with A slots per item for those who labelled it.
    observed: [n, A], False where a slot is empty. The content of such a slot is ignored.
    threshold: Ω, at least 1.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

# Stands in for log 0, so that a weight of 0 times it is 0 and not NaN.
_LOG_ZERO = -1e30
_GRID_STEPS = 32


class RiskBounds(NamedTuple):
    """Theorem 2's bounds for a set of items, as fractions of them.

    Attributes:
        upper: On P(accepted and wrong), capped at 1. At Ω = 1 it bounds the Bayes risk too.
        lower: On the Bayes risk. It is at most 1/n.
        mean_item_lower: On the Bayes risk: the mean of each item's own lower bound.
    """

    upper: Array
    lower: Array
    mean_item_lower: Array


@jax.jit
def risk_bounds(
    log_prior: Annotated[Array, "[n, K]"],
    log_transitions: Annotated[Array, "[n, A, K, K]"],
    observed: Annotated[Array, "[n, A]"],
    threshold: ArrayLike,
) -> RiskBounds:
    """All of Theorem 2's bounds. Time is O(K³) per annotation, and working memory O(K³) in all.

    Example:
        >>> log_tau = jnp.log(jnp.array([[[[0.6, 0.4], [0.4, 0.6]]]]))
        >>> model = jnp.log(jnp.full((1, 2), 0.5)), log_tau, jnp.ones((1, 1), bool)
        >>> bounds = idnt.risk_bounds(*model, 1.0)
        >>> print(f"{bounds.lower:.2f} < 0.40 < {bounds.upper:.2f}")
        0.36 < 0.40 < 0.98
    """
    model = (log_prior, log_transitions, observed)
    upper = jnp.minimum(upper_bound(*model, threshold), 1.0)
    return RiskBounds(upper, lower_bound(*model), item_lower_bounds(*model).mean())


def upper_bound(
    log_prior: Annotated[Array, "[n, K]"],
    log_transitions: Annotated[Array, "[n, A, K, K]"],
    observed: Annotated[Array, "[n, A]"],
    threshold: ArrayLike,
) -> Annotated[Array, "[]"]:
    """Theorem 2's upper bound, (K − 1)/n Σᵢ Σ_g h_g exp(−R I_Ω(g)). It can exceed 1.

    Example:
        >>> log_tau = jnp.log(jnp.array([[[[0.9, 0.1], [0.1, 0.9]]]]))
        >>> model = jnp.log(jnp.full((1, 2), 0.5)), log_tau, jnp.ones((1, 1), bool)
        >>> print(f"{idnt.upper_bound(*model, 1.0):.2f}")  # 2 √(0.9 × 0.1)
        0.60
    """
    _check_shapes(log_prior, log_transitions, observed)
    n_classes = log_prior.shape[1]

    def item_bound(item: tuple[Array, Array, Array]) -> Array:
        information = chernoff_information(*item, threshold)
        nearest_rival = jnp.where(jnp.eye(n_classes, dtype=bool), jnp.inf, information).min(1)
        return jnp.exp(item[0] - nearest_rival).sum()

    return (n_classes - 1) * jax.lax.map(item_bound, (log_prior, log_transitions, observed)).mean()


def plug_in_upper_bound(
    log_prior: Annotated[Array, "[n, K]"],
    log_transitions: Annotated[Array, "[n, A, K, K]"],
    observed: Annotated[Array, "[n, A]"],
    threshold: ArrayLike,
    slack: ArrayLike,
) -> Annotated[Array, "[]"]:
    """Corollary 3: the upper bound times exp(slack), for a test run on estimated transitions.

    The corollary lets the slack ε shrink to 0 as the anchors grow. If no entry of log τ is off by
    more than η, then ε = 2Aη is enough, whether the true or the estimated τ is passed here.

    Example:
        >>> log_tau = jnp.log(jnp.array([[[[0.9, 0.1], [0.1, 0.9]]]]))
        >>> model = jnp.log(jnp.full((1, 2), 0.5)), log_tau, jnp.ones((1, 1), bool)
        >>> print(f"{idnt.plug_in_upper_bound(*model, 1.0, slack=jnp.log(1.5)):.2f}")
        0.90
    """
    return jnp.exp(slack) * upper_bound(log_prior, log_transitions, observed, threshold)


def lower_bound(
    log_prior: Annotated[Array, "[n, K]"],
    log_transitions: Annotated[Array, "[n, A, K, K]"],
    observed: Annotated[Array, "[n, A]"],
) -> Annotated[Array, "[]"]:
    """Theorem 2's lower bound on the Bayes risk, with its sign corrected and clipped at 0.

    With m = Πᵢ max_k h_k it is (1/n)[1 + (n D̄_KL + log(2 − m)) / log m], as derived in proof B.3.
    The theorem prints a minus in place of the first plus, which can make it exceed 1.

    Example:
        >>> log_tau = jnp.log(jnp.array([[[[0.6, 0.4], [0.4, 0.6]]]]))
        >>> model = jnp.log(jnp.full((1, 2), 0.5)), log_tau, jnp.ones((1, 1), bool)
        >>> print(f"{idnt.lower_bound(*model):.2f}")  # the Bayes risk is 0.40
        0.36
    """
    divergence = _expected_divergence(log_prior, log_transitions, observed)
    return _chance_of_any_error(divergence.sum(), log_prior.max(1).sum()) / len(log_prior)


def item_lower_bounds(log_prior: Array, log_transitions: Array, observed: Array) -> Array:
    """`lower_bound` for each item alone, [n]. Their mean is a bound that does not vanish with n."""
    divergence = _expected_divergence(log_prior, log_transitions, observed)
    return _chance_of_any_error(divergence, log_prior.max(1))


def chernoff_information(
    log_prior: Array, log_transitions: Array, observed: Array, threshold: ArrayLike
) -> Array:
    """R C_gg′ of Theorem 2 for one item and every pair of classes, [K, K].

    That is −min over λ in [0, 1] of −λ log(Ω h_g / h_g′) + Σ_r log Σ_l τ_gl^(1−λ) τ_g′l^λ. The
    arguments are one item's: [K], [A, K, K] and [A].

    A grid locates each pair's λ, because at a common λ the sums over l are one matrix product.
    The value at that λ is then exact. Any λ gives a valid bound, so a near miss only loosens it.
    """
    _check_shapes(log_prior[None], log_transitions[None], observed[None])
    log_prior = jnp.maximum(log_prior, _LOG_ZERO)
    log_transitions = jnp.maximum(log_transitions, _LOG_ZERO)
    log_odds = log_prior - log_prior[:, None] - jnp.log(threshold)
    grid = _exponent_at(jnp.arange(_GRID_STEPS + 1))[:, None, None]

    def on_grid(rows: Array) -> Array:
        own, rival = jnp.exp((1 - grid) * rows), jnp.exp(grid * rows)
        overlap = jnp.einsum("sgl,shl->sgh", own, rival, precision="highest")
        return jnp.log(jnp.maximum(overlap, jnp.finfo(overlap.dtype).tiny))

    # At a minimum, the gradient through λ is zero.
    fixed_odds, fixed_transitions = jax.lax.stop_gradient((log_odds, log_transitions))
    curve = _add_observed(grid * fixed_odds, on_grid, fixed_transitions, observed)
    best = _exponent_at(_lowest_point(curve))

    def at_best(rows: Array) -> Array:
        return jax.nn.logsumexp((1 - best[..., None]) * rows[:, None] + best[..., None] * rows, -1)

    # λ = 0 itself gives 0.
    return jnp.maximum(-_add_observed(best * log_odds, at_best, log_transitions, observed), 0.0)


def _exponent_at(position: Array) -> Array:
    """λ at a place on the grid: dense near 0 and 1, where tiny entries of τ bend the curve."""
    return jnp.clip(jnp.sin(position * jnp.pi / (2 * _GRID_STEPS)) ** 2, 1e-7, 1 - 1e-7)


def _lowest_point(curve: Array) -> Array:
    """Where on axis 0 the parabola through the lowest sample and its neighbours is least."""
    lowest = curve.argmin(0)
    mirrored = jnp.pad(curve, [(1, 1), (0, 0), (0, 0)], mode="reflect")
    left, middle, right = jnp.take_along_axis(mirrored, lowest + jnp.arange(3)[:, None, None], 0)
    bend = (left - middle) + (right - middle)
    return lowest + (left - right) / (2 * jnp.where(bend > 0, bend, 1.0))


def _add_observed(
    start: Array, term: Callable[[Array], Array], log_transitions: Array, observed: Array
) -> Array:
    """start + Σ term(log τ) over one item's observed slots, one at a time to save memory."""

    def add(total: Array, slot: tuple[Array, Array]) -> tuple[Array, None]:
        rows, is_observed = slot
        return jax.lax.cond(is_observed, lambda: total + term(rows), lambda: total), None

    start = start.astype(jnp.result_type(start, log_transitions))
    return jax.lax.scan(add, start, (log_transitions, observed))[0]


def _expected_divergence(log_prior: Array, log_transitions: Array, observed: Array) -> Array:
    """Σ_r Σ_g Σ_g′ h_g h_g′ KL(τ_g ‖ τ_g′) for each item, [n]. Their mean is D̄_KL."""
    _check_shapes(log_prior, log_transitions, observed)

    def of_item(item: tuple[Array, Array, Array]) -> Array:
        prior = jnp.exp(item[0])[:, None]
        rows = jnp.where(item[2][:, None, None], jnp.maximum(item[1], _LOG_ZERO), 0.0)
        mean_row = (prior * rows).sum(1, keepdims=True)
        terms = jnp.where(item[2][:, None, None], prior * jnp.exp(rows) * (rows - mean_row), 0.0)
        return jnp.maximum(terms.sum(), 0.0)

    return jax.lax.map(of_item, (log_prior, log_transitions, observed))


def _chance_of_any_error(divergence: Array, log_best_guess: Array) -> Array:
    """max(0, 1 + (divergence + log(2 − m)) / log m), which is 0 for a certain prior, m = 1."""
    evidence = divergence + jnp.log1p(jnp.maximum(-jnp.expm1(log_best_guess), 0.0))
    positive = evidence < -log_best_guess
    return jnp.where(positive, 1 + evidence / jnp.where(positive, log_best_guess, -1.0), 0.0)


def _check_shapes(log_prior: Array, log_transitions: Array, observed: Array) -> None:
    chex.assert_rank(log_prior, 2)
    n_items, n_classes = log_prior.shape
    chex.assert_shape(observed, (n_items, None))
    chex.assert_shape(log_transitions, (*observed.shape, n_classes, n_classes))
