"""What every layout is reduced to: one row for each answer, in the user's own words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import Kind
from idnt_jax.readers.reading import Reading
from idnt_jax.readers.tables.columns import taken
from idnt_jax.readers.tables.table import Keys, Table

#: Stands between the values of an item's input fields in its id.
FIELD_JOINER = " | "
#: The field in which the tasks that `idnt export` writes carry their item's id.
OWN_ID = "idnt_item"
#: The name of the only question of a file that does not name it.
UNNAMED = "label"


@dataclass(frozen=True, eq=False)
class About:
    """Columns that may describe the items, beside the item of each of their rows."""

    ids: pd.Series
    columns: Mapping[Keys, pd.Series]
    #: Whether the layout says that they do. Otherwise the data has to show it.
    sure: bool = False
    kind: Kind = "text"


@dataclass(frozen=True, eq=False)
class Answers:
    """One table's answers to one question."""

    reading: Reading
    #: It has a row for each answer, and knows where the user finds it.
    table: Table
    item: pd.Series
    annotator: pd.Series
    label: pd.Series
    question: str = UNNAMED
    #: The right answer beside each answer to a control question, and blank elsewhere.
    gold: pd.Series | None = None
    time: pd.Series | None = None
    side: pd.Series | None = None
    #: Where rows are items: all of them in order, those that nobody labelled included.
    all_items: pd.Series | None = None
    #: Where columns are annotators and their places matter, likewise.
    all_annotators: pd.Series | None = None
    about: About | None = None
    item_column: str | None = None

    def take(self, wanted: np.ndarray) -> Answers:
        if wanted.all():
            return self
        names = ("item", "annotator", "label", "gold", "time", "side")
        columns: dict[str, Any] = {name: getattr(self, name) for name in names}
        columns = {name: taken(own, wanted) for name, own in columns.items() if own is not None}
        return replace(self, table=self.table.take(wanted), **columns)
