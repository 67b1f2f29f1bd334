"""Several questions about the same items. Each is fitted on its own, as an ordinary run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_questions
from idnt_jax.readers.items import gold_questions
from idnt_jax.readers.options import Options
from idnt_jax.readers.ordering import orders_by_question
from idnt_jax.readers.tables.loading import is_path, open_source
from idnt_jax.readers.tables.table import Table
from idnt_jax.report import questions as overview
from idnt_jax.run.api import fit, load
from idnt_jax.run.folder import labels_of_all, save_several, summary_of_all
from idnt_jax.run.question_folders import (
    find_questions,
    folder_names,
    holds_model,
    question_of,
    skipped_in,
)
from idnt_jax.run.result import Result
from idnt_jax.run.solution import Solution
from idnt_jax.storage.locations import Location, locate
from idnt_jax.training.hosts import is_first_host
from idnt_jax.wording import examples, shown

_PER_QUESTION = ("gold", "decisions")


class Results(Mapping[str, Result]):
    """A `Result` for each question. `skipped` holds the one answer that each other question got."""

    def __init__(
        self,
        results: Mapping[str, Result],
        skipped: Mapping[str, str],
        resting: Mapping[str, Result] | None = None,
        folders: Mapping[str, str] | None = None,
    ) -> None:
        self._results, self.skipped = dict(results), dict(skipped)
        #: The questions that earlier batches asked, and this one did not.
        self._resting = dict(resting or {})
        self._folders = folder_names((*results, *self._resting), folders)

    def __getitem__(self, question: str) -> Result:
        return self._results[question]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def labels(self) -> pd.DataFrame:
        """Every question's `Result.labels`, with a column `question`."""
        return labels_of_all(_solutions(self))

    @property
    def summary(self) -> dict[str, Any]:
        """The main facts of each question, as in summary.json."""
        return summary_of_all(_solutions(self), self.skipped, self._folders)

    def correct(self, source: Any, features: Any = None, **options: Any) -> Results:
        """`Result.correct` for each question of a new batch. The others wait for a later one."""
        crowds, models = _read(source), self._results | self._resting
        known = {question: crowd for question, crowd in crowds.items() if question in models}
        unfitted = {question: crowd for question, crowd in crowds.items() if question not in known}
        skipped = _unanimous(unfitted)
        varied = [question for question in unfitted if question not in skipped]
        if unknown := [question for question in varied if question not in self.skipped]:
            raise InputError(
                f"The model has no question {examples(unknown)}, only {examples(models, 12)}. "
                "If this batch's answers are tags, say so with --tags."
            )
        if varied:
            raise InputError(
                f"The model was not fitted for {examples(varied)}, where all answers were alike. "
                "In this batch they differ. Fit a new model, or choose a question with --label."
            )
        if not known:
            raise InputError(f"The batch answers none of the model's questions ({examples(self)}).")
        options["features"] = features
        results = _each(known, options, lambda q, own: models[q].correct(crowds[q], **own), crowds)
        resting = {question: own for question, own in models.items() if question not in results}
        if options.get("fresh"):
            resting = {q: Result._of(own._solution.afresh()) for q, own in resting.items()}
        return Results(results, skipped, resting, self._folders)

    def save(self, folder: Location, overwrite: bool = False, fresh: bool = False) -> None:
        """Write a run for each question, and report.html, summary.json and labels.csv for all."""
        if is_first_host():
            asked, resting = _solutions(self), _solutions(self._resting)
            save_several(folder, asked, resting, self.skipped, self._folders, overwrite, fresh)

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
    orders = orders_by_question(fitted, options.pop("ordered", None))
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
    everyone = find_questions(folder, resting=True) or {}
    resting = {q: load(own) for q, own in everyone.items() if q not in folders and holds_model(own)}
    names = {question: own.name for question, own in everyone.items()}
    results = {question: load(own) for question, own in folders.items()}
    return Results(results, skipped_in(folder), resting, names)


def _solutions(results: Mapping[str, Result]) -> dict[str, Solution]:
    return {question: result._solution for question, result in results.items()}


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
    for source in given if isinstance(given, list | tuple) else [given]:
        source = Path(os.fspath(source)) if is_path(source) else source
        for question in _questions_in(source, crowds):
            shares.setdefault(question, []).append(source)
    return shares


def _owner(folder: Path, crowds: Mapping[str, Crowd]) -> str | None:
    """The question whose folder this is, or else the only one that it could be named after."""
    named = [question for question in crowds if folder_names([question])[question] == folder.name]
    return question_of(folder) or (named[0] if len(named) == 1 else None)


def _questions_in(source: Any, crowds: Mapping[str, Crowd]) -> Sequence[str]:
    table = open_source(source, Options("gold"))
    if not isinstance(table, Table):
        raise InputError(
            "With several questions, give gold labels as a table or a dict by question."
        )
    owner = _owner(source.absolute().parent, crowds) if is_path(source) else None
    if owner and not any(gold_questions.names_question(table, c) for c in crowds.values()):
        if owner not in crowds:
            raise InputError(
                f"{table.source} is in the folder of the question {shown(owner)}, which these "
                "annotations do not answer."
            )
        return [owner]  # Such as a filled audit.csv.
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
