"""Save a run, of one question or of several: all of it in one step, and losing nobody's work."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from etils import epath

from idnt_jax.errors import InputError
from idnt_jax.report import facts, tables
from idnt_jax.report import questions as overview
from idnt_jax.run.model_files import find_model
from idnt_jax.run.own_files import FORMS, READING, REPORT, RESULTS, write_tables
from idnt_jax.run.question_folders import (
    check_free,
    check_kind,
    find_questions,
    folders_in,
    holds_model,
    question_of,
    root_of,
    skipped_in,
)
from idnt_jax.run.settled.files import read_ledger
from idnt_jax.run.settled.handing_on import keeping
from idnt_jax.run.solution import Solution, read_solution, write_solution
from idnt_jax.storage.folders import SUMMARY, as_json, sole_writer, whole_folder
from idnt_jax.storage.locations import Location, locate

#: Of summary.json, which has its own: it has only ever gained keys.
FORMAT_VERSION = 1


def summary_of(solution: Solution) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION} | facts.facts(solution.findings) | solution.details


def summary_of_all(
    asked: Mapping[str, Solution], skipped: Mapping[str, str], folders: Mapping[str, str]
) -> dict[str, Any]:
    """`folders` also has the resting questions."""
    questions = {
        question: {"folder": folders[question]} | overview.main_facts(summary_of(solution))
        for question, solution in asked.items()
    }
    resting = {question: name for question, name in folders.items() if question not in asked}
    parts = {"questions": questions, "skipped": dict(skipped), "resting": resting}
    return {"format_version": FORMAT_VERSION} | parts


def labels_of_all(asked: Mapping[str, Solution]) -> pd.DataFrame:
    parts = [tables.labels_table(own.findings).assign(question=q) for q, own in asked.items()]
    table = pd.concat(parts, ignore_index=True)
    return table[["item", "question", *table.columns.drop(["item", "question"])]]


def save_one(folder: Location, solution: Solution, overwrite: bool, fresh: bool) -> None:
    """In the folder of one of several questions, this renews their overview too."""
    with _replacing(folder, overwrite) as draft:
        check_kind(folder, solution.findings.crowd.question, several=False)
        if (question := question_of(folder)) is None:
            draft.add("", solution, fresh)
            return
        solution = draft.add(locate(folder).name, solution, fresh)
        try:
            asked = {
                other: solution if other == question else read_solution(find_model(path))
                for other, path in (find_questions(draft.root) or {}).items()
            }
        except InputError as error:  # The run that was asked for is saved all the same.
            message = f"labels.csv and {REPORT} in {draft.root} are out of date: {error}"
            warnings.warn(message, stacklevel=2)
            return
        folders = folders_in(draft.root, {})
        draft.add_overview(asked | {question: solution}, skipped_in(draft.root), folders)


def save_several(
    folder: Location,
    asked: Mapping[str, Solution],
    resting: Mapping[str, Solution],
    skipped: Mapping[str, str],
    wished: Mapping[str, str],
    overwrite: bool,
    fresh: bool,
) -> None:
    """`wished` names a folder for each question, asked or resting."""
    with _replacing(folder, overwrite) as draft:
        check_kind(folder, None, several=True)
        root, folders = draft.root, folders_in(draft.root, wished)
        for question, name in folders.items():
            if question not in asked and question in resting:
                draft.add(name, resting[question], fresh, is_resting=True)
            elif question not in asked and holds_model(root / name):
                own = read_solution(root / name / "model")
                draft.add(name, own.afresh() if fresh else own, fresh, True)
        saved = {q: draft.add(folders[q], solution, fresh) for q, solution in asked.items()}
        draft.add_overview(saved, skipped, folders)
        _write_reading(draft.scratch, next(iter(saved.values())))


def _write_reading(folder: Path, solution: Solution) -> None:
    if reading := solution.findings.crowd.reading:
        (folder / READING).write_text(reading, "utf-8", "backslashreplace")


@contextmanager
def _replacing(folder: Location, overwrite: bool) -> Iterator[_Draft]:
    with sole_writer(root_of(folder)) as root:
        check_free(folder, overwrite)
        with whole_folder(root, SUMMARY, obsolete := set[str]()) as scratch:
            yield _Draft(root, scratch, obsolete)


class _Draft:
    """The run that will replace the one in `root`."""

    def __init__(self, root: epath.Path, scratch: Path, obsolete: set[str]) -> None:
        self.root, self.scratch, self._obsolete = root, scratch, obsolete

    def add(self, name: str, solution: Solution, fresh: bool, is_resting: bool = False) -> Solution:
        """Write one question into the folder `name`. Returns it as it was written."""
        folder, earlier, findings = self.scratch / name, self.root / name, solution.findings
        if not fresh and holds_model(earlier):
            held = read_ledger(earlier / "model")
            ledger, findings = keeping(held, solution.ledger, findings, earlier)
            solution = replace(solution, ledger=ledger, findings=findings)
        write_solution(folder / "model", solution)
        _write_reading(folder, solution)
        kinds = [] if is_resting else [k for k in (*RESULTS, *FORMS) if tables.has(findings, k)]
        if not is_resting:
            from idnt_jax.report.page import render_page

            page = render_page(findings, solution.command, bool(name), solution.model.record)
            (folder / REPORT).write_text(page, "utf-8", "replace")
            (folder / SUMMARY).write_text(as_json(summary_of(solution)))
        own = {kind: getattr(tables, f"{kind}_table")(findings) for kind in kinds}
        replaced = write_tables(folder, own, earlier, findings.crowd.sources)
        self._obsolete |= {Path(name, file).as_posix() for file in replaced}
        return solution

    def add_overview(
        self, asked: Mapping[str, Solution], skipped: Mapping[str, str], folders: Mapping[str, str]
    ) -> None:
        summary = summary_of_all(
            asked, {q: a for q, a in skipped.items() if q not in asked}, folders
        )
        (self.scratch / REPORT).write_text(overview.render(summary), "utf-8", "replace")
        (self.scratch / SUMMARY).write_text(as_json(summary))
        write_tables(self.scratch, {"labels": labels_of_all(asked)}, self.root, ())
