"""Answers that hold several tags. Each tag becomes a question, answered true or false."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.readers import labels, limits
from idnt_jax.readers.options import Options
from idnt_jax.wording import examples, shown

CLASSES = ("false", "true")
#: The value of --tags that says that each tag has a row of its own.
ROWS = "rows"
#: The value of --tags that says that a list holds tags, however rarely it has several.
LISTS = "lists"
JOINERS = "|;#\n,"
SPELLED_OUT = {"space": " ", "comma": ",", "semicolon": ";", "newline": "\n"}


@dataclass(frozen=True, eq=False)
class Tags:
    names: list[str]
    #: [spellings of an answer, tags]
    chosen: np.ndarray
    #: The spellings that the user declared to mean no answer.
    missing: np.ndarray
    notes: list[str]


def read_tags(
    spellings: Sequence[str],
    counts: np.ndarray,
    where: Callable[[int], str],
    options: Options,
) -> Tags | None:
    """None if no answer has a tag. `where` gives the first row that has a spelling."""
    no_answer = set(map(labels.label_key, options.missing or ())) - {""}
    missing = np.array([bool(no_answer) and labels.label_key(s) in no_answer for s in spellings])
    lists = [
        [] if missing[n] else labels.listed(text, partial(where, n))
        for n, text in enumerate(spellings)
    ]
    if options.tags not in (ROWS, LISTS):
        joiner = SPELLED_OUT.get(str(options.tags), options.tags)
        lists = [[t for part in parts for t in part.split(joiner) if t.strip()] for parts in lists]
    several = [n for n, parts in enumerate(lists) if len(parts) > 1]
    owner = np.repeat(np.arange(len(lists)), [len(parts) for parts in lists])
    tag, names, notes = labels.merge_spellings(
        [part for parts in lists for part in parts],
        counts[owner],
        lambda n: where(owner[n]),
        options,
    )
    if not names:
        return None
    limits.check_limit(len(names), limits.MAX_QUESTIONS, "tags", where(0), labels.ADVICE)
    chosen = np.zeros((len(lists), len(names)), bool)
    chosen[owner[tag != MISSING], tag[tag != MISSING]] = True
    cause = f"{where(0)}: an answer may hold several labels."
    if several:
        cause = f"{where(several[0])}: {shown(spellings[several[0]])} is several labels at once."
    note = (
        f"{cause} Multi-label answers are read as a question for each tag ({examples(names, 6)})."
    )
    if options.missing is None:
        notes += labels.placeholder_notes(names, "tag")
    return Tags(names, chosen, missing, [note, *notes])


def parts_of(answer: str) -> list[str]:
    parts = labels.listed(answer, lambda: "A gold label")
    joiner = next((j for j in JOINERS if len(parts) == 1 and j in parts[0]), None)
    return parts if joiner is None else [part for part in parts[0].split(joiner) if part.strip()]


def says(answer: str, tag: str) -> str:
    """'true' if an answer such as 'cat|dog' holds the tag, and otherwise 'false'."""
    return CLASSES[labels.label_key(tag) in map(labels.label_key, (answer, *parts_of(answer)))]
