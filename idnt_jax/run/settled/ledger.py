"""The ledger: every gold label and decision so far, by the hash of its item's id."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING, TAKEN_BACK, WITHDRAWN, Crowd
from idnt_jax.methods.keys import keys_of
from idnt_jax.readers.items.new_classes import with_classes
from idnt_jax.readers.labels import match_classes
from idnt_jax.run.settled.likeness import in_classes, marks_of, same_items
from idnt_jax.wording import counted

#: The two rows of `Ledger.codes`.
ROLES = ("gold label", "decision")
#: Besides the settled items, this many are remembered well enough to be known again.
WITNESSES = 1000

_COLUMNS: dict[str, dict[str, Any]] = {
    "labels": {"item": np.uint64, "role": np.int8, "label": object, "time": np.int64},
    "cohorts": {"item": np.uint64, "cohort": np.int64},
    "marks": {"item": np.uint64, "giver": np.uint64, "mark": np.uint64},
}


def _table(name: str, columns: dict[str, Any] | None = None) -> pd.DataFrame:
    return pd.DataFrame(columns, columns=list(_COLUMNS[name])).astype(_COLUMNS[name])


@dataclass(frozen=True, eq=False)
class Ledger:
    """It also holds what was settled for items that the run no longer has, in case they return."""

    #: The latest label in each role, and when it was given. WITHDRAWN stays on the books, so that
    #: an older ledger cannot bring the label back.
    labels: pd.DataFrame = field(default_factory=lambda: _table("labels"))
    #: The items of one cohort were all there whenever gold was drawn from any of them.
    cohorts: pd.DataFrame = field(default_factory=lambda: _table("cohorts"))
    marks: pd.DataFrame = field(default_factory=lambda: _table("marks"))
    question: str | None = None

    @classmethod
    def of(
        cls, keys: np.ndarray, codes: np.ndarray, classes: np.ndarray, marks: pd.DataFrame
    ) -> Ledger:
        """One cohort, and its class codes [2, N], which count as older than any others."""
        role, row = np.nonzero(codes != MISSING)
        names = dict(enumerate(map(str, classes))) | {TAKEN_BACK: WITHDRAWN}
        label = [names[code] for code in codes[role, row]]
        labels = _table("labels", {"item": keys[row], "role": role, "label": label, "time": 0})
        return cls(labels, _table("cohorts", {"item": keys, "cohort": 0}), marks)

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Ledger:
        return cls(**{n: _table(n, tree[n]) for n in _COLUMNS}, question=tree["question"])

    def as_tree(self) -> dict[str, Any]:
        tables = {n: {c: own.to_numpy() for c, own in getattr(self, n).items()} for n in _COLUMNS}
        return tables | {"question": self.question}

    @property
    def standing(self) -> pd.DataFrame:
        return self.labels[self.labels["label"] != WITHDRAWN]

    def is_about(self, crowd: Crowd, texts: Sequence[str] | None) -> bool:
        """Whether the crowd answers the same question, and its ids name the same items."""
        if not len(self.standing):
            return True
        same_question = self.question == crowd.question
        if not same_question and self.question is not None and crowd.related:
            return False
        rows = np.flatnonzero(np.isin(keys_of(crowd.items), self.marks["item"]))
        now = marks_of(crowd, texts, rows)
        return same_items(in_classes(self.marks, now, crowd.classes), now, by_text=same_question)

    def with_later(self, other: Ledger) -> Ledger:
        """Both together. The label that was given last stands, and `other` wins a tie."""
        labels = pd.concat([self.labels, other.labels]).sort_values("time", kind="stable")
        both = pd.merge(self.cohorts, other.cohorts, "outer", on="item")
        cohort = both.groupby(["cohort_x", "cohort_y"], dropna=False).ngroup()
        return Ledger(
            labels.drop_duplicates(["item", "role"], keep="last"),
            _table("cohorts", {"item": both["item"], "cohort": cohort}),
            pd.concat([self.marks[~self.marks["item"].isin(other.marks["item"])], other.marks]),
            other.question or self.question,
        )

    def entering(self, crowd: Crowd, texts: Sequence[str] | None, codes: np.ndarray) -> Ledger:
        """With this crowd's items, and with the class codes [2, N] that are given for them now."""
        keys, marks = keys_of(crowd.items), _table("marks")
        settled = (codes != MISSING).any(0) | np.isin(keys, self.labels["item"])
        if settled.any():
            settled[:: -(-crowd.n_items // WITNESSES)] = True
            marks = marks_of(crowd, texts, np.flatnonzero(settled))
        new = Ledger.of(keys, codes, crowd.classes, marks)
        now = max(time.time_ns(), self.labels["time"].to_numpy().max(initial=0) + 1)
        new = replace(new, labels=new.labels.assign(time=now), question=crowd.question)
        # A cohort matters only by its gold. New gold may be from an audit of the others together.
        cohort, gold = self.cohorts["cohort"], self.standing.query("role == 0")["item"]
        audited = cohort.isin(cohort[self.cohorts["item"].isin(gold)])
        cohorts = self.cohorts.assign(cohort=cohort.where(audited, MISSING))
        cohorts = cohorts[audited | cohorts["item"].isin(keys)]
        return replace(self, cohorts=cohorts).with_later(new)

    def with_its_classes(self, crowd: Crowd) -> Crowd:
        """The crowd with any class that only the labels held for its items name."""
        held = self._held_for(crowd)["label"]
        lost = held[match_classes([*map(str, held)], crowd.classes) == MISSING]
        where = f"The run's gold labels and decisions (mark them {WITHDRAWN}, or pass --fresh)"
        return with_classes(crowd, [*lost.unique()], len(lost) / max(len(held), 1), lambda _: where)

    def codes(self, crowd: Crowd) -> np.ndarray:
        """The gold labels and decisions in the crowd's classes: codes [2, N], or MISSING."""
        codes, held = np.full((2, crowd.n_items), MISSING, np.int32), self._held_for(crowd)
        spelling, names = held["label"].factorize()
        codes[held["role"], held["row"]] = match_classes(list(names), crowd.classes)[spelling]
        return codes

    def _held_for(self, crowd: Crowd) -> pd.DataFrame:
        held = self.standing
        keys = keys_of(crowd.items if len(held) else crowd.items[:0])
        return held.merge(pd.DataFrame({"item": keys, "row": np.arange(len(keys))}))

    def cohort_of(self, crowd: Crowd) -> np.ndarray:
        """Codes [N], once the crowd has been entered."""
        if self.cohorts["cohort"].nunique() == 1:
            return np.zeros(crowd.n_items, int)
        return self.cohorts.set_index("item")["cohort"][keys_of(crowd.items)].to_numpy()


def listed(labels: pd.DataFrame) -> str:
    """Rows of `Ledger.labels` in words, such as '50 gold labels and 1 decision'."""
    counts = np.bincount(labels["role"], minlength=len(ROLES))
    return " and ".join(counted(n, role) for n, role in zip(counts, ROLES, strict=True) if n)
