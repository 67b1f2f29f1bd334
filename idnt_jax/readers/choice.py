"""One score for every proposed Reading, and one margin between reading and asking."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.readers import signs
from idnt_jax.readers.options import Flags, Undecided, merged
from idnt_jax.readers.reading import Reading
from idnt_jax.readers.tables.table import Table

#: A reading is taken if it leads by this much. A sure heading is worth twice as much.
MARGIN = 1.5
_MOST_OFFERS = 5
#: The codes of the items, annotators and labels of some answers to a question.
Votes = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(eq=False)
class Proposal:
    #: What the user is told that it means, and the flags that choose it.
    meaning: str
    flags: Flags
    #: The columns that it takes the labels from.
    columns: Sequence[str]
    #: Up to 3 points for each role that a heading names.
    headings: float
    votes: Sequence[Votes]
    #: Works out the details, which may raise a question of their own.
    reading: Callable[[], Reading]
    #: Whether it may only be offered, or be taken only if its labels agree above chance.
    is_unsure: bool = False
    needs_agreement: bool = False
    #: Whether the headings spell it out, so that only the user may overrule it.
    literal: bool = False

    @cached_property
    def agrees(self) -> bool:
        return any(signs.agreement(item, label).likely for item, _, label in self.votes)

    @property
    def plausible(self) -> bool:
        return not self.is_unsure and (not self.needs_agreement or self.agrees)

    @cached_property
    def score(self) -> float:
        return self.headings + float(np.mean([_signs(*own) for own in self.votes]))


def _signs(item: np.ndarray, annotator: np.ndarray, label: np.ndarray) -> float:
    """Points for shared items, for meeting an item once, and for labels that vary yet agree."""
    given = (item != MISSING) & (label != MISSING)
    item, annotator, label = item[given], annotator[given], label[given]
    pair = signs.together(item, annotator)
    changes = 1 - signs.n_distinct(pair) / max(1, signs.n_distinct(pair, label))
    once = np.unique(pair, return_index=True)[1]
    item, annotator, label = item[once], annotator[once], label[once]
    shared = min(1, 4 * signs.shared(item), signs.n_repeats(item) / 5)
    found = signs.agreement(item, label)
    agreeing = 0.75 * np.clip(found.z, 0, 4) + 4 * max(0, found.kappa - found.error)
    is_tall = signs.n_distinct(item) >= signs.n_distinct(annotator)
    return float((3 + is_tall) * shared - 8 * changes + agreeing * signs.varies(label, item))


def choose(proposals: Sequence[Proposal], table: Table) -> Reading:
    if len(proposals) == 1 and proposals[0].plausible:
        return proposals[0].reading()
    ranked = sorted(proposals, key=lambda own: (not own.plausible, -own.score))
    if not ranked or not ranked[0].plausible:
        found = f"Its columns are {table.listing}" if table.has_header else "It has no header"
        cause = (
            f"{table.source}: cannot tell how the annotations are laid out. {found}. Give --item, "
            "--annotator and --label a column's name or number each, or give --format."
            + " If the columns were not told apart, give --separator."
            * (len(table.names) == 1)
        )
        raise Undecided(cause, _offers(ranked), plausible=False)
    best, *others = ranked
    # One that could not be taken itself puts the best in doubt only by outscoring it.
    rivals = [own for own in others if own.score > best.score - MARGIN * own.plausible]
    rivals = [own for own in rivals if own.plausible or own.agrees]
    rivals += [own for own in others if own.literal and not best.literal]
    if rivals:
        close = [own for own in others if own.score > best.score - 3 * MARGIN]
        headed = max(ranked, key=lambda own: own.headings)
        offers = _offers([best, *rivals[:2], headed, *rivals, *close])
        raise Undecided(f"{table.source} has the columns {table.listing}.", offers)
    try:
        return best.reading()
    except Undecided as doubt:  # Its offers must lead back to this proposal.
        layout = {name: value for name, value in best.flags.items() if name == "format"}
        doubt.offers = {meaning: merged(layout, own) for meaning, own in doubt.offers.items()}
        raise


def _offers(proposals: Sequence[Proposal]) -> dict[str, Flags]:
    """The first few, and the first of each layout."""
    layouts = {own.flags.get("format"): own for own in reversed(proposals)}
    offered = (*list(dict.fromkeys(proposals))[:_MOST_OFFERS], *layouts.values())
    return {own.meaning: own.flags for own in offered}
