"""Features on disk, found by the content of each input, so nothing is encoded twice."""

from __future__ import annotations

import hashlib
import os
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

KEY_BYTES = 16
ROWS_PER_CHUNK = 4096
SECONDS_PER_CHUNK = 20.0


def content_key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]


class FeatureCache:
    """One encoder's features, in chunks that never change once written.

    Several processes may therefore share it. Use it as a context manager, which saves the last
    rows also when encoding is interrupted.
    """

    def __init__(self, encoder_key: str, width: int) -> None:
        default = platformdirs.user_cache_path("idnt-jax", appauthor=False)
        root = Path(os.environ.get("IDNT_CACHE_DIR") or default).expanduser()
        self.folder, self.width = root / "features" / encoder_key, width
        self._unsaved: dict[bytes, np.ndarray] = {}
        self._saved_at = time.monotonic()
        self._writable = True

    def __enter__(self) -> FeatureCache:
        return self

    def __exit__(self, *_: object) -> None:
        self._save()

    def find(self, wanted: set[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        """Yield the stored features of those keys that have them. Damaged chunks are dropped."""
        for chunk in sorted(self.folder.glob("*.npz")):
            try:
                found = self._read(chunk, wanted)
            except Exception:  # A chunk is a zip file with checksums; damage raises many types.
                with suppress(OSError):
                    chunk.unlink()
            else:
                yield from found

    def add(self, keys: list[bytes], features: np.ndarray) -> None:
        self._unsaved.update(zip(keys, features, strict=True))
        waited = time.monotonic() - self._saved_at
        if len(self._unsaved) >= ROWS_PER_CHUNK or waited >= SECONDS_PER_CHUNK:
            self._save()

    def _read(self, chunk: Path, wanted: set[bytes]) -> list[tuple[bytes, np.ndarray]]:
        with chunk.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            keys = [key.tobytes() for key in arrays["keys"]]
            if wanted.isdisjoint(keys):
                return []
            features = arrays["features"].reshape(len(keys), self.width)
        return [(key, row) for key, row in zip(keys, features, strict=True) if key in wanted]

    def _save(self) -> None:
        unsaved, self._unsaved, self._saved_at = self._unsaved, {}, time.monotonic()
        if not unsaved or not self._writable:
            return
        keys = np.frombuffer(b"".join(unsaved), np.uint8).reshape(-1, KEY_BYTES)
        partial = self.folder / f"{uuid.uuid4().hex}.partial"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                np.savez(file, keys=keys, features=np.stack(list(unsaved.values())))
            partial.replace(partial.with_suffix(".npz"))
        except OSError as error:
            self._writable = False
            warnings.warn(
                f"Features cannot be cached in {self.folder} ({error.strerror}). "
                "Set IDNT_CACHE_DIR to a writable folder to keep them for the next run.",
                stacklevel=2,
            )
        finally:
            with suppress(OSError):
                partial.unlink()
