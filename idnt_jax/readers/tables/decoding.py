"""From bytes to text."""

from __future__ import annotations

import json
import re

from charset_normalizer import from_bytes

from idnt_jax.errors import InputError
from idnt_jax.readers.options import Options
from idnt_jax.wording import shown

#: Cyrillic and Japanese come in runs of high bytes. Labels are too short for the guess to tell
#: them from Western accents, which come singly.
_ANOTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}|(?:[\x82\x83].){2}")


def decode(data: bytes, source: str, options: Options) -> tuple[str, str, tuple[str, ...]]:
    """The text, its encoding, and a note if that is not Unicode and had to be guessed."""
    advice, notes = f"save it as UTF-8{options.or_flag('--encoding')}.", []
    # Unicode needs no guess, and charset_normalizer takes some valid UTF-8 for cp1252.
    encoding: str = json.detect_encoding(data)
    if options.encoding and not _is_plainly_unicode(data, encoding):
        encoding = options.encoding
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"{shown(encoding)} is not a text encoding (--encoding).") from None
    except UnicodeError as error:
        # The usual threshold suits prose, and refuses a column of "não" and "São".
        pages = ["cp1252", "cp1251", "cp932"] if _ANOTHER_SCRIPT.search(data) else ["cp1252"]
        guess = from_bytes(data, cp_isolation=pages, threshold=1).best()
        if options.encoding or guess is None:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            cause = f"this is not {encoding} text, or not text at all"
            raise InputError(f"{source}, line {line}: {cause}. If it is text, {advice}") from None
        text, encoding = str(guess), guess.encoding
        cause = f"it is not UTF-8, and was read as {encoding}"
        notes.append(f"{source}: {cause}. If letters look wrong, {advice}")
    if "\0" in text and text.count("\0") > 2 + len(text) // 1000:
        raise InputError(
            f"{source} is not text, nor an Excel, Parquet or .npy file. Save it as CSV."
        )
    text = text.removeprefix("\ufeff").removesuffix("\x1a").replace("\0", "")
    return text, encoding, tuple(notes)


def _is_plainly_unicode(data: bytes, encoding: str) -> bool:
    """One encoding is named for all files and batches, of which some may have been saved anew."""
    return not data.isascii() and "\ufffd" not in data.decode(encoding, "replace")
