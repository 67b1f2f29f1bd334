"""The sharded steps. One pmap serves one device or many, on one host or several."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, lru_cache, partial, wraps
from typing import Annotated, Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from flax.training import train_state

from idnt_jax.errors import InputError
from idnt_jax.training.augment import crop_and_flip
from idnt_jax.training.batch import AXIS, Batch, batch_mean, whole_batch
from idnt_jax.training.chunks import Chunk
from idnt_jax.training.inputs import Scaler
from idnt_jax.training.optimizers import transformation
from idnt_jax.training.stage import Variables


class TrainState(train_state.TrainState):
    """Flax's TrainState, with BatchNorm's statistics and a running loss kept on the device.

    Attributes:
        batch_stats: The collection of that name, or {} for a network without one.
        loss_sum: The sum of the steps' losses. Reading it once an epoch spares a wait each step.

    Example:
        >>> import optax
        >>> state = idnt.TrainState.create(apply_fn=None, params=jnp.ones(2), tx=optax.sgd(0.1))
        >>> state.variables
        {'params': Array([1., 1.], dtype=float32), 'batch_stats': {}}
    """

    batch_stats: Any = struct.field(default_factory=dict)
    loss_sum: Any = np.float32(0)

    @property
    def variables(self) -> Variables:
        """What a Flax module's `apply` takes."""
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
    seed: Any
    context: Any
    #: These two are None for an Optax optimiser, which has its own.
    rates: Any = None
    weight_decay: Any = None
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


def meet() -> None:
    """Wait for every device of every host."""
    roll_call = jax.pmap(lambda present: jax.lax.psum(present, AXIS), AXIS)
    unreplicate(roll_call(replicate(np.float32(1))))


def _key(seed: jax.Array) -> jax.Array:
    # Philox bits: Threefry's loop costs a small network on a CPU more than its layers do.
    return jax.random.wrap_key_data(seed, impl="unsafe_rbg")


def _batch(
    source: Source,
    chunk: Chunk,
    index: Any,
    context: Any,
    augment: Callable[..., Any] = jnp.asarray,
) -> Batch:
    x, weight, targets, annotations = jax.tree.map(lambda array: array[index], chunk)
    if source.values is not None:
        x = source.values.at[x].get(mode="promise_in_bounds")
    return Batch(source.scaler(augment(x)), weight, targets, annotations, context)


def _descend(
    state: TrainState, loss: Callable[[Variables, jax.Array], Any], key: jax.Array
) -> tuple[TrainState, jax.Array]:
    """The one gradient step, as each device takes it.

    `loss(variables, key)` gives the whole batch's loss, and the new `batch_stats`.
    """
    key = jax.random.fold_in(key, jax.lax.axis_index(AXIS))

    def averaged(tree: Any) -> Any:
        return jax.lax.pmean(tree, AXIS) if jax.lax.axis_size(AXIS) > 1 else tree

    def loss_of(params: Any) -> Any:
        return loss(state.variables | {"params": params}, key)

    (value, batch_stats), gradients = jax.value_and_grad(loss_of, has_aux=True)(state.params)
    # The statistics too, in case a user's BatchNorm does not name the axis.
    gradients, batch_stats = averaged((gradients, batch_stats))
    updates, opt_state = optax.with_extra_args_support(state.tx).update(
        gradients,
        state.opt_state,
        state.params,
        value=value,
        grad=gradients,
        # For line searches. Averaging equal weights changes nothing, but averages their gradient.
        value_fn=lambda params: loss_of(averaged(params))[0],
    )
    return state.replace(
        step=state.step + 1,
        params=optax.apply_updates(state.params, updates),
        opt_state=opt_state,
        batch_stats=batch_stats,
        loss_sum=state.loss_sum + value,
    ), value


def train_step(
    state: TrainState,
    loss: Callable[[Variables, Any, jax.Array], Any],
    batch: Annotated[Any, "a pytree of [B, ...]"],
    key: jax.Array,
) -> tuple[TrainState, Annotated[jax.Array, "[]"]]:
    """Take the library's gradient step, with the batch divided among all devices by `pmap`.

    Args:
        state: An ordinary state, with no axis for the devices.
        loss: `loss(variables, batch, key)` gives a loss for each item of one device's share of
            the batch, or a pair of those and the new `batch_stats`. Each function is compiled once
            for each size of batch. The devices' axis is named "batch".
        batch: Any number of items. Padding makes the shares equal, and has no weight.
        key: The loss gets a key made from this one, the step's number and the device.

    Returns:
        The new state, and the batch's mean loss before the step.

    Example:
        >>> import optax
        >>> def squared_error(variables, batch, key):
        ...     return (batch - variables["params"]) ** 2
        >>> state = idnt.TrainState.create(apply_fn=None, params=jnp.zeros(()), tx=optax.sgd(0.5))
        >>> batch, key = jnp.array([1.0, 3.0]), jax.random.key(0)
        >>> state, loss = idnt.train_step(state, squared_error, batch, key)
        >>> print(state.params, loss)
        2.0 5.0
    """
    batch = jax.tree.map(np.asarray, batch)
    shapes = [array.shape for array in jax.tree.leaves(batch)]
    if len({shape[:1] for shape in shapes}) != 1 or shapes[0][:1] in ((), (0,)):
        raise InputError(
            f"A batch's arrays each have a row for every item, but their shapes are {shapes}."
        )
    size, devices = shapes[0][0], jax.local_device_count()
    slots = np.arange(size + -size % devices).reshape(devices, -1)
    # Padding wraps round to real items, which keeps BatchNorm's statistics sound.
    shares = jax.tree.map(lambda array: array[slots % size], batch)
    return _compile_own_step(loss)(state, key, shares, (slots < size).astype(np.float32))  # type: ignore[no-any-return]


