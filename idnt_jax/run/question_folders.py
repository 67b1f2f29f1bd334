"""A run of several questions: a folder for each, and a summary that lists them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from itertools import count

from etils import epath

from idnt_jax.errors import InputError
from idnt_jax.storage.folders import SUMMARY, Location, locate

#: A run's own folder, and what Windows does not allow.
_TAKEN = ("model", "con", "prn", "aux", "nul")


def folder_names(questions: Iterable[str]) -> dict[str, str]:
    """Names that every file system takes, and tells apart."""
    folders, taken = {}, set(_TAKEN)
    for question in questions:
        stem = re.sub(r"\W+", "-", question)[:60].strip("-") or "question"
        choices = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        folders[question] = next(name for name in choices if name.casefold() not in taken)
        taken.add(folders[question].casefold())
    return folders


def find_questions(run: Location) -> dict[str, epath.Path] | None:
    """Each question's folder, or None if this is no run of several questions."""
    root = locate(run)
    if not (root / SUMMARY).exists() or (root / "model" / "model.json").exists():
        return None
    try:
        listed = json.loads((root / SUMMARY).read_text()).get("questions")
        return listed and {
            name: root / epath.Path(own["folder"]).name for name, own in listed.items()
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{root / SUMMARY} is damaged ({error}).") from None


def question_of(folder: Location) -> str | None:
    """The question whose run this is, if it is one of the folders of a run of several."""
    own = locate(folder)
    if not (own / "model" / "model.json").exists():
        return None
    try:
        folders = find_questions(own.parent) or {}
    except InputError:  # The summary.json beside a run need not be ours.
        return None
    return next((question for question, path in folders.items() if path == own), None)


def check_no_single_run(folder: Location) -> None:
    """Its files would be left beside the questions' folders, and pass for theirs."""
    if (locate(folder) / "model" / "model.json").exists():
        raise InputError(
            f"{folder} holds a run of one question, not of several. Choose another folder."
        )
