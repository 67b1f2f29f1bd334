"""From a path to bytes, however they are compressed."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.wording import examples

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, b"\xfd7zX": lzma.open}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if it is gzip, bzip2, xz or a zip of one file."""
    try:
        limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes", str(path))
        data = path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        return _unzip(data, str(path)) if data.startswith(b"PK\3\4") else _inflate(data, str(path))
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise InputError(f"{path} is damaged, incomplete or encrypted: {e}.") from None


def _inflate(data: bytes, source: str) -> bytes:
    for magic, opener in _OPENERS.items():
        if re.match(magic, data):
            with opener(io.BytesIO(data)) as stream, io.BytesIO() as content:
                while content.write(stream.read(2**24)):
                    size = content.tell()
                    limits.check_limit(size, limits.MAX_FILE_BYTES, "bytes or more", source)
                return content.getvalue()
    return data


def _unzip(data: bytes, source: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_limit(size, limits.MAX_FILE_BYTES, "bytes when unpacked", source)
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            return data
        files = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX|(^|/)\.", n)]
        if len(files) != 1:
            raise InputError(
                f"{source} is an archive of {len(files)} files ({examples(files)}). "
                "Unpack it, and give the files that you want read."
            )
        return archive.read(files[0])
