"""The way from a source to its crowds: a Reading for each table, and the offers of a question."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import reuse
from idnt_jax.readers.answers import Answers
from idnt_jax.readers.applying import apply
from idnt_jax.readers.arrays import read_array
from idnt_jax.readers.options import Flags, Options, Undecided, merged, typed
from idnt_jax.readers.proposals import propose, review
from idnt_jax.readers.questions import NoQuestionError, crowds_by_question
from idnt_jax.readers.reading import Reading, to_json
from idnt_jax.readers.sources import Sources, as_list, open_sources, or_without
from idnt_jax.readers.tables.loading import Content
from idnt_jax.readers.tables.table import FILE, Dialect, NoColumnError, Table
from idnt_jax.readers.tools import NoWorkError
from idnt_jax.wording import counted, examples, shown

#: How many questions in a row one offer may settle.
_DEPTH = 3


class Reader:
    """`saved` readings are applied as they stand, and `earlier` ones where the columns match."""

    def __init__(
        self, source: Any, saved: Sequence[Reading] = (), earlier: Sequence[Reading] = ()
    ) -> None:
        self._source, self._saved, self._earlier = as_list(source), saved, earlier
        self._opened: dict[Any, Sources] = {}
        #: The answers that were last read.
        self.parts: list[Answers] = []

    def read(self, options: Options) -> dict[str, Crowd]:
        try:
            return self._read(options)
        except Undecided as doubt:
            tried = dict(self._tried(doubt, options, {}, _DEPTH))
            named = dict.fromkeys(typed({n: True}) for flags in tried.values() for n in flags)
            ways = f" It can be read in more than one way ({', '.join(named)})."
            lines = [f"\n  If {meaning}, pass: {typed(flags)}" for meaning, flags in tried.items()]
            message = str(doubt) + ways * (doubt.plausible and len(tried) > 1) + "".join(lines)
            raise Undecided(message, tried, doubt.plausible) from None

    def _tried(
        self, doubt: Undecided, options: Options, flags: Flags, depth: int
    ) -> Iterator[tuple[str, Flags]]:
        """The offers that do read the source, each with its counts."""
        for meaning, own in islice(doubt.offers.items(), 12 * bool(depth)):
            both = merged(flags, own)
            with suppress(InputError):
                try:
                    yield f"{meaning} ({_counts(self._read(options.plus(both)))})", both
                except Undecided as further:
                    for rest, whole in islice(self._tried(further, options, both, depth - 1), 3):
                        yield f"{meaning}, and {rest}", whole

    def _read(self, options: Options) -> dict[str, Crowd]:
        """--label may name a column, or else one of the questions or tags."""
        try:
            return self._crowds(options, None)
        except NoColumnError as error:
            if error.flag != "--label":
                raise
            try:
                return self._crowds(options, options.label)
            except NoQuestionError as questions:
                raise InputError(f"{error} {questions}".strip()) from None
            except Undecided as doubt:
                is_about_label = any("label" in flags for flags in doubt.offers.values())
                raise (error if is_about_label or not doubt.offers else doubt) from None

    def _sources(self, options: Options) -> Sources:
        options = reuse.for_opening(options, self._saved, self._earlier)
        by_file = FILE in (options.item, options.annotator, options.question)
        key = (options.format, options.ignore, by_file, *map(vars(options).get, Dialect._fields))
        if key not in self._opened:
            self._opened[key] = open_sources(self._source, options)
        return self._opened[key]

    def _crowds(self, options: Options, wanted: str | None) -> dict[str, Crowd]:
        sources = self._sources(options)
        readings, notes = self._readings(
            sources, replace(options, label=None) if wanted else options
        )

        def answers(name: str) -> list[Answers]:
            if isinstance(content := sources.contents[name], Table):
                return apply(readings[name], content)
            return [read_array(content, name, readings[name], options)]

        def assembled(amended: dict[str, Reading]) -> dict[str, Crowd]:
            for name in (name for name in readings if amended[name] != readings[name]):
                readings[name] = amended[name]
                parts[name] = answers(name)
            self.parts = [part for own in parts.values() for part in own]
            return crowds_by_question(self.parts, options, wanted)

        parts = {name: answers(name) for name in readings}
        if self._saved:
            crowds = assembled(readings)
        else:
            crowds = assembled({n: review.reviewed(readings[n], parts[n], options) for n in parts})
            if gone := review.not_annotators(crowds, self.parts, options, sources.ignored):
                crowds = assembled({n: own.without(gone) for n, own in readings.items()})
        if any(own.annotator == (FILE,) for own in readings.values()):
            people = examples(next(iter(crowds.values())).annotators)
            notes.append(f"Read each file or sheet as one annotator, named after it ({people}).")
        gone = {name: why for own in readings.values() for name, why in own.not_annotators.items()}
        notes += [f"Left out the answers of {shown(name)}: {why}." for name, why in gone.items()]
        paths = tuple(str(path.absolute()) for path in sources.paths)
        whole = partial(replace, sources=paths, reading=to_json(list(readings.values())))
        # Handing on the fields unasked leaves them to be gathered when they are first needed.
        return {
            name: whole(own, notes=(*notes, *own.notes), fields=partial(getattr, own, "fields"))
            for name, own in crowds.items()
        }

    def _readings(self, sources: Sources, options: Options) -> tuple[dict[str, Reading], list[str]]:
        """A Reading for each table that is read, and notes that name the others."""
        readings, errors, notes = {}, dict[str, InputError](), list(sources.notes)
        files = {name: sources.files_of(name) for name in sources.contents}
        among_files = sum(map(len, files.values())) > 1
        for name, content in sources.contents.items():
            try:
                own = self._reading(content, options, among_files)
                readings[name] = reuse.with_flags(own, options)
            except InputError as error:
                errors[name] = error
        # Beside files that do name annotators, a table of items and labels may be the truth.
        nameless = [name for name, own in readings.items() if own.annotator == (FILE,)]
        for name in nameless if len(nameless) < len(readings) and not self._saved else ():
            errors[name] = InputError(f"{name} has no annotator column, as the other files do.")
            del readings[name]
        for name, cause in errors.items():
            is_verdict = name not in nameless and all(map(review.is_no_person, files[name]))
            is_aside = sources.deep >= {*files[name]} or isinstance(cause, NoWorkError)
            if not readings:
                raise cause
            if not (is_aside or is_verdict):
                is_label = isinstance(cause, NoColumnError) and cause.flag == "--label"
                raise cause if is_label else or_without(cause, files[name])
            notes.append(f"Left out {examples(files[name])}: {cause}")
        return readings, notes

    def _reading(self, content: Content, options: Options, among_files: bool) -> Reading:
        if not isinstance(content, Table):
            return self._saved[0] if self._saved else Reading("wide")
        if self._saved:
            return reuse.saved_for(content, self._saved, options)
        earlier = reuse.earlier_for(content, self._earlier, options)
        return earlier or replace(propose(content, options, among_files), flags=options.given)


def _counts(crowds: dict[str, Crowd]) -> str:
    own = list(crowds.values())
    kinds = counted(len(own), "question") if own[1:] else counted(own[0].n_classes, "class")
    return (
        f"{counted(sum(crowd.n_annotations for crowd in own), 'annotation')} of "
        f"{counted(max(crowd.n_items for crowd in own), 'item')} by "
        f"{counted(max(crowd.n_annotators for crowd in own), 'annotator')}, in {kinds}"
    )
