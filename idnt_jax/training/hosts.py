"""Keep several hosts in step. Only the first touches the run's files, and it tells the others.

Every host must make the same calls in the same order. With one host they cost nothing.
"""

import itertools
import json
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from flax import serialization

from idnt_jax import errors
from idnt_jax.storage.outline import put_together, take_apart
from idnt_jax.training import step

READ_TIMEOUT_MS = 600_000
PIECE_BYTES = 1 << 24

T = TypeVar("T")

_exchanges = itertools.count()


def coordinator() -> Any:
    """The client of the coordinator's key-value store, which JAX exposes under no public name."""
    from jax._src.distributed import global_state

    return global_state.client


def is_first_host() -> bool:
    # Asking JAX outright would start its backend, which takes seconds on an accelerator.
    return not _several() or jax.process_index() == 0


def on_first_host(action: Callable[[], T]) -> T:
    """Run `action` on the first host alone. All get its result, or raise its error."""
    if not _several():
        return action()
    if jax.process_index() != 0:
        sent = serialization.msgpack_restore(_exchange(b"")[0])
        if "error" in sent:
            raise getattr(errors, sent["kind"], errors.IdntError)(sent["error"])
        return put_together(json.loads(sent["outline"]), sent["arrays"])  # type: ignore[no-any-return]
    try:
        result = action()
    except Exception as error:
        kind = "InputError" if isinstance(error, errors.InputError) else "IdntError"
        _exchange(serialization.msgpack_serialize({"error": str(error), "kind": kind}))
        raise
    outline, arrays = take_apart(result)
    _exchange(serialization.msgpack_serialize({"outline": json.dumps(outline), "arrays": arrays}))
    return result


def require_agreement(what: str, value: Callable[[], Any]) -> None:
    """Stop if `value()`, as JSON, differs between hosts: they would hang or train on a mixture."""
    if _several():
        values = _exchange(json.dumps(value(), sort_keys=True).encode())
        if odd := [index for index, other in enumerate(values) if other != values[0]]:
            raise errors.InputError(
                f"Hosts 0 and {odd[0]} disagree about {what}. Every host needs the same command, "
                "data, versions and kind of machine."
            )


def require_coordination() -> None:
    """A TPU pod joins its hosts unasked, and every one of them would then write the outputs."""
    if jax.process_count() > 1 and not jax.distributed.is_initialized():
        raise errors.InputError(
            f"This machine is one of {jax.process_count()} hosts. Pass --distributed, or in Python "
            "call jax.distributed.initialize first."
        )


def _several() -> bool:
    return jax.distributed.is_initialized() and jax.process_count() > 1


def _exchange(own: bytes) -> list[bytes]:
    """Every host's message, once all have sent theirs."""
    store, turn, me = coordinator(), next(_exchanges), jax.process_index()
    starts = range(0, len(own), PIECE_BYTES)
    for piece, start in enumerate(starts):
        store.key_value_set_bytes(f"idnt/{turn}/{me}/{piece}", own[start : start + PIECE_BYTES])
    store.key_value_set(f"idnt/{turn}/{me}/count", str(len(starts)))
    # Unlike a wait on the store, a collective usually fails at once when a host has died.
    step.meet()
    store.key_value_delete(f"idnt/{turn - 1}/{me}")

    def message(host: int) -> bytes:
        count = int(store.blocking_key_value_get(f"idnt/{turn}/{host}/count", READ_TIMEOUT_MS))
        keys = (f"idnt/{turn}/{host}/{piece}" for piece in range(count))
        return b"".join(store.blocking_key_value_get_bytes(key, READ_TIMEOUT_MS) for key in keys)

    return [own if host == me else message(host) for host in range(jax.process_count())]
