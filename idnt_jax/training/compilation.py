"""The persistent compilation cache. It is process-wide, so only commands and scripts enable it."""

import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import platformdirs

BLOCK_BYTES = 4096


def enable_compilation_cache() -> None:
    """Keep compiled steps between runs, unless JAX has been given a cache of its own.

    This does not import JAX, which a command may never need.
    """
    # Nothing is lost but time, and a full disk would give a warning for every function.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    jax = sys.modules.get("jax")
    if jax.config.jax_compilation_cache_dir if jax else os.environ.get("JAX_COMPILATION_CACHE_DIR"):
        return
    # Only host 0 writes the cache, and on CPUs a cached step can deadlock with a fresh one.
    if jax and jax.distributed.is_initialized() and jax.default_backend() == "cpu":
        return
    root = os.environ.get("IDNT_CACHE_DIR") or platformdirs.user_cache_dir("idnt-jax", False)
    folder = Path(root).expanduser() / "compiled"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _drop_cut_entries(folder)
    except OSError:  # a read-only home only costs the time to compile
        return
    for name, value in (
        ("jax_compilation_cache_dir", str(folder)),
        ("jax_persistent_cache_min_compile_time_secs", 0),
    ):
        if jax:
            jax.config.update(name, value)
        else:  # JAX reads these when it is imported
            os.environ[name.upper()] = str(value)


def _drop_cut_entries(folder: Path) -> None:
    """JAX never replaces an entry that a kill or a full disk cut short, at a block's end."""
    for entry in os.scandir(folder):
        with suppress(OSError):
            if entry.stat().st_size % BLOCK_BYTES == 0:
                Path(entry).unlink()
