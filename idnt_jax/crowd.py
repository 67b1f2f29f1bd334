"""The Crowd: who gave which label to which item, stored sparsely."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

MISSING = -1
#: Fewer gold labels than this say too little about the confidence to adjust it.
MIN_GOLD = 20
#: The label that takes back a gold label or a decision, since an empty cell leaves it as it was.
WITHDRAWN = "(withdrawn)"
#: Its class code.
TAKEN_BACK = -2
#: What a source's cells are. "text" has no types. "packed" is text in which a tool has written its
#: lists and objects as JSON. "json" has types, and tells an absent key from a null one.
Kind = Literal["text", "packed", "typed", "json"]


class Origin(NamedTuple):
    """How a file held one of the items' fields."""

    #: ("meta", "id") for the field 'meta.id' of nested JSON, and otherwise just its heading.
    keys: tuple[str, ...]
    kind: Kind


class Grouping(NamedTuple):
    """A field that sorts the items into a few kinds, such as topics or languages."""

    #: The field's heading.
    column: str
    names: np.ndarray
    #: Each item's place in `names`, or MISSING: int32 [N].
    code: np.ndarray


class Teams(NamedTuple):
    """The annotators' teams, such as people and language models."""

    names: np.ndarray
    #: Each annotator's place in `names`, and what a label of theirs costs, if that is known: [R].
    code: np.ndarray
    cost: np.ndarray | None

    @property
    def prices(self) -> np.ndarray:
        """Without costs, labels are counted."""
        return np.ones(len(self.code)) if self.cost is None else self.cost


def places_on(scale: np.ndarray) -> np.ndarray:
    """Float32 that rises from 0, in units of the usual step between two ratings."""
    return ((scale - scale[0]) / np.median(np.diff(scale))).astype(np.float32)  # type: ignore[no-any-return]


