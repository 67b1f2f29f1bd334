"""Keep several hosts in step. Only the first touches the run's files, and it tells the others.

Every host must make the same calls in the same order. With one host they cost nothing.
"""

import json
import socket
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import jax
import numpy as np
from flax import serialization
from jax.experimental import multihost_utils

from idnt_jax import errors
from idnt_jax.storage.outline import put_together, take_apart

PIECE_BYTES = 1 << 24
NAME_BYTES = 256

T = TypeVar("T")


def is_first_host() -> bool:
    # Asking JAX outright would start its backend, which takes seconds on an accelerator.
    return not _several() or jax.process_index() == first_host()


@cache
def first_host() -> int:
    """The index of the process that keeps the run's files. Every host must ask.

    On a TPU pod the indices can change at a restart, and checkpoints may lie on one machine's
    disk. So there it is the machine whose name sorts first.
    """
    if jax.default_backend() != "tpu":
        return 0
    own = np.frombuffer(socket.gethostname().encode().ljust(NAME_BYTES)[:NAME_BYTES], np.uint8)
    names = [name.tobytes() for name in multihost_utils.process_allgather(own)]
    return names.index(min(names))


def on_first_host(action: Callable[[], T]) -> T:
    """Run `action` on the first host alone. All get its result, or raise its error."""
    if not _several():
        return action()
    if not is_first_host():
        sent = _broadcast({})
        if "error" in sent:
            raise (errors.InputError if sent["input"] else errors.IdntError)(sent["error"])
        return sent["result"]  # type: ignore[no-any-return]
    try:
        result = action()
    except Exception as error:
        _broadcast({"error": str(error), "input": isinstance(error, errors.InputError)})
        raise
    _broadcast({"result": result})
    return result


def require_agreement(what: str, value: Callable[[], Any]) -> None:
    """Stop if `value()`, as JSON, differs between hosts: they would hang or train on a mixture."""
    if _several():
        own = np.uint32(zlib.crc32(json.dumps(value(), sort_keys=True).encode()))
        checksums = multihost_utils.process_allgather(own)
        if odd := np.flatnonzero(checksums != checksums[0]).tolist():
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


def _broadcast(tree: Any) -> Any:
    """The first host's tree. A collective needs one shape on all hosts, so its size goes ahead."""

    def send(data: bytes, size: int) -> bytes:
        padded = np.frombuffer(data.ljust(size), np.uint8)
        return multihost_utils.broadcast_one_to_all(padded, is_first_host()).tobytes()  # type: ignore[no-any-return]

    outline, arrays = take_apart(tree)
    message = serialization.msgpack_serialize([json.dumps(outline), arrays])
    size = int.from_bytes(send(len(message).to_bytes(8), 8))
    piece = min(1 << size.bit_length(), PIECE_BYTES)  # few shapes, and so few compilations
    message = b"".join(send(message[at : at + piece], piece) for at in range(0, size, piece))
    text, arrays = serialization.msgpack_restore(message[:size])
    return put_together(json.loads(text), arrays)
