"""Between float32 and bfloat16, which is its upper half. XLA's own conversion is twice as slow."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jax.lax import bitcast_convert_type as viewed
from jax.typing import DTypeLike


def processor_has_bfloat16(description: Path = Path("/proc/cpuinfo")) -> bool:
    """Whether Linux lists the x86 instructions. Without them it is slower than float32."""
    return description.exists() and "avx512_bf16" in description.read_text().split()


def widened(x: jax.Array) -> jax.Array:
    """`x` in at least float32. Call it before indexing, or XLA converts there and back first."""
    if x.dtype == jnp.bfloat16:
        return _with_lower_half(x)
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def rounded(x: jax.Array, dtype: DTypeLike) -> jax.Array:
    """The nearest values of `dtype`. In bfloat16 a tie goes away from zero."""
    return _upper_half(x.astype(jnp.float32)) if dtype == jnp.bfloat16 else x.astype(dtype)


@jax.custom_jvp
def _with_lower_half(x: jax.Array) -> jax.Array:
    return viewed(viewed(x, jnp.uint16).astype(jnp.uint32) << 16, jnp.float32)


@jax.custom_jvp
def _upper_half(x: jax.Array) -> jax.Array:
    bits = viewed(x, jnp.uint32)
    bits = jnp.where(jnp.isnan(x), bits, bits + (1 << 15))  # the carry could turn a NaN into zero
    return viewed((bits >> 16).astype(jnp.uint16), jnp.bfloat16)


# JAX would take the derivative of these integer operations to be zero.
_with_lower_half.defjvps(lambda tangent, result, x: tangent.astype(result.dtype))
_upper_half.defjvps(lambda tangent, result, x: tangent.astype(result.dtype))
