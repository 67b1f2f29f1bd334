"""Take in a class that gold labels or a later batch are the first to name."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers.labels import label_key, match_classes, tidy
from idnt_jax.readers.ordering import numbers_in, with_order
from idnt_jax.wording import examples, shown

#: A name that has this share of its letters in common with a known class is taken for a slip.
NEAR = 0.65
#: From this many labels on, a file can be seen to number the classes from another start.
ENOUGH_TO_COMPARE = 5


def with_classes(
    crowd: Crowd, names: Sequence[str], share: float, where: Callable[[int], str]
) -> Crowd:
    """The crowd with these further classes, and a note. `where` says where each was found.

    `share` is how many of the labels there are new. If most are, they are another set of names.
    """
    known, new = [str(name) for name in crowd.classes], dict[str, str]()
    numbered = not np.isnan(numbers_in(crowd.classes)).any()
    for place, name in enumerate(names):
        is_number = not np.isnan(numbers_in(np.array([name], object))).any()
        if near := _near(name, [*known, *new.values()]) if label_key(name) not in new else None:
            cause = f"Is it {shown(near)}? If it is a class of its own, give it a distinct name."
        elif (
            (share > 0.5 and len(names) > 1)
            or (numbered and not is_number)
            or crowd.tag is not None
        ):
            cause = f"The classes are {examples(known, 10)}."
        elif crowd.scale is not None and not numbered:
            cause = "Its place on the scale is not known. Fit again, and name it in --order."
        elif crowd.scale is not None and not _is_a_step(name, crowd.scale):
            cause = f"It is no step of the scale {examples(known, 10)}."
        else:
            new.setdefault(label_key(name), tidy(name))
            continue
        raise InputError(f"{where(place)}: {shown(name)} is not one of the classes. {cause}")
    if not new:
        return crowd
    added = np.array(list(new.values()), object)
    if crowd.classes.dtype != object and all(re.fullmatch(r"0|-?[1-9]\d{0,17}", n) for n in added):
        classes = np.append(crowd.classes, added.astype(np.int64))
    else:
        classes = np.concatenate([crowd.classes.astype(object), added])
    note = f"Took in {examples(added, 10)} as {'new classes' if len(new) > 1 else 'a new class'}."
    wider = replace(crowd, classes=classes, notes=(*crowd.notes, note))
    if crowd.scale is None:
        return wider
    direction = np.sign(crowd.scale[-1] - crowd.scale[0])
    return with_order(wider, [*classes[np.argsort(direction * numbers_in(classes))]])


def check_taken_in(before: Crowd, crowd: Crowd, codes: np.ndarray, source: str) -> None:
    """Refuse the classes that the known labels `codes` [N] added, if they show a faulty file."""
    rows, names = np.flatnonzero(codes >= 0), [str(name) for name in crowd.classes]
    new = np.flatnonzero(match_classes(names, before.classes) == MISSING)
    if len(unused := np.setdiff1d(new, codes[rows])):
        raise InputError(f"{source}: no annotator used {examples(crowd.classes[unused])}.")
    values = numbers_in(crowd.classes)
    if not len(new) or len(rows) < ENOUGH_TO_COMPARE:
        return
    given, votes = values[codes[rows]], crowd.vote_counts()[rows]
    for shift in (1, -1):
        moved = given[:, None] - shift == values
        if (
            np.delete(moved, new, 1).any(1).all()
            and votes[moved].sum() > votes[given[:, None] == values].sum()
        ):
            raise InputError(
                f"{source}: no annotator used {examples(crowd.classes[new])}, and these labels "
                f"seem to be 1 {'above' if shift > 0 else 'below'} the annotators'. "
                "Number the classes alike in both."
            )


def _is_a_step(name: str, scale: np.ndarray) -> bool:
    """Whether a number fills a gap in the scale, or lengthens it by a little."""
    step = np.abs(np.diff(scale)).min()
    steps = np.abs(numbers_in(np.array([name], object)) - scale).min() / step
    return bool(np.isclose(steps, round(steps)) and steps <= max(2, len(scale) / 4))


def _near(name: str, known: Sequence[str]) -> str | None:
    """Names that differ in a number, a prefix such as un- or a whole word are meant to differ."""

    def parts(text: str) -> tuple[list[str], list[str]]:
        return re.findall(r"\d+", text), re.findall(r"[^\W\d_]+", label_key(text[:200]))

    digits, words = parts(name)
    for other in known:
        other_digits, other_words = parts(other)
        own, theirs = (
            "".join(word for word in one if word not in two)
            for one, two in ((words, other_words), (other_words, words))
        )
        cut_short = min(len(own), len(theirs)) > 2 and (
            theirs.startswith(own) or own == f"{theirs}s"
        )
        # Short words have much in common by chance, so they need one end alike.
        akin = own[:1] == theirs[:1] or own[1:] == theirs[1:] or len(own) > 3
        negated = abs(len(own) - len(theirs)) > 1 and (own.endswith(theirs) or theirs.endswith(own))
        alike = akin and not negated and difflib.SequenceMatcher(None, own, theirs).ratio() >= NEAR
        if digits == other_digits and words and (alike or cut_short):
            return other
    return None
