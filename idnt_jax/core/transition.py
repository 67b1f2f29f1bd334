"""The instance-dependent transition model, equation (3).

τ(x)[r, k, l] is the probability that annotator r answers l when the truth is k:
τ(x)[r, k] = softmax(A_r ψ₁(x) + B_k ψ₂(x)). A is `annotator_weights` [R, K, P] and B is
`class_weights` [K, K, Q]; the middle axis of each is the answer l.
"""

from typing import Annotated

import chex
import jax
import jax.numpy as jnp
from jax import Array

from idnt_jax.core.counts import matmul


def transition_log_probs(
    annotator_weights: Annotated[Array, "[R, K, P]"],
    class_weights: Annotated[Array, "[K, K, Q]"],
    psi1: Annotated[Array, "[P]"],
    psi2: Annotated[Array, "[Q]"],
) -> Annotated[Array, "[R, K, K]"]:
    """log τ(x) of equation (3) for one item.

    Args:
        annotator_weights: A, [R, K, P].
        class_weights: B, [K, K, Q].
        psi1: ψ₁(x), [P].
        psi2: ψ₂(x), [Q].

    Returns:
        [R, K, K], indexed by annotator, true class and answer.

    Example:
        >>> a, b = jnp.zeros((5, 3, 4)), jnp.zeros((3, 3, 2))
        >>> over_items = jax.vmap(idnt.transition_log_probs, (None, None, 0, 0))
        >>> over_items(a, b, jnp.ones((10, 4)), jnp.ones((10, 2))).shape
        (10, 5, 3, 3)
    """
    chex.assert_rank([psi1, psi2], 1)
    _check_weights(annotator_weights, class_weights, psi1, psi2)
    annotator_effect = matmul(annotator_weights, psi1)
    class_effect = matmul(class_weights, psi2)
    return jax.nn.log_softmax(annotator_effect[:, None] + class_effect)


def transition_probs(
    annotator_weights: Annotated[Array, "[R, K, P]"],
    class_weights: Annotated[Array, "[K, K, Q]"],
    psi1: Annotated[Array, "[P]"],
    psi2: Annotated[Array, "[Q]"],
) -> Annotated[Array, "[R, K, K]"]:
    """τ(x) of equation (3) for one item, [R, K, K]. Arguments as for `transition_log_probs`.

    Example:
        >>> a, b = jnp.zeros((1, 2, 1)), jnp.log(9) * jnp.eye(2)[..., None]
        >>> print(idnt.transition_probs(a, b, jnp.ones(1), jnp.ones(1)))
        [[[0.9 0.1]
          [0.1 0.9]]]
    """
    return jnp.exp(transition_log_probs(annotator_weights, class_weights, psi1, psi2))


def answer_log_probs(
    annotator_weights: Array,
    class_weights: Array,
    psi1: Array,
    psi2: Array,
    annotator: Array,
    true_class: Array,
) -> Array:
    """One row of equation (3) per annotation: log τ(x)[annotator, true_class], [M, K].

    `psi1` [M, P] and `psi2` [M, Q] describe each annotation's item. `annotator` and `true_class`
    are codes [M]; the caller masks any padding. The cost does not depend on R.
    """
    _check_annotations(annotator_weights, class_weights, psi1, psi2, annotator, true_class)
    annotator_effect = _effect(annotator_weights, annotator, psi1)
    return jax.nn.log_softmax(annotator_effect + _effect(class_weights, true_class, psi2))


def annotation_log_likelihood(
    annotator_weights: Array,
    class_weights: Array,
    psi1: Array,
    psi2: Array,
    annotator: Array,
    label: Array,
) -> Array:
    """One column of equation (3) per annotation: log τ(x)[annotator, k, label] for each k, [M, K].

    Summed over an item's annotations, these are the likelihood terms of the test (10). Shapes are
    those of `answer_log_probs`. Normalising every row takes [M, K, K] of memory, so pass large
    crowds in batches.
    """
    _check_annotations(annotator_weights, class_weights, psi1, psi2, annotator, label)
    annotator_effect = _effect(annotator_weights, annotator, psi1)
    class_effect = jnp.einsum("klq,mq->mkl", class_weights, psi2, precision="highest")
    logits = annotator_effect[:, None] + class_effect
    given = jnp.take_along_axis(logits, label[:, None, None], axis=2)[..., 0]
    return given - jax.nn.logsumexp(logits, axis=2)


def _effect(weights: Array, group: Array, psi: Array) -> Array:
    """weights[group] ψ for each annotation, [M, K]."""
    return jnp.einsum("mlp,mp->ml", jnp.asarray(weights)[group], psi, precision="highest")


def _check_weights(
    annotator_weights: Array, class_weights: Array, psi1: Array, psi2: Array
) -> None:
    chex.assert_rank([annotator_weights, class_weights], 3)
    n_classes = len(class_weights)
    chex.assert_shape(annotator_weights, (None, n_classes, psi1.shape[-1]))
    chex.assert_shape(class_weights, (n_classes, n_classes, psi2.shape[-1]))


def _check_annotations(
    annotator_weights: Array, class_weights: Array, psi1: Array, psi2: Array, *codes: Array
) -> None:
    chex.assert_rank([psi1, psi2], 2)
    chex.assert_rank(codes, 1)
    chex.assert_equal_shape_prefix([psi1, psi2, *codes], 1)
    _check_weights(annotator_weights, class_weights, psi1, psi2)
