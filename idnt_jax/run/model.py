"""What outlives a fit: enough to classify new items and to correct a new batch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from idnt_jax.core.counts import Counts
from idnt_jax.core.em import Tally
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.methods.calibration import Reweighing
from idnt_jax.methods.cross_fitted.beliefs import EM_STEPS, Beliefs
from idnt_jax.methods.cross_fitted.votes import with_cells
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.item_effects import ItemEffects
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.readers.labels import label_key
from idnt_jax.training.inputs import Inputs, Scaler
from idnt_jax.training.loop import Trainer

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
    #: The annotators' record under the run's posterior.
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
        return replace(
            crowd, label=codes[crowd.label], classes=self.classes, gold=gold, scale=self.scale
        )

    def correct(self, problem: Problem, trainer: Trainer) -> Fit:
        """The method for a new batch `in_own_classes`. A newcomer starts as typical."""
        crowd, prior = problem.crowd, self.log_shares[None]
        if problem.features is not None:
            prior = self.required_predictor().classifier.log_probs(problem.features)
        place = {str(name): row for row, name in enumerate(self.annotators)}
        rows = np.array([place.get(str(name), MISSING) for name in crowd.annotators])
        # Absent annotators stay on the books, since they define what is typical.
        rows = np.concatenate([rows, np.setdiff1d(np.arange(len(self.annotators)), rows)])
        everyone = replace(crowd, annotators=np.arange(len(rows)))
        record = self._record_of(rows, with_cells(everyone))

        # The first E step sees the record alone. The batch's counts then add to it, and its
        # classes may come in other proportions than the run's did.
        before = np.exp(self.log_shares)
        beliefs = Beliefs.from_votes(replace(problem, crowd=everyone), self.dependence)
        nothing = Tally(jax.tree.map(np.zeros_like, record), before)  # type: ignore[arg-type]
        beliefs = replace(
            beliefs, log_prior=prior, unmoved=(prior, before), tally=nothing, record=record
        )
        for _ in range(EM_STEPS):
            beliefs = beliefs.step()
        return replace(beliefs.conclude(), log_transition=None)

    def _record_of(self, rows: np.ndarray, cells: bool) -> Counts:
        """The counts of the annotators `rows`, where MISSING stands for one with no record."""

        def pick(table: Any) -> Any:
            return np.concatenate([table, np.zeros_like(table[:1])])[rows]

        own = self.counts._replace(shared=None, cells=self.counts.cells if cells else None)  # type: ignore[arg-type]
        return jax.tree.map(pick, own)._replace(shared=self.counts.shared)  # type: ignore[no-any-return]
