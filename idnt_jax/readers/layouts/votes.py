"""A row for each item, with all of its votes in one cell: ["a", "b", "a"], or a/b/a."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs
from idnt_jax.readers.labels import parse_literal
from idnt_jax.readers.layouts.answers import About, Answers
from idnt_jax.readers.layouts.wide.columns import counts_error
from idnt_jax.readers.layouts.wide.rows import find_ids, item_ids
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import as_text, trimmed, value_text
from idnt_jax.readers.tables.records import Records, as_table
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import examples, shown

#: "[" stands for a list as JSON or Python writes it.
_JOINERS = "[|;,/\n "
_ROWS_SEEN, _COLUMNS_SEEN = 300, 40


@dataclass(frozen=True)
class Lists:
    #: The joiner of each column of votes, by its place.
    votes: dict[int, str]
    #: Likewise for the column that lists the annotators, if there is one.
    people: dict[int, str]
    #: Whether a heading such as 'votes' or 'ratings' says what they are.
    headed: bool


def _split(cells: pd.Series, joiner: str) -> list[list[str]]:
    def parts(text: str) -> list[str]:
        if joiner != "[":
            return [part.strip() for part in text.split(joiner.strip(" ") or None)]
        # NumPy prints its arrays without commas.
        value = parse_literal(text if "," in text else ",".join(text.replace("[ ", "[").split()))
        return list(map(value_text, value)) if isinstance(value, list | tuple) else [text]

    codes, texts = trimmed(cells).factorize()
    lists = [parts(str(text)) if text else [] for text in texts.tolist()]
    return [lists[code] for code in codes]


def _joiner(cells: pd.Series) -> str | None:
    texts = [text for text in trimmed(cells).tolist() if text]
    if texts and all(text[0] + text[-1] in ("[]", "()") for text in texts):
        return "["
    return next(
        (j for j in _JOINERS[1:] if sum(j in text for text in texts) > len(texts) / 2), None
    )


def _is_plural_of(name: str, vocabulary: Sequence[frozenset[str]]) -> bool:
    words = [word.removesuffix("s") for word in names.words_of(name) if word not in ("id", "ids")]
    return bool(words) and any(words[-1] in known for known in vocabulary)


def find_lists(table: Table, options: Options) -> Lists | None:
    """Votes repeat within a cell and agree above chance. Tags and annotators never repeat."""
    rows, lists, joiners = signs.spread(len(table), _ROWS_SEEN), {}, {}
    for place, column in enumerate(table.columns[:_COLUMNS_SEEN]):
        if _joiner(column.take(rows[:: 1 + len(rows) // 20])) or table.nested:
            cells = column.take(rows)
            if joiner := _joiner(cells):
                lists[place], joiners[place] = _split(cells, joiner), joiner
    votes = [place for place in lists if _are_votes(table, place, lists[place], joiners[place])]
    if options.label is not None and (asked := table.find(options.label)) is not None:
        votes = [asked] if asked in votes or (asked in lists and options.annotator) else []
    if not votes:
        return None
    sizes = list(map(len, lists[votes[0]]))
    people = [
        place
        for place, cells in lists.items()
        if place not in votes
        and np.mean(np.equal(list(map(len, cells)), sizes)) > 0.9
        and all(len(set(cell)) == len(cell) for cell in cells[:50])
    ]
    named = names.best_matches(table.names, names.ANNOTATOR[:2])
    if options.annotator is not None:
        people = named = [table.require_all(options.annotator, "--annotator")[0]]
    if any(place not in lists for place in named) or (
        not people and _has_own_columns(table, votes, lists)
    ):
        return None
    people.sort(key=lambda place: not _is_plural_of(table.names[place], names.ANNOTATOR))
    headed = any(
        _is_plural_of(table.names[p], names.LABEL[: None if table.keys[p].endswith("s") else 2])
        for p in votes
    )
    return Lists({p: joiners[p] for p in votes}, {p: joiners[p] for p in people[:1]}, headed)


def echoes(table: Table, lists: Lists) -> list[int]:
    """The other columns that hold the votes' classes, as their majority or a prediction does."""
    top = [trimmed(column[:_ROWS_SEEN]) for column in table.columns[:_COLUMNS_SEEN]]
    classes = {""}.union(*chain(*(_split(top[p], joiner) for p, joiner in lists.votes.items())))
    return [p for p, cells in enumerate(top) if p not in lists.votes and set(cells) <= classes]


