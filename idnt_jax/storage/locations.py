"""Paths that may be local or in a bucket."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from etils import epath

from idnt_jax.errors import InputError
from idnt_jax.storage.buckets import BucketPath

Location = str | os.PathLike[str]

SCHEMES = ("gs://", "s3://", "az://")


def is_remote(path: Location) -> bool:
    return "://" in os.fspath(path)


def locate(path: Location) -> epath.Path:
    """An absolute local path, or a URL such as gs://bucket/run."""
    if is_remote(path) and not os.fspath(path).startswith(SCHEMES):
        raise InputError(f"{path} is neither a local path nor in a bucket, as gs://bucket/run is.")
    if is_remote(path):
        return BucketPath(os.fspath(path))
    return epath.Path(Path(path).expanduser().resolve())


def remove(path: epath.Path) -> None:
    if path.is_dir():
        path.rmtree()
    elif path.exists():
        path.unlink()


def files_under(folder: epath.Path) -> Iterator[str]:
    """Their paths from `folder`."""
    for entry in folder.iterdir():
        if entry.name and entry.is_dir():
            yield from (f"{entry.name}/{name}" for name in files_under(entry))
        elif entry.name:  # some tools mark a bucket's folder with a nameless object
            yield entry.name


def transfer(source: epath.Path, target: epath.Path) -> None:
    """Copy a file or a folder to or from a bucket."""
    if source.is_dir():
        for name in files_under(source):
            transfer(source / name, target / name)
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
