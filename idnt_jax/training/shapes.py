"""Keep compiled programs few. Each takes memory and mappings that JAX itself never gives back."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

import jax
import numpy as np

#: Arrays of up to this many numbers are padded to a power of two, and larger ones by an eighth.
SMALL_CELLS = 1 << 17
KEPT_PROGRAMS = 16

T = TypeVar("T")


def padded_size(size: int, cells_each: int = 1) -> int:
    power = 1 << max(size - 1, 63).bit_length()
    step = power if power * cells_each <= SMALL_CELLS else max(2 ** size.bit_length() // 16, 1)
    return -(-size // step) * step


def padded(values: np.ndarray, size: int, filler: float = 0) -> np.ndarray:
    if len(values) == size:
        return values
    widths = [(0, size - len(values))] + [(0, 0)] * (values.ndim - 1)
    return np.pad(values, widths, constant_values=filler)


def compiled(function: Callable[..., T], *arguments: Any) -> T:
    """`jax.jit(function)(*arguments)` on the host. Only the latest programs stay compiled."""
    leaves, tree = jax.tree.flatten(arguments)
    program = _program(function, tree, *map(np.shape, leaves))
    return jax.device_get(program(*arguments))  # type: ignore[no-any-return]


@lru_cache(KEPT_PROGRAMS)
def _program(function: Callable[..., Any], *_: Hashable) -> Callable[..., Any]:
    # A function of its own, because JAX keeps a program for as long as its function lives.
    return jax.jit(lambda *arguments: function(*arguments))