class _OnDemand:
    """A field that may be given as a function, which is called when it is first needed."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = f"_{name}"

    def __get__(self, crowd: Crowd | None, owner: type) -> pd.DataFrame | None:
        if crowd is not None and callable(vars(crowd)[self._name]):
            vars(crowd)[self._name] = vars(crowd)[self._name]()
        return None if crowd is None else vars(crowd)[self._name]

    def __set__(
        self, crowd: Crowd, value: pd.DataFrame | Callable[[], pd.DataFrame | None] | None
    ) -> None:
        vars(crowd)[self._name] = value


@dataclass(frozen=True, eq=False, repr=False)
class Crowd:
    """M annotations of N items by R annotators over K classes.

    `item`, `annotator` and `label` are int32 codes of shape [M], sorted by item and then annotator.
    They index `items`, `annotators` and `classes`, which hold the user's own ids and names.
    An item may have no annotation.

    Example:
        >>> small = idnt.Crowd.from_matrix(np.array([[0, 0, 1], [-1, 1, 1]]))
        >>> small
        Crowd(5 annotations, 2 items, 3 annotators, 2 classes)
        >>> print(small.majority_vote())
        [0 1]
    """

    item: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    items: np.ndarray
    annotators: np.ndarray
    classes: np.ndarray
    #: Answers to an export's control questions: class codes [N], MISSING for other items.
    gold: np.ndarray | None = None
    #: One sentence for each merge or omission that the reader made.
    notes: tuple[str, ...] = ()
    #: The heading of the column that held the items' ids. Features, texts and gold may share it.
    item_column: str | None = None
    #: If the classes are ratings, in their order: the value of each, [K].
    scale: np.ndarray | None = None
    #: The file's own columns that describe an item, such as its text. Row i belongs to item i.
    fields: _OnDemand = _OnDemand()
    #: Which of a file's several questions these annotations answer.
    question: str | None = None
    #: If that question is whether a tag applies, the tag. The classes are then false and true.
    tag: str | None = None
    #: The tags or questions that were read together, this one included. Empty if it was alone.
    related: tuple[str, ...] = ()
    #: The paths of the files that it was read from, which no export may replace.
    sources: tuple[str, ...] = ()
    #: For an export, how the file held each of the `fields`. It is filled when they are first read.
    field_origins: Mapping[str, Origin] | None = None
    #: The items' groups, if a run was given some.
    by: Grouping | None = None
    #: For preferences, int8 [M]: 1 if the first of the pair was on the left, -1 if it was on the
    #: right, and 0 if the judge saw both orders.
    side: np.ndarray | None = None
    #: How the annotations were read, as the text of reading.json.
    reading: str | None = None

    @classmethod
    def from_codes(
        cls,
        item: Annotated[np.ndarray, "[M]"],
        annotator: Annotated[np.ndarray, "[M]"],
        label: Annotated[np.ndarray, "[M]"],
        items: Annotated[np.ndarray, "[N]"],
        annotators: Annotated[np.ndarray, "[R]"],
        classes: Annotated[np.ndarray, "[K]"],
        gold: np.ndarray | None = None,
        notes: tuple[str, ...] = (),
    ) -> Crowd:
        """Build a crowd from annotations in any order."""
        order = np.argsort(np.asarray(item, np.int64) * len(annotators) + annotator, kind="stable")
        item, annotator, label = (np.asarray(c, np.int32)[order] for c in (item, annotator, label))
        return cls(item, annotator, label, items, annotators, classes, gold, notes)

    @classmethod
    def from_matrix(
        cls, answers: Annotated[np.ndarray, "[N, R]"], n_classes: int | None = None
    ) -> Crowd:
        """Build a crowd from class codes [N, R], with MISSING where there is no answer."""
        item, annotator = np.nonzero(answers != MISSING)
        n_classes = n_classes or int(answers.max(initial=MISSING)) + 1
        items, annotators, classes = (np.arange(n) for n in (*answers.shape, n_classes))
        return cls.from_codes(item, annotator, answers[item, annotator], items, annotators, classes)

    @property
    def n_items(self) -> int:
        return len(self.items)

    @property
    def n_annotators(self) -> int:
        return len(self.annotators)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def n_annotations(self) -> int:
        return len(self.item)

    @property
    def places(self) -> np.ndarray | None:
        return None if self.scale is None else places_on(self.scale)

    @property
    def group(self) -> np.ndarray:
        """Each item's group [N], or MISSING."""
        return np.full(self.n_items, MISSING, np.int32) if self.by is None else self.by.code

    @cached_property
    def labels_per_item(self) -> np.ndarray:
        return np.bincount(self.item, minlength=self.n_items)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Item i's annotations are at `offsets[i]:offsets[i + 1]`."""
        return np.concatenate([[0], np.cumsum(self.labels_per_item)])

    def annotations_of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every annotation of the items `rows`: its place in `rows`, and its index in [M]."""
        counts = self.labels_per_item[rows]
        place = np.repeat(np.arange(len(rows), dtype=np.int32), counts)
        shift = self.offsets[rows] - (np.cumsum(counts) - counts)
        return place, np.arange(len(place)) + shift[place]

    def take(self, rows: np.ndarray) -> Crowd:
        """The crowd of the items `rows`, in that order, with all annotators and classes kept."""
        place, index = self.annotations_of(rows)
        return replace(
            self,
            item=place,
            annotator=self.annotator[index],
            label=self.label[index],
            side=None if self.side is None else self.side[index],
            items=self.items[rows],
            gold=None if self.gold is None else self.gold[rows],
            by=self.by and self.by._replace(code=self.by.code[rows]),
            fields=None if self.fields is None else self.fields.iloc[rows].reset_index(drop=True),
        )

    def answered_by(self, annotators: np.ndarray) -> Crowd:
        """With only the answers of those who are marked [R]. All keep their codes."""
        kept = annotators[self.annotator]
        item, annotator, label = (own[kept] for own in (self.item, self.annotator, self.label))
        side = None if self.side is None else self.side[kept]
        return replace(self, item=item, annotator=annotator, label=label, side=side)

    def vote_counts(self, weight: np.ndarray | None = None) -> np.ndarray:
        """How many annotators gave each class to each item: float32 [N, K]."""
        counts, cells = (
            np.zeros(self.n_items * self.n_classes, np.float32),
            self.item * np.int64(self.n_classes),
        )
        np.add.at(counts, cells + self.label, np.float32(1) if weight is None else weight)
        return counts.reshape(self.n_items, self.n_classes)

    def majority_vote(self, seed: int = 0) -> Annotated[np.ndarray, "[N]"]:
        """The commonest answer [N]. Ties are broken at random; an unlabelled item gets MISSING."""
        counts = self.vote_counts()
        counts += np.random.default_rng(seed).random(counts.shape, np.float32) / 2
        return np.where(self.labels_per_item > 0, counts.argmax(1), MISSING).astype(np.int32)

    def __repr__(self) -> str:
        return (
            f"Crowd({self.n_annotations:,} annotations, {self.n_items:,} items, "
            f"{self.n_annotators:,} annotators, {self.n_classes:,} classes)"
        )
