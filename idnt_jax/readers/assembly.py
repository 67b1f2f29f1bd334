"""From the answers that one or more files give to a question, to a Crowd."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import labels, limits, tags
from idnt_jax.readers.answers import Answers
from idnt_jax.readers.options import Options, Undecided
from idnt_jax.readers.reading import EVERY
from idnt_jax.readers.reshaping import PREFERENCES
from idnt_jax.readers.tables.columns import as_text, clean_ids, concatenate, to_numpy, value_text
from idnt_jax.readers.tables.table import FILE
from idnt_jax.readers.times import ORDERS, possible_orders, read_times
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
        return self.parts[0].table.source + more

    def where(self, answer: int) -> str:
        for part in self.parts:
            if answer < len(part.item):
                break
            answer -= len(part.item)
        return part.table.where(answer)

    def beside_answers(self, name: str) -> pd.Series | None:
        """A column that only some of the files may have."""
        columns = [getattr(part, name) for part in self.parts]
        if all(column is None for column in columns):
            return None
        filled = zip(columns, self.parts, strict=True)
        return concatenate(
            [as_text(pd.Series("", range(len(p.item))) if c is None else c) for c, p in filled]
        )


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


def assemble(parts: Sequence[Answers]) -> dict[str | None, Crowd]:
    """A crowd under None or, if the answers are sets of tags, a crowd under each tag."""
    notes = dict.fromkeys(note for part in parts for note in part.table.notes)
    reading = _Reading(parts, _options(parts), list(notes))
    n_answers = sum(len(part.item) for part in parts)
    limits.check_limit(n_answers, limits.MAX_ROWS, "annotations", reading.source)
    in_rows = reading.options.tags == tags.ROWS
    label, found = _encode_labels(reading)
    item = _encode_ids(reading, "item", [(part.all_items, part.item) for part in parts])
    annotator = _encode_ids(reading, "annotator", [(p.all_annotators, p.annotator) for p in parts])

    answers = _answered(reading, item, annotator, label)
    pair = item.codes.astype(np.int64) * len(annotator.names) + annotator.codes
    side = None if any(p.side is None for p in parts) else np.concatenate([p.side for p in parts])
    pair = pair if side is None else 2 * pair + (side > 0)  # Each order has its latest answer.
    answers, pair, timed = _by_pair(reading, answers, pair, label)
    firsts = np.flatnonzero(np.diff(pair, prepend=-1))
    columns = (item, annotator, label)
    kept = answers[firsts] if in_rows else _latest(reading, answers, pair, timed, *columns)
    if side is not None:
        kept, label, side = _both_orders_as_one(reading, kept, side, *columns)
    gold = reading.beside_answers("gold")
    golden = kept[:0] if gold is None else kept[np.asarray(gold != "")[kept]]
    texts = [] if gold is None else gold.take(golden).tolist()
    controls = list(zip(item.names[item.codes[golden]], texts, strict=True))
    item = item.restricted(kept)
    limits.check_limit(len(annotator.names), limits.MAX_ANNOTATORS, "annotators", reading.source)
    annotator = annotator.restricted(kept, in_order=True)
    if found is None:
        label = label.restricted(kept)
        _check_classes(reading, item, label)
    _note_lookalikes(reading, annotator.names)
    if idle := len(item.names) - np.count_nonzero(np.bincount(item.codes)):
        reading.notes.append(f"Kept {counted(idle, 'item')} that nobody labelled.")

    side = None if side is None else side[np.lexsort((annotator.codes, item.codes))]

    def crowd(codes: np.ndarray, classes: np.ndarray, known: list[tuple[object, str]]) -> Crowd:
        own = replace(reading, notes=list(reading.notes))
        gold = _control_answers(own, known, item.names, classes)
        names = (item.names, annotator.names, classes)
        built = Crowd.from_codes(item.codes, annotator.codes, codes, *names, gold, tuple(own.notes))
        return built if side is None else replace(built, side=side)

    if found is None:
        return {None: crowd(label.codes, label.names, controls)}
    limits.check_limit(len(kept) * len(found.names), limits.MAX_ROWS, "annotations", reading.source)
    chosen = found.chosen[label.codes[answers if in_rows else kept]]
    chosen = np.logical_or.reduceat(chosen, firsts) if in_rows else chosen
    classes = np.array(tags.CLASSES, object)
    return {
        tag: crowd(column, classes, [(name, tags.says(text, tag)) for name, text in controls])
        for tag, column in zip(found.names, chosen.T, strict=True)
    }


def _options(parts: Sequence[Answers]) -> Options:
    """What the readings say of the labels. A wide table has already lost its missing ones."""
    own = [p.reading.tags.get(p.question, p.reading.tags.get(EVERY)) for p in parts]
    readings = [p.reading for p in parts if p.all_items is None or not p.reading.stacked]
    missing = next(
        (r.missing for r in readings or [parts[0].reading] if r.missing is not None), None
    )
    return Options(
        tags=next(filter(None, own), own[0]) if parts[0].side is None or not any(own) else None,
        missing=missing,
        exact_labels=parts[0].reading.exact_labels,
        dates=parts[0].reading.dates,
    )


def _recode(codes: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    """`new_codes[codes]`, in which MISSING stays MISSING."""
    return np.append(new_codes, [MISSING]).astype(np.int32)[codes]


def _encode_labels(reading: _Reading) -> tuple[_Coded, tags.Tags | None]:
    """If the answers are sets of tags, the codes are those of their spellings."""
    codes, values = concatenate([p.label for p in reading.parts]).factorize(use_na_sentinel=False)
    # Before any work on each value, with room for several spellings of each class.
    first = values[:4].tolist()
    labels.check_class_count(first, len(values), 10 * limits.MAX_CLASSES, reading.source)
    spellings, counts = list(map(value_text, values)), np.bincount(codes, minlength=len(values))

    def where(spelling: int) -> str:
        return reading.where(int(np.argmax(codes == spelling)))

    if (
        spellings
        and reading.options.tags
        and (found := tags.read_tags(spellings, counts, where, reading.options))
    ):
        reading.notes += found.notes
        sets = np.unique(found.chosen, axis=0, return_index=True, return_inverse=True)
        empty = found.chosen.sum(axis=1)[codes] == 0
        # A file of one annotator lists every item, whether or not they came to it.
        unsure = [
            (p.reading.annotator == (FILE,) and p.reading.format == "long")
            or "" in (reading.options.missing or ())
            for p in reading.parts
        ]
        skipped = np.repeat(unsure, [len(p.item) for p in reading.parts])
        skipped = found.missing[codes] | (empty & (skipped | (reading.options.missing == ())))
        if n_none := np.count_nonzero(empty & ~skipped):
            reading.notes.append(
                f"Read {counted(n_none, 'empty answer')} as 'none of the tags'. If an empty cell "
                "means no answer, pass --missing= (with no value)."
            )
        codes = np.where(skipped, MISSING, sets[1][sets[2].ravel()][codes])
        return _Coded(codes, np.array(spellings, object), np.zeros(0, np.int64)), found
    class_of, classes, notes = labels.merge_spellings(spellings, counts, where, reading.options)
    labels.check_class_count(classes, len(classes), limits.MAX_CLASSES, reading.source)
    reading.notes += notes
    integers = values.dtype.kind in "iu"
    names = np.array(list(map(int, classes))) if integers else np.array(classes, object)
    return _Coded(_recode(codes, class_of), names, np.zeros(0, np.int64)), None


def _encode_ids(
    reading: _Reading, role: str, parts: Sequence[tuple[pd.Series | None, pd.Series | None]]
) -> _Coded:
    """`parts` holds, for each file, the ids that it lists (if any) and the id of each answer."""
    columns = [(place == 0, c) for pair in parts for place, c in enumerate(pair) if c is not None]
    codes, values = concatenate([column for _, column in columns]).factorize()
    cleaned = clean_ids(pd.Series(values))
    is_clean = cleaned.equals(pd.Series(values))
    clean_codes, names = (np.arange(len(values)), values) if is_clean else cleaned.factorize()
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


def _by_pair(
    reading: _Reading, answers: np.ndarray, pair: np.ndarray, label: _Coded
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The answers in order of time within `pair`, a code for item and annotator, and that code.

    Last comes, for each answer that the next one repeats, whether their times told them apart.
    """
    answers = answers[np.argsort(pair[answers], kind="stable")]
    pair = pair[answers]
    repeats = np.flatnonzero(pair[:-1] == pair[1:])
    if not len(repeats) or (cells := reading.beside_answers("time")) is None:
        return answers, pair, np.zeros(len(repeats), bool)
    places, found = np.union1d(repeats, repeats + 1), {}
    for dates in [reading.options.dates] if reading.options.dates else possible_orders(cells):
        times = read_times(cells.take(answers[places]), ORDERS[dates])
        # Where one of a pair's times is missing, the order of the rows is all there is to go by.
        times[np.isin(pair[places], pair[places][np.isnan(times)])] = 0
        order = np.lexsort((times, pair[places]))
        found[dates] = answers[places][order]
    latest = [own[np.diff(pair[places], append=-1) != 0] for own in found.values()]
    for answer in latest[0][label.codes[latest[0]] != label.codes[latest[-1]]][:1]:
        cause = f"the order of day and month in {shown(cells.iloc[answer])} decides what counts."
        offers = {"the day is first": {"dates": "dmy"}, "the month is first": {"dates": "mdy"}}
        raise Undecided(f"{reading.where(answer)}: {cause}", offers)
    answers[places] = answers[places][order]
    return answers, pair, np.diff(times[order])[np.searchsorted(places, repeats)] > 0


