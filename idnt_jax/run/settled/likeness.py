"""Whether ids still name the items that they did. Row numbers often do not.

An item is known by its *marks*: who answered what, and its text. They are a table with the columns
`item`, `giver` and `mark`, all hashes, in which a text is the answer of a giver of its own.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from idnt_jax.crowd import Crowd
from idnt_jax.methods.keys import keys_of
from idnt_jax.readers.items.fields import item_texts
from idnt_jax.readers.labels import label_key

#: The givers of the export's own text and of one that was joined to it.
_TEXTS = np.array([0, 1], np.uint64)
#: How often the same item is unlike itself, relative to another item: where it has a text or an
#: annotator both times, and where only the commonest answers can be compared.
UNLIKE_FIRM, UNLIKE_LOOSE = 0.25, 0.7
#: An item's answers count as the root of their number, up to this many, since they agree anyway.
MAX_ANSWERS = 4
#: The log odds beforehand against the ids' having changed their meaning.
PRIOR_LOG_ODDS = 3.0


def answer_marks(
    items: np.ndarray, annotators: np.ndarray, classes: np.ndarray, codes: Sequence[np.ndarray]
) -> pd.DataFrame:
    """`codes` index the items' keys, the annotators' names and the classes, in that order."""
    keys = items, keys_of(annotators), _class_marks(classes)
    columns = (key[code] for key, code in zip(keys, codes, strict=True))
    return pd.DataFrame(dict(zip(("item", "giver", "mark"), columns, strict=True)))


def marks_of(crowd: Crowd, texts: Sequence[str] | None, rows: np.ndarray) -> pd.DataFrame:
    """The marks of the items `rows`, whose answers come in that order."""
    crowd = crowd.take(rows)
    items, codes = keys_of(crowd.items), (crowd.item, crowd.annotator, crowd.label)
    parts = [answer_marks(items, crowd.annotators, crowd.classes, codes)]
    joined = None if texts is None else [texts[row] for row in rows]
    for giver, own in zip(_TEXTS, (item_texts(crowd), joined), strict=True):
        if own:
            words = np.array([re.sub(r"\W", "", text).casefold() for text in own], object)
            part = pd.DataFrame({"item": items, "giver": giver, "mark": keys_of(words)})
            parts.append(part.drop_duplicates("mark", keep=False))  # A shared text names no item.
    return pd.concat(parts)


def in_classes(before: pd.DataFrame, now: pd.DataFrame, classes: np.ndarray) -> pd.DataFrame:
    """`before`, with each class that was renamed or merged away as its givers now most give it."""
    gone = ~before["giver"].isin(_TEXTS) & ~before["mark"].isin(_class_marks(classes))
    pairs = before[gone].merge(now, on=["item", "giver"], suffixes=("", "_now"))
    heirs = pairs.value_counts(["mark", "mark_now"]).reset_index().drop_duplicates("mark")
    marks = before["mark"].to_numpy(copy=True)
    heir = pd.Index(heirs["mark"]).get_indexer(pd.Index(marks))
    marks[heir >= 0] = heirs["mark_now"].to_numpy()[heir[heir >= 0]]
    return before.assign(mark=marks)


def same_items(before: pd.DataFrame, now: pd.DataFrame, by_text: bool = True) -> bool:
    """False if the shared ids, or a stretch of them, are no more like themselves than like others.

    Each id adds a log likelihood ratio. Its neighbour stands for "another item", because in a
    sorted file neighbours are alike. A stretch is what a row that was put in or taken out shifts.
    """
    now = now[now["item"].isin(before["item"]) & (by_text | ~now["giver"].isin(_TEXTS))]
    items = now["item"].unique()
    if not len(items):
        return True
    alike, firm = _compared(before, now, items)
    neighbours = now.assign(item=now["item"].map(pd.Series(np.roll(items, 1), items)))
    chance = (_compared(before, neighbours, items)[0].sum() + 0.5) / (len(items) + 1)
    unlike = np.where(firm > 0, UNLIKE_FIRM, UNLIKE_LOOSE)
    ratios = alike * np.log(chance / (1 - unlike * (1 - chance))) - (1 - alike) * np.log(unlike)
    ratios *= np.sqrt(firm.clip(1, MAX_ANSWERS))
    sums = np.append([0], ratios.cumsum())
    worst_stretch = (sums - np.minimum.accumulate(sums)).max() - np.log(len(items))
    return bool(max(sums[-1], worst_stretch) < PRIOR_LOG_ODDS)


def _class_marks(classes: np.ndarray) -> np.ndarray:
    return keys_of(np.array([label_key(str(name)) for name in classes], object))


def _compared(
    before: pd.DataFrame, now: pd.DataFrame, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How alike each item is both times, from 0 to 1, and how many givers it had both times."""
    pairs = before.merge(now, on=["item", "giver"])
    agree, is_text = pairs["mark_x"] == pairs["mark_y"], pairs["giver"].isin(_TEXTS)
    text = agree[is_text].groupby(pairs["item"]).any().reindex(items, fill_value=False)
    answers = agree[~is_text].groupby(pairs["item"]).mean().reindex(items)
    firm = pairs["item"].value_counts().reindex(items, fill_value=0).to_numpy()
    votes = [own[~own["giver"].isin(_TEXTS)] for own in (before, now)]
    # Annotators may have swapped names.
    tallies = [own.groupby("item")["mark"].sum().reindex(items, fill_value=0) for own in votes]
    alike = answers.mask(answers.notna() & (tallies[0] == tallies[1]), 1).mask(text, 1).fillna(0)
    agreed = _commonest(votes[0]).merge(_commonest(votes[1]))["item"]
    return np.where(firm > 0, alike, np.isin(items, agreed)), firm


def _commonest(votes: pd.DataFrame) -> pd.DataFrame:
    counts = votes.groupby(["item", "mark"]).size()
    return counts[counts == counts.groupby("item").transform("max")].index.to_frame(index=False)
