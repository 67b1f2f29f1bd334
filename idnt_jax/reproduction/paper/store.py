"""The folder named by --out: finished runs are read from it, and reports written to it."""

import json
import tempfile
import uuid
from pathlib import Path
from typing import Any

import pandas as pd
from etils import epath

from idnt_jax.errors import InputError
from idnt_jax.readers.tables.spreadsheet import write_csv
from idnt_jax.reproduction.paper.plan import Choices, Run
from idnt_jax.storage.locations import Location, locate


class Store:
    def __init__(self, out: Location, choices: Choices) -> None:
        self.root = locate(out)
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{out} is a file. --out takes a folder.")
        subset = f"-{choices.train_items}-items" if choices.train_items else ""
        self.reports = self.root / f"{choices.preset}{subset}"

    def folder(self, run: Run) -> epath.Path:
        return self.root / run.folder

    def finished(self, run: Run) -> bool:
        return (self.folder(run) / "metrics.json").exists()

    def metrics(self, run: Run) -> dict[str, Any]:
        path = self.folder(run) / "metrics.json"
        try:
            return json.loads(path.read_text())  # type: ignore[no-any-return]
        except ValueError:
            raise InputError(f"{path} is damaged. Delete its folder to train it again.") from None

    def history(self, run: Run) -> pd.DataFrame:
        with (self.folder(run) / "history.csv").open("rb") as file:
            try:
                return pd.read_csv(file)
            except pd.errors.EmptyDataError:
                return pd.DataFrame()

    def write(self, name: str, content: bytes | str | pd.DataFrame) -> epath.Path:
        """Replace a report in one step, since another copy of the command may be writing it too."""
        if isinstance(content, pd.DataFrame):
            with tempfile.TemporaryDirectory() as local:
                write_csv(content, Path(local, name))
                content = Path(local, name).read_bytes()
        self.reports.mkdir(parents=True, exist_ok=True)
        scratch = self.reports / f".{name}.{uuid.uuid4().hex}"
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
        scratch.replace(self.reports / name)
        return self.reports / name
