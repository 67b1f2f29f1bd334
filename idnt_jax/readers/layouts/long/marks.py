"""Columns whose heading says that they mark the work: a status, gold labels, the ends of a span."""

from __future__ import annotations

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs
from idnt_jax.readers.layouts.answers import UNUSABLE, span_error
from idnt_jax.readers.layouts.long.roles import Roles
from idnt_jax.readers.tables.columns import is_among, trimmed
from idnt_jax.wording import examples, shown

_SPAN_ENDS = (
    ("start", "end"),
    ("startoffset", "endoffset"),
    ("spanstart", "spanend"),
    ("startchar", "endchar"),
    ("xmin", "xmax"),
)
_OF_WORK = ("approved", "accepted", "submitted", "completed", "complete", "done", "ok", "valid")
#: These are said of orders and tickets as readily as of work.
_OF_THINGS = ("cancelled", "canceled", "returned", "expired", "abandoned", "draft", "discarded")


def find_status(roles: Roles) -> int | None:
    """A status that is the same in all of an item's rows may be the item's own."""
    table, given = roles.table, roles.options.status
    if given is not None:
        return table.require(given, "--status") if given else None
    if (place := table.find("status")) not in roles.spare or place is None:
        return None
    cells, item = roles.rows.cells(place), roles.rows[roles.item[0]]
    unusable = is_among(cells, UNUSABLE)
    if not unusable.any() or signs.varies(unusable.astype(int), item):
        return place
    of_work = is_among(cells, _OF_WORK).any() or (unusable | is_among(cells, [""])).all()
    whole_items = signs.n_repeats(item[unusable]) >= 2 and signs.n_distinct(item[unusable]) > 1
    if not whole_items and (of_work or not is_among(cells, _OF_THINGS).any()):
        return place
    if whole_items and not of_work:
        return None
    words = examples(trimmed(cells[unusable]).unique())
    readings = {
        f"{words} in {shown(table.names[place])} marks work to leave out": {
            "status": roles.flag(place)
        },
        "it is said of the items, and their labels count": {"status": ""},
    }
    raise signs.undecided(table.source, readings)


def find_gold(roles: Roles, label: int) -> int | None:
    """The column of right answers, as opposed to a flag that marks the test questions."""
    keys, spare = roles.table.keys, roles.spare
    own = {keys[label] + "gold", "gold" + keys[label]}
    place = next((p for p in spare if keys[p] in own), None)
    if place is None and label == roles.label[0] and (len(roles.label) == 1 or not roles.inferred):
        place = next((p for p in spare if keys[p] in names.GOLD), None)
    if place is None or not is_among(roles.rows.cells(place), ["true", "false", "0", "1"]).all():
        return place
    gold, said = (trimmed(roles.rows.cells(p)).str.lower().to_numpy() for p in (place, label))
    crowd = signs.agreement(roles.rows[roles.item[0]], roles.rows[label])
    # Annotators agree with the truth more than they do with each other.
    return None if crowd.clear and signs.match(gold, said).kappa < crowd.kappa / 2 else place


def refuse_spans(roles: Roles) -> None:
    """A start and an end that are the same in all of an item's rows only describe the item."""
    table = roles.table
    for ends in _SPAN_ENDS:
        if roles.options.item is not None or not set(ends) <= set(table.keys):
            continue
        start, end = map(table.keys.index, ends)
        # Offsets, as opposed to the times at which the work began and ended.
        if not trimmed(table.columns[start][:100]).str.fullmatch(r"\d{0,7}(\.\d+)?").all():
            continue
        rows = roles.rows
        item, span = rows[roles.item[0]], signs.together(rows[start], rows[end])
        if signs.shared(item) > 0.25 and not signs.varies(span, item):
            continue
        who = [rows[place] for place in roles.annotator]
        whole = signs.n_repeats(item, *who) == 0 and MISSING not in item
        flag = table.flag_for(roles.item[0], *([] if whole else [start, end]))
        cause = span_error(table.source, f"it has the columns {examples(ends)}")
        unit = "a whole item" if whole else "a stretch that was fixed beforehand"
        raise InputError(f"{cause} If each row labels {unit}, pass: {signs.flags({'item': flag})}")
