"""Write outputs whole or not at all, one writer at a time, and never over something unasked."""

import ctypes
import hashlib
import json
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from etils import epath
from filelock import FileLock, Timeout

from idnt_jax.errors import IdntError, InputError
from idnt_jax.storage.locations import Location, files_under, is_remote, locate, remove, transfer

#: The file by which a finished `idnt correct` is known.
SUMMARY = "summary.json"
#: The same for an experiment.
METRICS = "metrics.json"
UNFINISHED = ".unfinished"
#: In a folder that is filled in place: where the new files wait, and the sign that all are there.
_WRITING, _PLAN = ".idnt.writing", "plan.json"


def as_json(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def holds_files(folder: epath.Path) -> bool:
    """Whether it has any but the hidden ones that systems, and runs under way, leave in folders."""
    return any(not e.name.startswith(".") and e.name != "lost+found" for e in folder.iterdir())


def unfinished_folder(out: Location) -> epath.Path:
    """Where the checkpoints go until `out` is written: beside it, if that is on the same disk."""
    target = locate(out)
    return target / UNFINISHED if _is_fixed(target) else target.parent / (target.name + UNFINISHED)


def check_writable(folder: Location) -> None:
    """Fail now rather than after the training."""
    if not is_remote(folder):
        target = Path(locate(folder))
        nearest = next(path for path in (target, *target.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file. The outputs need a folder.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write in {nearest}. Choose another folder.")


def check_destination(folder: Location, marker: str, overwrite: bool) -> None:
    """Refuse a folder that is in use. `marker` is the file by which a finished run is known."""
    target = made_whole(folder)
    check_writable(folder)
    if (target / marker).exists() and '"format_version"' in _start_of(target / marker):
        if not overwrite:
            raise InputError(
                f"{folder} already holds a run. Choose another folder, or replace the run with "
                "--overwrite (in Python, overwrite=True)."
            )
    elif target.exists() and holds_files(target):
        raise InputError(f"{folder} holds other files and no run. Choose a new or empty folder.")


def _start_of(path: epath.Path) -> str:
    with path.open("rb") as file:
        return str(file.read(200))


@contextmanager
def sole_writer(folder: Location) -> Iterator[epath.Path]:
    """Wait until nobody else writes the folder, and finish what a killed writer had committed.

    The system frees the lock when its process ends. A thread that holds it may take it again.
    """
    target = locate(folder)
    check_writable(folder)
    lock = FileLock(_lock_of(target), is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another command to finish with {folder}.", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        if lock.lock_counter == 1:
            with _reported(target):
                _finish(target)
        yield target
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
        lock.release()


def made_whole(folder: Location) -> epath.Path:
    """The folder, for reading, once no write is half done in it."""
    target = locate(folder)
    if (target / _WRITING / _PLAN).exists() or _is_set_aside(target):
        with sole_writer(target):
            pass
    return target


@contextmanager
def whole_folder(
    folder: Location, marker: str, obsolete: Collection[str] = (), in_place: bool = False
) -> Iterator[Path]:
    """Yield a scratch folder whose files then enter `folder`, all of them or none.

    Files that they do not replace are kept, unless `obsolete` has their paths by then. The folder
    is swapped in one step if it can be. Otherwise it lacks `marker` until the last file is in.
    """
    with sole_writer(folder) as target, _reported(target):
        # A shell that is in the folder would be left in a deleted one.
        in_place = in_place or _is_fixed(target) or Path.cwd().resolve().is_relative_to(target)
        if is_remote(target):
            place = Path(tempfile.mkdtemp())
        else:
            place = Path(target, ".idnt.new") if _is_fixed(target) else _beside(target, "writing")
        with _fresh(place):
            (scratch := place / "new").mkdir()
            yield scratch
            _flush(scratch)
            gone = sorted(name for name in obsolete if not (scratch / name).exists())
            if in_place or not _swapped(scratch, Path(target), gone):
                _commit(scratch, target, marker, gone)
                _finish(target)


@contextmanager
def whole_file(file: Location) -> Iterator[Path]:
    """Yield a scratch file of the same name, which then takes the place of `file`."""
    target = locate(file)
    near = Path(tempfile.gettempdir() if is_remote(target) else target.parent)
    with _reported(target), _fresh(near / f".{uuid.uuid4().hex}.writing") as place:
        yield place / target.name
        _flush(place)
        _move(epath.Path(place / target.name), target)


def strays_in(folder: epath.Path) -> list[epath.Path]:
    """What writers who were killed have left in a folder."""
    return [e for e in folder.iterdir() if e.match(".*.writing")] if folder.exists() else []


def _swapped(scratch: Path, target: Path, gone: Collection[str]) -> bool:
    if not target.exists():
        scratch.rename(target)
        return True
    for trial in (trials := (scratch.with_name("a"), scratch.with_name("b"))):
        trial.mkdir()
    if not _exchanged(*trials):
        return False
    _keep(target, scratch, {target / name for name in gone})
    return _exchanged(scratch, target)


def _exchanged(one: Path, other: Path) -> bool:
    """Swap two folders in one step, which Python has no call for, and only Linux is asked to."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    at_cwd, exchange = -100, 2
    return rename is not None and not rename(at_cwd, bytes(one), at_cwd, bytes(other), exchange)


def _keep(old: Path, new: Path, gone: Collection[Path]) -> None:
    """Link into `new` whatever `old` has besides."""
    new.mkdir(exist_ok=True)
    for entry in old.iterdir():
        kept = new / entry.name
        if entry.is_dir() and not entry.is_symlink():
            _keep(entry, kept, gone)
        elif entry not in gone and not kept.exists():
            try:
                os.link(entry, kept, follow_symlinks=False)
            except OSError:
                shutil.copy2(entry, kept, follow_symlinks=False)
    shutil.copymode(old, new)


def _commit(scratch: Path, target: epath.Path, marker: str, gone: list[str]) -> None:
    """Bring the new files into the folder, out of sight. With the plan, they are sure to go in."""
    plan = scratch.with_name(_PLAN)
    plan.write_text(as_json({"marker": marker, "gone": gone}))
    _flush(plan.parent)
    for part in (scratch, plan):
        _move(epath.Path(part), target / _WRITING / part.name)


def _finish(target: epath.Path) -> None:
    """Carry out a committed plan, from wherever it was stopped, or drop an uncommitted one."""
    if _is_set_aside(target):
        _beside(target, "replaced").rename(target)
    work = target / _WRITING
    if (work / _PLAN).exists():
        plan = json.loads((work / _PLAN).read_text())
        marker, new = plan["marker"], work / "new"
        if (new / marker).exists():
            for name in (marker, *plan["gone"]):
                remove(target / name)
            for name in sorted(files_under(new), key=lambda name: name == marker):
                _move(new / name, target / name)
        remove(work / _PLAN)
    remove(work)


def _is_set_aside(target: epath.Path) -> bool:
    """A run of format 1 or 2 is under this name if it was killed while being replaced."""
    return not is_remote(target) and not target.exists() and _beside(target, "replaced").is_dir()


def _move(source: epath.Path, target: epath.Path) -> None:
    if is_remote(target):
        transfer(source, target)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        Path(source).replace(target)


def _lock_of(target: epath.Path) -> Path:
    if is_remote(target):  # A bucket has no locks, so this guards it on one machine.
        name = hashlib.sha256(os.fspath(target).encode()).hexdigest()[:16]
        return Path(tempfile.gettempdir(), f"idnt-{name}.lock")
    return Path(target, ".idnt.lock") if _is_fixed(target) else _beside(target, "lock")


def _is_fixed(target: epath.Path) -> bool:
    """Whether the folder cannot be renamed, and so is filled in place."""
    if is_remote(target) or os.path.ismount(target):
        return True
    return target.exists() and not os.access(target.parent, os.W_OK)


def _beside(target: epath.Path, suffix: str) -> Path:
    return Path(target.parent, f".{target.name}.{suffix}")


@contextmanager
def _reported(target: epath.Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IdntError(
            f"Could not write {target}: {str(error.strerror or error).rstrip('.')}."
        ) from error


@contextmanager
def _fresh(scratch: Path) -> Iterator[Path]:
    shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
    try:
        scratch.mkdir(parents=True)
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _flush(folder: Path) -> None:
    """A rename can reach the disk before the contents do."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
