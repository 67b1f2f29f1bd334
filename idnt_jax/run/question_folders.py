"""A run of several questions: a folder for each, and a summary that says whose each is.

A question is *resting* if the latest annotations did not ask it. It keeps its folder and its model.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from itertools import count

from etils import epath

from idnt_jax.errors import InputError
from idnt_jax.storage.folders import SUMMARY, check_destination, made_whole
from idnt_jax.storage.locations import Location, locate
from idnt_jax.wording import shown

#: A run's own folder, and what Windows does not allow.
_TAKEN = ("model", "con", "prn", "aux", "nul")


def folder_names(
    questions: Iterable[str], wished: Mapping[str, str] | None = None, taken: Iterable[str] = ()
) -> dict[str, str]:
    """Names that every file system takes and tells apart: the `wished` ones, where still free."""
    questions, wished = list(questions), wished or {}
    folders, used = {}, {name.casefold() for name in (*_TAKEN, *taken)}
    for question in sorted(questions, key=lambda question: question not in wished):
        stem = wished.get(question) or re.sub(r"\W+", "-", question)[:60].strip("-") or "question"
        choices = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        folders[question] = next(name for name in choices if name.casefold() not in used)
        used.add(folders[question].casefold())
    return {question: folders[question] for question in questions}


def holds_model(folder: Location) -> bool:
    return (made_whole(folder) / "model" / "model.json").exists()


def find_questions(run: Location, resting: bool = False) -> dict[str, epath.Path] | None:
    """Each question's folder, or None if this is no run of several questions."""
    root = locate(run)
    if holds_model(run) or not (root / SUMMARY).exists():
        return None
    try:
        summary = json.loads((root / SUMMARY).read_text())
        names = {question: own["folder"] for question, own in summary.get("questions", {}).items()}
        names |= summary.get("resting", {}) if resting else {}
        return {question: root / epath.Path(name).name for question, name in names.items()} or None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{root / SUMMARY} is damaged ({error}).") from None


def folders_in(run: Location, wished: Mapping[str, str]) -> dict[str, str]:
    """A question keeps the folder that it has in `run`. A new one gets its wish, if free."""
    root = locate(run)
    held = {question: own.name for question, own in (find_questions(run, True) or {}).items()}
    taken = [*held.values(), *(entry.name for entry in (root.iterdir() if root.exists() else ()))]
    return held | folder_names((q for q in wished if q not in held), wished, taken)


def skipped_in(run: Location) -> dict[str, str]:
    return dict(json.loads((locate(run) / SUMMARY).read_text()).get("skipped", {}))


def question_of(folder: Location) -> str | None:
    """The question whose folder this is, if it is one of those in a run of several."""
    own = locate(folder)
    try:
        folders = find_questions(own.parent, resting=True) or {}
    except (InputError, OSError):  # The summary.json beside a run need not be ours.
        return None
    return next((question for question, path in folders.items() if path == own), None)


def root_of(folder: Location) -> Location:
    """The folder that is written whole when this one is."""
    return folder if question_of(folder) is None else locate(folder).parent


def run_of(run: Location, question: str | None) -> epath.Path | None:
    """The model/ folder that a run has for this question, if it has one."""
    folders = find_questions(run, resting=True)
    folder = folders.get(question or "") if folders else locate(run)
    return folder / "model" if folder and holds_model(folder) else None


def check_free(folder: Location, overwrite: bool) -> None:
    """A question's folder is in use as long as its run is, even while it rests."""
    check_destination(root_of(folder), SUMMARY, overwrite)


def check_kind(folder: Location, question: str | None, several: bool) -> None:
    """Refuse a run of another shape, whose files would be left to pass for the new one's."""
    if several and (holds_model(folder) or question_of(folder) is not None):
        raise InputError(
            f"{folder} holds a run of one question, not of several. Choose another folder."
        )
    if not several and find_questions(folder):
        raise InputError(f"{folder} holds a run of several questions. Choose another folder.")
    check_owner(folder, folder, question)


def check_owner(name: Location, folder: Location, question: str | None) -> None:
    """What lies in one question's folder is no use to another."""
    if question is not None and (owner := question_of(folder)) not in (None, question):
        raise InputError(
            f"{name} is in the folder of the question {shown(owner)}, "
            f"but the annotations that were read answer {shown(question)}."
        )
