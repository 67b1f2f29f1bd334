"""From the answers of one or more files to a Crowd."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import labels, limits
from idnt_jax.readers.layouts.answers import Answers
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, clean_ids, concatenate, to_numpy
from idnt_jax.wording import counted, examples, shown


@dataclass
class _Reading:
    """The files being read as one, and what has been noted about them."""

    parts: Sequence[Answers]
    options: Options
    notes: list[str] = field(default_factory=list)

    @property
    def source(self) -> str:
        more = f" (with {counted(len(self.parts) - 1, 'more file')})" if self.parts[1:] else ""
        return self.parts[0].source + more

    def where(self, answer: int) -> str:
        for part in self.parts:
            if answer < len(part.rows):
                break
            answer -= len(part.rows)
        return f"{part.source}, row {part.rows[answer]}"


@dataclass(frozen=True)
class _Coded:
    """A column as codes into `names`. Names that are `listed` stay even if no answer uses them."""

    codes: np.ndarray
    names: np.ndarray
    listed: np.ndarray

    def restricted(self, answers: np.ndarray, in_order: bool = False) -> _Coded:
        """Only the `answers`, and only the names that they use."""
        codes = self.codes[answers]
        wanted = np.zeros(len(self.names), bool)
        wanted[codes] = wanted[self.listed] = True
        kept = np.flatnonzero(wanted)
        if in_order:
            kept = np.array(sorted(kept, key=lambda n: labels.sort_key(self.names[n])), np.int64)
        new_codes = np.full(len(self.names), MISSING, np.int32)
        new_codes[kept] = np.arange(len(kept))
        return _Coded(new_codes[codes], self.names[kept], new_codes[self.listed])


def assemble(parts: Sequence[Answers], options: Options) -> Crowd:
    reading = _Reading(parts, options, [note for part in parts for note in part.notes])
    n_answers = sum(len(part.rows) for part in parts)
    limits.check_limit(n_answers, limits.MAX_ROWS, "annotations", reading.source)
    label = _encode_labels(reading)
    item = _encode_ids(reading, "item", [(part.all_items, part.item) for part in parts])
    annotator = _encode_ids(reading, "annotator", [(p.all_annotators, p.annotator) for p in parts])

    answered = _answered(reading, item, annotator, label)
    kept = _last_of_each_pair(reading, answered, item, annotator, label)
    gold = _gold_beside_answers(reading)
    item_of_answer, all_ids = item.codes, item.names
    item, label = item.restricted(kept), label.restricted(kept)
    limits.check_limit(len(annotator.names), limits.MAX_ANNOTATORS, "annotators", reading.source)
    annotator = annotator.restricted(kept, in_order=True)
    _check_classes(reading, item, label)
    _note_lookalikes(reading, annotator.names)
    if idle := len(item.names) - np.count_nonzero(np.bincount(item.codes)):
        reading.notes.append(f"Kept {counted(idle, 'item')} that nobody labelled.")

    gold_codes = None
    if gold is not None:
        controls = [(all_ids[item_of_answer[n]], gold[n]) for n in kept[gold[kept] != ""]]
        gold_codes = _control_answers(reading, controls, item.names, label.names)
    codes = (item.codes, annotator.codes, label.codes)
    names = (item.names, annotator.names, label.names)
    return Crowd.from_codes(*codes, *names, gold_codes, tuple(reading.notes))


def _recode(codes: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    """`new_codes[codes]`, in which MISSING stays MISSING."""
    return np.append(new_codes, MISSING).astype(np.int32)[codes]


def _encode_labels(reading: _Reading) -> _Coded:
    codes, values = concatenate([part.label for part in reading.parts]).factorize()
    # Before any work on each value, with room for several spellings of each class.
    first = values[:4].tolist()
    labels.check_class_count(first, len(values), 10 * limits.MAX_CLASSES, reading.source)
    class_of, classes, notes = labels.merge_spellings(
        list(map(str, values)),
        np.bincount(codes[codes != MISSING], minlength=len(values)),
        lambda spelling: reading.where(int(np.argmax(codes == spelling))),
        reading.options,
    )
    labels.check_class_count(classes, len(classes), limits.MAX_CLASSES, reading.source)
    reading.notes += notes
    integers = values.dtype.kind in "iu"
    names = np.array(list(map(int, classes))) if integers else np.array(classes, object)
    return _Coded(_recode(codes, class_of), names, np.zeros(0, np.int64))


def _encode_ids(
    reading: _Reading, role: str, parts: Sequence[tuple[pd.Series | None, pd.Series | None]]
) -> _Coded:
    """`parts` holds, for each file, the ids that it lists (if any) and the id of each answer."""
    columns = [(place == 0, c) for pair in parts for place, c in enumerate(pair) if c is not None]
    codes, values = concatenate([column for _, column in columns]).factorize()
    clean_codes, names = clean_ids(pd.Series(values)).factorize()
    if n_merged := np.count_nonzero(clean_codes != MISSING) - len(names):
        twice = np.flatnonzero(np.bincount(clean_codes[clean_codes != MISSING]) > 1)
        reading.notes.append(
            f"Merged {counted(n_merged, f'{role} id')} into others that differ only in stray "
            f"spaces or in how accents are stored ({examples(names[twice[:4]])})."
        )
    codes = _recode(codes, clean_codes)
    is_listing = np.repeat([flag for flag, _ in columns], [len(column) for _, column in columns])
    listed = codes[is_listing]
    return _Coded(codes[~is_listing], to_numpy(names), listed[listed != MISSING])


def _answered(reading: _Reading, item: _Coded, annotator: _Coded, label: _Coded) -> np.ndarray:
    has_label = label.codes != MISSING
    if not has_label.any():
        raise InputError(" ".join([f"{reading.source} holds no annotations.", *reading.notes]))
    for role, column in (("item", item), ("annotator", annotator)):
        lacking = np.flatnonzero(has_label & (column.codes == MISSING))
        if len(lacking):
            raise InputError(
                f"{reading.where(lacking[0])} has a label but no {role} "
                f"({counted(len(lacking), 'such label')} in all). Fill it in or delete the row."
            )
    if not has_label.all():
        blanks = np.flatnonzero(~has_label)
        reading.notes.append(
            f"Left out {counted(len(blanks), 'answer')} with an empty or missing label "
            f"(first: {reading.where(blanks[0])})."
        )
    return np.flatnonzero(has_label)


def _last_of_each_pair(
    reading: _Reading, answers: np.ndarray, item: _Coded, annotator: _Coded, label: _Coded
) -> np.ndarray:
    """One answer for each item and annotator. A later answer is taken to correct an earlier one."""
    pair = item.codes[answers].astype(np.int64) * len(annotator.names) + annotator.codes[answers]
    order = np.argsort(pair, kind="stable")
    pair, answers = pair[order], answers[order]
    superseded = np.flatnonzero(pair[:-1] == pair[1:])
    earlier, later = answers[superseded], answers[superseded + 1]
    changed = label.codes[earlier] != label.codes[later]
    n_changed, n_kept = np.count_nonzero(changed), len(answers) - len(superseded)
    if n_same := len(superseded) - n_changed:
        reading.notes.append(
            f"Left out {counted(n_same, 'repeated row')} with the same item, annotator and label "
            f"(first: {reading.where(later[~changed].min())})."
        )
    if n_changed:
        first = later[changed].min()
        case = (
            f"{reading.where(first)}: {shown(annotator.names[annotator.codes[first]])} on "
            f"{shown(item.names[item.codes[first]])}"
        )
        if n_changed >= max(10, n_kept / 4):
            raise InputError(
                f"{case} is one of {n_changed:,} cases of an annotator giving an item several "
                "different labels. Multi-label and span tasks are not supported. If the rows are "
                "about different items or questions, check --item and --annotator, or give each "
                "question a file of its own."
            )
        reading.notes.append(
            f"Left out {counted(n_changed, 'repeated answer')} that the same annotator later "
            f"changed, and kept the last ({case})."
        )
    return np.delete(answers, superseded)


def _check_classes(reading: _Reading, item: _Coded, label: _Coded) -> None:
    classes = [str(name) for name in label.names]
    if not reading.options.exact_labels:
        labels.refuse_free_text(classes, item.codes, label.codes, reading.source)
    if reading.options.missing is None:
        reading.notes += labels.placeholder_notes(classes)


def _note_lookalikes(reading: _Reading, annotators: np.ndarray) -> None:
    uses = Counter(str(name).casefold() for name in annotators)
    if alike := [name for name in annotators if uses[str(name).casefold()] > 1]:
        reading.notes.append(
            f"Kept apart annotators whose names differ only in case ({examples(alike, 4)})."
        )


def _gold_beside_answers(reading: _Reading) -> np.ndarray | None:
    if all(part.gold is None for part in reading.parts):
        return None
    columns = [pd.Series("", p.rows) if p.gold is None else p.gold for p in reading.parts]
    return to_numpy(concatenate([as_text(column) for column in columns]))


def _control_answers(
    reading: _Reading, controls: list[tuple[object, str]], items: np.ndarray, classes: np.ndarray
) -> np.ndarray | None:
    """The class of each control question. Doubtful ones are left out rather than refused."""
    answers = dict.fromkeys(controls)
    texts = sorted({text for _, text in answers})
    class_of = dict(zip(texts, labels.match_classes(texts, classes), strict=True))
    no_answer = labels.PLACEHOLDERS | {""}
    unknown = [t for t in texts if class_of[t] == MISSING and labels.label_key(t) not in no_answer]
    if unknown:
        reading.notes.append(f"Left out gold labels that no annotator used ({examples(unknown)}).")
    pairs = {(item, class_of[text]) for item, text in answers if class_of[text] != MISSING}
    uses = Counter(item for item, _ in pairs)
    if torn := sorted(str(item) for item, count in uses.items() if count > 1):
        reading.notes.append(
            f"Left out the conflicting gold labels of {counted(len(torn), 'item')} "
            f"({examples(torn)})."
        )
    settled = {item: code for item, code in pairs if uses[item] == 1}
    if not settled:
        return None
    reading.notes.append(f"Found gold labels for {counted(len(settled), 'item')}.")
    return np.array([settled.get(item, MISSING) for item in items], np.int32)
