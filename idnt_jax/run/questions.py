"""Several questions about the same items. Each is fitted on its own, as an ordinary run."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import gold_questions
from idnt_jax.readers.annotations import read_questions
from idnt_jax.readers.options import Options
from idnt_jax.readers.ordering import orders_by_question
from idnt_jax.readers.tables.loading import is_path, open_source
from idnt_jax.readers.tables.spreadsheet import write_csv
from idnt_jax.readers.tables.table import Table
from idnt_jax.report import questions as overview
from idnt_jax.run.api import fit, load
from idnt_jax.run.folder import FORMAT_VERSION, REPORT
from idnt_jax.run.question_folders import check_no_single_run, find_questions, folder_names
from idnt_jax.run.result import Result
from idnt_jax.storage.folders import (
    SUMMARY,
    Location,
    as_json,
    check_destination,
    locate,
    whole_files,
    whole_folder,
)
from idnt_jax.training.hosts import is_first_host
from idnt_jax.wording import examples, shown

_PER_QUESTION = ("gold", "decisions")


class Results(Mapping[str, Result]):
    """A `Result` for each question. `skipped` holds the one answer that each other question got."""

    def __init__(self, results: Mapping[str, Result], skipped: Mapping[str, str]) -> None:
        self._results, self.skipped = dict(results), dict(skipped)

    def __getitem__(self, question: str) -> Result:
        return self._results[question]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def labels(self) -> pd.DataFrame:
        """Every question's `Result.labels`, with a column `question`."""
        table = pd.concat([r.labels.assign(question=q) for q, r in self.items()], ignore_index=True)
        return table[["item", "question", *table.columns.drop(["item", "question"])]]

    @property
    def summary(self) -> dict[str, Any]:
        """The main facts of each question, as in summary.json."""
        folders = folder_names(self)
        questions = {
            q: {"folder": folders[q]} | overview.main_facts(r.summary) for q, r in self.items()
        }
        return {"format_version": FORMAT_VERSION, "questions": questions, "skipped": self.skipped}

    def correct(self, source: Any, features: Any = None, **options: Any) -> Results:
        """`Result.correct` for each question of a new batch."""
        crowds = _read(source)
        if unknown := [question for question in crowds if question not in (*self, *self.skipped)]:
            raise InputError(
                f"The model has no question {examples(unknown)}, only {examples(self, 12)}. "
                "If this batch's answers are tags, say so with --tags."
            )
        known = {question: crowd for question, crowd in crowds.items() if question in self}
        unfitted = {question: crowd for question, crowd in crowds.items() if question not in self}
        skipped = _unanimous(unfitted)
        if varied := [question for question in unfitted if question not in skipped]:
            raise InputError(
                f"The model was not fitted for {examples(varied)}, where all answers were alike. "
                "In this batch they differ. Fit a new model, or choose a question with --label."
            )
        if not known:
            raise InputError(f"The batch answers none of the model's questions ({examples(self)}).")
        options["features"] = features
        results = _each(known, options, lambda q, own: self[q].correct(crowds[q], **own), crowds)
        return Results(results, skipped)

    def save(self, folder: Location, overwrite: bool = False) -> None:
        """Write a run for each question, and report.html, summary.json and labels.csv for all."""
        if not is_first_host():
            return
        check_destination(folder, SUMMARY, overwrite)
        check_no_single_run(folder)
        root, summary = locate(folder), self.summary
        # An earlier run's folders are replaced one by one, since each may hold the user's work.
        replacing = (root / SUMMARY).exists()
        with (whole_files if replacing else whole_folder)(folder, SUMMARY) as scratch:
            for question, own in summary["questions"].items():
                self[question].save((root if replacing else scratch) / own["folder"], overwrite)
            _write_overview(scratch, self.labels, summary)

    def __repr__(self) -> str:
        return "\n".join(overview.plain_words(self.summary))


def fit_questions(source: Any, features: Any = None, **options: Any) -> Results:
    """`fit` for each question or tag of a source, which is anything that `read_questions` takes.

    `gold` and `decisions` are a table that says which question each label answers, or a dict by
    question. `ordered` applies to the questions whose classes it suits, and `budget` to each.
    The mapping that comes back has `labels`, `summary`, `correct` and `save`, like a `Result`.

    Example:
        >>> import pandas as pd
        >>> tags = np.array(["small", "small|round", "round"])[crowd.label]
        >>> table = pd.DataFrame({"item": crowd.item, "annotator": crowd.annotator, "label": tags})
        >>> results = idnt.fit_questions(table)
        >>> list(results), results["round"].classes.tolist()
        (['round', 'small'], ['false', 'true'])
    """
    crowds = _read(source)
    # A question that everyone answers alike must not stop the others.
    skipped = _unanimous(crowds)
    skipped = {} if len(skipped) == len(crowds) else skipped
    fitted = {question: crowd for question, crowd in crowds.items() if question not in skipped}
    orders = orders_by_question(fitted, options.pop("ordered", False))
    root, folders = options.pop("checkpoints", None), folder_names(crowds)

    def fit_one(question: str, own: dict[str, Any]) -> Result:
        checkpoints = None if root is None else locate(root) / folders[question]
        return fit(
            fitted[question], features, ordered=orders[question], checkpoints=checkpoints, **own
        )

    return Results(_each(fitted, options, fit_one, crowds), skipped)


