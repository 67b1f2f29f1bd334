"""Write outputs whole or not at all, and never over something unasked."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from etils import epath

from idnt_jax.errors import IdntError, InputError

Location = str | os.PathLike[str]

#: The file by which a finished `idnt correct` is known.
SUMMARY = "summary.json"
TABLES = ("labels", "probabilities", "annotators", "review")
#: The same for an experiment.
METRICS = "metrics.json"
UNFINISHED = ".unfinished"
SCHEMES = ("gs://", "s3://", "az://")


def is_remote(path: Location) -> bool:
    return "://" in os.fspath(path)


def locate(path: Location) -> epath.Path:
    """An absolute local path, or a URL such as gs://bucket/run."""
    if is_remote(path) and not os.fspath(path).startswith(SCHEMES):
        raise InputError(f"{path} is neither a local path nor in a bucket, as gs://bucket/run is.")
    return epath.Path(os.fspath(path) if is_remote(path) else Path(path).expanduser().resolve())


def remove(path: epath.Path) -> None:
    if path.is_dir():
        path.rmtree()
    elif path.exists():
        path.unlink()


def as_json(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def holds_files(folder: epath.Path) -> bool:
    """Whether it has any but the hidden ones that systems, and runs under way, leave in folders."""
    return any(not e.name.startswith(".") and e.name != "lost+found" for e in folder.iterdir())


def scratch_of(folder: epath.Path, marker: str) -> epath.Path:
    """Where `whole_files` works. While it exists, what is in `folder` is not yet a result."""
    return folder / f".{marker}.writing"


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
    target = locate(folder)
    _undo_half_swap(target)
    check_writable(folder)
    if (target / marker).exists() and '"format_version"' in _start_of(target / marker):
        if not overwrite:
            raise InputError(
                f"{folder} already holds a run. Choose another folder, or replace the run with "
                "--overwrite (in Python, overwrite=True)."
            )
    elif target.exists() and holds_files(target) and not scratch_of(target, marker).exists():
        raise InputError(f"{folder} holds other files and no run. Choose a new or empty folder.")


def _start_of(path: epath.Path) -> str:
    with path.open("rb") as file:
        return str(file.read(200))


def check_inputs_survive(inputs: Iterable[Location | None], outputs: Iterable[Location]) -> None:
    """Refuse to write over a file that the same command reads."""
    replaced = {locate(path) for path in outputs}
    for path in inputs:
        if path is not None and replaced & {locate(path), *locate(path).parents}:
            raise InputError(
                f"{path} is an input, and the results would replace it. Choose another --out."
            )


@contextmanager
def whole_folder(folder: Location, marker: str, obsolete: Collection[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder` in one step, keeping the user's own files.

    Those are all that it does not replace, and that are not `obsolete` by the time that it is full.
    """
    target = locate(folder)
    # A shell that is in the folder would be left in a deleted one.
    if _is_fixed(target) or Path.cwd().resolve().is_relative_to(target):
        with whole_files(folder, marker, obsolete) as scratch:
            yield scratch
        return
    _undo_half_swap(target)
    with _reported(target), _fresh(_beside(target, "writing")) as scratch:
        yield scratch
        _flush(scratch)
        if not target.exists():
            scratch.rename(target)
            return
        for entry in Path(target).iterdir():
            replaced = entry.name in obsolete or (scratch / entry.name).exists()
            if not replaced and entry != Path(scratch_of(target, marker)):
                _keep(entry, scratch / entry.name)
        shutil.copymode(target, scratch)
        old = _beside(target, "replaced")
        shutil.rmtree(old, ignore_errors=True)
        try:
            Path(target).rename(old)
            scratch.rename(target)
        finally:
            _undo_half_swap(target)
        # Renamed first, so that a half-deleted run can never be put back.
        old.rename(scratch)


@contextmanager
def whole_files(folder: Location, marker: str, obsolete: Collection[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose entries then move into `folder`, each whole, `marker` last."""
    target = locate(folder)
    sign = scratch_of(target, marker)
    place = Path(tempfile.mkdtemp()) if is_remote(target) else Path(sign, "new")
    # The sign outlives a write that stops among the moves, so the next knows the files for ours.
    mixed = sign.exists()
    try:
        with _reported(target), _fresh(place) as scratch:
            yield scratch
            _flush(scratch)
            entries = sorted(scratch.iterdir(), key=lambda entry: entry.name == marker)
            if len(entries) > 1:
                mixed = True
                if is_remote(target):
                    sign.write_text("")
                for name in (marker, *obsolete):
                    remove(target / name)
            for entry in entries:
                if entry.is_dir():
                    remove(target / entry.name)
                if is_remote(target):
                    transfer(epath.Path(entry), target / entry.name)
                else:
                    entry.replace(target / entry.name)
            mixed = False
    finally:
        if not mixed:
            with suppress(OSError):
                remove(sign)


def transfer(source: epath.Path, target: epath.Path) -> None:
    """Copy a file or a folder to or from a bucket."""
    if source.is_dir():
        for entry in source.iterdir():
            if entry.name:  # some tools mark a bucket's folder with a nameless object
                transfer(entry, target / entry.name)
        return
    if not is_remote(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as reader, target.open("wb") as writer:
        shutil.copyfileobj(reader, writer, 1 << 24)


@contextmanager
def local_copy(path: str) -> Iterator[str]:
    """The path itself, or a temporary copy, under the same name, of what is in a bucket."""
    if not is_remote(path):
        yield path
        return
    source = locate(path)
    if not source.exists():
        raise InputError(f"{path} does not exist.")
    with tempfile.TemporaryDirectory() as scratch:
        transfer(source, copy := epath.Path(scratch, source.name))
        yield os.fspath(copy)


def _is_fixed(target: epath.Path) -> bool:
    """Whether the folder cannot be renamed, and so is filled in place."""
    if is_remote(target) or os.path.ismount(target):
        return True
    return target.exists() and not os.access(target.parent, os.W_OK)


def _beside(target: epath.Path, suffix: str) -> Path:
    return Path(target.parent, f".{target.name}.{suffix}")


def _undo_half_swap(target: epath.Path) -> None:
    """Replacing a run takes two renames. After a kill between them, put the old run back."""
    if not is_remote(target) and not target.exists() and _beside(target, "replaced").is_dir():
        _beside(target, "replaced").rename(target)


@contextmanager
def _reported(target: epath.Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IdntError(f"Could not write {target}: {error.strerror or error}.") from error


@contextmanager
def _fresh(scratch: Path) -> Iterator[Path]:
    shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
    try:
        scratch.mkdir(parents=True)
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _keep(source: Path, target: Path) -> None:
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_dir():
        shutil.copytree(source, target, symlinks=True, copy_function=_link_or_copy)
    else:
        _link_or_copy(source, target)


def _link_or_copy(source: Location, target: Location) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _flush(folder: Path) -> None:
    """A rename can reach the disk before the contents do."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