def _latest(
    reading: _Reading,
    answers: np.ndarray,
    pair: np.ndarray,
    timed: np.ndarray,
    item: _Coded,
    annotator: _Coded,
    label: _Coded,
) -> np.ndarray:
    """One answer for each item and annotator. A later answer is taken to correct an earlier one."""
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
        if n_changed >= max(10, n_kept / 4) and reading.options.tags != "":
            cause = (
                f"{case} is one of {n_changed:,} cases of an annotator giving an item several "
                "different labels. If the rows are about different items or questions, check "
                "--item, --annotator and --question."
            )
            tagged = "each row holds one of several tags (a multi-label task)"
            readings = {tagged: {"tags": tags.ROWS}, "the latest answer counts": {"tags": ""}}
            raise Undecided(cause, readings)
        which = "the latest" if timed[changed].any() else "the last row"
        if timed[changed].any() and not timed[changed].all():
            which += " or, where the times do not tell, the last row"
        reading.notes.append(
            f"Left out {counted(n_changed, 'repeated answer')} that the same annotator "
            f"changed, and kept {which} ({case})."
        )
    return np.delete(answers, superseded)


def _both_orders_as_one(
    reading: _Reading, kept: np.ndarray, side: np.ndarray, item: _Coded, who: _Coded, label: _Coded
) -> tuple[np.ndarray, _Coded, np.ndarray]:
    """A judge's answers for the two orders add up, so opposite ones make a tie. Its side is 0."""
    twice = np.flatnonzero((np.diff(item.codes[kept]) == 0) & (np.diff(who.codes[kept]) == 0))
    one, other = kept[twice], kept[twice + 1]
    codes = np.array([*map(PREFERENCES.index, label.names), MISSING], np.int32)[label.codes]
    worth, side = np.array([1, -1, 0]), side.astype(np.int8)
    total = worth[codes[one]] + worth[codes[other]]
    codes[other], side[other] = np.where(total == 0, 2, total < 0), 0
    if len(twice):
        cases = counted(len(twice), "case")
        reading.notes.append(f"Joined a judge's answers for both orders of a pair in {cases}.")
    kept = np.delete(kept, twice)
    return kept, _Coded(codes, np.array(PREFERENCES, object), label.listed), side[kept]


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