def load_questions(folder: Location) -> Results:
    """Open a saved run of several questions.

    Example:
        >>> idnt.fit_questions({"colour": crowd, "shape": crowd}).save("both")
        >>> list(idnt.load_questions("both"))
        ['colour', 'shape']
    """
    if not (folders := find_questions(folder)):
        raise InputError(f"{folder} holds no run of several questions.")
    skipped = json.loads((locate(folder) / SUMMARY).read_text()).get("skipped", {})
    return Results({question: load(own) for question, own in folders.items()}, skipped)


def renew_overview(folder: Location) -> None:
    """Bring the files beside the questions' folders up to date, after one was run again."""
    try:
        results = load_questions(folder)
    except InputError as error:  # The run that was asked for is saved, and stands.
        warnings.warn(f"labels.csv and {REPORT} in {folder} are out of date: {error}", stacklevel=2)
        return
    with whole_files(folder, SUMMARY) as scratch:
        _write_overview(scratch, results.labels, results.summary)


def _write_overview(folder: Path, labels: pd.DataFrame, summary: dict[str, Any]) -> None:
    write_csv(labels, folder / "labels.csv")
    (folder / REPORT).write_text(overview.render(summary), "utf-8", "replace")
    (folder / SUMMARY).write_text(as_json(summary))


def _unanimous(crowds: Mapping[str, Crowd]) -> dict[str, str]:
    """The questions that got one answer only, with that answer."""
    return {
        q: str(c.classes[c.label[0]]) for q, c in crowds.items() if c.label.min() == c.label.max()
    }


def _read(source: Any) -> dict[str, Crowd]:
    """Crowds that were read one by one become each other's `related` here."""
    crowds = read_questions(source)
    related = tuple(crowds) if len(crowds) > 1 else ()
    return {
        q: crowd if crowd.related else replace(crowd, related=related)
        for q, crowd in crowds.items()
    }


def _each(
    wanted: Mapping[str, Crowd],
    options: dict[str, Any],
    solve: Callable[[str, dict[str, Any]], Result],
    crowds: Mapping[str, Crowd],
) -> dict[str, Result]:
    shares = {name: by_question(options.get(name), crowds) for name in _PER_QUESTION}
    results = {}
    for question in wanted:
        with _blamed(question):
            own = {name: share.get(question) for name, share in shares.items()}
            results[question] = solve(question, options | own)
    return results


@contextmanager
def _blamed(question: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (f"Question {shown(question)}: {error}",)
        raise


def by_question(given: Any, crowds: Mapping[str, Crowd]) -> Mapping[str, Any]:
    """For each question, the tables of gold labels or decisions that have something for it."""
    if given is None or len(crowds) == 1:
        return dict.fromkeys(crowds, given)
    if isinstance(given, Mapping) and set(given) <= set(crowds):
        return given
    shares: dict[str, list[Any]] = {}
    folders = {folder: question for question, folder in folder_names(crowds).items()}
    for source in given if isinstance(given, list | tuple) else [given]:
        source = Path(os.fspath(source)) if is_path(source) else source
        for question in _questions_in(source, crowds, folders):
            shares.setdefault(question, []).append(source)
    return shares


def _questions_in(
    source: Any, crowds: Mapping[str, Crowd], folders: dict[str, str]
) -> Sequence[str]:
    table = open_source(source, Options("gold"))
    if not isinstance(table, Table):
        raise InputError(
            "With several questions, give gold labels as a table or a dict by question."
        )
    folder = source.absolute().parent.name if is_path(source) else None
    if folder in folders and not any(
        gold_questions.names_question(table, c) for c in crowds.values()
    ):
        return [folders[folder]]  # Such as a filled audit.csv.
    shares = {
        question: gold_questions.of_question(table, crowd) for question, crowd in crowds.items()
    }
    if all(share is None for share in shares.values()):
        raise InputError(
            f"{table.source} does not say which question its labels answer "
            f"({examples(crowds, 12)}). Add a column 'question', or choose one with --label."
        )
    gold_questions.refuse_unknown_questions(table, crowds.values())
    found = [
        q for q, share in shares.items() if share is not None and gold_questions.has_labels(share)
    ]
    if not found:
        raise InputError(f"{table.source} holds no labels.")
    return found
