"""Matching items to the files of an image folder, and decoding those files."""

from __future__ import annotations

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from idnt_jax.errors import InputError

MAX_PIXELS = 150_000_000
# Naming the formats keeps Pillow from handing a file to an outside program, as it does for EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM", "JPEG2000")
# HEIC cannot be decoded. It is listed so that such photos are named rather than skipped.
_IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jpe|jfif|png|webp|gif|bmp|tiff?|avif|p[bgp]m|jp2|hei[cf])$", re.IGNORECASE
)
_LITTER = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def find_images(
    folder: str | os.PathLike, items: Sequence[str] | np.ndarray | None = None
) -> tuple[np.ndarray, list[Path]]:
    """The ids and the file of each item; without `items`, every image, named by relative path.

    An id may be a relative path, a file name, either without its extension, or a URL or longer
    path that ends in one of those.
    """
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. --images takes the folder of image files.")
    files = _list_files(folder)
    images = [file for file in files if _IMAGE_SUFFIX.search(file)]
    if not (images if items is None else files):
        raise InputError(f"{folder} holds no images.")
    ids = images if items is None else [str(item) for item in items]
    chosen = images if items is None else _match(ids, files, folder)
    return np.array(ids, dtype=object), [folder / file for file in chosen]


def _list_files(folder: Path) -> list[str]:
    def is_litter(name: str) -> bool:
        return name.startswith(".") or name.lower() in _LITTER

    files, visited = [], set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        target = Path(parent).resolve()
        if target in visited:
            subfolders.clear()
            continue
        visited.add(target)
        subfolders[:] = sorted(name for name in subfolders if not is_litter(name))
        relative = Path(parent).relative_to(folder)
        files += [(relative / name).as_posix() for name in names if not is_litter(name)]
    return sorted(files)


def _endings(path: str) -> list[str]:
    """a/b/c.jpg, b/c.jpg and c.jpg. macOS stores accents decomposed, so compose them."""
    parts = PurePosixPath(unicodedata.normalize("NFC", path)).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _paths_named_by(item: str) -> list[str]:
    """The ways to read an id as a path, the most literal first."""
    literal = item.strip().replace("\\", "/")
    address, _, query = literal.partition("#")[0].partition("?")
    # Label Studio serves local files as ?d=path, and puts eight hex digits before an upload's name.
    path = parse_qs(query).get("d", [unquote(address)])[0]
    paths = [literal, path]
    if "/upload/" in path:
        paths.append(_UPLOAD_PREFIX.sub("", PurePosixPath(path).name))
    return list(dict.fromkeys(paths))


class _FileIndex:
    """Finds the files that share the longest ending with a path."""

    def __init__(self, files: list[str]) -> None:
        self.whole: dict[str, list[str]] = defaultdict(list)
        self.ending: dict[str, list[str]] = defaultdict(list)
        self.any_case: dict[str, list[str]] = defaultdict(list)
        for file in files:
            for spelling in {file, _IMAGE_SUFFIX.sub("", file)}:
                endings = _endings(spelling)
                self.whole[endings[0]].append(file)
                for ending in endings:
                    self.ending[ending].append(file)
                    self.any_case[ending.casefold()].append(file)

    def find(self, item: str) -> tuple[str, list[str]]:
        """The reading of `item` that matched, and the files that it matched."""
        for path in _paths_named_by(item):
            for ending in _endings(path):
                found = self.whole.get(ending) or self.ending.get(ending)
                if found := found or self.any_case.get(ending.casefold()):
                    return path, [file for file in found if _IMAGE_SUFFIX.search(file)] or found
        return item, []


def _match(ids: list[str], files: list[str], folder: Path) -> list[str]:
    index = _FileIndex(files)
    matches = [(item, *index.find(item)) for item in ids]
    if unmatched := [item for item, _, found in matches if not found]:
        raise InputError(
            f"{folder} has no image for {len(unmatched):,} of {len(ids):,} items, such as "
            f"{_examples(unmatched)}. Its files have names such as {_examples(files)}. An item's "
            "id must be a file's path, its name with or without the extension, or a URL of it."
        )
    if ambiguous := [(item, found) for item, _, found in matches if len(found) > 1]:
        item, found = ambiguous[0]
        raise InputError(
            f"{len(ambiguous):,} of {len(ids):,} items match several files in {folder}: {item!r} "
            f"could be {_examples(found)}. Give --images a folder that holds only one of them."
        )
    # Otherwise cats/1.jpg would silently stand in for a missing dogs/1.jpg.
    claimed: dict[str, tuple[str, str]] = {}
    for item, path, (file,) in matches:
        first_item, first_path = claimed.setdefault(file, (item, path))
        if first_path != path:
            raise InputError(
                f"The items {first_item!r} and {item!r} both match {folder / file}. "
                "Each needs its own file, in subfolders named as in the ids if the names are equal."
            )
    return [found[0] for _, _, found in matches]


def _examples(names: list[str]) -> str:
    return ", ".join(repr(name[:120]) for name in names[:3])


@contextmanager
def _open_image(path: str | os.PathLike) -> Iterator[Image.Image]:
    """Open an image. Any failure, also in the caller's decoding, names the file."""
    too_large = f"{path} has over {MAX_PIXELS:,} pixels, the limit. Save a smaller copy."
    Image.init()
    try:
        with warnings.catch_warnings():
            # Pillow warns of its own lower size limit and of odd metadata, which are harmless here.
            warnings.simplefilter("ignore")
            with Image.open(path, formats=[f for f in _FORMATS if f in Image.OPEN]) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                yield image
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except UnidentifiedImageError:
        raise InputError(
            f"{path} is not an image in a readable format ({', '.join(_FORMATS)}). "
            "Convert or replace it."
        ) from None
    except Exception as error:  # Decoders raise OSError, SyntaxError, struct.error and more.
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read as an image: {cause}.") from error


def check_image(path: str | os.PathLike) -> None:
    """Refuse a file whose header is not that of an image within the limit, without decoding it."""
    with _open_image(path):
        pass


def read_image(path: str | os.PathLike, at_least: int | None = None) -> Image.Image:
    """The image as a viewer shows it: upright, RGB, and on white where it is transparent.

    With `at_least`, a large JPEG is decoded at a reduced scale that keeps both sides that long.
    """
    with _open_image(path) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        return as_rgb(ImageOps.exif_transpose(image))


def as_rgb(image: Image.Image) -> Image.Image:
    """Any of Pillow's modes as 8-bit RGB."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow's own conversion clips at 255, which turns most 16-bit images white.
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = 65_535 if image.mode != "F" else 255 if values.max() > 1 else 1
        values = values.clip(0) * (255 / max(white, float(values.max())))
        image = Image.fromarray(values.round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
