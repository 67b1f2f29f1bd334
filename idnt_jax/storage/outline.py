"""A nest of dicts, lists, numbers, text and arrays, as JSON beside a flat table of arrays."""

import zlib
from typing import Any

import jax
import numpy as np

Arrays = dict[str, np.ndarray]


def take_apart(tree: Any) -> tuple[Any, Arrays]:
    """The tree as JSON, and the arrays that this names. One that occurs twice is stored once."""
    arrays: Arrays = {}
    seen: dict[int, Any] = {}

    def outline(node: Any) -> Any:
        if isinstance(node, dict):
            return {"dict": [[key, outline(value)] for key, value in node.items()]}
        if isinstance(node, list | tuple):
            return [outline(value) for value in node]
        if not isinstance(node, np.ndarray | np.generic | jax.Array):
            return node
        array = np.asarray(node)
        if array.size == 0:  # Orbax refuses empty arrays
            return {"empty": array.shape, "dtype": array.dtype.name}
        if id(node) not in seen:
            name = f"a{len(arrays)}"
            arrays[name], seen[id(node)] = array, {"array": name, "crc32": checksum(array)}
        return seen[id(node)]

    return outline(tree), arrays


def put_together(outline: Any, arrays: Arrays) -> Any:
    if isinstance(outline, list):
        return [put_together(value, arrays) for value in outline]
    if not isinstance(outline, dict):
        return outline
    if "dict" in outline:
        return {key: put_together(value, arrays) for key, value in outline["dict"]}
    if "empty" in outline:
        return np.zeros(outline["empty"], outline["dtype"])
    array = np.require(arrays[outline["array"]], requirements="W")
    if checksum(array) != outline["crc32"]:
        raise ValueError("An array does not match its checksum.")
    return array


def checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
