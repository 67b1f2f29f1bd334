"""Read which team each annotator is in, and what a label of theirs costs."""

from __future__ import annotations

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING, Crowd, Teams
from idnt_jax.errors import InputError
from idnt_jax.readers import names
from idnt_jax.readers.items.joining import find_ids, mismatch_hint
from idnt_jax.readers.items.numeric import decimal_mark, read_numbers
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.loading import open_source
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import counted, examples, shown

#: In the place of an annotator: everyone who has no row of their own.
THE_REST = "*"


def read_teams(source: Any, crowd: Crowd) -> Teams | None:
    """`source` is a table of annotator, team and optionally cost, or teams by annotator."""
    if source is None:
        return None
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source).rename_axis("annotator").rename("team").reset_index()
    if not isinstance(table := open_source(source, Options("teams")), Table):
        raise InputError("Give the teams as a table with the columns annotator, team and cost.")
    who, team, cost = _columns(table)
    ids, teams = (table.text(place).str.strip().to_numpy(object) for place in (who, team))
    rows = pd.DataFrame({"id": ids, "team": [own.casefold() for own in teams]})
    if cost is not None and (table.text(cost) != "").any():
        rows["cost"] = _costs(table, cost)
    for cause, faulty in {
        "the annotator or the team is empty": (ids == "") | (teams == ""),
        "this annotator has another team or cost above": rows.duplicated("id") & ~rows.duplicated(),
    }.items():
        if faulty.any():
            raise InputError(f"{table.where(int(np.argmax(faulty)))}: {cause}.")

    row = find_ids(crowd.annotators, ids)
    rest = {names.name_key(str(name)): name for name in crowd.annotators[row == MISSING]}
    for idle in np.flatnonzero(find_ids(ids, crowd.annotators) == MISSING).tolist():
        for like in get_close_matches(names.name_key(ids[idle]), rest, 1, 0.85):
            raise InputError(
                f"{table.where(idle)}: nobody is called {shown(ids[idle])}, and "
                f"{shown(rest[like])} has no row. Mend the name, or give them a row of their own."
            )
    row[row == MISSING] = find_ids([THE_REST], ids)[0]
    if len(absent := crowd.annotators[row == MISSING]):
        raise InputError(
            f"{table.source} has no team for {counted(len(absent), 'annotator')} "
            f"({examples(absent)}). Add a row for each, or one for {THE_REST}, which stands for "
            f"everyone else.{mismatch_hint(absent, ids)}"
        )
    _, first, code = np.unique(rows["team"].to_numpy()[row], True, True)
    costs = rows["cost"].to_numpy(float)[row] if "cost" in rows else None
    return Teams(teams[row[first]], code, costs)


def _columns(table: Table) -> tuple[int, int, int | None]:
    def headed(*words: str) -> list[int]:
        return [p for p, name in enumerate(table.names) if {*words} & {*names.words_of(name)}]

    cost = headed("cost", "costs", "price")
    team = [place for place in headed("team", "teams") if place not in cost]
    who = names.best_matches(table.names, names.ANNOTATOR)
    # A column under another heading may be the costs, and a budget would then count labels.
    spare = [place for place in range(len(table.names)) if place not in (*who, *team, *cost)]
    unclear = not cost and any(
        table.names[place] and table.text(place).str.fullmatch(r"\W*\d[\d\W]*").all()
        for place in spare
    )
    if len(who) != 1 or len(team) != 1 or len(cost) > 1 or unclear:
        raise InputError(
            f"{table.source} has the columns {table.listing}. It needs one called 'annotator' and "
            "one called 'team', and the costs, if there are any, go in one called 'cost'."
        )
    return who[0], team[0], cost[0] if cost else None


def _costs(table: Table, place: int) -> np.ndarray:
    costs = read_numbers(table, place, decimal_mark(table, [place]))
    costs = np.full(len(table), np.nan) if costs is None or costs.ndim > 1 else costs
    if len(faulty := np.flatnonzero(~np.isfinite(costs) | (costs < 0))):
        cell = shown(table.text(place).iloc[faulty[0]])
        raise InputError(
            f"{table.where(int(faulty[0]), place)}: a label's cost is a number from 0 up, not "
            f"{cell}. Give one in every row, or in none."
        )
    return costs
