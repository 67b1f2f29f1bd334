"""The files of a run's folder."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from idnt_jax.readers.tables.spreadsheet import write_csv
from idnt_jax.report import facts, tables
from idnt_jax.run.export_fields import write_fields
from idnt_jax.run.model_files import write_findings, write_model
from idnt_jax.run.path import Solution
from idnt_jax.storage.folders import SUMMARY, TABLES, as_json

#: Of summary.json, which has its own: it has only ever gained keys.
FORMAT_VERSION = 1
REPORT, HISTORY = "report.html", "history.csv"
#: What `Result.save` and `idnt correct` write.
USUAL_FILES = (*(f"{name}.csv" for name in TABLES), REPORT, SUMMARY)


def summary_of(solution: Solution) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION} | facts.facts(solution.findings) | solution.details


def write_run(
    folder: Path,
    solution: Solution,
    files: Iterable[str] = USUAL_FILES,
    command: Sequence[str] = (),
) -> None:
    """Write model/ and the named files into a scratch folder, which the caller puts in place."""
    findings = solution.findings
    (folder / "model").mkdir()
    write_model(folder / "model", solution.model)
    write_findings(folder / "model", findings, solution.details)
    write_fields(folder / "model", findings.crowd)
    for path in (folder / name for name in files):
        if path.name == REPORT:
            from idnt_jax.report.page import render_page

            path.write_text(render_page(findings, command), "utf-8", "replace")
        elif path.name == SUMMARY:
            path.write_text(as_json(summary_of(solution)))
        elif path.name == HISTORY:
            write_csv(pd.DataFrame(list(findings.history)), path)
        else:
            write_csv(getattr(tables, f"{path.stem}_table")(findings), path)
