"""A researcher's own method, named on the command line as MODULE:FUNCTION."""

import inspect
import sys
import zlib
from collections.abc import Mapping
from functools import cache, partial
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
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
    """A checksum of the files that name and define an own method, so an edit makes new runs."""
    if name is None or not is_own(name):
        return None
    function = _function(name)
    while isinstance(function, partial):
        function = function.func
    modules = dict.fromkeys([_module(name), inspect.getmodule(function)])
    source = "".join(inspect.getsource(module) for module in modules if module)
    return f"{zlib.crc32(source.encode()):08x}"


def _module(name: str) -> ModuleType:
    place = name.rpartition(":")[0]
    is_file = place.endswith(".py")
    folder = Path(place).parent.resolve() if is_file else Path.cwd()
    if str(folder) not in sys.path:  # A script sees its own folder, and not the current one.
        sys.path.insert(0, str(folder))
    try:
        return _loaded(Path(place).resolve()) if is_file else import_module(place or "?")
    except (ModuleNotFoundError, FileNotFoundError) as error:
        raise InputError(f"{name} cannot be imported from {folder}: {error}.") from None


@cache
def _loaded(file: Path) -> ModuleType:
    """By its path, since another file or an installed module may have its name."""
    loader = SourceFileLoader(f"{file.stem}_{zlib.crc32(bytes(file)):08x}", str(file))
    module = sys.modules[loader.name] = ModuleType(loader.name)
    module.__file__ = loader.path
    loader.exec_module(module)
    return module


def _function(name: str) -> Method:
    module, _, function = name.rpartition(":")
    if not callable(found := getattr(_module(name), function, None)):
        raise InputError(f"The module {module} has no function {function!r}.")
    return found  # type: ignore[no-any-return]
