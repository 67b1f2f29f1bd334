"""The transition model of both methods: equation (3), and the terms that it lacks.

Its parameters are a dict. "matrices" holds log τ for the usual item, and "psi" the network ψ. Each
other key names a *source*, which is a vector v that describes the item, and holds the *terms* that
read it. A term is an array [R or 1, K or 1, K or 1, len(v)], by annotator, true class and answer.
"""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array

from idnt_jax.core.annotators import Annotators
from idnt_jax.core.counts import matmul

Params = dict[str, Any]

#: Whether a term has an axis for the annotator, the true class and the answer. Without the last,
#: it adds to the right answer alone.
AXES = {
    "ease": (False, False, False),
    "skill": (True, False, False),
    "annotator": (True, False, True),  # A of equation (3)
    "class": (False, True, True),  # B of equation (3)
    "pair": (True, True, True),
    "lure": (False, True, True),
    "pair lure": (True, True, True),
}
#: These choose among the wrong answers, and leave the chance of the right one as it is.
LURES = ("lure", "pair lure")
#: Lures read the inputs times this, because one wrong answer can be far likelier than the rest.
LURE_GAIN = 3.0


def sources_of(params: Params, inputs: Array, group: Array) -> dict[str, Array]:
    """The vectors that the terms read, for an item's `inputs` [Q] and its `group`, or -1 for none.

    A unit of ψ is a product of two tanh units, so it can mark a half-space, a band or a corner.
    """
    chex.assert_rank([inputs, group], [1, 0])
    sources = {"constant": jnp.ones(1), "inputs": LURE_GAIN * inputs}
    if "groups" in params:
        sources["groups"] = jax.nn.one_hot(group, params["groups"]["ease"].shape[-1])
    for name, layer in params.get("psi", {}).items():
        linear = matmul(inputs, layer["kernel"]) + layer["bias"]
        if name in ("psi1", "psi2"):  # as published
            sources[name] = jax.nn.relu(linear)
        else:
            sources["units"] = sources.get("units", 1) * jnp.tanh(linear)
    return sources


def log_row(params: Params, sources: dict[str, Array], annotator: Array, truth: Array) -> Array:
    """log τ(x)[annotator, truth] for one item, [K]. The cost does not depend on R.

    It is softmax(matrix + Σ term · v), after which the lures share out the wrong answers.
    """
    logits = _matrix_row(params["matrices"], annotator, truth)
    is_right, lures = jnp.arange(len(logits)) == truth, []
    for source, vector in sources.items():
        for name, weights in params.get(source, {}).items():
            by_annotator, by_class, by_answer = AXES[name]
            own = vector[: weights.shape[-1]]
            if by_annotator:
                effect = matmul(weights[annotator, truth if by_class else 0], own)
            else:  # A product with the whole table is quicker than fetching a part of it.
                effect = matmul(weights[0], own)[truth if by_class else 0]
            if name in LURES:
                lures.append(effect)
            else:
                logits += effect if by_answer else effect * is_right
    row = jax.nn.log_softmax(logits)
    return lured(row, is_right, sum(lures[1:], lures[0])) if lures else row


def lured(log_probs: Array, is_right: Array, effects: Array) -> Array:
    """Tilt the wrong answers of `log_probs` [..., K] by `effects`, and keep their total."""
    tilted = log_probs + effects
    before, after = (
        jax.nn.logsumexp(own, -1, keepdims=True, where=~is_right) for own in (log_probs, tilted)
    )
    return jnp.where(is_right, log_probs, tilted - after + before)


def log_rows(params: Params, sources: dict[str, Array], annotator: Array, truths: Array) -> Array:
    """`log_row` for each of the classes `truths` [T], as [T, K]."""
    return jax.vmap(log_row, (None, None, None, 0))(params, sources, annotator, truths)


def log_likelihood(
    params: Params, sources: dict[str, Array], annotator: Array, label: Array, truths: Array
) -> Array:
    """log τ(x)[annotator, k, label] of one annotation, for each class k in `truths` [T]."""
    rows = log_rows(params, sources, annotator, truths)
    return jnp.where(jnp.arange(rows.shape[1]) == label, rows, 0).sum(1)


def _matrix_row(matrices: Annotators | Array, annotator: Array, truth: Array) -> Array:
    if not isinstance(matrices, Annotators):
        return matrices[annotator, truth]
    right, wrong, shared, liking = matrices
    others = wrong[annotator, truth] + shared[truth] + liking[annotator]
    return jnp.where(jnp.arange(len(shared)) == truth, right[annotator, truth], others)
