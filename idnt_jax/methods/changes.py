"""Change settings by dotted key, such as `transition.prior.inclusion`, and check each value."""

import difflib
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.training.stage import Optimizer, is_optax

T = TypeVar("T")
Range = tuple[Callable[[float], bool], str]

_FROM_0: Range = (lambda value: value >= 0, "from 0 up")
_FROM_1: Range = (lambda value: value >= 1, "from 1 up")
_SHARE: Range = (lambda value: 0 <= value <= 1, "from 0 to 1")
_PROPER_SHARE: Range = (lambda value: 0 < value < 1, "between 0 and 1")
#: By key or by field. Any other whole number runs from 1 up, and any other number from 0 up.
_RANGES: dict[str, Range] = {
    "learning_rate": (lambda value: value > 0, "above 0"),
    "folds": (lambda value: value >= 2, "from 2 up"),
    **dict.fromkeys(
        ("discriminant_rounds", "longer_rounds", "final_epochs", "shift", "transition.rounds"),
        _FROM_0,
    ),
    **dict.fromkeys(("threshold_start", "threshold_end"), _FROM_1),
    **dict.fromkeys(("anchor", "anchor_threshold", "spike_delay", "disagreement_delay"), _SHARE),
    **dict.fromkeys(("validation_fraction", "inclusion"), _PROPER_SHARE),
    "anchor_share": (lambda value: 0 < value <= 1, "above 0 and at most 1"),
}


def flattened(value: Any, key: str = "") -> dict[str, Any]:
    """Nested mappings and dataclasses as one mapping from dotted keys to values."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if not isinstance(value, Mapping):
        return {key: value}
    parts = (flattened(part, f"{key}.{name}" if key else str(name)) for name, part in value.items())
    return {name: leaf for part in parts for name, leaf in part.items()}


def changed(settings: T, changes: Mapping[str, Any]) -> T:
    """A copy of nested dataclasses with the values that `changes` has for their dotted keys."""
    known = list(_keys(settings))
    for key in changes:
        if key not in known:
            raise InputError(f"There is no setting {key!r}. {_suggestion(key, known)}")
    return _changed(settings, changes, "")  # type: ignore[no-any-return]


def _parts(group: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each field's name, type and value. Changes to an absent optimiser start from the default."""
    for name, hint in get_type_hints(type(group)).items():
        value = getattr(group, name)
        yield name, hint, Optimizer() if value is None and Optimizer in get_args(hint) else value


def _keys(group: Any, prefix: str = "") -> Iterator[str]:
    for name, _, part in _parts(group):
        yield prefix + name
        if is_dataclass(part):
            yield from _keys(part, f"{prefix}{name}.")


def _suggestion(key: str, known: list[str]) -> str:
    """The keys in any group whose last part is spelt alike, or else those of the key's group."""
    group, _, name = key.rpartition(".")
    names = difflib.get_close_matches(name, {k.rpartition(".")[2] for k in known}, cutoff=0.7)
    near = [k for k in known if k.rpartition(".")[2] in names]
    near.sort(key=lambda k: -difflib.SequenceMatcher(None, key, k).ratio())
    if near:
        return f"The nearest are: {', '.join(near[:6])}."
    beside = [k for k in known if k.rpartition(".")[0] == group]
    return f"Choose from: {', '.join(beside or (k for k in known if '.' not in k))}."


def _changed(group: Any, changes: Mapping[str, Any], prefix: str) -> Any:
    values: dict[str, Any] = {}
    for name, hint, old in _parts(group):
        key = prefix + name
        within = [k for k in changes if k.startswith(f"{key}.")]
        if key not in changes:
            if within:
                values[name] = _changed(old, changes, f"{key}.")
        elif changes[key] is None and type(None) in get_args(hint) and not within:
            values[name] = None
        elif is_dataclass(old):
            values[name] = _whole_group(key, changes[key], old, within)
        else:
            values[name] = _checked(key, changes[key], hint)
    return replace(group, **values)


def _whole_group(key: str, value: Any, old: Any, within: list[str]) -> Any:
    """Only an optimiser can be replaced whole, by one of Optax's."""
    names = ", ".join(f"{key}.{field.name}" for field in fields(old))
    if not isinstance(old, Optimizer):
        raise InputError(f"{key} is a group of settings, not {value!r}. Set any of: {names}.")
    if not is_optax(value):
        raise InputError(
            f"{key} is an Optax optimiser such as optax.adam(1e-3), not {value!r}. "
            f"For a built-in one, set any of: {names}."
        )
    if within:
        raise InputError(f"{within[0]} cannot be set, because {key} is an Optax optimiser.")
    return value


def _checked(key: str, value: Any, hint: Any) -> Any:
    """The value as a plain Python one, which config.json can hold."""
    if getattr(value, "shape", None) == ():
        value = np.asarray(value).item()
    kinds = get_args(hint) or (hint,)
    if get_origin(hint) is Literal:
        wanted, valid = f"one of {', '.join(kinds)}", isinstance(value, str) and value in kinds
    elif bool in kinds:
        wanted, valid = "true or false", isinstance(value, bool)
    else:
        whole = int in kinds
        holds, span = _RANGES.get(key) or _RANGES.get(
            key.rpartition(".")[2], _FROM_1 if whole else _FROM_0
        )
        wanted = f"a {'whole ' * whole}number {span}"
        valid = isinstance(value, numbers.Integral if whole else numbers.Real)
        if valid := valid and not isinstance(value, bool) and math.isfinite(value) and holds(value):
            value = int(value) if whole else float(value)
    if not valid:
        hint = " A schedule goes inside an Optax optimiser." if callable(value) else ""
        raise InputError(f"{key} is {wanted}, not {value!r}.{hint}")
    return value
