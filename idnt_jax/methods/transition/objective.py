"""The loss under which the terms are trained: the answers' likelihood, and slabs that adapt."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import traverse_util
from jax import Array
from jax.lax import stop_gradient

from idnt_jax.core import item_terms
from idnt_jax.core.item_terms import AXES, LURES, Params
from idnt_jax.core.slabs import slab_variance
from idnt_jax.training.batch import AXIS, Batch, batch_mean

#: The share of the Fisher information that each step renews.
RENEWAL = 0.02
WIDEST_SLAB = 100.0

Shapes = tuple[tuple[tuple[str, ...], tuple[int, ...]], ...]


class TermsPosterior(nn.Module):
    """−(Σᵢ log Σₖ hᵢₖ Πᵣ τ(xᵢ)[r, k, ỹᵢᵣ] + the weights' log-prior), for each item.

    Each step also renews the weights' Fisher information and their slabs, in "batch_stats".

    The targets are "log_prior" [K]; "truths" [T], the classes that the sum covers; "group";
    and "compared", which is false for a sole label.
    The context has "matrices", each annotator's share of the "work", the number of "items", the
    "narrowest" slab, and the "thrift" of ψ's slabs. At 0, no slab adapts.
    """

    #: The path and the shape of each array of weights.
    shapes: Shapes

    def judged(self, batch: Batch) -> tuple[Array, Array]:
        return _judged(self.variables["params"]["weights"], batch)

    @nn.compact
    def __call__(self, batch: Batch) -> Array:
        def zeros(axes: slice) -> Params:
            flat = {path: jnp.zeros(shape[axes]) for path, shape in self.shapes}
            return traverse_util.unflatten_dict(flat)  # type: ignore[no-any-return]

        weights = self.param("weights", lambda _: zeros(slice(None)))
        fisher = self.variable("batch_stats", "fisher", zeros, slice(None))
        variances = self.variable("batch_stats", "variances", zeros, slice(-1, None))
        if self.is_initializing():
            return jnp.zeros(())

        def misfit(weights: Params) -> Array:
            log_prior, evidence = _judged(weights, batch)
            joint = jnp.take_along_axis(log_prior, batch.targets["truths"], 1) + evidence
            return -batch_mean(jax.nn.logsumexp(joint, 1), batch.weight)

        context, held = batch.context, stop_gradient(weights)
        value, gradient = jax.value_and_grad(misfit)(held)
        gradient = jax.lax.pmean(gradient, AXIS)
        # A mean over B items has 1/B of the variance of one item's gradient.
        scale = context["items"] * jax.lax.psum(batch.weight.sum(), AXIS)
        fisher.value = jax.tree.map(
            lambda old, g: old + RENEWAL * (scale * g * g - old), fisher.value, gradient
        )

        def renewed(
            path: jax.tree_util.KeyPath, weights: Array, fisher: Array, old: Array
        ) -> Array:
            thrift = context["thrift"] if path[0] == jax.tree_util.DictKey("psi") else 1.0
            new = slab_variance(weights, fisher, old, thrift)
            return jnp.where(
                context["thrift"] > 0, new.clip(context["narrowest"], WIDEST_SLAB), old
            )

        def with_prior(weights: Array, gradient: Array, variance: Array) -> Array:
            """The first part is 0, and hands on the gradient that has been taken already."""
            prior = jnp.square(weights) / (2 * variance * context["items"])
            return (gradient * (weights - stop_gradient(weights)) + prior).sum()

        variances.value = jax.tree.map_with_path(renewed, held, fisher.value, variances.value)
        parts = jax.tree.map(with_prior, weights, gradient, variances.value)
        return value + sum(jax.tree.leaves(parts))  # type: ignore[no-any-return]


def centred(weights: Params, work: Array) -> Params:
    """An annotator's own terms say only how they differ from the crowd, by its `work` [R]."""

    def own(source: str, name: str, term: Array) -> Array:
        if source in ("psi", "prior") or name in LURES or not AXES[name][0]:
            return term
        return term - (work[:, None, None, None] * term).sum(0)

    return {s: {n: own(s, n, w) for n, w in terms.items()} for s, terms in weights.items()}


def _judged(weights: Params, batch: Batch) -> tuple[Array, Array]:
    """log h [B, K], and Σᵣ log τ(x)[r, k, ỹᵣ] for each of an item's "truths", [B, T]."""
    params = centred(weights, batch.context["work"]) | {"matrices": batch.context["matrices"]}
    given, targets = batch.annotations, batch.targets
    sources = jax.vmap(item_terms.sources_of, (None, 0, 0))(params, batch.x, targets["group"])
    # On a sole label, a term that the whole crowd shares cannot be told from a flaw in h, and would
    # learn to explain good labels away. So only the items with several answers teach it.
    for source in {"units", "groups"} & params.keys():
        shared = {name: w for name, w in params[source].items() if not AXES[name][0]}
        params[source] = {name: w for name, w in params[source].items() if name not in shared}
        params[f"shared {source}"] = shared
        sources[f"shared {source}"] = sources[source] * targets["compared"][:, None]
    log_prior = targets["log_prior"]
    # h has learnt the crowd's shared mistakes, and has flaws that τ(x) must not be left to explain.
    if "prior" in params:
        log_prior = jax.nn.log_softmax(log_prior + sources["units"] @ params["prior"]["units"].T)
    sources = {name: vectors[given.row] for name, vectors in sources.items()}
    terms = jax.vmap(item_terms.log_likelihood, (None, 0, 0, 0, 0))(
        params, sources, given.annotator, given.label, targets["truths"][given.row]
    )
    total = jax.ops.segment_sum(terms * given.weight[:, None], given.row, len(batch.x))
    return log_prior, total
