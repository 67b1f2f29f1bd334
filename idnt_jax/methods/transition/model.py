"""A fitted τ(x), open to JAX."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from scipy.special import softmax

from idnt_jax.core import item_terms
from idnt_jax.core.annotators import Annotators, tables_of
from idnt_jax.core.item_terms import Params
from idnt_jax.core.priors import SpikeAndSlab, gaussian_log_density, spike_and_slab_log_density
from idnt_jax.crowd import MISSING, Grouping
from idnt_jax.errors import InputError
from idnt_jax.methods.transition.aptitude import Aptitude
from idnt_jax.methods.transition.viewing import Viewer
from idnt_jax.training.inputs import Scaler
from idnt_jax.training.shapes import compiled, padded, padded_size

#: The prior variance of a logit of the matrices, around the crowd model's estimate.
MATRIX_VARIANCE = 0.5
#: Laplace's approximation takes the slabs, the pruning and ψ's form to be certain. This factor on
#: the weights' deviations makes up for that on simulated crowds.
WIDENING = 1.5
#: An item's sum over the classes covers only this many, its likeliest.
CONTENDERS = 10
#: Work is done in blocks that fetch about this many numbers.
BLOCK_CELLS = 1 << 22
#: The Fisher information is summed over at least this many blocks.
MIN_BLOCKS = 128


class Anchors(NamedTuple):
    """The n items on which a model was fitted."""

    #: Their places among the run's items.
    rows: np.ndarray
    #: log h [n, K] or [1, K], and, unless τ is constant, ψ's inputs [n, Q] and the groups [n].
    log_prior: np.ndarray
    inputs: np.ndarray | None
    group: np.ndarray | None
    #: Their annotations, as codes [M]. `item` counts from 0 to n − 1.
    item: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    #: [M], if copies count for less than 1.
    weight: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False)
class TransitionModel:
    """τ(x) as parameters and pure functions of them, which work under `jit`, `vmap` and `grad`.

    Attributes:
        params: A pytree. docs/method.md says what its keys hold. Pruned weights are 0.
        groups: The names of the groups, if τ depends on an item's group.
    """

    params: Params
    #: For all of `params` but the matrices: each weight's prior variance, and the probability
    #: that it is included. They broadcast against the weights.
    variances: Params = field(default_factory=dict)
    chances: Params = field(default_factory=dict)
    data: Anchors | None = None
    #: These two are None if τ does not depend on x.
    viewer: Viewer | None = None
    scaler: Scaler | None = None
    groups: np.ndarray | None = None
    item_shape: tuple[int, ...] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """R and K."""
        return jax.tree.leaves(self.params["matrices"])[0].shape[:2]  # type: ignore[no-any-return]

    @property
    def inclusion(self) -> Params:
        """Shaped like `params`: the probability that each weight comes from the slab."""
        chances = self.chances | {"matrices": jax.tree.map(lambda _: 1.0, self.params["matrices"])}
        return jax.tree.map(lambda w, p: jnp.full(w.shape, p, w.dtype), self.params, chances)  # type: ignore[no-any-return]

    @property
    def anchors(self) -> Annotated[np.ndarray, "[n]"]:
        """The rows of `Result.labels` whose answers τ was fitted on."""
        return self._data.rows

    def apply(
        self, params: Params, x: Annotated[Any, "[n, ...]"] = None, group: Any = None
    ) -> Annotated[Array, "[n, R, K, K]"]:
        """τ(x), for unscaled features. `group` [n] holds places in `groups`, or -1 for none."""
        if x is None and self.viewer is not None:
            raise InputError("This run's τ depends on the item, so it needs the features x.")
        if x is not None and self.item_shape is not None:
            chex.assert_shape(x, (None, *self.item_shape))
        count = len(x) if x is not None else 1 if group is None else len(group)
        inputs = jnp.zeros((count, 1))
        if self.viewer is not None and self.scaler is not None:
            net, variables = self.viewer
            own = {collection: tree["net"] for collection, tree in variables.items()}
            inputs = net.apply(own, self.scaler(jnp.asarray(x)))  # type: ignore[assignment]
        group = jnp.full(count, MISSING) if group is None else jnp.asarray(group)
        everyone = jnp.broadcast_to(jnp.arange(self.shape[0]), (count, self.shape[0]))
        return jnp.exp(_log_tables(params, inputs, group, everyone))

    def log_posterior(
        self, params: Params, prior: SpikeAndSlab | None = None
    ) -> Annotated[Array, "[]"]:
        """Σᵢ log Σₖ hᵢₖ Πᵣ τ(xᵢ)[r, k, ỹᵢᵣ] over the anchors, plus the log-prior of `params`.

        By default each weight has the slab or the spike that the fit chose for it. With `prior`,
        all but the matrices have that mixture instead.
        """
        weights = {key: params[key] for key in self.variances}
        if prior is None:
            densities = jax.tree.map(gaussian_log_density, weights, self.variances)
        else:
            densities = jax.tree.map(lambda own: spike_and_slab_log_density(own, prior), weights)
        moved = jax.tree.map(jnp.subtract, params["matrices"], self.params["matrices"])
        matrices = jax.tree.map(lambda own: gaussian_log_density(own, MATRIX_VARIANCE), moved)
        log_prior = sum(own.sum() for own in jax.tree.leaves((densities, matrices)))
        return jax.nn.logsumexp(_log_joint(params, *self._blocks), 1).sum() + log_prior

    def draws(self, count: int, seed: int = 0) -> Iterator[Params]:
        """Parameters from Laplace's approximation to the posterior, with a diagonal precision."""
        random = np.random.default_rng([seed, 4])
        for _ in range(count):
            yield jax.tree.map(
                lambda w, sd: w + sd * random.standard_normal(w.shape, np.float32),
                self.params,
                self._deviations,
            )

    def log_tables(
        self, inputs: np.ndarray, group: np.ndarray, annotators: np.ndarray, params: Any = None
    ) -> np.ndarray:
        """log τ [n, A, K, K] for ψ's `inputs` [n, Q], `group` [n] and `annotators` [n, A]."""
        params, k = self.params if params is None else params, self.shape[1]
        if params.keys() == {"matrices"} and params is self.params:
            tables = tables_of(params["matrices"], annotators.ravel())
            return tables.reshape(*annotators.shape, k, k)
        size = max(BLOCK_CELLS // (annotators.shape[1] * k * self._row_cells), 1)
        size, params = min(size, padded_size(len(inputs))), jax.device_put(params)
        tables = np.empty((*annotators.shape, k, k), np.float32)
        for start in range(0, len(inputs), size):
            block = (padded(own[start : start + size], size) for own in (inputs, group, annotators))
            found = compiled(_log_tables, params, *block)
            tables[start : start + size] = found[: len(inputs) - start]
        return tables

    def codes_of(self, by: Grouping | None, n_items: int) -> np.ndarray:
        """The items' places in `groups` [n]. A group that the fit did not have is MISSING."""
        if by is None or self.groups is None:
            return np.full(n_items, MISSING, np.int32)
        places = pd.Index(self.groups).get_indexer(pd.Index(by.names))
        return np.append(places, [MISSING]).astype(np.int32)[by.code]  # type: ignore[no-any-return]

    def aptitude(self, inputs: np.ndarray, group: np.ndarray) -> Aptitude | None:
        """What the items' ease and the annotators' skill say. None if they are all pruned."""
        params, r = self.params, self.shape[0]
        by_unit, by_group = (
            (params[source]["skill"] + params[source]["ease"])[:, 0, 0]
            if source in params
            else np.zeros((r, 0), np.float32)
            for source in ("units", "groups")
        )
        if not (by_unit.any() or by_group.any()):
            return None
        units, kept = np.zeros((len(group), 0), np.float32), by_unit.any(0)
        if kept.any():
            units = np.asarray(compiled(_units, {"psi": params["psi"]}, inputs, group))[:, kept]
        matrices, shares = params["matrices"], np.exp(self._data.log_prior).mean(0)
        right = matrices.right if isinstance(matrices, Annotators) else matrices.diagonal(0, 1, 2)
        usual = np.exp(right) @ shares
        level = np.log(usual / (1 - usual))
        level += (params["constant"]["skill"] + params["constant"]["ease"])[:, 0, 0, 0]
        return Aptitude(units, group, level, by_unit[:, kept], np.pad(by_group, [(0, 0), (0, 1)]))

    @property
    def _data(self) -> Anchors:
        if self.data is None:
            raise InputError(
                "This run does not keep the answers behind its τ, so it has no posterior. "
                "Fit it again, with the method idnt or idnt-cf."
            )
        return self.data

    @property
    def _row_cells(self) -> int:
        """About how many numbers one row of τ fetches."""
        terms = [own for key in self.variances if key != "psi" for own in self.params[key].values()]
        return self.shape[1] * (1 + sum(own.shape[-1] for own in terms if own.shape[2] > 1))

    @cached_property
    def _blocks(self) -> tuple[Any, ...]:
        """The anchors' inputs, groups and contenders; those classes' log h; blocks of answers."""
        data, k = self._data, self.shape[1]
        n, m = len(data.rows), len(data.item)
        log_prior = np.broadcast_to(data.log_prior, (n, k))
        named = np.zeros((n, k), bool)
        named[data.item, data.label] = True
        truths = np.lexsort((-log_prior, ~named))[:, :CONTENDERS]
        inputs = np.zeros((n, 1), np.float32) if data.inputs is None else data.inputs
        group = np.full(n, MISSING) if data.group is None else data.group
        size = max(min(BLOCK_CELLS // (truths.shape[1] * self._row_cells), m // MIN_BLOCKS), 1)
        weight = np.ones(m, np.float32) if data.weight is None else data.weight
        columns = data.item, data.annotator, data.label, weight
        blocks = tuple(padded(own, m + -m % size).reshape(-1, size) for own in columns)
        return (inputs, group, truths), np.take_along_axis(log_prior, truths, 1), blocks

    @cached_property
    def _deviations(self) -> Params:
        # A stream of its own: signs that followed a simulation's draws would not cancel.
        signs = np.random.default_rng([0, 3]).choice(
            np.array([-1, 1], np.float32), len(self._data.rows)
        )
        fisher = compiled(_fisher, self.params, *self._blocks, signs)
        matrices = jax.tree.map(lambda _: MATRIX_VARIANCE, self.params["matrices"])
        variances = self.variances | {"matrices": matrices}
        if not isinstance(logits := self.params["matrices"], Annotators):
            # A row's logits can all rise together to no effect. This gives a Dirichlet's spread.
            fisher["matrices"] = fisher["matrices"] / (1 - softmax(logits, -1))
        deviations = jax.tree.map(lambda f, v: (f + 1 / v) ** -0.5, fisher, variances)
        widened = jax.tree.map(lambda own: WIDENING * own, deviations)
        return widened | {"matrices": deviations["matrices"]}  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        shapes = jax.tree.map(np.shape, self.params)
        return f"TransitionModel({shapes})"


def _units(params: Params, inputs: Array, group: Array) -> Array:
    return jax.vmap(item_terms.sources_of, (None, 0, 0))(params, inputs, group)["units"]


def _log_tables(params: Params, inputs: Array, group: Array, annotators: Array) -> Array:
    params = jax.tree.map(jnp.asarray, params)
    truths = jnp.arange(jax.tree.leaves(params["matrices"])[0].shape[1])

    def of_item(inputs: Array, group: Array, annotators: Array) -> Array:
        sources = item_terms.sources_of(params, inputs, group)
        return jax.vmap(item_terms.log_rows, (None, None, 0, None))(
            params, sources, annotators, truths
        )

    return jax.vmap(of_item)(inputs, group, annotators)


def _of_block(items: tuple[Array, ...]) -> Callable[[Params, tuple[Array, ...]], Array]:
    """(params, a block of m annotations) -> their log-likelihoods for their items' contenders."""
    inputs, group, truths = map(jnp.asarray, items)

    def one(params: Params, item: Array, annotator: Array, label: Array, weight: Array) -> Array:
        sources = item_terms.sources_of(params, inputs[item], group[item])
        return weight * item_terms.log_likelihood(params, sources, annotator, label, truths[item])

    return lambda params, block: jax.vmap(one, (None, 0, 0, 0, 0))(params, *block)


def _log_joint(params: Params, items: Any, log_prior: Array, blocks: Any) -> Array:
    """log h + log τ for each anchor's contenders, [n, T]. Only one block is in memory at a time."""
    params, of_block = jax.tree.map(jnp.asarray, params), jax.checkpoint(_of_block(items))
    terms = jax.lax.map(lambda block: of_block(params, block), blocks)
    return jnp.asarray(log_prior).at[blocks[0]].add(terms)


def _fisher(params: Params, items: Any, log_prior: Array, blocks: Any, signs: Array) -> Params:
    """Σᵢ (∇ log p(item i's answers))². Random `signs` [n] cancel the products of two items."""
    weights = signs[:, None] * jax.nn.softmax(_log_joint(params, items, log_prior, blocks))
    of_block = _of_block(items)

    def add(total: Params, block: Any) -> tuple[Params, None]:
        gradient = jax.grad(lambda own: (weights[block[0]] * of_block(own, block)).sum())(params)
        return jax.tree.map(lambda sum, own: sum + own * own, total, gradient), None

    return jax.lax.scan(add, jax.tree.map(jnp.zeros_like, params), blocks)[0]
