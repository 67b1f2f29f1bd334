"""Reading publishers' files from a folder or straight out of their archives."""

import io
import pickle
import tarfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from etils import epath

from idnt_jax.errors import InputError

MAX_MEMBER_BYTES = 2 << 30


@dataclass(frozen=True)
class File:
    """A file's bytes, and its place for messages."""

    where: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Bundle:
    """Files published in one tar archive, which extracts to `folder`."""

    archive: str
    folder: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    def read(self, root: epath.Path) -> dict[str, File] | None:
        """The files by name, from the extracted folder or else the archive. None without either."""
        # `root` may be the data directory, the extracted folder, or anything between them.
        parts = PurePosixPath(self.folder).parts
        folders = [root.joinpath(*parts[skip:]) for skip in range(len(parts) + 1)]
        incomplete = None
        for folder in folders:
            missing = [name for name in self.required if not (folder / name).exists()]
            if not missing:
                paths = (folder / name for name in self.required + self.optional)
                return {path.name: read_file(path) for path in paths if path.exists()}
            # A name such as "train" in the data directory itself may belong to something else.
            if len(missing) < len(self.required) and folder.name == parts[-1]:
                incomplete = f"{folder} lacks {', '.join(missing)}"
        if (root / self.archive).exists():
            return self._read_archive(root / self.archive)
        if incomplete:
            raise InputError(f"{incomplete}. Extract {self.archive} again, or remove the folder.")
        return None

    def _read_archive(self, path: epath.Path) -> dict[str, File]:
        """Read members into memory. Nothing is written, so no member's path or link can harm."""
        names = {PurePosixPath(self.folder, name): name for name in self.required + self.optional}
        files = {}
        try:
            with path.open("rb") as stream, tarfile.open(fileobj=stream, mode="r:*") as archive:
                for member in archive:
                    name = names.get(PurePosixPath(member.name))
                    if name is None or not member.isfile():
                        continue
                    if member.size > MAX_MEMBER_BYTES:
                        raise InputError(f"{path}: {name} is over {MAX_MEMBER_BYTES >> 30} GiB.")
                    content = archive.extractfile(member)
                    assert content is not None
                    files[name] = File(f"{member.name} in {path}", content.read())
                # gzip compares its checksum only at the end of the stream.
                while archive.fileobj.read(1 << 20):
                    pass
        except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
            raise damaged(str(path), "is not a whole tar archive") from error
        if missing := [name for name in self.required if name not in files]:
            raise InputError(f"{path} lacks {self.folder}/{missing[0]}.")
        return files


def find_file(root: epath.Path, folders: Sequence[str], names: Sequence[str]) -> epath.Path | None:
    """The first of `names` that is a file in one of `root`'s `folders`."""
    paths = (root / folder / name for folder in folders for name in names)
    return next((path for path in paths if path.exists() and not path.is_dir()), None)


def read_file(path: epath.Path) -> File:
    try:
        return File(str(path), path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error


def damaged(where: str, cause: str) -> InputError:
    return InputError(f"{where} {cause}. Replace it with a fresh copy.")


def split_records(file: File, record_size: int, header_size: int = 0) -> np.ndarray:
    """A file of fixed-size records as uint8 [N, record_size]."""
    count, left_over = divmod(len(file.content) - header_size, record_size)
    if left_over:
        cause = f"ends inside record {count + 1:,}, after {left_over:,} of {record_size:,} bytes"
        raise damaged(file.where, cause)
    if count == 0:
        raise damaged(file.where, "has no records")
    return np.frombuffer(file.content, np.uint8, offset=header_size).reshape(count, record_size)


def _encode_latin1(text: str, _encoding: str) -> bytes:
    return text.encode("latin1")


class _ArrayUnpickler(pickle.Unpickler):
    """Builds plain containers and NumPy arrays, and so cannot run a file's code."""

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case ("numpy.core.multiarray" | "numpy._core.multiarray", "_reconstruct"):
                return np.empty(0).__reduce__()[0]
            case ("numpy", "ndarray" | "dtype"):
                return getattr(np, name)
            case ("_codecs", "encode"):
                return _encode_latin1
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def unpickle_arrays(file: File, keys: Sequence[str]) -> list[np.ndarray]:
    """The arrays under `keys` of a pickled dictionary."""
    try:
        content = _ArrayUnpickler(io.BytesIO(file.content), encoding="latin1").load()
        return [np.asarray(content[key]) for key in keys]
    except Exception as error:  # A damaged pickle can raise anything.
        cause = f"is not a pickle of the arrays {', '.join(keys)} ({error})"
        raise damaged(file.where, cause) from error
