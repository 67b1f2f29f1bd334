"""The sharded steps. One pmap serves one device or many, on one host or several."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, lru_cache, wraps
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training import train_state

from idnt_jax.training.augment import crop_and_flip
from idnt_jax.training.batch import AXIS, Batch, whole_batch
from idnt_jax.training.chunks import Chunk
from idnt_jax.training.inputs import Scaler
from idnt_jax.training.stage import Variables


class TrainState(train_state.TrainState):
    """Flax's TrainState, with BatchNorm's statistics and a running loss kept on the device."""

    batch_stats: Any
    loss_sum: jax.Array

    @property
    def variables(self) -> Variables:
        return {"params": self.params, "batch_stats": self.batch_stats}


class Source(NamedTuple):
    """What stays on the devices for as long as the inputs are in use."""

    #: All of the inputs, or None if chunks bring their own.
    values: Any
    scaler: Scaler


class Plan(NamedTuple):
    """What a chunk's steps need beside the data."""

    first_step: Any
    steps: Any
    rates: Any
    weight_decay: Any
    seed: Any
    context: Any
    mask: Any = None


def single_precision() -> AbstractContextManager[Any]:
    """Networks run within this, so a caller's `jax_enable_x64` changes neither types nor draws."""
    return jax.enable_x64(False)  # type: ignore[no-any-return]


def _per_module(build: Callable[..., Any]) -> Callable[..., Any]:
    """Cache by value, so that equal modules share one compilation."""
    cached = lru_cache(maxsize=64)(build)

    @wraps(build)
    def lookup(*arguments: Any) -> Any:
        try:
            hash(arguments)
        except TypeError:  # a user's module with a list among its fields
            return build(*arguments)
        return cached(*arguments)

    return lookup


@cache
def _transformation(kind: str) -> optax.GradientTransformation:
    """One object a kind, with its rates in the state: a fresh optimiser would retrace the step."""

    def kernels(params: Any) -> Any:
        return jax.tree.map_with_path(lambda path, _: path[-1].key == "kernel", params)

    def build(learning_rate: float, weight_decay: float) -> optax.GradientTransformation:
        decay = optax.add_decayed_weights(weight_decay, kernels)
        parts = {
            "sgd": (decay, optax.trace(0.9)),
            "adam": (decay, optax.scale_by_adam()),
            "adamw": (optax.scale_by_adam(), decay),
        }
        return optax.chain(*parts[kind], optax.scale_by_learning_rate(learning_rate))

    return optax.inject_hyperparams(build)(learning_rate=0.0, weight_decay=0.0)


@cache
def _sharding() -> jax.sharding.NamedSharding:
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), (AXIS,))
    return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(AXIS))


def shard(tree: Any) -> Any:
    """Place arrays [local devices, ...], a row on each device."""
    return jax.device_put(tree, _sharding())


def stack(tree: Any) -> Any:
    """A view of each array with a row for every local device."""
    count = jax.local_device_count()
    return jax.tree.map(lambda x: np.broadcast_to(x, (count, *np.shape(x))), tree)


def replicate(tree: Any) -> Any:
    return shard(stack(tree))


def unreplicate(tree: Any) -> Any:
    """The first device's copy, on the host. It is a copy because the step donates its buffers."""
    return jax.tree.map(lambda x: np.array(x.addressable_data(0)).reshape(x.shape[1:]), tree)


@cache
def _roll_call() -> Callable[[Any], Any]:
    return jax.pmap(lambda present: jax.lax.psum(present, AXIS), AXIS)


def meet() -> None:
    """Wait for every device of every host."""
    unreplicate(_roll_call()(replicate(np.float32(1))))


def _key(seed: jax.Array) -> jax.Array:
    # Philox bits: Threefry's loop costs a small network on a CPU more than its layers do.
    return jax.random.wrap_key_data(seed, impl="unsafe_rbg")


def _batch(source: Source, chunk: Chunk, index: Any, context: Any, key: Any = None) -> Batch:
    x, weight, targets, annotations = jax.tree.map(lambda array: array[index], chunk)
    if source.values is not None:
        x = source.values.at[x].get(mode="promise_in_bounds")
    if key is not None:
        x = crop_and_flip(key, x)
    return Batch(source.scaler(x), weight, targets, annotations, context)


@_per_module
def compile_start(objective: nn.Module, kind: str) -> Callable[..., TrainState]:
    """(source, chunk, context, seed) -> a state with freshly initialised variables."""

    def start(source: Source, chunk: Chunk, context: Any, seed: Any) -> Any:
        key = _key(seed)
        fresh = objective.init({"params": key, "dropout": key}, _batch(source, chunk, 0, context))
        # A module built in 64-bit mode may bring weights of its own.
        fresh = jax.tree.map(lambda x: x.astype(jax.dtypes.canonicalize_dtype(x.dtype)), fresh)
        return TrainState.create(
            apply_fn=None,
            params=fresh["params"],
            tx=_transformation(kind),
            batch_stats=fresh.get("batch_stats", {}),
            loss_sum=jnp.zeros(()),
        ).replace(step=jnp.zeros((), jnp.int32))

    return jax.pmap(start, AXIS)


@_per_module
def compile_steps(objective: nn.Module, augment: bool, fused: bool) -> Callable[..., TrainState]:
    """(state, source, chunk, plan) -> the state after the next step, or if `fused` after all."""

    def step(state: TrainState, source: Source, chunk: Chunk, plan: Plan) -> TrainState:
        index = state.step - plan.first_step
        image_key, dropout_key = jax.random.split(jax.random.fold_in(_key(plan.seed), state.step))
        batch = _batch(source, chunk, index, plan.context, image_key if augment else None)
        rngs = {"dropout": jax.random.fold_in(dropout_key, jax.lax.axis_index(AXIS))}

        def loss_of(params: Any) -> Any:
            variables = {"params": params, "batch_stats": state.batch_stats}
            return objective.apply(variables, batch, rngs=rngs, mutable="batch_stats")

        (loss, updates), gradients = jax.value_and_grad(loss_of, has_aux=True)(state.params)
        batch_stats = updates.get("batch_stats", {})
        if jax.lax.axis_size(AXIS) > 1:
            # The statistics too, in case a user's BatchNorm does not name the axis.
            gradients, batch_stats = jax.lax.pmean((gradients, batch_stats), AXIS)
        rates = {"learning_rate": plan.rates[index], "weight_decay": plan.weight_decay}
        state = state.replace(opt_state=state.opt_state._replace(hyperparams=rates))  # type: ignore[union-attr]
        state = state.apply_gradients(
            grads=gradients, batch_stats=batch_stats, loss_sum=state.loss_sum + loss
        )
        if plan.mask is not None:
            state = state.replace(params=jax.tree.map(jnp.multiply, state.params, plan.mask))
        return state

    def all_steps(state: TrainState, source: Source, chunk: Chunk, plan: Plan) -> TrainState:
        return jax.lax.fori_loop(0, plan.steps, lambda _, s: step(s, source, chunk, plan), state)

    return jax.pmap(all_steps if fused else step, AXIS, donate_argnums=0)


@_per_module
def compile_evaluation(module: nn.Module, method: str) -> Callable[..., Any]:
    """(variables, source, chunk, context) -> per-item outputs for the whole of the first batch."""

    def evaluate(variables: Variables, source: Source, chunk: Chunk, context: Any) -> Any:
        outputs = module.apply(variables, _batch(source, chunk, 0, context), method=method)
        return jax.tree.map(whole_batch, outputs)

    return jax.pmap(evaluate, AXIS)
