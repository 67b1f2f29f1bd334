"""Answers that hold several tags. Each tag becomes a question, answered true or false."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.readers import labels, limits
from idnt_jax.readers.options import Options
from idnt_jax.readers.signs import flags, undecided
from idnt_jax.wording import examples, shown

CLASSES = ("false", "true")
#: The value of --tags that says that each tag has a row of its own.
ROWS = "rows"
#: The value of --tags that says that a list holds tags, however rarely it has several.
LISTS = "lists"
_JOINERS = "|;#\n,"
_SPELLED_OUT = {"space": " ", "comma": ",", "semicolon": ";", "newline": "\n"}
#: When fewer of the answers than this join several classes, they may as well be slips.
_RARE = 0.03
_MAX_SLIPS = 10


@dataclass(frozen=True, eq=False)
class Tags:
    names: list[str]
    #: [spellings of an answer, tags]
    chosen: np.ndarray
    #: The spellings that the user declared to mean no answer.
    missing: np.ndarray
    notes: list[str]


def find_tags(
    spellings: Sequence[str],
    counts: np.ndarray,
    where: Callable[[int], str],
    options: Options,
    in_rows: bool,
) -> Tags | None:
    """None if each answer is one class. `where` gives the first row that has a spelling."""
    if options.tags == "":
        return None
    lists = [labels.listed(text, lambda n=n: where(n)) for n, text in enumerate(spellings)]  # type: ignore[misc]
    no_answer = set(map(labels.label_key, options.missing or ())) - {""}
    missing = np.array([bool(no_answer) and labels.label_key(s) in no_answer for s in spellings])
    lists = [[] if gone else parts for parts, gone in zip(lists, missing, strict=True)]
    joiner = None if options.tags == LISTS else _SPELLED_OUT.get(options.tags or "", options.tags)
    is_listed = any(len(parts) > 1 for parts in lists)
    if not in_rows and joiner is None and not is_listed:
        if not options.exact_labels:
            joiner = _find_joiner([parts[0] for parts in lists if parts])
        if joiner is None:
            return None
    if joiner not in (None, ROWS):
        lists = [[t for part in parts for t in part.split(joiner) if t.strip()] for parts in lists]
    several = [n for n, parts in enumerate(lists) if len(parts) > 1]
    n_given = counts[[n for n, parts in enumerate(lists) if parts]].sum()
    if not in_rows and options.tags is None and counts[several].sum() < _RARE * n_given:
        joined = [spellings[n] for n in several]
        raise _tags_or_slips(where(several[0]), joined, joiner or LISTS)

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


def _find_joiner(texts: Sequence[str]) -> str | None:
    """The character by which an answer such as 'cat|dog' lists other answers."""
    known = set(map(labels.label_key, texts))
    for joiner in _JOINERS:
        for text in texts:
            if joiner in text and (joiner != "," or "," in labels.label_key(text)):
                parts = set(map(labels.label_key, text.split(joiner))) - {""}
                # Commas are common within one class's name: 'yes, clearly' beside 'yes'.
                if len(parts) > 1 and (parts <= known or (joiner == "|" and parts & known)):
                    return joiner
    return None


def _tags_or_slips(where: str, joined: Sequence[str], joiner: str) -> InputError:
    name = {char: name for name, char in _SPELLED_OUT.items()}.get(joiner, joiner)
    readings = {"an answer may hold several tags": {"tags": name}}
    if joiner != LISTS:
        readings["it is one class"] = {"tags": ""}
    cause = f"{where}: {shown(joined[0])} joins several labels, as few others do. It"
    error = undecided(cause, readings)
    if len(joined) > _MAX_SLIPS:
        return error
    omissions = " ".join(flags({"missing": text}) for text in joined)
    return InputError(f"{error}\n  If it is a slip to leave out, pass: {omissions}")


def parts_of(answer: str) -> list[str]:
    parts = labels.listed(answer, lambda: "A gold label")
    joiner = next((j for j in _JOINERS if len(parts) == 1 and j in parts[0]), None)
    return parts if joiner is None else [part for part in parts[0].split(joiner) if part.strip()]


def says(answer: str, tag: str) -> str:
    """'true' if an answer such as 'cat|dog' holds the tag, and otherwise 'false'."""
    return CLASSES[labels.label_key(tag) in map(labels.label_key, (answer, *parts_of(answer)))]
