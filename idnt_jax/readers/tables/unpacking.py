"""From a path to bytes, however they are compressed."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.wording import counted, examples

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, b"\xfd7zX": lzma.open}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_NAME = re.compile(
    # Label Studio names its files in cloud storage by number alone.
    r"(?!readme)(.*\.(csv|tsv|tab|txt|json|jsonl|ndjson|xls[xmb]?|ods|parquet|pq|zip)|\d+)"
    r"(\.(gz|bz2|xz))?",
    re.IGNORECASE,
)
_MAX_ZIP_DEPTH = 3


def choose_tables(names: Sequence[str], source: str) -> tuple[list[str], list[str]]:
    """Of the files in a folder or a zip, the tables nearest its top, and a note of the others."""
    names = sorted(filter(_is_visible, names))
    tables = [name for name in names if _TABLE_NAME.fullmatch(name.rpartition("/")[2])]
    if not tables:
        raise InputError(f"{source} holds no tables or exports.")
    depth = min(name.count("/") for name in tables)
    tables = [name for name in tables if name.count("/") == depth]
    others = sorted({name for name in names if name.count("/") == depth} - set(tables))
    note = f"{source}: left out {counted(len(others), 'file')} ({examples(others)})."
    return tables, [note] if others else []


def _is_visible(name: str) -> bool:
    """Hidden files and Excel's lock files are not the user's."""
    return not re.search(r"/$|(^|/)(\.(?!/)|~\$|__)", name)


def read_files(path: Path) -> tuple[dict[str, bytes], list[str]]:
    """A file's content or a zip's tables, unpacked in memory, and a note of what was left out."""
    try:
        limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes", str(path))
        data = path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    unpacked = _Unpacked(str(path))
    try:
        unpacked.add(data, str(path))
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise InputError(f"{path} is damaged, incomplete or encrypted: {e}.") from None
    return unpacked.files, unpacked.notes


def read_bytes(path: Path) -> bytes:
    files, _ = read_files(path)
    if len(files) > 1:
        raise InputError(
            f"{path} is an archive of {len(files)} files ({examples(files)}). "
            "Unpack it, and give the file that you want read."
        )
    return next(iter(files.values()))


@dataclass
class _Unpacked:
    """One limit holds for all that comes out of a file, however it is nested."""

    source: str
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, data: bytes, name: str, depth: int = 0) -> None:
        if data.startswith(b"PK\3\4"):
            limits.check_limit(depth + 1, _MAX_ZIP_DEPTH, "levels of zips", self.source)
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    return self._add_members(archive, name, depth)
                self._count(sum(member.file_size for member in archive.infolist()))
        for magic, opener in _OPENERS.items():
            if re.match(magic, data):
                data = self._drained(opener(io.BytesIO(data)))
        self.files[name] = data

    def _add_members(self, archive: zipfile.ZipFile, name: str, depth: int) -> None:
        members = list(filter(_is_visible, archive.namelist()))
        if len(members) == 1:
            return self.add(self._drained(archive.open(members[0])), name, depth + 1)
        tables, notes = choose_tables(members, name)
        self.notes += notes
        for member in tables:
            self.add(self._drained(archive.open(member)), f"{name}/{member}", depth + 1)

    def _drained(self, stream: IO[bytes]) -> bytes:
        with stream, io.BytesIO() as content:
            while size := content.write(stream.read(2**24)):
                self._count(size)
            return content.getvalue()

    def _count(self, size: int) -> None:
        self.size += size
        what = "bytes or more when unpacked"
        limits.check_limit(self.size, limits.MAX_FILE_BYTES, what, self.source)
