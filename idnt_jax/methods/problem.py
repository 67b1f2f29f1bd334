"""What a method is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import numpy as np
from scipy import sparse

from idnt_jax.core.annotators import Annotators
from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.methods.copies import find_copies
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.logspace import clamp_to_gold, normalise
from idnt_jax.methods.settings import Settings
from idnt_jax.nets.classifier import Classifier
from idnt_jax.nets.mlp import MLP
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.stage import Stage

if TYPE_CHECKING:
    from idnt_jax.methods.cross_fitted.discount import Discount
    from idnt_jax.methods.cross_fitted.record import Record
    from idnt_jax.methods.own_transition import OwnTransition
    from idnt_jax.methods.transition.aptitude import Aptitude
    from idnt_jax.methods.transition.model import TransitionModel

#: (items [n], an annotator for each [n]) -> log τ [n, K, K], by true class and then answer.
LogTransition = Callable[[np.ndarray, np.ndarray], np.ndarray]
#: (items, the labels accepted for them) -> figures for the history.
Observer = Callable[[np.ndarray, np.ndarray], dict[str, float]]

#: Features are used only if they add this much held-out log-likelihood.
MIN_GAIN = 5.0


@dataclass(frozen=True, eq=False)
class Problem:
    """A crowd, its items' features and the training budget."""

    crowd: Crowd
    #: None if the items have no features.
    features: Inputs | None = None
    #: None leaves the choice to the method.
    backbone: nn.Module | None = None
    settings: Settings = field(default_factory=Settings)
    seed: int = 0
    #: Known classes [N] that steer the fit, MISSING elsewhere.
    gold: np.ndarray | None = None
    #: Items that share a group [N] are copies of one another, and are never split apart.
    groups: np.ndarray | None = None
    #: Lets an experiment score accepted labels as they change, without the method seeing the truth.
    observer: Observer | None = None
    #: Marks the gold labels [N] that were drawn at random, unlike control questions and decisions.
    sampled: np.ndarray | None = None

    @property
    def inputs(self) -> Inputs:
        if self.features is None:
            raise InputError(
                "This method trains a classifier, so it needs features, texts or images. "
                "Without them use idnt-cf (the default), em or mv."
            )
        return self.features

    @cached_property
    def net(self) -> Classifier:
        backbone = MLP() if self.backbone is None else self.backbone
        mirrored = self.settings.mirrored and self.settings.augment
        return Classifier(backbone, self.crowd.n_classes, mirrored)

    @cached_property
    def known(self) -> np.ndarray:
        """`gold`, never None."""
        return np.full(self.crowd.n_items, MISSING, np.int32) if self.gold is None else self.gold

    @cached_property
    def majority(self) -> np.ndarray:
        """Each item's gold label if it has one, or else its majority vote."""
        vote = self.crowd.majority_vote(self.seed)
        return np.where(self.known == MISSING, vote, self.known).astype(np.int32)

    @cached_property
    def checked(self) -> np.ndarray:
        """Whether an item's answers [N] meet another answer, its features or its known class."""
        return (self.crowd.labels_per_item > (self.features is None)) | (self.known != MISSING)  # type: ignore[no-any-return]

    @cached_property
    def copies(self) -> tuple[sparse.csr_array, ...]:
        """How far each two annotators are copies, and how far random gold shows them err alike."""
        known = None if self.sampled is None else np.where(self.sampled, self.known, MISSING)
        return find_copies(self.crowd, known)

    @cached_property
    def shuffled_rank(self) -> np.ndarray:
        """Each item's place in [0, 1) in a seeded shuffle of the groups."""
        groups = np.arange(self.crowd.n_items) if self.groups is None else self.groups
        codes = np.unique(groups, return_inverse=True)[1]
        count = codes.max() + 1
        return np.random.default_rng([self.seed, 1]).permutation(count)[codes] / count

    def folds(self, count: int) -> np.ndarray:
        """Each item's fold [N]: `count` of about equal size, or fewer if there are few items."""
        return np.unique((self.shuffled_rank * count).astype(int), return_inverse=True)[1]

    @cached_property
    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        labelled = np.flatnonzero(self.majority != MISSING)
        rank = self.shuffled_rank[labelled]
        held = rank <= np.quantile(rank, self.settings.validation_fraction)
        return (labelled if held.all() else labelled[~held]), labelled[held]

    @property
    def train_rows(self) -> np.ndarray:
        return self._split[0]

    @property
    def validation_rows(self) -> np.ndarray:
        """Labelled items held out for choosing an epoch. Their labels are as noisy as the rest."""
        return self._split[1]

    @property
    def all_rows(self) -> np.ndarray:
        return np.arange(self.crowd.n_items)

    def with_gold(self, scores: np.ndarray) -> np.ndarray:
        """Overwrite, in place, the log-scores [N, K] of the items whose class is known."""
        return clamp_to_gold(scores, self.known)

    def observe(self, rows: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        """Figures for the history about the labels accepted for `rows`."""
        return {"accepted": len(rows)} | (self.observer(rows, labels) if self.observer else {})

    def stage(self, name: str, objective: nn.Module, **choices: Any) -> Stage:
        """A stage on these inputs with the shared budget, except for what `choices` sets."""
        settings = self.settings
        if settings.augment and not self.inputs.is_image:
            raise InputError("augment crops and flips images, and these items are features.")
        shared: dict[str, Any] = {
            "optimizer": settings.optimizer,
            "epochs": settings.epochs,
            "batch_size": settings.batch_size,
            "augment": settings.augment,
            "shift": settings.shift,
            "inputs": choices.get("inputs") or self.inputs,
        }
        return Stage(name, objective, **shared | choices)


@dataclass(frozen=True, eq=False)
class Fit:
    """What a method has learnt."""

    #: Normalised, float32 [N, K].
    log_posterior: np.ndarray
    #: None without features.
    classifier: Ensemble | None = None
    #: None if the method has no transition model.
    log_transition: LogTransition | None = None
    #: log h [N, K] or [1, K], where the posterior is that prior times τ. The bounds need it.
    log_prior: np.ndarray | None = None
    #: What the method found or chose, for the summary.
    facts: dict[str, Any] = field(default_factory=dict)
    #: What the user should know about the fit, in sentences.
    notes: tuple[str, ...] = ()
    #: From the default's annotator model: its posterior before the discount, that, and log τ.
    undiscounted: np.ndarray | None = None
    discount: Discount | None = None
    log_tau: Annotators | np.ndarray | None = None
    #: τ(x) in a form that outlives the fit, and what it says of these items.
    transition: TransitionModel | OwnTransition | None = None
    aptitude: Aptitude | None = None
    #: The weights [N, K] with which the items enter the annotators' record.
    belief: np.ndarray | None = None
    #: The first of `Problem.copies`, if the method needed them.
    copies: sparse.csr_array | None = None
    #: From a saved model: its record with this batch added.
    record: Record | None = None
    #: From `train_classifier`: the objective's trained parameters.
    params: Any = None
    #: Out-of-fold log h [N, K], from a method whose classifier has trained on all the items.
    held_out: np.ndarray | None = None

    def with_posterior(self, probabilities: Any) -> Fit:
        """With these class probabilities [N, K], in place of the posterior that it has."""
        given, shape = np.asarray(probabilities, float), self.log_posterior.shape
        if given.shape != shape or not ((given >= 0).all() and np.isfinite(given).all()):
            raise InputError(
                f"A posterior holds probabilities in an array {shape}. This has the shape "
                f"{given.shape}, and values from {given.min():g} to {given.max():g}."
            )
        log_posterior = normalise(np.log(given + np.finfo(float).tiny).astype(np.float32))
        return replace(self, log_posterior=log_posterior, log_prior=None)
