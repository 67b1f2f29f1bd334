"""Give each of a crowd's items its text."""

from typing import Any

import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_annotations
from idnt_jax.readers.items.joining import align_ids, noting
from idnt_jax.readers.items.texts import read_texts
from idnt_jax.readers.tables.loading import is_path


def join_texts(crowd: Crowd, source: Any) -> tuple[Crowd, list[str]]:
    """The crowd, with any items that nobody labelled added, and a text for each of its items.

    An export whose only input is a text has that text as the item's id, so the export itself, or
    any list that holds the same texts, will do as `source`.
    """
    own = [str(item) for item in crowd.items]
    try:
        read = read_texts(source, item=crowd.item_column, crowd=crowd)
    except InputError:
        if sum(" " in item for item in own) <= len(own) / 2 or not _holds_annotations(source):
            raise
        return noting(crowd, "The items' ids were used as their texts."), own
    crowd, ids, texts = noting(crowd, *read.notes), read.ids, read.values
    if set(own) <= set(texts):
        texts = [text for text in dict.fromkeys(texts) if text]
        ids = np.array(texts, object)
    crowd, rows = align_ids(crowd, ids, str(source) if is_path(source) else "the texts", len(texts))
    return crowd, [texts[row] for row in rows]


def _holds_annotations(source: Any) -> bool:
    try:
        return is_path(source) and read_annotations(source).n_annotations > 0
    except InputError:
        return False
