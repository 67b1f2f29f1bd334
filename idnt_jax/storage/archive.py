"""A tree as a JSON file and an .npz file, with a checksum over every byte. Nothing is pickled."""

import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from idnt_jax.errors import InputError
from idnt_jax.storage.outline import put_together, take_apart

FORMAT_VERSION = 3
#: Stands in the place of a JSON file's own checksum while that is computed.
BLANK = b"--------"


def write_archive(folder: Path, name: str, tree: dict[str, Any], owner: str | None = None) -> None:
    """`owner` names an archive that is in the folder already. This one opens only beside it."""
    outline, arrays = take_apart(tree, plain_scalars=True)
    np.savez(folder / f"{name}.npz", allow_pickle=False, **arrays)
    content = {
        "format_version": FORMAT_VERSION,
        "checksum": BLANK.decode(),
        "arrays_checksum": _checksum((folder / f"{name}.npz").read_bytes()),
        "owner_checksum": owner and _read_json(epath.Path(folder, f"{owner}.json"))["checksum"],
        "tree": outline,
    }
    text = json.dumps(content, allow_nan=False, default=str).encode()
    (folder / f"{name}.json").write_bytes(text.replace(BLANK, _checksum(text).encode(), 1))


def read_archive(folder: epath.Path, name: str, owner: str | None = None) -> dict[str, Any]:
    """The tree, with the version that it was saved in under "format_version"."""
    content, path = _read_json(folder / f"{name}.json"), folder / f"{name}.npz"
    version = content["format_version"]
    if owner and content.get("owner_checksum") != _read_json(folder / f"{owner}.json")["checksum"]:
        raise InputError(f"{folder / name}.json and {owner}.json come from different runs.")
    with _blamed(path):
        data = path.read_bytes()
        if version > 1 and _checksum(data) != content["arrays_checksum"]:
            raise ValueError(f"it has changed, or is from another run than {name}.json")
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            tree = put_together(content["tree"], arrays, tagged=version > 1)
    return tree | {"format_version": version}  # type: ignore[no-any-return]


def format_version(folder: epath.Path, name: str) -> int:
    return int(_read_json(folder / f"{name}.json")["format_version"])


def _read_json(path: epath.Path) -> dict[str, Any]:
    with _blamed(path):
        text = path.read_bytes()
        content = json.loads(text)
        if (version := content["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this idnt-jax reads up to "
                f"{FORMAT_VERSION}. Upgrade idnt-jax to open it."
            )
        # Version 1 is the bare tree, so a later file cannot pass for it by its number alone.
        if version == 1 and "tree" not in content:
            return {"format_version": 1, "checksum": None, "tree": content}
        claimed = content.get("checksum", "")
        if _checksum(text.replace(claimed.encode(), BLANK, 1)) != claimed:
            raise ValueError("its checksum is wrong or missing")
        return content  # type: ignore[no-any-return]


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


@contextmanager
def _blamed(path: epath.Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except FileNotFoundError:
        raise InputError(f"{path} is missing, so this saved run is incomplete.") from None
    except Exception as error:  # damage surfaces as any error of json, zipfile or NumPy
        raise InputError(f"{path} is damaged ({error}).") from None
