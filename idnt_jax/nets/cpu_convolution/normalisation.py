"""Batch normalisation of batch-last images, [C, H, W, B], in few passes over memory."""

import math
from functools import partial, reduce

import flax.linen as nn
import jax
import jax.numpy as jnp

from idnt_jax.nets.cpu_convolution.fusion import unfused
from idnt_jax.nets.cpu_convolution.rounding import rounded, widened

#: XLA holds all that it reduces in memory, in float32, so this many stretches are added first.
_STRETCHES = 8
Arrays = tuple[jax.Array, ...]


class BatchNorm(nn.BatchNorm):
    """Flax's layer with its own training pass. It keeps Flax's name, which the variables carry."""

    @nn.compact
    def __call__(self, x: jax.Array, use_running_average: bool) -> jax.Array:  # type: ignore[override]
        if use_running_average or self.is_initializing():
            return super().__call__(x, use_running_average)  # type: ignore[no-any-return]
        scale = self.get_variable("params", "scale", jnp.ones(len(x), jnp.float32))
        bias = self.get_variable("params", "bias", jnp.zeros(len(x), jnp.float32))
        y, *moments = _normalise(self.epsilon, self.axis_name, x, scale, bias)
        for name, new in zip(("mean", "var"), moments, strict=True):
            old: jax.Array = self.get_variable("batch_stats", name)
            self.put_variable("batch_stats", name, self.momentum * old + (1 - self.momentum) * new)
        return y


def _channel_sums(*factors: jax.Array) -> jax.Array:
    """Each channel's sum of the product of `factors`."""
    count = math.gcd(factors[0][0].size, _STRETCHES)

    def stretches_added(*arrays: jax.Array) -> jax.Array:
        cut = [widened(x).reshape(len(x), count, -1) for x in arrays]
        products = (reduce(jnp.multiply, [x[:, i] for x in cut]) for i in range(count))
        return reduce(jnp.add, products)

    return unfused(stretches_added, *factors).sum(1)


def _each(values: jax.Array) -> jax.Array:
    return values[:, None, None, None]


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _normalise(
    epsilon: float, axis: str | None, x: jax.Array, scale: jax.Array, bias: jax.Array
) -> Arrays:
    """The output, and for the running averages the batch's mean and variance."""
    return _forward(epsilon, axis, x, scale, bias)[0]


def _forward(
    epsilon: float, axis: str | None, x: jax.Array, scale: jax.Array, bias: jax.Array
) -> tuple[Arrays, Arrays]:
    sums = jnp.stack([_channel_sums(x), _channel_sums(x, x)])
    mean, square = jax.lax.pmean(sums / x[0].size, axis)
    variance = jnp.maximum(square - mean**2, 0)
    inverse = jax.lax.rsqrt(variance + epsilon)
    y = (widened(x) - _each(mean)) * _each(inverse * scale) + _each(bias)
    return (rounded(y, x.dtype), mean, variance), (x, mean, inverse, scale)


def _backward(epsilon: float, axis: str | None, kept: Arrays, gradients: Arrays) -> Arrays:
    x, mean, inverse, scale = kept
    gradient = gradients[0]  # nothing is trained through the running averages
    of_bias = _channel_sums(gradient)
    of_scale = (_channel_sums(gradient, x) - mean * of_bias) * inverse
    # The output ignores a shift or a stretch of a channel, so x gets the rest of the gradient.
    shift, stretch = jax.lax.pmean(jnp.stack([of_bias, of_scale]) / x[0].size, axis)
    rest = widened(gradient) - _each(shift) - (widened(x) - _each(mean)) * _each(inverse * stretch)
    return rounded(rest * _each(inverse * scale), x.dtype), of_scale, of_bias


_normalise.defvjp(_forward, _backward)
