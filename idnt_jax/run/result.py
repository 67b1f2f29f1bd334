"""What `fit` and `load` return."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.findings.findings import Findings
from idnt_jax.findings.orders import UNEVEN_CLASSES, cautions
from idnt_jax.methods.transition.model import TransitionModel
from idnt_jax.report import facts, tables
from idnt_jax.run.classifier import OpenClassifier
from idnt_jax.run.decision import check_budget
from idnt_jax.run.folder import save_one, summary_of
from idnt_jax.run.items import ItemSource
from idnt_jax.run.model import Model
from idnt_jax.run.new_batch import correct_batch
from idnt_jax.run.prediction import classify, predictions_table
from idnt_jax.run.solution import Solution
from idnt_jax.run.transitions import answers_by_item, opened, transitions
from idnt_jax.storage.locations import Location
from idnt_jax.training.hosts import is_first_host

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = ("confusion", "annotators", "precision_coverage", "training_curves", "transition")


class Result:
    """Corrected labels, what they say about the annotators, and the model behind them.

    Example:
        >>> result.labels[["item", "label", "n_annotations"]].head(2)
           item  label  n_annotations
        0     0      0              3
        1     1      1              3
        >>> len(result.annotators)
        5
    """

    def __init__(self, findings: Findings, model: Model, details: dict[str, Any]) -> None:
        self._findings, self._model = findings, model
        self._solution = Solution(findings, model, details)

    @classmethod
    def _of(cls, solution: Solution) -> Result:
        result = cls(solution.findings, solution.model, solution.details)
        result._solution = solution
        return result

    @cached_property
    def labels(self) -> pd.DataFrame:
        """A row for every item: its label, the confidence, and whether the test accepts it."""
        return tables.labels_table(self._findings)

    @cached_property
    def probabilities(self) -> pd.DataFrame:
        """Each item's posterior: `item`, then a column for each class."""
        return tables.probabilities_table(self._findings)

    @cached_property
    def annotators(self) -> pd.DataFrame:
        """A row for every annotator: accuracy with an interval, commonest confusion, and a flag."""
        return tables.annotators_table(self._findings)

    @cached_property
    def annotators_by_group(self) -> pd.DataFrame:
        """With `by`, a row for every annotator and group: their accuracy there, with an interval.

        Example:
            >>> topics = {item: "odd" if item % 2 else "even" for item in range(90)}
            >>> idnt.fit(crowd, by=topics).annotators_by_group["group"][:2].tolist()
            ['even', 'odd']
        """
        return tables.annotators_by_group_table(self._findings)

    @cached_property
    def review(self) -> pd.DataFrame:
        """The items to send back, most useful first, each with the annotator to ask."""
        return tables.review_table(self._findings)

    @property
    def audit(self) -> pd.DataFrame:
        """Random items with an empty `label`. Filled in, it is what `gold` takes.

        Example:
            >>> filled = result.audit.assign(label=lambda audit: truth[audit["item"]])
            >>> idnt.fit(crowd, gold=filled).summary["calibrated"]
            True
        """
        return tables.audit_table(self._findings)

    @cached_property
    def class_scores(self) -> pd.DataFrame:
        """A row for every class: its labels, their expected precision and recall, and its share.

        Example:
            >>> print(result.class_scores["share"].sum().round(3))
            1.0
        """
        return tables.classes_table(self._findings)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """With `by`, each class's share in each group. An audit gives them intervals."""
        return tables.groups_table(self._findings)

    @cached_property
    def win_rates(self) -> pd.DataFrame:
        """For preferences, the share of its pairs that each model wins."""
        return tables.win_rates_table(self._findings)

    @cached_property
    def teams(self) -> pd.DataFrame:
        """With `teams`, a row for each way to use them: its cost, and its accuracy on the audit."""
        return tables.teams_table(self._findings)

    def with_budget(self, budget: float | None, capacity: int | None = None) -> Result:
        """The same labels, with a plan to buy `budget` more and at most `capacity` from anyone.

        If the run's teams have costs, the budget is money.

        Example:
            >>> planned = result.with_budget(10, capacity=2)
            >>> print(len(planned.orders), planned.orders["annotator"].value_counts().max())
            10 2
            >>> planned.forecast["budget"].tolist()
            [0, 1, 2, 5, 7, 10]
        """
        check_budget(budget, capacity, self._findings.teams)
        budget, capacity = (np.asarray(own).item() for own in (budget, capacity))
        notes = tuple(note for note in self._findings.notes if note != UNEVEN_CLASSES)
        notes += cautions(self._findings) if budget else ()
        findings = replace(self._findings, budget=budget, capacity=capacity, notes=notes)
        return Result._of(replace(self._solution, findings=findings))

    @cached_property
    def orders(self) -> pd.DataFrame:
        """With a budget, a row for each label to buy: which `item` to send to which `annotator`."""
        return tables.orders_table(self._findings)

    @cached_property
    def forecast(self) -> pd.DataFrame:
        """With a budget, the accuracy to expect of it, and of smaller and larger ones."""
        return tables.forecast_table(self._findings)

    @property
    def history(self) -> pd.DataFrame:
        """A row for every epoch of every stage."""
        return pd.DataFrame(list(self._findings.history))

    @property
    def classes(self) -> Annotated[np.ndarray, "[K]"]:
        """The class names, in the order of the columns of `predict_proba`."""
        return self._model.classes

    @property
    def summary(self) -> dict[str, Any]:
        """The run's facts, as in summary.json."""
        return summary_of(self._solution)

    def plot(
        self,
        name: str,
        annotator: Any = None,
        *,
        features: Any = None,
        texts: Any = None,
        images: Any = None,
        encoder: Any = None,
    ) -> Figure:
        """A figure: "annotators", "precision_coverage", "training_curves", or one of these two.

        "confusion" takes an annotator, or shows the whole crowd. "transition" takes an annotator
        and some items, and shows how the annotator's mistakes vary from item to item.

        Example:
            >>> result.plot("transition", 0, features=x).get_suptitle()
            'Annotator 0: mistakes by item'
        """
        from idnt_jax.report import figures

        if name not in FIGURES:
            raise InputError(f"There is no figure {name!r}. Choose from: {', '.join(FIGURES)}.")
        if name == "transition":
            source = ItemSource(features, texts, images, encoder)
            classes, answers = answers_by_item(self._model, self._findings, source, annotator)
            return figures.mistakes_by_item(self.classes, annotator, classes, answers)
        if annotator is not None and name == "confusion":
            return figures.annotator_confusion(self._findings, annotator)
        return getattr(figures, name)(self._findings)  # type: ignore[no-any-return]

    def predict_proba(
        self,
        features: Annotated[Any, "[n, ...]"] = None,
        *,
        texts: Any = None,
        images: Any = None,
        encoder: Any = None,
    ) -> Annotated[np.ndarray, "[n, K]"]:
        """Class probabilities [n, K] for items that nobody has labelled.

        Example:
            >>> print(result.predict_proba(5 * np.eye(3)).argmax(1))
            [0 1 2]
        """
        return np.exp(classify(self._model, ItemSource(features, texts, images, encoder))[1])  # type: ignore[no-any-return]

    def predict(
        self,
        features: Annotated[Any, "[n, ...]"] = None,
        *,
        texts: Any = None,
        images: Any = None,
        encoder: Any = None,
    ) -> pd.DataFrame:
        """`item`, `label` and `confidence` for items that nobody has labelled.

        Example:
            >>> result.predict(5 * np.eye(3))["label"].tolist()
            [0, 1, 2]
        """
        return predictions_table(self._model, ItemSource(features, texts, images, encoder))

    def transition(
        self,
        features: Annotated[Any, "[n, ...]"] = None,
        *,
        annotators: Any = None,
        by: Any = None,
        draws: int | None = None,
        texts: Any = None,
        images: Any = None,
        encoder: Any = None,
    ) -> Annotated[np.ndarray, "[n, R, K, K]"]:
        """τ(x): at [i, r, k, l], the chance that annotator r answers l if item i is of class k.

        Annotators are in the order of `self.annotators`, or of the ids in `annotators`, and classes
        in that of `self.classes`. Where τ is the same for all items, the items may be left out,
        and n is then 1. A run that keeps no τ(x) gives plain confusion matrices, with a warning.
        `by` names the items' group, or each one's. With `draws`, that many are drawn from the
        posterior, as [draws, n, R, K, K].

        Raises:
            InputError: The array would take more than half of the machine's memory.

        Example:
            >>> result.transition(x[:4], annotators=[0, 2]).shape
            (4, 2, 3, 3)
            >>> result.transition(x[:4], draws=10).shape
            (10, 4, 5, 3, 3)
        """
        source = ItemSource(features, texts, images, encoder)
        return transitions(self._model, self._findings, source, annotators, by, draws)

    @property
    def transition_model(self) -> TransitionModel:
        """τ(x) for JAX: `params`, `apply`, `log_posterior`, `inclusion` and `anchors`.

        Example:
            >>> tau = result.transition_model
            >>> jax.jit(tau.apply)(tau.params, x[:4]).shape
            (4, 5, 3, 3)
            >>> jax.grad(tau.log_posterior)(tau.params)["matrices"].shape
            (5, 3, 3)
        """
        return opened(self._model, self._findings)

    @property
    def classifier(self) -> OpenClassifier:
        """The classifier for JAX: `params` and `apply`.

        Example:
            >>> h = result.classifier
            >>> jax.grad(lambda x: h.apply(h.params, x)[0, 0])(x[:1]).shape
            (1, 3)
        """
        self._model.required_predictor()
        return OpenClassifier(self._model)

    def correct(
        self,
        crowd: Any,
        features: Any = None,
        *,
        texts: Any = None,
        images: Any = None,
        encoder: str | os.PathLike[str] | None = None,
        gold: Any = None,
        threshold: float | None = None,
        target_precision: float | None = None,
        progress: bool = False,
        decisions: Any = None,
        budget: float | None = None,
        capacity: int | None = None,
        earlier: Location | None = None,
        fresh: bool = False,
        by: Any = None,
        teams: Any = None,
    ) -> Result:
        """Correct a new batch of annotations without retraining. New annotators are welcome.

        The result carries the annotators' records forward, so use it for the batch after. This
        run's gold labels and decisions carry over too, unless `fresh`. `by` is this run's
        field again, if the batch has it.

        Example:
            >>> answers = np.array([[0, 0, 1, -1, 0], [2, 2, -1, 2, 2]])
            >>> result.correct(answers).labels["label"].tolist()
            [0, 2]
        """
        solution = correct_batch(
            self._solution,
            crowd,
            ItemSource(features, texts, images, encoder),
            gold=gold,
            decisions=decisions,
            threshold=threshold,
            target_precision=target_precision,
            budget=budget,
            capacity=capacity,
            earlier=earlier,
            fresh=fresh,
            by=by,
            teams=teams,
            progress=progress,
        )
        return Result._of(solution).with_budget(budget, capacity)

    def save(self, folder: Location, overwrite: bool = False, fresh: bool = False) -> None:
        """Write the tables, summary.json, report.html and model/: all of them, or nothing.

        `overwrite` replaces a run, and keeps the files that you have added to it or filled in. It
        keeps that run's gold labels and decisions too, unless `fresh`.

        Example:
            >>> import os
            >>> result.save("run")
            >>> os.path.exists("run/labels.csv")
            True
        """
        if is_first_host():
            save_one(folder, self._solution, overwrite, fresh)

    def __repr__(self) -> str:
        return "\n".join([*facts.plain_words(self._findings), *facts.all_notes(self._findings)])

    def _repr_html_(self) -> str:
        from idnt_jax.report.page import render_summary

        return render_summary(self._findings)
