"""A long table: one row for each annotation."""

from __future__ import annotations

from idnt_jax.errors import InputError
from idnt_jax.readers.layouts.answers import Answers, span_error, without_unusable
from idnt_jax.readers.names import (
    ANNOTATOR,
    GOLD,
    ITEM,
    LABEL,
    NOT_ANNOTATORS,
    Vocabulary,
    best_matches,
)
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import count_distinct, is_blank, trimmed
from idnt_jax.readers.tables.table import Table, is_called_total
from idnt_jax.wording import examples, shown

_ROLES = {"annotator": ANNOTATOR, "label": LABEL, "item": ITEM}
_SPAN_ENDS = (
    ("start", "end"),
    ("startoffset", "endoffset"),
    ("spanstart", "spanend"),
    ("startchar", "endchar"),
    ("xmin", "xmax"),
)


def is_long(table: Table, options: Options) -> bool:
    """Whether the headings or the flags speak of one column of annotators or of labels."""
    if options.annotator is not None or options.label is not None:
        return True
    annotators, labels = (best_matches(table.names, names) for names in (ANNOTATOR, LABEL))
    if not annotators:
        others = [key for p, key in enumerate(table.keys) if p not in labels[:1]]
        return bool(labels) and sum(bool(key) and key not in NOT_ANNOTATORS for key in others) < 2
    if labels:
        return True
    # Otherwise 'expert' may be one annotator's column, or 'worker' the names of rows of answers.
    items = best_matches(table.names, ITEM)
    sure = table.keys[annotators[0]] not in ANNOTATOR[-1]
    return bool(items) and (sure or count_distinct(table.columns[items[0]]) < len(table))


def read_long(table: Table, options: Options) -> Answers:
    _refuse_spans(table, options)
    places = _find_columns(table, options)
    used = set(places.values())
    gold = next((p for p, key in enumerate(table.keys) if key in GOLD and p not in used), None)
    status = table.find("status")
    table = without_unusable(_without_total(table, places), None if status in used else status)
    if any(getattr(options, role) is None and table.keys[p] != role for role, p in places.items()):
        reading = ", ".join(f"{shown(table.names[p])} as the {role}" for role, p in places.items())
        unused = [name for p, name in enumerate(table.names) if name and p not in used]
        table = table.noting(f"read {reading}; not {examples(unused)}.") if unused else table
    return Answers(
        table.source,
        table.columns[places["item"]],
        table.columns[places["annotator"]] if "annotator" in places else None,
        table.columns[places["label"]],
        table.rows,
        table.notes,
        gold=None if gold is None else table.columns[gold],
        no_annotator=f"has no annotator column among {table.listing}. Name it with --annotator",
    )


def _find_columns(table: Table, options: Options) -> dict[str, int]:
    places = {
        role: table.require(name, f"--{role}")
        for role in _ROLES
        if (name := getattr(options, role)) is not None
    }
    if len(set(places.values())) < len(places):
        raise InputError("--item, --annotator and --label must name different columns.")
    for role, vocabulary in _ROLES.items():
        if role not in places and (found := _detect(table, role, vocabulary, places)) is not None:
            places[role] = found

    spare = [p for p in range(len(table.names)) if p not in places.values()]
    spare = [p for p in spare if table.names[p]] or spare
    lacking = [role for role in _ROLES if role not in places]
    if len(spare) == 1 and lacking in (["item"], ["label"]):
        places[lacking[0]] = spare[0]
    elif len(spare) == 1 and lacking == ["annotator", "item"]:
        places["item"] = spare[0]
    if "item" not in places or "label" not in places:
        flags = ", ".join(f"--{role}" for role in reversed(lacking))
        numbered = "" if table.has_header else " It has no header, so give their numbers."
        raise InputError(
            f"{table.source}: cannot tell which column is the {' or the '.join(reversed(lacking))} "
            f"among {table.listing}. Say so with {flags}.{numbered}"
        )
    return {role: places[role] for role in ("item", "annotator", "label") if role in places}


def _detect(table: Table, role: str, vocabulary: Vocabulary, taken: dict[str, int]) -> int | None:
    names = ["" if p in taken.values() else name for p, name in enumerate(table.names)]
    found = best_matches(names, vocabulary)
    if role == "item" and len(found) > 1:
        # Of 'id' and 'image_id', one numbers the rows and the other repeats with the items.
        found = [p for p in found if count_distinct(table.columns[p]) < len(table)] or found
    if role == "item" and found and table.keys[found[0]] == "id" and "annotator" in taken:
        _refuse_row_ids(table, found[0], names)
    if len(found) > 1 and (role == "label" or not _same_grouping(table, found)):
        raise InputError(
            f"{table.source}: the {role} could be any of the columns "
            f"{examples((table.names[p] for p in found), 6)}. Choose one with --{role}."
        )
    return found[0] if found else None


def _same_grouping(table: Table, places: list[int]) -> bool:
    """Whether the columns name the same things, as a worker's id and name do."""
    columns = [table.columns[place] for place in places]
    together = count_distinct(*columns)
    return all(count_distinct(column) == together for column in columns)


def _refuse_row_ids(table: Table, place: int, names: list[str]) -> None:
    if count_distinct(table.columns[place]) < len(table):
        return
    for other in best_matches(names, ITEM[-1:]):
        if count_distinct(table.columns[other]) < 0.75 * len(table):
            raise InputError(
                f"{table.source}: {shown(table.names[place])} differs on every row while "
                f"{shown(names[other])} repeats. Say which identifies an item with --item."
            )


def _refuse_spans(table: Table, options: Options) -> None:
    for ends in _SPAN_ENDS:
        if options.item is None and set(ends) <= set(table.keys):
            # Offsets, as opposed to the times at which the work began and ended.
            first = trimmed(table.columns[table.keys.index(ends[0])][:100])
            if first.str.fullmatch(r"\d{0,7}(\.\d+)?").all():
                raise span_error(table.source, f"it has the columns {examples(ends)}")


def _without_total(table: Table, places: dict[str, int]) -> Table:
    incomplete = any(is_blank(table.columns[place][-1:])[0] for place in places.values())
    return table.without_total() if incomplete and is_called_total(table.columns[0]) else table
