"""Checkpoints with Orbax: the two newest are kept, and a damaged one is passed over."""

import json
import logging
import os
import re
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from etils import epath

from idnt_jax.errors import IdntError, InputError
from idnt_jax.storage.locations import is_remote, local_copy, locate, transfer
from idnt_jax.storage.outline import put_together, take_apart
from idnt_jax.training.interrupts import uninterrupted

FORMAT_VERSION = 1
KEPT = 2


class Checkpoints:
    """Saves any nest of dicts, lists, numbers, text and NumPy arrays. Needs no template.

    Each is a numbered folder. The state is replicated, so one host saves and restores alone.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = locate(folder)

    def numbers(self) -> list[int]:
        entries = self.folder.iterdir() if self.folder.is_dir() else ()
        return sorted(int(entry.name) for entry in entries if entry.name.isdecimal())

    def save(self, tree: Any) -> None:
        try:
            path = self.folder / str(max(self.numbers(), default=0) + 1)
            with uninterrupted():
                if is_remote(path):
                    self._upload(path, tree)
                else:
                    write_checkpoint(Path(path), tree)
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
            with local_copy(os.fspath(path)) as local, uninterrupted():
                try:
                    return _read(Path(local))
                except (InputError, MemoryError, PermissionError, ImportError):
                    raise
                except Exception:  # damage surfaces as any error of Orbax, TensorStore or json
                    then = "going back to the one before" if numbers else "starting again"
                    warnings.warn(f"The checkpoint {path} is damaged; {then}.", stacklevel=2)
            path.rmtree()
        return None

    def _upload(self, path: epath.Path, tree: Any) -> None:
        """Orbax sees only a temporary folder. An upload that is cut short reads back as damaged."""
        with tempfile.TemporaryDirectory() as scratch:
            write_checkpoint(Path(scratch, path.name), tree)
            transfer(epath.Path(scratch, path.name), path)
        for number in self.numbers()[:-KEPT]:
            (self.folder / str(number)).rmtree()


def write_checkpoint(path: Path, tree: Any) -> None:
    """Orbax writes beside `path`, renames, and then deletes what is old or was left by a kill."""
    outline, arrays = take_apart(tree)
    arrays["format_version"] = np.array(FORMAT_VERSION)  # Orbax wants at least one array
    content = {"format_version": FORMAT_VERSION, "tree": outline, "crc32": _checksum(outline)}
    path.parent.mkdir(parents=True, exist_ok=True)
    with _manager(path.parent, sweep=True) as (manager, args):
        parts = args.Composite(outline=args.JsonSave(content), arrays=args.PyTreeSave(arrays))
        manager.save(int(path.name), args=parts, force=True)


def _read(path: Path) -> Any:
    with _manager(path.parent, sweep=False) as (manager, args):
        number = int(path.name)
        content = manager.restore(number, args=args.Composite(outline=args.JsonRestore())).outline
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer idnt-jax. Upgrade to resume it.")
        if "crc32" in content and content["crc32"] != _checksum(content["tree"]):
            raise ValueError("The outline does not match its checksum.")
        arrays = manager.restore(number, args=args.Composite(arrays=args.PyTreeRestore())).arrays
    return put_together(content["tree"], arrays)


@contextmanager
def _manager(folder: Path, sweep: bool) -> Iterator[tuple[Any, Any]]:
    """A CheckpointManager that waits for no other host and logs nothing, and Orbax's `args`."""
    import orbax.checkpoint as ocp  # a run that never saves is spared the import

    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=own, active_processes={own}, barrier_sync_key_prefix=f"host{own}"
    )
    options = ocp.CheckpointManagerOptions(
        preservation_policy=ocp.checkpoint_managers.LatestN(KEPT),
        cleanup_tmp_directories=sweep,
        lightweight_initialize=True,  # damage to one checkpoint must not keep another from opening
        enable_async_checkpointing=False,  # the journal has a thread for that
        create=False,
        multiprocessing_options=alone,
    )
    handlers = ocp.handlers.create_default_handler_registry(
        outline=ocp.JsonCheckpointHandler(multiprocessing_options=alone),
        # Weights hardly compress.
        arrays=ocp.PyTreeCheckpointHandler(use_compression=False, multiprocessing_options=alone),
    )
    with (
        _unlogged(),
        ocp.CheckpointManager(folder.resolve(), options=options, handler_registry=handlers) as made,
    ):
        yield made, ocp.args


@contextmanager
def _unlogged() -> Iterator[None]:
    """Orbax logs through absl, which configures the root logger if that has no handler."""
    absl, placeholder = logging.getLogger("absl"), logging.NullHandler()
    absl.addFilter(drop := lambda _: False)
    logging.root.addHandler(placeholder)
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)
        absl.removeFilter(drop)


def _checksum(outline: Any) -> int:
    return zlib.crc32(json.dumps(outline, sort_keys=True).encode())


def _cause(error: Exception) -> str:
    """The system's own words, which TensorStore buries in a page of detail."""
    if found := re.search(r"OS error (\d+)|os_error_code=.(\d+)", str(error)):
        return os.strerror(int(found[1] or found[2]))
    return getattr(error, "strerror", None) or str(error)[:200]
