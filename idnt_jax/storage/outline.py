"""A nest of dicts, lists, numbers, text and arrays, as JSON beside a flat table of arrays.

Saved models, checkpoints and the messages between hosts all take this form.
"""

import zlib
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np


def take_apart(tree: Any, plain_scalars: bool = False) -> tuple[Any, dict[str, np.ndarray]]:
    """The tree as JSON, and the arrays that this names. One that occurs twice is stored once.

    Arrays of text become lists. NumPy's scalars become arrays, unless `plain_scalars`.
    """
    arrays: dict[str, np.ndarray] = {}
    seen: dict[int, Any] = {}

    def outline(node: Any) -> Any:
        if isinstance(node, dict):
            return {"dict": [[key, outline(value)] for key, value in node.items()]}
        if isinstance(node, list | tuple):
            return [outline(value) for value in node]
        if not isinstance(node, np.ndarray | np.generic | jax.Array):
            return node
        array = np.asarray(node)
        if array.dtype.kind not in "biufcV" or (plain_scalars and isinstance(node, np.generic)):
            return array.tolist()
        if array.size == 0:  # Orbax refuses empty arrays
            return {"empty": array.shape, "dtype": array.dtype.name}
        if id(node) not in seen:
            name = f"a{len(arrays)}"
            arrays[name], seen[id(node)] = array, {"array": name, "crc32": checksum(array)}
        return seen[id(node)]

    return outline(tree), arrays


def put_together(outline: Any, arrays: Mapping[str, np.ndarray], tagged: bool = True) -> Any:
    """The inverse. Models of version 1 are not `tagged`: plain dicts, and "$array" for an array."""

    def build(node: Any) -> Any:
        if isinstance(node, list):
            return [build(value) for value in node]
        if not isinstance(node, dict):
            return node
        if "$array" in node:
            return arrays[node["$array"]]
        if not tagged or "dict" in node:
            return {key: build(value) for key, value in (node["dict"] if tagged else node.items())}
        if "empty" in node:
            return np.zeros(node["empty"], node["dtype"])
        array = np.require(arrays[node["array"]], requirements="W")
        if checksum(array) != node["crc32"]:
            raise ValueError("An array does not match its checksum.")
        return array

    return build(outline)


def checksum(*arrays: np.ndarray) -> int:
    value = 0
    for array in arrays:
        value = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, value)
    return value
