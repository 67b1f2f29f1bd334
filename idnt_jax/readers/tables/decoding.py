"""From bytes in any encoding to UTF-8."""

from __future__ import annotations

import codecs
import json
import re

from idnt_jax.errors import InputError
from idnt_jax.readers.options import Options
from idnt_jax.wording import shown

_OLDER = ["cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5", "cp1253", "cp1255", "cp1256"]
_SAMPLE_BYTES = 2**16


def to_utf8(data: bytes, source: str, options: Options) -> tuple[bytes, tuple[str, ...]]:
    """Valid UTF-8 without a byte-order mark, and a note if the encoding had to be guessed."""
    notes = []
    if encoding := options.encoding or _wide_encoding(data):
        data = _transcode(data, encoding, source, options)
    if data[:_SAMPLE_BYTES].count(0) > 2 + min(len(data), _SAMPLE_BYTES) // 1000:
        raise InputError(
            f"{source} is not text, nor an Excel, Parquet or .npy file. Save it as CSV."
        )
    if not _is_utf8(data):
        data, encoding = _from_older(data, source, options)
        advice = f"If letters look wrong, save it as UTF-8{options.or_flag('--encoding')}."
        notes.append(f"{source}: it is not UTF-8, and was read as {encoding}. {advice}")
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a").replace(b"\0", b"")
    return data, tuple(notes)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _wide_encoding(data: bytes) -> str | None:
    """UTF-16 or -32 by its mark, or UTF-16 by the zero bytes beside its plain letters."""
    if (marked := json.detect_encoding(data)) in ("utf-16", "utf-32"):
        return marked
    even, odd = data[0:1000:2], data[1:1000:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > len(high) / 4 and low.count(0) <= len(low) / 50:
            return encoding
    return None


def _transcode(data: bytes, encoding: str, source: str, options: Options) -> bytes:
    try:
        return data.decode(encoding).encode(errors="replace")
    except LookupError:
        raise InputError(f"{shown(encoding)} is not a text encoding (--encoding).") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{source}, line {line}: this is not {encoding} text. "
            f"Save the file as UTF-8{options.or_flag('--encoding')}."
        ) from None


def _from_older(data: bytes, source: str, options: Options) -> tuple[bytes, str]:
    lines = data.splitlines(keepends=True)
    foreign = [line for line in lines if not line.isascii()]
    if sum(map(_is_utf8, foreign)) * 2 >= len(foreign):  # Rows pasted in from an older file.
        parts = (line if _is_utf8(line) else _from_western(line) for line in lines)
        return b"".join(parts), "a mixture of UTF-8 and cp1252"
    # Accents stand alone among plain letters, where other scripts fill whole words. They are too
    # few for charset_normalizer, which takes "naïve crème" for Cyrillic.
    sample = b"".join(foreign[:2000])[:_SAMPLE_BYTES]
    runs = re.findall(rb"[\x80-\xff](?:[\x40-\x7e]?[\x80-\xff])*", sample)
    if sum(map(len, runs)) >= 2.5 * len(runs):
        from charset_normalizer import from_bytes  # Megabytes that few files need.

        best = from_bytes(sample, cp_isolation=_OLDER).best()
        encoding = best.encoding if best else "utf-8"
    elif b"\n" not in data and re.search(rb"[\x80-\x90\x9a-\x9f]", sample):
        encoding = "mac_roman"
    else:
        return _from_western(data), "cp1252"
    return _transcode(data, encoding, source, options), encoding


def _from_western(data: bytes) -> bytes:
    has_gaps = re.search(rb"[\x81\x8d\x8f\x90\x9d]", data)  # These have no meaning in cp1252.
    return data.decode("latin-1" if has_gaps else "cp1252").encode()
