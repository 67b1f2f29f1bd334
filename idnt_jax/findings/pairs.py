"""What a crowd of preferences compared: the models, their responses and the prompt."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from idnt_jax.crowd import Crowd
from idnt_jax.readers.names import is_circumstance, is_id, words_of
from idnt_jax.readers.reading import from_json
from idnt_jax.readers.tables.columns import as_text

#: A recurring cell that is shorter than this on average is a name, and no response.
NAME_LENGTH = 30
_RESPONSES = {"response", "answer", "output", "completion", "conversation", "reply", "summary"}
_PROMPTS = {"prompt", "question", "instruction", "query", "input", "context"}


class Pairs(NamedTuple):
    """Texts by item. The first two have a column for the first and one for the second."""

    models: np.ndarray | None
    responses: np.ndarray | None
    #: Empty if no column holds them.
    prompts: list[str]


def pairs_of(crowd: Crowd) -> Pairs | None:
    """None unless the annotations were read as preferences."""
    if crowd.side is None or crowd.reading is None or (fields := crowd.fields) is None:
        return None
    sides = {own for table in from_json(crowd.reading, "") for own in table.sides.items()}
    # Each candidate has a rank: a heading decides, and failing that the length.
    models: list[tuple[float, np.ndarray]] = []
    responses: list[tuple[float, np.ndarray]] = []
    for pair in sorted(own for own in sides if {*own} <= {*fields}):
        cells = pd.concat([as_text(fields[column]) for column in pair])
        recur, length = cells.nunique() <= len(cells) / 2, cells.str.len().mean()
        heading = [word for word in words_of(pair[0]) if len(word) > 1 and not word.isdigit()]
        named = heading[-1:] in (["model"], ["system"]) or is_id(" ".join(heading))
        table = cells.to_numpy(object).reshape(2, -1).T
        if named:
            models += [(1, table)] * recur
        elif _RESPONSES.intersection(heading[-1:]):
            responses.append((np.inf, table))
        elif not cells.str.contains(r"[^\d\s.,eE+-]").any():  # Such as lengths or latencies.
            continue
        elif recur and length < NAME_LENGTH:
            models.append((0, table))
        elif not is_circumstance(pair[0]):
            responses.append((length, table))
    asked = [c for c in map(str, fields) if _PROMPTS & {*words_of(c.removesuffix("text"))[-1:]}]
    parts = [as_text(fields[column]) for column in asked]
    prompts = ["\n\n".join(filter(None, texts)) for texts in zip(*parts, strict=True)]
    best = (max(own, key=lambda found: found[0])[1] if own else None for own in (models, responses))
    return Pairs(next(best), next(best), prompts)