@_per_module
def _compile_own_step(loss: Callable[..., Any]) -> Callable[..., Any]:
    def step(state: TrainState, key: jax.Array, batch: Any, weight: jax.Array) -> Any:
        def mean_loss(variables: Variables, key: jax.Array) -> Any:
            output = loss(variables, batch, key)
            losses, stats = output if isinstance(output, tuple) else (output, state.batch_stats)
            if jnp.shape(losses) != weight.shape:
                raise InputError(
                    f"The loss gave the shape {jnp.shape(losses)} for {len(weight)} items. Give a "
                    "loss for each item, and the step takes their mean."
                )
            return batch_mean(losses, weight), stats

        return _descend(state, mean_loss, jax.random.fold_in(key, state.step))

    return jax.pmap(step, AXIS, in_axes=(None, None, 0, 0), out_axes=None)


@_per_module
def compile_start(
    objective: nn.Module, optimizer: str | optax.GradientTransformation
) -> Callable[..., TrainState]:
    """(source, chunk, context, seed) -> a fresh state. A string names a built-in optimiser."""

    def start(source: Source, chunk: Chunk, context: Any, seed: Any) -> Any:
        key = _key(seed)
        fresh = objective.init({"params": key, "dropout": key}, _batch(source, chunk, 0, context))
        # A module built in 64-bit mode may bring weights of its own.
        fresh = jax.tree.map(lambda x: x.astype(jax.dtypes.canonicalize_dtype(x.dtype)), fresh)
        return TrainState.create(
            apply_fn=None,
            params=fresh["params"],
            tx=transformation(optimizer) if isinstance(optimizer, str) else optimizer,
            batch_stats=fresh.get("batch_stats", {}),
            loss_sum=jnp.zeros(()),
        ).replace(step=jnp.zeros((), jnp.int32))

    return jax.pmap(start, AXIS)


@_per_module
def compile_steps(
    objective: nn.Module, shift: int | None, stride: int
) -> Callable[..., TrainState]:
    """(state, source, chunk, plan) -> the state after the chunk's next `stride` steps, or all left.

    Unless `shift` is None, images are flipped and moved by up to that many pixels.
    """

    def step(state: TrainState, source: Source, chunk: Chunk, plan: Plan) -> TrainState:
        index = state.step - plan.first_step
        image_key, dropout_key = jax.random.split(jax.random.fold_in(_key(plan.seed), state.step))
        augment = jnp.asarray if shift is None else partial(crop_and_flip, image_key, shift=shift)
        batch = _batch(source, chunk, index, plan.context, augment)

        def loss(variables: Variables, key: jax.Array) -> Any:
            rngs = {"dropout": key}
            value, updates = objective.apply(variables, batch, rngs=rngs, mutable="batch_stats")
            return value, updates.get("batch_stats", {})

        if plan.rates is not None:
            rates = {"learning_rate": plan.rates[index], "weight_decay": plan.weight_decay}
            state = state.replace(opt_state=state.opt_state._replace(hyperparams=rates))  # type: ignore[union-attr]
        state, _ = _descend(state, loss, dropout_key)
        if plan.mask is not None:
            state = state.replace(params=jax.tree.map(jnp.multiply, state.params, plan.mask))
        return state

    def all_steps(state: TrainState, source: Source, chunk: Chunk, plan: Plan) -> TrainState:
        count = jnp.minimum(stride, plan.first_step + plan.steps - state.step)
        return jax.lax.fori_loop(0, count, lambda _, s: step(s, source, chunk, plan), state)

    return jax.pmap(all_steps if stride > 1 else step, AXIS, donate_argnums=0)


def convolves(compiled: Any, *arguments: Any) -> bool:
    """Whether this call would use XLA's own convolution."""
    pending = [compiled.lower(*arguments).compiler_ir().operation]
    for operation in pending:
        pending += (x.operation for region in operation.regions for block in region for x in block)
    return any(operation.name == "stablehlo.convolution" for operation in pending)


@_per_module
def compile_evaluation(module: nn.Module, method: str) -> Callable[..., Any]:
    """(variables, source, chunk, context) -> per-item outputs for the whole of the first batch."""

    def evaluate(variables: Variables, source: Source, chunk: Chunk, context: Any) -> Any:
        outputs = module.apply(variables, _batch(source, chunk, 0, context), method=method)
        return jax.tree.map(whole_batch, outputs)

    return jax.pmap(evaluate, AXIS)
