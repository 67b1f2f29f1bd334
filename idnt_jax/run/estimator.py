"""A scikit-learn estimator."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.run.api import fit
from idnt_jax.run.settings import Settings


class CrowdClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learn a classifier from a crowd's answers.

    `y` has a row for each row of `X` and a column for each annotator, with -1, NaN or None where
    there is no answer. A one-dimensional `y` is a single annotator who labelled every item.

    Attributes:
        classes_: The class names.
        labels_: The corrected label of each training item.
        result_: The whole Result.

    Example:
        >>> answers = np.full((90, 5), -1)
        >>> answers[crowd.item, crowd.annotator] = crowd.label
        >>> print(idnt.CrowdClassifier(settings=quick).fit(x, answers).predict(5 * np.eye(3)))
        [0 1 2]
    """

    def __init__(
        self,
        method: Any = "idnt-cf",
        backbone: Any = None,
        seed: int = 0,
        *,
        settings: Settings | None = None,
    ) -> None:
        self.method = method
        self.backbone = backbone
        self.seed = seed
        self.settings = settings

    def fit(
        self, X: Annotated[Any, "[N, ...]"], y: Annotated[Any, "[N, R] or [N]"]
    ) -> CrowdClassifier:
        features = self._dense(X, reset=True)
        crowd = _crowd_of(y)
        if crowd.n_items != len(features):
            raise InputError(f"X has {len(features):,} rows but y has {crowd.n_items:,}.")
        self.result_ = fit(
            crowd,
            features,
            method=self.method,
            backbone=self.backbone,
            seed=self.seed,
            settings=self.settings,
        )
        self.classes_ = self.result_.classes
        self.labels_ = self.result_.labels["label"].to_numpy()
        return self

    def predict_proba(self, X: Annotated[Any, "[n, ...]"]) -> Annotated[np.ndarray, "[n, K]"]:
        check_is_fitted(self)
        return self.result_.predict_proba(self._dense(X, reset=False))

    def predict(self, X: Annotated[Any, "[n, ...]"]) -> Annotated[np.ndarray, "[n]"]:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]  # type: ignore[no-any-return]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy against labels [n], or the share of answers [n, R] that match the prediction."""
        if np.ndim(y) == 1:
            return float(super().score(X, y, sample_weight))
        crowd = _crowd_of(y)
        agrees = self.predict(X)[crowd.item] == crowd.classes[crowd.label]
        weights = None if sample_weight is None else np.asarray(sample_weight)[crowd.item]
        return float(np.average(agrees, weights=weights))

    def _dense(self, X: Any, reset: bool) -> np.ndarray:
        X = validate_data(self, X, reset=reset, accept_sparse=True, allow_nd=True)
        return X.toarray() if hasattr(X, "toarray") else X  # type: ignore[no-any-return]


def _crowd_of(y: Any) -> Crowd:
    """Rows are matched by position, as everywhere in scikit-learn, and labels keep their type."""
    if isinstance(y, Crowd):
        return y
    table = pd.DataFrame(y)
    answers = table.to_numpy()
    given = ~pd.isna(answers)
    if np.ndim(y) > 1:
        given[given] = answers[given] != MISSING
    item, annotator = np.nonzero(given)
    label, classes = pd.factorize(answers[given], sort=True)
    if classes.dtype.kind == "f" and (classes % 1 == 0).all():  # integers beside NaN
        classes = classes.astype(int)
    names = table.columns.to_numpy()
    return Crowd.from_codes(item, annotator, label, np.arange(len(table)), names, classes)
