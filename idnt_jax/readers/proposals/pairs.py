"""Preferences between two things, such as model_a, model_b, winner, or left, right, label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from idnt_jax.errors import InputError
from idnt_jax.readers import names, signs
from idnt_jax.readers.choice import Proposal
from idnt_jax.readers.labels import label_key
from idnt_jax.readers.names import name_key, words_of
from idnt_jax.readers.options import Flags, Undecided
from idnt_jax.readers.proposals import long
from idnt_jax.readers.proposals.ticks import with_ticks_joined
from idnt_jax.readers.proposals.view import View
from idnt_jax.readers.reshaping import SIDE, in_fixed_order
from idnt_jax.readers.tables.columns import trimmed
from idnt_jax.wording import examples

#: For a word of the left side's heading: the right side's, and one that makes them a series.
_OPPOSITES = {"a": ("b", "c"), "1": ("2", "3"), "0": ("1", "2")}
_OPPOSITES |= {"left": ("right", "middle"), "first": ("second", "third")}
_SIDES = {"left": {"a", "left", "first"}, "right": {"b", "right", "second"}}
_TIES = {"tie", "tied", "draw", "equal", "equally", "same", "similar", "both", "neither", "bothbad"}
_PROMPTS = {"prompt", "question", "instruction", "query", "turn", "context", "input", "source"}


def propose(view: View) -> list[Proposal]:
    """None, unless the labels point to the sides."""
    if view.options.sides == "" or not (sides := _sides(view)):
        return []
    view = with_ticks_joined(view)
    spare = [c for c in view.besides(*sides, *sides.values())[:60] if not names.is_verdict(c)]
    pointing = {c: own for c in view.named("label") or spare if (own := _pointing(view, c, sides))}
    if not pointing and view.options.sides:
        raise InputError(f"{view.table.source}: no labels name the sides. Give --label and --wins.")
    is_long = view.options.annotator or any(view[c].annotator for c in spare if c not in pointing)
    if not pointing or (len(pointing) > 1 and not is_long):  # A column for each judge is wide.
        return []
    left = next(iter(pointing.values()))[0]
    wins = {label: side for _, own in pointing.values() for label, side in own.items()}
    if unknown := tuple(label for label, side in wins.items() if not side):
        known = [next((label for label in wins if wins[label] == side), side) for side in _SIDES]
        offers: dict[str, Flags] = {"that is no answer": {"missing": unknown}}
        offers["it is a tie"] = {"wins": ",".join((*known, *unknown))}
        offers["these are not preferences"] = {"sides": ""}
        raise Undecided(f"{view.table.source}: {examples(unknown)} names neither side.", offers)
    note = f"read preferences between {examples((left, sides[left]))} (--sides). Whichever side a"
    note += " judge saw, 'first' is the one that sorts first, and 'second' the other."
    start = view.start.noting(note, sides={left: sides[left]} | sides, wins=wins)
    table = in_fixed_order(view.table, replace(start, missing=view.options.missing), [*pointing])
    item = _item(view.of(table, start), [column for column in spare if column not in pointing])
    return long.propose(view.of(table.without([SIDE]), start).plus(item=item, label=[*pointing]))


def _sides(view: View) -> dict[str, str]:
    """Headings that differ in one word, which names a side. Names come before numbers."""
    if given := view.named("sides"):
        if len(given) % 2:
            raise InputError("--sides takes the left side's column and the right side's: A,B.")
        return dict(zip(given[::2], given[1::2], strict=True))
    by_words, sides = {tuple(words_of(view.table.head(c).name)): c for c in view.free[:200]}, {}
    for words, column in by_words.items():
        for n in (n for n, word in enumerate(words) if word in _OPPOSITES):
            others = ((*words[:n], word, *words[n + 1 :]) for word in _OPPOSITES[words[n]])
            right, third = map(by_words.get, others)
            is_answer = names.points("annotator", " ".join(words[:n])) or words[0] == "winner"
            if right and not third and not is_answer:
                sides[column] = right
    return dict(sorted(sides.items(), key=lambda pair: signs.is_numeric(view.table[pair[0]])))


def _pointing(view: View, column: str, sides: dict[str, str]) -> tuple[str, dict[str, str]] | None:
    """The left column of the pair that the labels point to, and what each spelling means."""
    said, missing = trimmed(view.table[column]), set(map(label_key, view.options.missing or ()))
    given = [label_key(own) for own in (view.options.wins or "").split(",") if own]
    for left, right in sides.items():
        top = [trimmed(view.table[own][:200]) for own in (left, right)]
        if ((top[0] == "") | (top[1] == "")).mean() > 0.1:
            continue
        # Two annotators' columns hold the classes too, but often the same one.
        by_name = bool(view.options.sides) or top[0].ne(top[1]).mean() > 0.95
        by_name = by_name and (said[:200].eq(top[0]) | said[:200].eq(top[1])).mean() > 0.5
        if not by_name and view[column].size > 12:
            continue
        named = said.eq(trimmed(view.table[left])) | said.eq(trimmed(view.table[right]))
        counts = said[~(named & by_name) & (said != "")].value_counts()[:50]
        spellings = [str(label) for label in counts.index if label_key(str(label)) not in missing]
        wins = {label: _meaning(label, left, right, given) for label in spellings}
        n_unknown = sum(counts[label] for label, side in wins.items() if not side)
        # Classes A and B beside two measurements, x1 and x2, are no sides.
        is_meant = given or view.options.sides or name_key(left) in map(name_key, wins)
        by_side = _SIDES.keys() <= {*wins.values()} and (is_meant or not signs.is_numeric(top[0]))
        if (by_name or by_side) and n_unknown <= 0.2 * len(said):
            return left, wins
    return None


def _meaning(label: str, left: str, right: str, given: Sequence[str]) -> str:
    if (key := label_key(label)) in given:
        return ("left", "right", "tie")[min(given.index(key), 2)]
    words, headed = set(words_of(label)), {name_key(left): "left", name_key(right): "right"}
    found = {side for side, own in _SIDES.items() if own & words}
    return (
        "tie"
        if words & _TIES
        else headed.get(name_key(label), found.pop() if len(found) == 1 else "")
    )


def _item(view: View, spare: Sequence[str]) -> list[str]:
    """The pair, after whatever else tells its showings apart, as a prompt does."""
    pair, *others = view.start.sides.items()
    if given := view.named("item"):
        return list(dict.fromkeys([*given, *pair]))
    spare = [c for c in spare if not view[c].is_aside and not view[c].annotator]
    prompts = [column for column in spare if _PROMPTS.intersection(words_of(column))]
    recurring = [column for column in spare if view[column].size < view.scattered.size]
    described = [column for column in recurring if view[column].item or view[column].is_prose]
    shown = [column for own in others for column in own if view[column].is_prose]
    item: list[str] = []
    for column in dict.fromkeys((*prompts, *described, *shown)):
        rows = view.rows((*item, *pair)[0])
        # An id that differs only between the two orders is no part of the item.
        if column in prompts[:1] or signs.varies(rows[column], rows.key(*item, *pair, SIDE)):
            item.append(column)
    return [*item, *pair]
