"""Small copies of the user's images, to embed in the page."""

from __future__ import annotations

import base64
import io
from pathlib import Path

from idnt_jax.errors import InputError
from idnt_jax.readers.images import read_image


def thumbnail(path: Path, size: int) -> str | None:
    """The image as a JPEG data URL, or None if it cannot be read: that must not cost the run."""
    try:
        image = read_image(path, at_least=size)
    except InputError:
        return None
    image.thumbnail((size, size))
    encoded = io.BytesIO()
    # The page gets passed around, so a photo's comment stays behind with its other metadata.
    image.save(encoded, "JPEG", quality=75, comment=b"")
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
