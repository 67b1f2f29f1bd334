"""From what a user gives to the task that a method is set."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import flax.linen as nn
import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import Settings
from idnt_jax.methods.sizes import MAX_NUMBERS
from idnt_jax.run.decision import Decision
from idnt_jax.run.items import Items
from idnt_jax.run.model import Model
from idnt_jax.run.settled.ledger import Ledger
from idnt_jax.training.inputs import Inputs

#: A classifier needs items both to train on and to hold out.
MIN_LABELLED_ITEMS = 10


@dataclass(frozen=True, eq=False)
class Task:
    """A problem, and what it takes to give the answer in the user's own terms."""

    problem: Problem
    #: These three are in the user's order. The problem's item i is the user's `order[i]`.
    crowd: Crowd
    items: Items
    decision: Decision
    order: np.ndarray
    #: The saved model, if the crowd is a new batch for it.
    saved: Model | None = None
    ledger: Ledger = field(default_factory=Ledger)

    @classmethod
    def of(cls, problem: Problem, items: Items) -> Task:
        """The task of a problem that is already posed, with no gold labels from a user."""
        crowd = problem.crowd
        return cls(problem, crowd, items, Decision.without_gold(crowd), problem.all_rows)

    def under(self, decision: Decision) -> Task:
        """The same task, with the given labels in the parts that `decision` gives them."""
        gold = decision.steering[self.order]
        sampled = decision.sampled[self.order] & (gold != MISSING)
        problem = replace(self.problem, gold=gold, sampled=sampled)
        return replace(self, problem=problem, decision=decision)

    def answered_by(self, annotators: np.ndarray) -> Task:
        """The same task, with only the answers of those who are marked [R]."""
        problem = replace(self.problem, crowd=self.problem.crowd.answered_by(annotators))
        return replace(self, problem=problem, crowd=self.crowd.answered_by(annotators))

    def without_gold_of(self, rows: np.ndarray) -> Problem:
        """The problem as if the classes of these items, in the user's order, were not given."""
        gold = np.where(np.isin(self.order, rows), MISSING, self.problem.known)
        return replace(self.problem, gold=gold, sampled=(gold != MISSING) & self.problem.sampled)  # type: ignore[operator]


def check_crowd(crowd: Crowd, has_features: bool) -> None:
    if crowd.n_annotations == 0:
        raise InputError("There are no annotations.")
    if crowd.n_classes < 2:
        raise InputError(
            f"Every annotation has the label {crowd.classes.tolist()[0]!r}, so there is nothing to "
            "decide. At least two classes are needed; --label names another column."
        )
    if crowd.scale is not None and crowd.n_annotators * crowd.n_classes**2 > MAX_NUMBERS:
        raise InputError(
            f"A scale of {crowd.n_classes:,} steps is too fine for {crowd.n_annotators:,} raters. "
            "Round the ratings to fewer steps."
        )
    if has_features and (labelled := int((crowd.labels_per_item > 0).sum())) < MIN_LABELLED_ITEMS:
        raise InputError(
            f"Only {labelled} items have labels, and a classifier needs {MIN_LABELLED_ITEMS}. "
            "Leave out the features to combine the annotations alone."
        )


def pose(
    crowd: Crowd,
    items: Items,
    decision: Decision,
    seed: int,
    backbone: nn.Module | None = None,
    saved: Model | None = None,
    settings: Settings | None = None,
    ledger: Ledger | None = None,
) -> Task:
    """Sort the items by id, so that the order of a file's rows changes nothing, and scale them."""
    ids = crowd.items
    order = np.argsort(
        ids.astype(np.dtypes.StringDType()) if ids.dtype == object else ids, kind="stable"
    )
    inputs = None
    if items.values is not None and saved:
        inputs = saved.required_predictor().inputs(items.values, items.source, order)
    elif items.values is not None:
        inputs = Inputs.standardised(items.values, order)
    if inputs is not None and inputs.is_image and backbone is None:
        from idnt_jax.nets.small_cnn import SmallCNN

        backbone = SmallCNN()
    settings = settings or Settings.for_size(crowd.n_items)
    problem = Problem(crowd.take(order), inputs, backbone, settings, seed)
    return Task(problem, crowd, items, decision, order, saved, ledger or Ledger()).under(decision)
