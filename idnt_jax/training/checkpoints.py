"""Checkpoints with Orbax: the two newest are kept, and a damaged one is passed over."""

import json
import logging
import os
import re
import shutil
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from etils import epath

from idnt_jax.errors import IdntError, InputError
from idnt_jax.storage.outline import put_together, take_apart
from idnt_jax.training.interrupts import uninterrupted

FORMAT_VERSION = 1
KEPT = 2


class Checkpoints:
    """Saves any nest of dicts, lists, numbers, text and NumPy arrays. Needs no template.

    Each is a numbered folder. The state is replicated, so one host saves and restores alone.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = epath.Path(folder)

    def numbers(self) -> list[int]:
        entries = self.folder.iterdir() if self.folder.is_dir() else ()
        return sorted(int(entry.name) for entry in entries if entry.name.isdecimal())

    def save(self, tree: Any) -> None:
        try:
            numbers = self.numbers()
            with uninterrupted():
                self._write(self.folder / str(max(numbers, default=0) + 1), tree)
                for number in numbers[: 1 - KEPT]:
                    (self.folder / str(number)).rmtree()
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
            raise IdntError(
                f"Could not write a checkpoint in {self.folder}: {_cause(error)}. "
                "Put that right, and the same command resumes."
            ) from error

    def restore(self) -> Any:
        """The newest checkpoint that reads back whole, or None."""
        numbers = self.numbers()
        while numbers:
            path = self.folder / str(numbers.pop())
            with self._on_disk(path) as local, uninterrupted():
                try:
                    return _read(local)
                except (InputError, MemoryError, PermissionError, ImportError):
                    raise
                except Exception:  # damage surfaces as any error of Orbax, TensorStore or json
                    then = "going back to the one before" if numbers else "starting again"
                    warnings.warn(f"The checkpoint {path} is damaged; {then}.", stacklevel=2)
            path.rmtree()
        return None

    def _write(self, path: epath.Path, tree: Any) -> None:
        write_checkpoint(Path(path), tree)

    @contextmanager
    def _on_disk(self, path: epath.Path) -> Iterator[Path]:
        yield Path(path)


def write_checkpoint(path: Path, tree: Any) -> None:
    """Orbax writes beside `path` and then renames, so a checkpoint is there whole or not at all."""
    outline, arrays = take_apart(tree)
    arrays["format_version"] = np.array(FORMAT_VERSION)  # Orbax wants at least one array
    content = {"format_version": FORMAT_VERSION, "tree": outline, "crc32": _checksum(outline)}
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _orbax() as (checkpointer, args):
            parts = args.Composite(outline=args.JsonSave(content), arrays=args.PyTreeSave(arrays))
            checkpointer.save(path.resolve(), args=parts)
    finally:
        for leftover in path.parent.glob("*.orbax-checkpoint-tmp*"):
            shutil.rmtree(leftover, ignore_errors=True)


def _read(path: Path) -> Any:
    with _orbax() as (checkpointer, args):
        parts = args.Composite(outline=args.JsonRestore())
        content = checkpointer.restore(path.resolve(), args=parts)["outline"]
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer idnt-jax. Upgrade to resume it.")
        if "crc32" in content and content["crc32"] != _checksum(content["tree"]):
            raise ValueError("The outline does not match its checksum.")
        parts = args.Composite(arrays=args.PyTreeRestore())
        arrays = checkpointer.restore(path.resolve(), args=parts)["arrays"]
    return put_together(content["tree"], arrays)


@contextmanager
def _orbax() -> Iterator[tuple[Any, Any]]:
    """A checkpointer that waits for no other host and logs nothing, and Orbax's `args`."""
    import orbax.checkpoint as ocp  # a run that never saves is spared the import

    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=own, active_processes={own}, barrier_sync_key_prefix=f"host{own}"
    )
    text = ocp.JsonCheckpointHandler(multiprocessing_options=alone)
    # Weights hardly compress.
    arrays = ocp.PyTreeCheckpointHandler(use_compression=False, multiprocessing_options=alone)
    composite = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(multiprocessing_options=alone),
        handler_registry=ocp.handlers.create_default_handler_registry(outline=text, arrays=arrays),
    )
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    # In place before any failure, because the stragglers may outrun the error. After one it stays.
    report = sys.unraisablehook
    sys.unraisablehook = quiet = partial(_ignore_stragglers, report)
    with ocp.Checkpointer(composite, multiprocessing_options=alone) as checkpointer:
        yield checkpointer, ocp.args
    if sys.unraisablehook is quiet:
        sys.unraisablehook = report


def _ignore_stragglers(report: Callable[[Any], Any], dropped: Any) -> None:
    """When one array fails, the others finish later, and each would print that Orbax has left."""
    if str(dropped.exc_value) != "Event loop is closed":
        report(dropped)


def _checksum(outline: Any) -> int:
    return zlib.crc32(json.dumps(outline, sort_keys=True).encode())


def _cause(error: Exception) -> str:
    """The system's own words, which TensorStore buries in a page of detail."""
    if found := re.search(r"OS error (\d+)|os_error_code=.(\d+)", str(error)):
        return os.strerror(int(found[1] or found[2]))
    return getattr(error, "strerror", None) or str(error)[:200]