def _are_votes(table: Table, place: int, cells: list[list[str]], joiner: str) -> bool:
    name, sizes = table.names[place], np.array(list(map(len, cells)))
    codes = signs.codes_of(as_text(list(chain(*cells))))
    item = np.repeat(np.arange(len(cells)), sizes)
    if not signs.n_repeats(item, codes) or names.is_circumstance(name):
        return False
    if signs.n_distinct(codes) > max(10, len(codes) / 3) or (joiner == " " and sizes.std() > 1):
        return False
    headed = _is_plural_of(name, names.LABEL) or "count" in name.lower()
    numbers = pd.to_numeric(pd.Series(list(chain(*cells))), errors="coerce").to_numpy(float)
    if (
        not np.ptp(sizes)
        and not np.isnan(numbers).any()
        and signs.are_counts(numbers.reshape(len(cells), -1))
    ):
        if headed and len(table.names) < 4 and not names.best_matches(table.names, names.ANNOTATOR):
            raise counts_error(table.source, shown(name))
        return False
    agreement = signs.agreement(item, codes)
    return agreement.likely or (headed and (agreement.kappa >= 0 or len(codes) < 50))


def _has_own_columns(table: Table, votes: list[int], lists: dict[int, list[list[str]]]) -> bool:
    """Whether the cell only gathers votes that have a column each."""
    labels, size = {""}.union(*lists[votes[0]]), max(map(len, lists[votes[0]]))
    others = [
        p
        for p, key in enumerate(table.keys[:_COLUMNS_SEEN])
        if p not in lists and key not in names.NOT_ANNOTATORS
    ]
    return sum(set(trimmed(table.columns[p][:20])) <= labels for p in others) >= size


def read_lists(table: Table, lists: Lists, options: Options) -> list[Answers]:
    spare = [p for p in range(len(table.names)) if p not in lists.votes and p not in lists.people]
    rest = replace(table, frame=table.frame.iloc[:, spare])
    id_place = find_ids(rest, options) if spare else None
    item, ids = item_ids(rest, id_place)
    about = About.of(table, item, spare, sure=True)
    source = f"the votes in {examples(table.names[place] for place in lists.votes)}"
    people = None
    for place, joiner in lists.people.items():
        people, source = (
            _split(table.columns[place], joiner),
            f"{source}, by {shown(table.names[place])}",
        )
    unnamed = " They have no names, so each place in the list counts as an annotator." * (
        not people
    )
    table, parts = table.noting(f"read {source}.{unnamed}"), []
    for place, joiner in lists.votes.items():
        cells = _split(table.columns[place], joiner)
        sizes = np.array(list(map(len, cells)))
        row_of = np.repeat(np.arange(len(table)), sizes)
        who = pd.Series(np.arange(len(row_of)) - (np.cumsum(sizes) - sizes)[row_of] + 1)
        if people is not None:
            if len(uneven := np.flatnonzero(sizes != list(map(len, people)))):
                row = uneven[0]
                cause = f"it has {sizes[row]} votes and {len(people[row])} annotators"
                raise InputError(f"{table.where(row, place)}: {cause}.")
            who = as_text(list(chain(*people)))
        answers = Answers(
            table.source,
            item.take(row_of),
            who,
            as_text(list(chain(*cells))),
            table.rows[row_of],
            table.notes,
            all_items=ids,
            question=table.names[place],
            about=about,
            item_column=None if id_place is None else rest.names[id_place] or None,
        )
        parts.append(answers)
    return parts


def with_objects_spread(table: Table) -> Table:
    """A table's cells may hold what JSON would nest: {annotator: label}, or a list of answers."""
    nested = [
        place
        for place, column in enumerate(table.columns[:_COLUMNS_SEEN])
        if any(text.lstrip("[ ").startswith(('{"', "{'")) for text in as_text(column[:20]).tolist())
    ]
    if not nested or table.nested:
        return table
    columns = [table.text(place).tolist() for place in range(len(table.names))]
    for place in nested:
        columns[place] = [parse_literal(text) for text in columns[place]]
    objects = [dict(zip(table.names, row, strict=True)) for row in zip(*columns, strict=True)]
    spread = as_table(Records(table.source, objects, table.rows, table.notes))
    given = (
        table.frame.set_axis(table.names, axis=1) if table.originals is None else table.originals
    )
    return replace(spread, originals=given.loc[spread.rows], kind=table.kind)
