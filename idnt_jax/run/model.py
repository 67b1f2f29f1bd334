"""What outlives a fit: enough to classify new items and to correct a new batch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from idnt_jax.core.annotators import Annotators
from idnt_jax.core.em import MAX_STEPS, Tally
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.lazy_array import Rows
from idnt_jax.methods.calibration import Reweighing
from idnt_jax.methods.cross_fitted.classifier import explained_by
from idnt_jax.methods.cross_fitted.crowd_model import CrowdModel
from idnt_jax.methods.cross_fitted.discount import Discount
from idnt_jax.methods.cross_fitted.recipe import concluded
from idnt_jax.methods.cross_fitted.record import Batch, Record
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.grouping import within_groups
from idnt_jax.methods.logspace import RULED_OUT, normalise
from idnt_jax.methods.own_transition import OwnTransition
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.transition.batch import terms_for_batch
from idnt_jax.methods.transition.model import TransitionModel
from idnt_jax.readers.items.new_classes import with_classes
from idnt_jax.readers.labels import match_classes
from idnt_jax.run.old_transitions import ItemEffects
from idnt_jax.training.inputs import Inputs, Scaler
from idnt_jax.training.loop import Trainer
from idnt_jax.wording import counted

if TYPE_CHECKING:
    from idnt_jax.encoders.encoder import EncoderSpec


@dataclass(frozen=True, eq=False)
class Predictor:
    """A classifier, and how new items must be prepared for it."""

    classifier: Ensemble
    scaler: Scaler
    item_shape: tuple[int, ...]
    columns: tuple[str, ...] | None = None
    encoder: EncoderSpec | None = None

    def inputs(self, values: Rows, source: str, order: np.ndarray | None = None) -> Inputs:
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
    #: The places in `classes` of those that the fit had. τ and the classifier know only these.
    fitted_classes: np.ndarray
    #: log τ, where it is the same for all items.
    log_tau: Annotators | np.ndarray
    log_shares: np.ndarray
    #: How far these annotators err together, which a small batch cannot show.
    dependence: float
    #: What a new batch's posterior goes through, and whether gold labels chose the reweighing.
    discount: Discount
    reweighing: Reweighing | None
    calibrated: bool
    #: None if the run had no features.
    predictor: Predictor | None
    #: The classes' values, if they are ratings.
    scale: np.ndarray | None
    #: τ(x). None if `log_tau` is all that the run kept.
    transition: TransitionModel | OwnTransition | ItemEffects | None
    #: Whether `transition` or `log_tau` give the τ that the method itself used.
    keeps_transition: bool
    #: The annotations of the fit and of every batch since.
    record: Record
    #: The heading of the field that grouped the latest items, and the groups of the fit.
    by: str | None = None
    groups: tuple[str, ...] = ()

    def required_predictor(self) -> Predictor:
        if self.predictor is None:
            raise InputError(
                "This model was fitted without features, texts or images, so it has no classifier."
            )
        return self.predictor

    def log_probs(self, inputs: Inputs) -> np.ndarray:
        """The classifier's log h [n, K], which rules out the classes that came after it."""
        scores = np.full((len(inputs), len(self.classes)), RULED_OUT, np.float32)
        scores[:, self.fitted_classes] = self.required_predictor().classifier.log_probs(inputs)
        return scores

    def in_own_classes(self, crowd: Crowd) -> Crowd:
        """The same annotations, coded by this model's classes and by any that are new."""
        used = np.bincount(crowd.label, minlength=crowd.n_classes) > 0
        names = [str(name) for name in crowd.classes]
        new = crowd.classes[used & (match_classes(names, self.classes) == MISSING)]
        known = replace(
            crowd, classes=self.classes, scale=self.scale, label=crowd.label[:0], gold=None
        )
        share = np.isin(crowd.classes, new)[crowd.label].mean()
        known = with_classes(known, [str(name) for name in new], share, lambda _: "The batch")
        codes = np.append(match_classes(names, known.classes), [MISSING]).astype(np.int32)
        gold = None if crowd.gold is None else codes[crowd.gold]
        return replace(known, label=codes[crowd.label], gold=gold)

    def widened(self, crowd: Crowd) -> Model:
        """With the crowd's classes, of which this model's are some."""
        if crowd.n_classes == len(self.classes):
            return self
        place = match_classes([str(name) for name in self.classes], crowd.classes)

        def spread(values: np.ndarray, filler: float) -> np.ndarray:
            wide = np.full((*values.shape[:-1], crowd.n_classes), filler, values.dtype)
            wide[..., place] = values
            return wide

        batches = tuple(
            own._replace(label=place[own.label], belief=spread(own.belief, 0))
            for own in self.record.batches
        )
        reweighing = self.reweighing
        if reweighing:
            weights, offsets = np.split(reweighing.point, [-len(place)])
            reweighing = reweighing._replace(point=np.append(weights, spread(offsets, 0)))
        return replace(
            self,
            classes=crowd.classes,
            fitted_classes=place[self.fitted_classes],
            log_shares=normalise(spread(self.log_shares, -np.log(len(place)))),
            reweighing=reweighing,
            scale=crowd.scale,
            record=self.record._replace(batches=batches),
        )

    def correct(self, problem: Problem, trainer: Trainer) -> Fit:
        """The method for a new batch in this model's classes. A newcomer starts as typical."""
        # Absent annotators stay on the books, since they define what is typical.
        record, crowd = self.record.welcoming(problem.crowd)
        record, n_repeats, fitted = record.without(crowd)
        own = pd.Index(crowd.annotators).get_indexer(pd.Index(problem.crowd.annotators).astype(str))
        problem = replace(problem, crowd=crowd)
        before = Tally(record.counts(crowd, problem.checked), np.exp(self.log_shares))
        model = CrowdModel.of(problem, record=before)
        # The batch's classes may come in other proportions than those that the classifier saw.
        clue, explained = np.zeros((1, crowd.n_classes), np.float32), 0.0
        if problem.features is not None:
            log_probs = self.log_probs(problem.features)
            clue = np.where(log_probs == RULED_OUT, np.float32(0), log_probs - self.log_shares)
            explained = explained_by(log_probs)
        state = model.update(model.init(), MAX_STEPS, clue, explained, held_out=True)
        log_h = within_groups(problem, normalise(clue + state.log_shares), state.evidence)
        tau = self.transition if isinstance(self.transition, TransitionModel) else None
        terms, aptitude = terms_for_batch(tau, model, state, log_h)
        state = state._replace(evidence=terms.mixed(state.evidence))
        fit = concluded(model, state, log_h, self.discount, 0.0, self.dependence)
        batch = Batch.of(crowd, model.counted_under(state.belief), fitted)
        return replace(
            fit,
            copies=problem.copies[0][own][:, own],
            facts=fit.facts | {"instance_weight": terms.share},
            aptitude=aptitude and aptitude.of_annotators(own),
            record=record.plus(batch),
            notes=_notes_on(n_repeats, fitted and problem.features is not None),
        )


def _notes_on(n_repeats: int, classified: bool) -> tuple[str, ...]:
    if not n_repeats:
        return ()
    seen = counted(n_repeats, "annotation")
    note = f"The saved run had seen {seen} of this batch. None counts twice in its records."
    if classified:
        note += (
            " But its classifier was trained on these items, which flatters the confidence. To go"
            " over the same items again, leave out --model."
        )
    return (note,)
