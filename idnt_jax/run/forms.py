"""A run's tables for the next round of work. People fill these in, and none is ever lost."""

from __future__ import annotations

import io
import re
import warnings
from itertools import count
from pathlib import Path

import pandas as pd
from etils import epath

from idnt_jax.findings.findings import Findings
from idnt_jax.readers.tables.spreadsheet import write_csv
from idnt_jax.report import tables

#: Each table's columns as they are written. A file with any others, or with a label, is the user's.
BLANK = {
    "audit": (["item", "label"], ["item", "label", "text"]),
    "classes": (["class", "count", "expected_precision", "expected_recall"],),
    "orders": (["item", "annotator", "accuracy_gain"],),
    "forecast": (["budget", "expected_accuracy", "expected_gain"],),
}
_NAME = re.compile(rf"({'|'.join(BLANK)})(-\d+)?\.csv")


def write_forms(folder: Path, findings: Findings, earlier: epath.Path) -> set[str]:
    """Write them beside any that the user has changed in the `earlier` folder.

    Returns the names of those in it that are unchanged, and so go with the run that they are from.
    """
    names = [entry.name for entry in earlier.iterdir()] if earlier.exists() else []
    obsolete = {name for name in names if _is_blank(earlier / name)}
    for kind in ("audit", "classes") if findings.budget is None else BLANK:
        choices = (f"{kind}-{number}.csv" if number > 1 else f"{kind}.csv" for number in count(1))
        name = next(name for name in choices if name in obsolete or not (earlier / name).exists())
        write_csv(getattr(tables, f"{kind}_table")(findings), folder / name)
        if name != f"{kind}.csv":
            message = f"{earlier / kind}.csv holds your work, and is kept. The new one is {name}."
            warnings.warn(message, stacklevel=3)
    return obsolete


def _is_blank(path: epath.Path) -> bool:
    if not (match := _NAME.fullmatch(path.name)):
        return False
    try:
        # Read without a header, so that a cell beyond the last column is an error.
        cells = pd.read_csv(io.BytesIO(path.read_bytes()), header=None, dtype=str, na_filter=False)
    except (OSError, ValueError):
        return False
    columns = cells.iloc[0].tolist()
    filled = "label" in columns and (cells.iloc[1:, columns.index("label")] != "").any()
    return columns in BLANK[match[1]] and not filled
