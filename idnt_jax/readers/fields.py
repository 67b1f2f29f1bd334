"""The user's own columns that describe an item, as opposed to one annotation of it."""

from __future__ import annotations

from idnt_jax.crowd import Crowd
from idnt_jax.readers.names import TEXT, best_matches
from idnt_jax.readers.tables.columns import as_text

_WORDS_IN_PROSE = 3


def item_texts(crowd: Crowd) -> list[str] | None:
    """What the annotators read, if the annotations' file holds it: each item's fields of prose."""
    if crowd.fields is None:
        return None
    columns = {str(name): as_text(cells) for name, cells in crowd.fields.items()}
    named = [list(columns)[place] for place in best_matches(list(columns), TEXT)]
    prose = [
        name
        for name, cells in columns.items()
        if name in named or cells[:200].str.count(r"\S+").mean() >= _WORDS_IN_PROSE
    ]
    if len(prose) < 2:
        return columns[prose[0]].tolist() if prose else None
    rows = zip(*(columns[name].tolist() for name in prose), strict=True)
    return ["\n".join(f"{n}: {t}" for n, t in zip(prose, row, strict=True) if t) for row in rows]
