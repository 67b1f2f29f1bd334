"""From a path to the bytes of each table in it: a file, a folder or a zip, however compressed."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import free_name
from idnt_jax.wording import counted, examples

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, b"\xfd7zX": lzma.open}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_NAME = re.compile(
    # Label Studio names its files in cloud storage by number alone.
    r"(?!readme)(.*\.(csv|tsv|tab|txt|json|jsonl|ndjson|xls[xmb]?|ods|parquet|pq|zip)|\d+)"
    r"(\.(gz|bz2|xz))?",
    re.IGNORECASE,
)
#: What shows a folder to be one of our own runs, finished or not.
_OF_A_RUN = re.compile(r"(.*/)(model/model\.json|idnt-files\.json)|(.*\.unfinished/).*")
_MAX_ZIP_DEPTH = 3
#: Whatever unpacks to more than this is measured before any more of it is kept.
_KEPT_UNMEASURED = 2**28


class Member(NamedTuple):
    source: str
    data: bytes
    #: Whether it lies deeper in a folder than other tables do.
    is_deep: bool = False


@dataclass
class Unpacked:
    """The tables at some paths. One limit holds for all that comes out of a file."""

    members: list[Member] = field(default_factory=list)
    #: The files on disk that they are from.
    paths: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _size: int = 0

    def add(self, path: Path, is_deep: bool = False) -> None:
        if path.is_dir():
            names = (own.relative_to(path).as_posix() for own in _files_under(path))
            for name, deep in self._tables(sorted(set(names)), str(path)):
                self.add(path / name, deep)
            return
        try:
            limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes", str(path))
            data, self._size = path.read_bytes(), 0
        except FileNotFoundError:
            raise InputError(f"{path} does not exist.") from None
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        self.paths.append(path)
        try:
            self._unpack(Member(str(path), data, is_deep), 0)
        except (
            OSError,
            EOFError,
            RuntimeError,
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
        ) as e:
            raise InputError(f"{path} is damaged, incomplete or encrypted: {e}.") from None
        except MemoryError:
            raise InputError(f"{path} does not fit in memory when unpacked.") from None

    def _tables(self, names: Sequence[str], source: str) -> list[tuple[str, bool]]:
        """The tables among the files of a folder or a zip, and whether each is deep."""
        names = list(filter(_is_visible, names))
        runs = tuple(own[1] or own[3] for own in map(_OF_A_RUN.fullmatch, names) if own)
        tables = [n for n in names if _TABLE_NAME.fullmatch(n.rpartition("/")[2])]
        if not (tables := [name for name in tables if not name.startswith(runs)]):
            raise InputError(f"{source} holds no tables or exports.")
        top = min(name.count("/") for name in tables)
        # Text files below other tables are the items' own texts.
        if not any(name.endswith(".txt") and name.count("/") == top for name in tables):
            tables = [name for name in tables if not name.endswith(".txt")]
        if others := sorted(set(names) - set(tables)):
            files = counted(len(others), "file")
            self.notes.append(f"{source}: left out {files} ({examples(others)}).")
        return [(name, name.count("/") > top) for name in tables]

    def _unpack(self, member: Member, depth: int) -> None:
        source, data, is_deep = member
        if data.startswith(b"PK\3\4"):
            limits.check_limit(depth + 1, _MAX_ZIP_DEPTH, "levels of zips", source)
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    return self._unzip(archive, member, depth)
                self._count(sum(entry.file_size for entry in archive.infolist()), source)
        for magic, opener in _OPENERS.items():
            if re.match(magic, data):
                data = self._drained(partial(_opened, opener, data), source)
        self.members.append(Member(source, data, is_deep))

    def _unzip(self, archive: zipfile.ZipFile, whole: Member, depth: int) -> None:
        entries: dict[str, zipfile.ZipInfo] = {}
        for entry in archive.infolist():  # A zip may hold one name twice.
            stem, dot, ending = entry.filename.rpartition(".")
            taken = {name.removesuffix(dot + ending) for name in entries if name.startswith(stem)}
            again = entry.filename in entries
            entries[free_name(stem, taken) + dot + ending if again else entry.filename] = entry
        names = list(filter(_is_visible, sorted(entries)))
        alone = len(names) == 1
        for name, deep in [(names[0], False)] if alone else self._tables(names, whole.source):
            source = whole.source if alone else f"{whole.source}/{name}"
            data = self._drained(partial(archive.open, entries[name]), source)
            self._unpack(Member(source, data, whole.is_deep or deep), depth + 1)

    def _drained(self, opener: Callable[[], IO[bytes]], source: str) -> bytes:
        with opener() as stream:
            start = stream.read(_KEPT_UNMEASURED)
            self._count(len(start), source)
            while size := len(stream.read(2**24)):
                start = b""
                self._count(size, source)
        with opener() as stream:
            return start or stream.read()

    def _count(self, size: int, source: str) -> None:
        self._size += size
        limits.check_limit(self._size, limits.MAX_FILE_BYTES, "bytes or more when unpacked", source)


def _opened(opener: Any, data: bytes) -> IO[bytes]:
    return opener(io.BytesIO(data))  # type: ignore[no-any-return]


def _files_under(folder: Path) -> Iterator[Path]:
    """`rglob` follows no links, which spares it loops, so a linked folder is opened here."""
    return (p for pattern in ("*/*", "**/*") for p in folder.glob(pattern) if p.is_file())


def _is_visible(name: str) -> bool:
    """Hidden files and Excel's lock files are not the user's."""
    return not re.search(r"/$|(^|/)(\.(?!/)|~\$|__)", name)


def read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} cannot be read: it is a folder.")
    (unpacked := Unpacked()).add(path)
    if len(members := unpacked.members) > 1:
        names = examples(member.source for member in members)
        raise InputError(
            f"{path} is an archive of {len(members)} files ({names}). "
            "Unpack it, and give the file that you want read."
        )
    return members[0].data
