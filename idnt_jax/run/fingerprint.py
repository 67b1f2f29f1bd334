"""Describe a problem as JSON that any process repeats, to tell whether a checkpoint is its own."""

import dataclasses
import dis
import enum
import json
import re
import sys
import types
import zlib
from collections.abc import Mapping
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from idnt_jax.methods.changes import flattened
from idnt_jax.methods.problem import Problem
from idnt_jax.nets.adapters import original_module
from idnt_jax.storage.outline import checksum
from idnt_jax.training.probe import probe
from idnt_jax.training.stage import is_optax

#: Their functions are known by name, so that an upgrade does not stop a run from resuming.
LIBRARIES = {"jax", "flax", "optax", "numpy", "idnt_jax", *sys.stdlib_module_names}
#: Attributes in which NNX tracks the process and not the network.
BOOKKEEPING = ("_pytree__", "_object__", "_trace_state")


def fingerprint(problem: Problem) -> dict[str, Any]:
    """Enough to tell whether a checkpoint was made from these annotations and features."""
    crowd, inputs = problem.crowd, problem.features
    sample = problem.all_rows[:: max(crowd.n_items // 256, 1)]
    return {
        "annotations": checksum(crowd.item, crowd.annotator, crowd.label),
        "gold": checksum(problem.known),
        "random_gold": None if problem.sampled is None else checksum(problem.sampled),
        "features": inputs and checksum(inputs.read(sample), *inputs.scaler),
        "backbone": problem.backbone and type(problem.backbone).__qualname__,
        "backbone_fields": backbone_fields(problem.backbone),
        "ratings": None if crowd.scale is None else crowd.scale.tolist(),
        "groups": crowd.by and checksum(crowd.by.code),
        "seed": problem.seed,
    }


def given_settings(problem: Problem, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a user gave, with each Optax optimiser as a list of its updates."""
    settings = flattened(problem.settings)
    epochs = max(count or 0 for key, count in settings.items() if key.endswith("epochs"))
    # No stage takes more steps. idnt-cf repeats a small crowd's items within an epoch.
    steps = epochs * max(-(-problem.crowd.n_items // problem.settings.batch_size), 64)
    return {
        key: _describe_optimizer(value, steps) if is_optax(value) else settings[key]
        for key, value in changes.items()
    }


def _describe_optimizer(optimizer: Any, steps: int) -> list[float] | str:
    try:
        return probe(optimizer, steps)
    except (ValueError, KeyError, TypeError):  # it is written for one network's parameters
        content = json.dumps(_describe(optimizer, ()))
        return f"an Optax optimiser with checksum {zlib.crc32(content.encode())}"


def backbone_fields(backbone: nn.Module | None) -> dict[str, Any] | None:
    """The class and every field, down through nested modules, functions and arrays."""
    return _describe(original_module(backbone), ())  # type: ignore[no-any-return]


def _describe(value: Any, within: tuple[int, ...]) -> Any:
    if isinstance(value, enum.Enum | np.dtype):
        return str(value)
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return _describe_array(value)
    if isinstance(value, float) and not np.isfinite(value):
        return repr(value)
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, type | types.ModuleType):
        return getattr(value, "__qualname__", value.__name__)
    if id(value) in within:
        return f"itself, {within[::-1].index(id(value)) + 1} levels up"
    describe = partial(_describe, within=(*within, id(value)))
    if isinstance(value, set | frozenset):
        return sorted(map(describe, value), key=json.dumps)
    if isinstance(value, list | tuple):
        items = [describe(item) for item in value]
        nested = any(isinstance(item, dict) for item in items)  # a refusal names them by key
        return {str(i): item for i, item in enumerate(items)} if nested else items
    if isinstance(value, types.CodeType):
        content = json.dumps(describe((value.co_code, value.co_names, value.co_consts)))
        return f"code with checksum {zlib.crc32(content.encode())}"
    if (parts := _parts(value)) is None:
        return _without_addresses(repr(value))
    return {_without_addresses(str(name)): describe(part) for name, part in parts.items()}


def _describe_array(array: Any) -> Any:
    if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        array = jax.random.key_data(array)
    array = np.asarray(array)
    if array.ndim == 0 or array.dtype == object:
        return _describe(array.tolist(), ())
    return f"{array.dtype}{list(array.shape)} with checksum {zlib.crc32(array.tobytes())}"


def _parts(value: Any) -> Mapping[Any, Any] | None:
    """What an object is made of, by name. None if its repr has to do."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, types.FunctionType):
        return _function_parts(value)
    if isinstance(value, partial):
        return {"partial": value.func, "arguments": value.args, "keywords": value.keywords}
    if isinstance(value, types.MethodType):
        return {"method": value.__func__, "of": value.__self__}
    kind = {"class": type(value)}
    if isinstance(value, nn.Module):
        names = [field.name for field in dataclasses.fields(value) if field.name != "parent"]
        return kind | {name: getattr(value, name, None) for name in names}
    if callable(value) and "__wrapped__" in dir(value):
        return _parts(value.__wrapped__)  # jit, custom_jvp and the like
    state: Any = object.__getstate__(value)
    if isinstance(state, tuple):  # it has slots too
        state = (state[0] or {}) | state[1]
    standard = type(value).__module__.partition(".")[0] in sys.stdlib_module_names
    if not state or (standard and not isinstance(value, types.SimpleNamespace)):
        return None
    return kind | {name: v for name, v in state.items() if not str(name).startswith(BOOKKEEPING)}


def _function_parts(function: types.FunctionType) -> dict[str, Any]:
    code, scope = function.__code__, function.__globals__
    own = scope.get("__name__", "").partition(".")[0] not in LIBRARIES
    parts: dict[str, Any] = {"function": code.co_qualname}
    if own or "<" in code.co_qualname:  # a library's initialiser keeps its scale in a closure
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        empty = types.CellType()
        parts["closure"] = {name: cell.cell_contents for name, cell in cells if cell != empty}
        parts["defaults"] = (function.__defaults__, function.__kwdefaults__)
    if own or code.co_name == "<lambda>":
        parts["code"] = code
    if own:
        parts["globals"] = {name: scope[name] for name in _global_names(code) if name in scope}
    return parts


def _global_names(code: types.CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    return names + [name for nested in inner for name in _global_names(nested)]


def _without_addresses(text: str) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)
