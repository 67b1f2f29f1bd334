"""What only the answers show: cells that mean no answer, tags, and who is no annotator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import labels, limits, names, signs
from idnt_jax.readers.answers import Answers
from idnt_jax.readers.labels import PLACEHOLDERS, label_key
from idnt_jax.readers.options import Flags, Options, Undecided
from idnt_jax.readers.proposals.computed import find_computed
from idnt_jax.readers.reading import EVERY, Reading
from idnt_jax.readers.reshaping import HEADING
from idnt_jax.readers.tables.columns import count_distinct, value_text
from idnt_jax.readers.tables.header import is_number
from idnt_jax.readers.tables.table import FILE
from idnt_jax.readers.tags import JOINERS, LISTS, SPELLED_OUT
from idnt_jax.wording import shown

#: When fewer of the answers than this join several classes, they may as well be slips.
_RARE = 0.03


def reviewed(reading: Reading, parts: Sequence[Answers], options: Options) -> Reading:
    first, tags, missing = parts[0], dict(reading.tags), list[str]()
    # Everyone who runs their own copy of a labelling tool is its user number 1.
    is_one = not options.annotator and first.table.files[1:] and first.annotator.nunique() == 1
    if is_one and count_distinct(first.item, first.label) > count_distinct(first.item):
        reading = replace(reading, annotator=(FILE,))
    for part in parts:
        if len(counts := part.label.value_counts(sort=False)) > 10 * limits.MAX_CLASSES:
            continue
        spellings = dict(zip(map(value_text, counts.index), counts.tolist(), strict=True))
        if reading.missing is None and reading.stacked and reading.format in ("wide", "survey"):
            missing += _placeholders(part, spellings)
        if tags.keys().isdisjoint((EVERY, part.question)) and (joiner := _joiner(part, spellings)):
            tags[part.question] = joiner
    return replace(reading, tags=tags, missing=tuple(dict.fromkeys(missing)) or reading.missing)


def _where(part: Answers, spelling: str) -> str:
    codes, values = part.label.factorize(use_na_sentinel=False)
    rows = np.flatnonzero(np.array([value_text(value) == spelling for value in values])[codes])
    return part.table.where(rows[part.table.rows[rows].argmin()])


def _placeholders(part: Answers, spellings: dict[str, int]) -> tuple[str, ...]:
    """A wide table has to put something where an item was skipped. Empty cells would do."""
    counts = Counter[str]()
    for spelling, count in spellings.items():
        counts[label_key(spelling)] += count
    marks = tuple(own for own in spellings if names.NO_ANSWER.fullmatch(own.strip()))
    present = [key for key in counts if key in PLACEHOLDERS]
    if not present or len(part.label) < count_distinct(part.item) * count_distinct(part.annotator):
        return marks
    # A table that has NA for its gaps has no need of -1.
    key = max([key for key in present if key != "-1"] or present, key=counts.__getitem__)
    spelling, others = next(own for own in spellings if label_key(own) == key), set(counts) - {key}
    is_plain = all(map(is_number, others))
    if key == "-1":
        if others == {"1"} or any(other.startswith("-") for other in others):
            return marks
        # Beside 0 and 1 it is two classes with gaps, or negative, neutral and positive.
        is_plain = others != {"0", "1"} or part.table.in_memory
    if is_plain or counts[key] > 2 * max((counts[other] for other in others), default=0):
        return (spelling, *marks)
    cause = f"{shown(spelling)} may be a class, or mean no answer (--missing={spelling})."
    offers = {"it means no answer": {"missing": (spelling, *marks)}}
    offers["it is a class"] = {"missing": marks or ("",)}
    raise Undecided(f"{_where(part, spelling)}: {cause}", offers)


def _joiner(part: Answers, spellings: dict[str, int]) -> str | None:
    """What joins the tags of an answer. None if each answer is one class."""
    no_answer = set(map(label_key, part.reading.missing or ()))
    given = [text for text in spellings if not (no_answer and label_key(text) in no_answer)]
    lists = {
        text: own for text in given if (own := labels.listed(text, partial(_where, part, text)))
    }
    joiner, several = LISTS, [text for text, own in lists.items() if own[1:]]
    if not several and not part.reading.exact_labels:
        known = {label_key(own[0]) for own in lists.values()}
        joins = (j for j in JOINERS for (text,) in lists.values() if _joins(j, text, known))
        if joiner := next(joins, ""):
            several = [t for t in lists if sum(bool(own.strip()) for own in t.split(joiner)) > 1]
    if (
        sum(map(spellings.__getitem__, several)) >= _RARE * sum(map(spellings.__getitem__, lists))
        or not several
    ):
        return joiner if several else None
    name = {char: name for name, char in SPELLED_OUT.items()}.get(joiner, joiner)
    offers: dict[str, Flags] = {"an answer may hold several tags": {"tags": name}}
    if joiner != LISTS:
        offers["it is one class"] = {"tags": ""}
    if len(several) <= 10:
        offers["it is a slip to leave out"] = {"missing": tuple(several)}
    cause = f"{shown(several[0])} joins several labels, as few others do."
    raise Undecided(f"{_where(part, several[0])}: {cause}", offers)


def _joins(joiner: str, text: str, known: set[str]) -> bool:
    """Whether an answer such as 'cat|dog' lists other answers."""
    if joiner not in text or (joiner == "," and "," not in label_key(text)):
        return False
    parts = set(map(label_key, text.split(joiner))) - {""}
    # Commas are common within one class's name: 'yes, clearly' beside 'yes'.
    return len(parts) > 1 and (parts <= known or (joiner == "|" and bool(parts & known)))


def is_no_person(file: str) -> bool:
    return names.sums_up(file.rpartition("/")[2].partition(".")[0]) > 1


def not_annotators(
    crowds: dict[str, Crowd], parts: Sequence[Answers], options: Options, files: Collection[str]
) -> dict[str, str]:
    """Those to leave out, with the reason. `files` are the names in --ignore that were files."""
    reading, source = parts[0].reading, parts[0].table.source
    people = {str(name) for crowd in crowds.values() for name in crowd.annotators[:10_000]}
    keep = _names_in([*options.keep, *reading.flags.get("keep", ())])
    gone = dict.fromkeys(sorted(_names_in(options.ignore) & people), "--ignore")
    is_column = any("--ignore" in part.reading.left_out.values() for part in parts)
    if options.ignore and not (is_column or gone or files or reading.not_annotators):
        name = shown(options.ignore[0])
        raise InputError(f"{source} has no column, annotator or file {name} (--ignore).")
    verdicts = sorted(filter(is_no_person, people - keep)) if reading.annotator == (FILE,) else []
    if options.annotator == FILE:
        keep.update(verdicts)
    elif len(people) > len(verdicts) + 1:
        gone |= dict.fromkeys(verdicts, "it is not named like an annotator (--keep)")
    is_listed = reading.format == "wide" and "annotator" in reading.flags
    if reading.columns and not (is_listed or reading.split or HEADING in reading.item):
        for crowd in [own for own in crowds.values() if not (own.tag and reading.tags)][:5]:
            gone |= find_computed(crowd, keep, gone, _by_mean(parts[0]), source)
    return gone


def _by_mean(part: Answers) -> str:
    """A wide table's last annotator, if a column of fractions parts it from the rest."""
    if part.reading.format != "wide" or part.about is None:
        return ""
    people = list(part.reading.stacked.get(part.question, ()))
    before = dict(pairwise(reversed(part.reading.columns))).get(people[-1]) if people else None
    means = part.about.columns.get((before or "",))
    return people[-1] if means is not None and (signs.numbers_of(means[:50]) % 1 > 0).any() else ""


def _names_in(flags: Collection[str]) -> set[str]:
    return {name.strip() for flag in flags for name in (flag, *flag.split(","))}
