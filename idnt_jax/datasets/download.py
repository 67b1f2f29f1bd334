"""Downloading a publisher's file: checked, atomic, and quick to give up when offline."""

from __future__ import annotations

import os
import queue
import tempfile
import threading
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from etils import epath

from idnt_jax.errors import InputError

if TYPE_CHECKING:
    import requests

MIRROR_VARIABLE = "IDNT_DATA_MIRROR"
NO_DOWNLOAD_VARIABLE = "IDNT_NO_DOWNLOAD"
SECONDS_TO_ANSWER = 8.0
SECONDS_OF_SILENCE = 30.0


@dataclass(frozen=True)
class RemoteFile:
    """A publisher's file. `sha256` is None where no checksum is known."""

    url: str
    sha256: str | None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def download(files: list[RemoteFile], folder: epath.Path) -> None:
    """Put `files` in `folder`, or say which of them the user has to put there."""
    for done, file in enumerate(files):
        if os.environ.get(NO_DOWNLOAD_VARIABLE, "").lower() not in ("", "0", "false"):
            raise _manual_steps(files, folder, f"{NO_DOWNLOAD_VARIABLE} forbids downloads")
        mirror = os.environ.get(MIRROR_VARIABLE)
        url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
        try:
            _retrieve(url, file, folder)
        except OSError as error:
            raise _manual_steps(files[done:], folder, f"{url} failed: {_cause(error)}") from error
        except ValueError as error:
            reason = f"what {url} sent does not have the published SHA-256 sum, and was discarded"
            raise _manual_steps(files[done:], folder, reason) from error


def _manual_steps(files: list[RemoteFile], folder: epath.Path, reason: str) -> InputError:
    steps = "".join(f"\n  {file.url}\n    as {folder / file.name}" for file in files)
    return InputError(
        f"{files[0].name} is not in {folder}, and {reason}.\nSave{steps}\n"
        "or name a folder that has the data with --data-dir or IDNT_DATA_DIR."
    )


def _cause(error: OSError) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"HTTP {error.response.status_code}"
    if isinstance(error, requests.Timeout | TimeoutError):
        return "no answer"
    if isinstance(error, requests.exceptions.SSLError):
        return "the secure connection could not be verified"
    if isinstance(error, requests.ConnectionError):
        return "no connection"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the transfer broke off"
    return str(error)


def _retrieve(url: str, file: RemoteFile, folder: epath.Path) -> None:
    import pooch

    folder.mkdir(parents=True, exist_ok=True)
    # The file gets its name only when it is whole, also on a bucket, which pooch cannot write to.
    partial = folder / f"{file.name}.{uuid.uuid4().hex}.partial"
    is_bucket = "://" in str(folder)
    with tempfile.TemporaryDirectory(dir=None if is_bucket else folder) as staging:
        # Its log would name the staging folder, and ask the user to pin LabelMe's checksum.
        log, level = pooch.get_logger(), pooch.get_logger().level
        log.setLevel("WARNING")
        try:
            checked = pooch.retrieve(url, file.sha256, file.name, staging, downloader=_stream)
        finally:
            log.setLevel(level)
        if is_bucket:
            epath.Path(checked).copy(partial)
            partial.replace(folder / file.name)
        else:
            # Temporary files are private; a data folder is often shared.
            Path(checked).chmod(Path(folder).stat().st_mode & 0o666)
            Path(checked).replace(folder / file.name)


def _stream(url: str, output_file: str, _pooch: object) -> None:
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.DownloadColumn())
    with (
        _open_url(url) as response,
        Path(output_file).open("wb") as output,
        progress.Progress(*columns, console=Console(stderr=True)) as bar,
    ):
        size = int(response.headers.get("Content-Length", 0)) or None
        task = bar.add_task(url.rpartition("/")[2], total=size)
        for block in response.iter_content(1 << 16):
            bar.advance(task, output.write(block))


def _open_url(url: str) -> requests.Response:
    """Start a request under one deadline.

    The timeout of `requests` omits the name look-up and restarts for each of a host's addresses,
    which adds up to minutes behind a firewall that drops packets.
    """
    import requests

    outcomes: queue.Queue[requests.Response | Exception] = queue.Queue()

    def request() -> None:
        try:
            response = requests.get(url, stream=True, timeout=SECONDS_OF_SILENCE)
            response.raise_for_status()
            outcomes.put(response)
        except Exception as error:
            outcomes.put(error)

    threading.Thread(target=request, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=SECONDS_TO_ANSWER)
    except queue.Empty:
        raise TimeoutError from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
