"""A nest of dicts, lists and arrays as a JSON file and an .npz file. No pickle is involved."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from idnt_jax.errors import InputError

FORMAT_VERSION = 1


def write_archive(folder: Path, name: str, tree: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def outline(node: Any, path: str) -> Any:
        if isinstance(node, dict):
            return {key: outline(value, f"{path}/{key}") for key, value in node.items()}
        if isinstance(node, np.ndarray) and node.dtype.kind in "biuf":
            arrays[path.lstrip("/")] = node
            return {"$array": path.lstrip("/")}
        if isinstance(node, list | tuple):
            return [outline(value, f"{path}/{i}") for i, value in enumerate(node)]
        return node.tolist() if isinstance(node, np.ndarray | np.generic) else node

    content = {"format_version": FORMAT_VERSION} | outline(tree, "")
    (folder / f"{name}.json").write_text(json.dumps(content, allow_nan=False, default=str))
    np.savez(folder / f"{name}.npz", **arrays)


def read_archive(folder: epath.Path, name: str) -> dict[str, Any]:
    path = folder / f"{name}.json"
    try:
        text = path.read_text()
        version = json.loads(text)["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this idnt-jax reads up to "
                f"{FORMAT_VERSION}. Upgrade idnt-jax to open it."
            )
        path = folder / f"{name}.npz"
        with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as arrays:
            return json.loads(  # type: ignore[no-any-return]
                text, object_hook=lambda node: arrays[node["$array"]] if "$array" in node else node
            )
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} is missing, so this saved run is incomplete.") from None
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{path} is damaged ({error}).") from None
