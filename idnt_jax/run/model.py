"""What outlives a fit: enough to classify new items and to correct a new batch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.methods.cross_fitted.annotator_model import Counts
from idnt_jax.methods.cross_fitted.beliefs import SHARE_PRIOR, Beliefs
from idnt_jax.methods.cross_fitted.calibration import Calibration
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.readers.labels import label_key
from idnt_jax.training.inputs import Inputs, Scaler
from idnt_jax.training.loop import Trainer

if TYPE_CHECKING:
    from idnt_jax.encoders.encoder import EncoderSpec

#: EM steps in which a new batch's annotators add to their saved record.
ADAPTATION_STEPS = 8
SHARE_STEPS = 4


@dataclass(frozen=True, eq=False)
class Predictor:
    """A classifier, and how new items must be prepared for it."""

    classifier: Ensemble
    scaler: Scaler
    item_shape: tuple[int, ...]
    columns: tuple[str, ...] | None = None
    encoder: EncoderSpec | None = None

    def inputs(self, values: np.ndarray, source: str, order: np.ndarray | None = None) -> Inputs:
        if values.shape[1:] != self.item_shape:
            raise InputError(
                f"{source}: each item has the shape {values.shape[1:]}, but the model was trained "
                f"on {self.item_shape}."
            )
        return Inputs(values, self.scaler, order)


@dataclass(frozen=True, eq=False)
class Model:
    classes: np.ndarray
    annotators: np.ndarray
    #: The annotators' record under the run's posterior.
    counts: Counts
    log_shares: np.ndarray
    #: Applied in turn to a new batch's scores.
    calibrations: tuple[Calibration, ...]
    #: None if the run had no features.
    predictor: Predictor | None
    #: The name of the priors that turn the record into τ.
    pooling: str

    def required_predictor(self) -> Predictor:
        if self.predictor is None:
            raise InputError(
                "This model was fitted without features, texts or images, so it has no classifier."
            )
        return self.predictor

    def in_own_classes(self, crowd: Crowd) -> Crowd:
        """The same annotations, coded by this model's classes."""
        exact = {str(name): code for code, name in enumerate(self.classes)}
        loose = {label_key(name): code for name, code in exact.items()}
        names = map(str, crowd.classes)
        codes = np.array([exact.get(n, loose.get(label_key(n), MISSING)) for n in names], np.int32)
        used = np.bincount(crowd.label, minlength=crowd.n_classes) > 0
        if len(unknown := crowd.classes[used & (codes == MISSING)]):
            raise InputError(
                f"The model does not know {len(unknown):,} of the labels, such as "
                f"{', '.join(map(repr, unknown[:5].tolist()))}. Its classes are "
                f"{', '.join(map(repr, self.classes[:20].tolist()))}. Fit a new one to add classes."
            )
        gold = (
            None if crowd.gold is None else np.append(codes, MISSING)[crowd.gold].astype(np.int32)
        )
        return replace(crowd, label=codes[crowd.label], classes=self.classes, gold=gold)

    def correct(self, problem: Problem, trainer: Trainer) -> Fit:
        """The method for a new batch `in_own_classes`. A newcomer starts as typical."""
        crowd, gold, log_prior = problem.crowd, problem.gold, None
        if problem.features is not None:
            log_prior = self.required_predictor().classifier.log_probs(problem.features)
        place = {str(name): row for row, name in enumerate(self.annotators)}
        rows = np.array([place.get(str(name), MISSING) for name in crowd.annotators])
        # Absent annotators stay on the books, since they define what is typical.
        absent = np.setdiff1d(np.arange(len(self.annotators)), rows)
        everyone = replace(crowd, annotators=np.arange(len(rows) + len(absent)))
        record = self.counts.for_annotators(np.concatenate([rows, absent]))
        prior = self.log_shares[None] if log_prior is None else log_prior
        beliefs = Beliefs.from_record(Problem(everyone, gold=gold), prior, record, self.pooling)
        before = np.exp(self.log_shares)
        for _ in range(ADAPTATION_STEPS):
            # The batch may hold the classes in other proportions than the run did.
            for _ in range(SHARE_STEPS):
                seen = beliefs.posterior().sum(0) + SHARE_PRIOR * (before * len(before) + 1)
                beliefs = replace(beliefs, log_prior=normalise(prior + np.log(seen / before)))
            beliefs = beliefs.refit_annotators()
        scores = normalise(beliefs.log_prior + beliefs.likelihood)
        for calibration in self.calibrations:
            scores = calibration(scores)
        return Fit(scores)
