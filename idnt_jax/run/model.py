"""What outlives a fit: enough to classify new items and to correct a new batch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from idnt_jax.core.counts import Counts
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.methods.calibration import Reweighing
from idnt_jax.methods.cross_fitted.beliefs import EM_STEPS, Beliefs
from idnt_jax.methods.cross_fitted.votes import no_tally, with_cells
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.item_effects import ItemEffects
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.record import Batch, Record, Repeats, by_annotator
from idnt_jax.readers.labels import match_classes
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
    #: The annotators' counts under the fit's posterior.
    counts: Counts
    log_shares: np.ndarray
    #: The probability that these annotators err together.
    dependence: float
    #: What a new batch's posterior goes through, and whether gold labels chose that.
    reweighing: Reweighing | None
    calibrated: bool
    #: None if the run had no features.
    predictor: Predictor | None
    #: The classes' values, if they are ratings.
    scale: np.ndarray | None
    #: None if τ is the same for all items. `counts` then give it.
    effects: ItemEffects | None = None
    #: Whether `effects` or `counts` give the τ that the method itself used.
    keeps_transition: bool = False
    #: The counts of the fit and of every batch since. None in a run that was saved without it.
    record: Record | None = None

    def required_predictor(self) -> Predictor:
        if self.predictor is None:
            raise InputError(
                "This model was fitted without features, texts or images, so it has no classifier."
            )
        return self.predictor

    def in_own_classes(self, crowd: Crowd) -> Crowd:
        """The same annotations, coded by this model's classes."""
        codes = match_classes([str(name) for name in crowd.classes], self.classes)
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
        return replace(
            crowd, label=codes[crowd.label], classes=self.classes, gold=gold, scale=self.scale
        )

    def correct(self, problem: Problem, trainer: Trainer) -> Fit:
        """The method for a new batch `in_own_classes`. A newcomer starts as typical."""
        crowd, prior = problem.crowd, self.log_shares[None]
        if problem.features is not None:
            prior = self.required_predictor().classifier.log_probs(problem.features)
        earlier = self.record or Record(self.annotators, self.counts)
        record, codes = earlier.welcoming(crowd.annotators)
        # Absent annotators stay on the books, since they define what is typical.
        rows = np.concatenate([codes, np.setdiff1d(np.arange(len(record.annotators)), codes)])
        everyone = replace(crowd, annotators=rows)
        if not with_cells(everyone):
            record = record._replace(counts=record.counts._replace(cells=None))
        as_recorded = replace(crowd, annotator=codes[crowd.annotator])
        record, repeats = record.without(as_recorded)
        problem = replace(problem, crowd=everyone)

        # The first E step sees the record alone. The batch's counts then add to it, and its
        # classes may come in other proportions than the run's did.
        before = np.exp(self.log_shares)
        beliefs = replace(
            Beliefs.from_votes(problem, self.dependence),
            log_prior=prior,
            unmoved=(prior, before),
            tally=no_tally(everyone)._replace(classes=before),
            record=by_annotator(record.counts, lambda table: table[rows]),
        )
        for _ in range(EM_STEPS):
            beliefs = beliefs.step()
        fit = beliefs.conclude()
        belief = np.asarray(fit.belief)
        if problem.features is None:
            # What the record itself says of sole labels is no news, and would only harden it.
            belief = belief * np.minimum(beliefs.votes.say, 1)[:, None]
        batch = Batch.of(as_recorded, belief, repeats.fitted)
        return replace(
            fit,
            log_transition=None,
            copies=problem.copies[: crowd.n_annotators, : crowd.n_annotators],
            record=record.plus(batch),
            notes=_notes_on(repeats, problem.features is not None or self.calibrated),
        )


def _notes_on(repeats: Repeats, learnt_more: bool) -> tuple[str, ...]:
    if not repeats.n_annotations:
        return ()
    seen = counted(repeats.n_annotations, "annotation")
    note = f"The saved run had seen {seen} of this batch. None counts twice in its records."
    if repeats.fitted and learnt_more:
        note += (
            " But its classifier or its calibration was fitted on these items, which flatters the"
            " confidence and any guarantee. To go over the same items again, leave out --model."
        )
    return (note,)
