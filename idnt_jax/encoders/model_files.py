"""A pretrained model's files, in a folder or from huggingface.co."""

from __future__ import annotations

import hashlib
import importlib
import json
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from idnt_jax.errors import InputError

CONFIG, WEIGHTS = "config.json", "model.safetensors"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_SECONDS_TO_ANSWER = 8


def import_extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"Encoding texts and images needs the package {module}. "
            "Install the project with its extra: pip install 'idnt-jax[encoders]'"
        ) from error


class ModelFiles:
    """Hub files are fetched when first needed. Once they are, nothing touches the network."""

    def __init__(self, source: str, revision: str | None = None) -> None:
        folder = Path(source).expanduser()
        self.folder = folder.resolve() if folder.is_dir() else None
        self.source = str(self.folder or source)
        #: The hub commit that every file comes from. None for a folder.
        self.revision: str | None = None
        if self.folder is None:
            if not _HUB_NAME.fullmatch(source):
                raise InputError(
                    f"The encoder {source} is neither a folder nor a huggingface.co name "
                    "(owner/model)."
                )
            # The hub's cache keeps each commit's files in a folder of its name.
            self.revision = revision or self.require(CONFIG).parent.name

    def find(self, name: str) -> Path | None:
        """The local path of one of the model's files, or None if it has no such file."""
        if self.folder:
            return self.folder / name if (self.folder / name).is_file() else None
        hub = import_extra("huggingface_hub")
        cached = hub.try_to_load_from_cache(self.source, name, revision=self.revision)
        if cached is not None:  # A path, or the cache's note that there is no such file.
            return Path(cached) if isinstance(cached, str) else None
        return self._download(name)

    def require(self, name: str) -> Path:
        path = self.find(name)
        if path is None:
            raise InputError(f"The encoder {self.source} has no {name}.")
        return path

    def read_json(self, name: str) -> dict[str, Any]:
        path = self.require(name)
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is not a JSON object. Fetch it again.") from error

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read_json(CONFIG)

    def read_weights(self, prefix: str) -> dict[str, np.ndarray]:
        """The tensors as float32, without the `prefix` that a model with a task head gives them."""
        safetensors, path = import_extra("safetensors"), self.require(WEIGHTS)
        try:
            with safetensors.safe_open(path, "np") as file:
                names = file.keys()
                tensors = {_usual(name, prefix): file.get_tensor(name) for name in names}
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged ({error}). Fetch it again.") from error
        return {name: tensor.astype(np.float32, copy=False) for name, tensor in tensors.items()}

    def fingerprint(self, names: Sequence[str]) -> str:
        """One SHA-256 sum of the files `names`."""
        total = hashlib.sha256()
        for name in names:
            with self.require(name).open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()

    def _download(self, name: str) -> Path | None:
        hub = import_extra("huggingface_hub")
        try:
            # One plain request fails quickly when offline, where a download keeps retrying.
            url = hub.hf_hub_url(self.source, CONFIG, revision=self.revision)
            hub.get_hf_file_metadata(url, timeout=_SECONDS_TO_ANSWER)
        except Exception as error:  # The hub's errors vary with its version and its HTTP client.
            raise self._fetch_error(error) from error
        try:
            return Path(hub.hf_hub_download(self.source, name, revision=self.revision))
        except Exception as error:
            if _status(error) == 404:
                return None
            raise self._fetch_error(error) from error

    def _fetch_error(self, error: Exception) -> InputError:
        status = _status(error)
        if status in (401, 403, 404):
            return InputError(
                f"The encoder {self.source} is not a folder, and huggingface.co does not offer "
                f"it (HTTP {status}). Check the name, or set HF_TOKEN if the model is private."
            )
        return InputError(
            f"{self.source} could not be fetched from huggingface.co ({type(error).__name__}). "
            f"Where there is a connection, run `hf download {self.source} --local-dir DIR`, "
            "and give that folder as the encoder."
        )


def _usual(name: str, prefix: str) -> str:
    """BERT's own checkpoints keep TensorFlow's names for a norm's weight and bias."""
    name = name.removeprefix(prefix)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def _status(error: BaseException) -> int | None:
    """The hub's client wraps a refusal that lacks the hub's own headers, as a mirror's does."""
    status: int | None = getattr(getattr(error, "response", None), "status_code", None)
    return status or (_status(error.__cause__) if error.__cause__ else None)
