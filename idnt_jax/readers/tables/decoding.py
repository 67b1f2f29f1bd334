"""From a path to bytes, and from bytes in any encoding to UTF-8."""

from __future__ import annotations

import bz2
import codecs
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
from idnt_jax.readers.options import Options
from idnt_jax.wording import examples, shown

_COMPRESSIONS = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_SAMPLE_BYTES = 2**16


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
        for magic, unpack in _COMPRESSIONS.items():
            if re.match(magic, data):
                return _read_within_limit(unpack(io.BytesIO(data)), str(path))  # type: ignore[operator]
        return _unzip(data, str(path)) if data.startswith(b"PK\x03\x04") else data
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise InputError(f"{path} is damaged, incomplete or encrypted: {e}.") from None


def _read_within_limit(stream: Any, source: str) -> bytes:
    content = io.BytesIO()
    with stream:
        while block := stream.read(2**24):
            content.write(block)
            limits.check_limit(content.tell(), limits.MAX_FILE_BYTES, "bytes or more", source)
    return content.getvalue()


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


def to_utf8(data: bytes, source: str, options: Options) -> tuple[bytes, tuple[str, ...]]:
    """Valid UTF-8 without a byte-order mark, and a note if the encoding had to be guessed."""
    notes: tuple[str, ...] = ()
    if encoding := options.encoding or _wide_encoding(data):
        data = _decode(data, encoding, source, options).encode(errors="replace")
    if data[:_SAMPLE_BYTES].count(0) > 2 + min(len(data), _SAMPLE_BYTES) // 1000:
        raise InputError(
            f"{source} is not text, nor an Excel, Parquet or .npy file. Save it as CSV."
        )
    if not _is_utf8(data):
        text, encoding = _decode_legacy(data, source, options)
        data = text.encode()
        advice = f"If letters look wrong, save it as UTF-8{options.or_flag('--encoding')}."
        notes = (f"{source}: it is not UTF-8, and was read as {encoding}. {advice}",)
    return data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a").replace(b"\0", b""), notes


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[0:1000:2], data[1:1000:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > len(high) / 4 and low.count(0) <= len(low) / 50:
            return encoding
    return None


def _decode(data: bytes, encoding: str, source: str, options: Options) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise InputError(f"{shown(encoding)} is not a text encoding (--encoding).") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{source}, line {line}: this is not {encoding} text. "
            f"Save the file as UTF-8{options.or_flag('--encoding')}."
        ) from None


def _decode_legacy(data: bytes, source: str, options: Options) -> tuple[str, str]:
    lines = data.splitlines(keepends=True)
    foreign = [line for line in lines if not line.isascii()]
    sample = b"".join(foreign[:2000])[:_SAMPLE_BYTES]
    if sum(map(_is_utf8, foreign)) * 2 >= len(foreign):  # Rows pasted in from an older file.
        parts = (line.decode() if _is_utf8(line) else _western(line) for line in lines)
        return "".join(parts), "a mixture of UTF-8 and cp1252"
    # Accents stand alone among plain letters, where other scripts fill whole words. Statistical
    # detection is poor at the former, which is also much the commonest.
    runs = re.findall(rb"[\x80-\xff](?:[\x40-\x7e]?[\x80-\xff])*", sample)
    if sum(map(len, runs)) < 2.5 * len(runs):
        if b"\n" not in data and re.search(rb"[\x80-\x90\x9a-\x9f]", sample):
            return data.decode("mac_roman"), "mac_roman"
        return _western(data), "cp1252"
    from charset_normalizer import from_bytes

    common = ["cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5", "cp1253", "cp1255", "cp1256"]
    guess = from_bytes(sample, cp_isolation=common).best()
    encoding = guess.encoding if guess else "utf-8"
    return _decode(data, encoding, source, options), encoding


def _western(data: bytes) -> str:
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:  # Five bytes have no meaning in cp1252.
        return data.decode("latin-1")
