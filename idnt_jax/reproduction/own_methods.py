"""A researcher's own method, named on the command line as MODULE:FUNCTION."""

import importlib
import inspect
import sys
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from idnt_jax.errors import InputError
from idnt_jax.methods.registry import Method, find_method

#: A setting `method.NAME` is the keyword argument NAME of such a function.
PREFIX = "method."


def is_own(name: str | None) -> bool:
    return ":" in (name or "")


def method_with(name: str, changes: Mapping[str, Any]) -> Method:
    """The method, with those of the `changes` that are its arguments."""
    method = _function(name) if is_own(name) else find_method(name)[1]
    arguments = {k.removeprefix(PREFIX): v for k, v in changes.items() if k.startswith(PREFIX)}
    if unknown := [key for key in arguments if not takes(name, PREFIX + key)]:
        raise InputError(f"The method {name} has no argument {unknown[0]!r}.")
    return partial(method, **arguments)


def takes(name: str, key: str) -> bool:
    """Whether a setting is meant for this method. The shared ones are for all."""
    if not key.startswith(PREFIX):
        return True
    parameters = list(inspect.signature(_function(name)).parameters) if is_own(name) else []
    return key.removeprefix(PREFIX) in parameters[2:]


def settings_in(changes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in changes.items() if not key.startswith(PREFIX)}


def code_of(name: str | None) -> str | None:
    """A checksum of the file that defines an own method, so that an edit makes new runs."""
    if name is None or not is_own(name):
        return None
    module = inspect.getmodule(_function(name)) or sys.modules[_parts(name)[1]]
    return f"{zlib.crc32(inspect.getsource(module).encode()):08x}"


def _parts(name: str) -> tuple[Path, str, str]:
    """The folder to import from, the module and the function."""
    module, _, function = name.rpartition(":")
    if module.endswith(".py"):
        return Path(module).parent.resolve(), Path(module).stem, function
    return Path.cwd(), module, function


def _function(name: str) -> Method:
    folder, module, function = _parts(name)
    if str(folder) not in sys.path:  # A script sees its own folder, and not the current one.
        sys.path.insert(0, str(folder))
    try:
        found = getattr(importlib.import_module(module or "?"), function, None)
    except ModuleNotFoundError as error:
        raise InputError(f"{name} cannot be imported from {folder}: {error}.") from None
    if not callable(found):
        raise InputError(f"The module {module} has no function {function!r}.")
    return found  # type: ignore[no-any-return]
