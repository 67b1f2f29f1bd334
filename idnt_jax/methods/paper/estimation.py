"""Steps 2 to 4 of Algorithm 1: from a classifier's predictions to τ(x) and the likelihoods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from idnt_jax.core.em import State
from idnt_jax.crowd import MISSING
from idnt_jax.methods.calibration import fit_pool, pool, with_shares
from idnt_jax.methods.cross_fitted.classifier import explained_by
from idnt_jax.methods.cross_fitted.crowd_model import CrowdModel
from idnt_jax.methods.cross_fitted.discriminant import Discriminant
from idnt_jax.methods.ensemble import Ensemble
from idnt_jax.methods.grouping import within_groups
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.paper.anchors import error_rate, select_anchors
from idnt_jax.methods.paper.published import fit_as_published
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.transition.fitting import fit_terms
from idnt_jax.methods.transition.terms import Terms
from idnt_jax.methods.transition.viewing import Viewed
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Variables

#: How often the classifier's confidence and the annotators' matrices are fitted to each other.
ALTERNATIONS = 4
#: How far a prior's power, or a class's offset, is expected to move.
SPREAD = 2.0


class Estimate(NamedTuple):
    #: log P(the item's answers | class), [N, K].
    likelihood: np.ndarray
    terms: Terms
    #: The crowd model's. None under equation (3) as published.
    state: State | None
    #: The anchors' classes, and the share of their annotations that differ from those.
    classes: np.ndarray
    errors: float


@dataclass(frozen=True, eq=False)
class Estimator:
    """It keeps what does not change from one round to the next."""

    problem: Problem
    trainer: Trainer

    def estimate(
        self,
        log_h: np.ndarray,
        classifier: Variables,
        features: Callable[[], np.ndarray],
        suffix: str = "",
    ) -> Estimate:
        """`log_h` [N, K] chooses the anchors. `features` gives the `classifier`'s, [N, D]."""
        problem, choice = self.problem, self.problem.settings.transition
        belief = problem.with_gold(log_h.copy())
        classes = belief.argmax(1).astype(np.int32)

        def anchors_among(rows: np.ndarray) -> np.ndarray:
            return rows[select_anchors(belief[rows], choice.anchor_threshold, choice.anchor_share)]

        def view() -> Viewed:
            if problem.backbone is None:  # The inputs are features already.
                return self._viewed
            return self._viewed.with_trunk(problem.backbone, classifier, features())

        anchors = anchors_among(problem.train_rows)
        found = classes[anchors], error_rate(problem.crowd, anchors, classes)
        if not (choice.frozen_trunk or choice.rounds or choice.constant):
            held_out = anchors_among(problem.validation_rows) if choice.best_epoch else None
            given = classifier, anchors, classes, held_out
            terms, likelihood = fit_as_published(problem, self.trainer, *given)
            return Estimate(likelihood, terms, None, *found)
        state, log_h = self._matrices(log_h, anchors, classes)
        terms = fit_terms(self._model, self.trainer, state, log_h, view, f"transition{suffix}")
        return Estimate(terms.mixed(state.evidence), terms, state, *found)

    def concluded(self, estimate: Estimate, classifier: Ensemble) -> Fit:
        """The labels, with the finished classifier as the prior."""
        problem, (likelihood, terms, state, classes, errors) = self.problem, estimate
        log_prior = self.trainer.remember("prior", lambda: classifier.log_probs(problem.inputs))
        if state is not None:
            log_prior = self._prior(log_prior, likelihood, state.log_shares)
        facts = {
            "anchors": len(classes),
            "anchors_per_class": np.bincount(classes, None, problem.crowd.n_classes).tolist(),
            "estimated_error_rate": errors,
        }
        fit = Fit(normalise(log_prior + likelihood), classifier, None, log_prior, facts)
        return terms.added_to(fit, problem, state.log_tau if state else None)

    def _matrices(
        self, log_h: np.ndarray, anchors: np.ndarray, classes: np.ndarray
    ) -> tuple[State, np.ndarray]:
        """The crowd model, counted first on the anchors and then on all items; and its prior."""
        belief = np.zeros_like(log_h)
        belief[anchors, classes[anchors]] = 1
        # A rare class that the classifier never predicts starts from its votes, or it would vanish.
        voted = self._model.init()
        unanchored = ~belief.sum(0).astype(bool)[voted.argmax(1)]
        belief[unanchored] = voted[unanchored]
        state = self._model.update(belief, 1, log_h, explained_by(log_h), False)
        for left in reversed(range(ALTERNATIONS)):
            prior = self._prior(log_h, state.evidence, state.log_shares)
            belief = np.exp(normalise(prior + state.evidence).clip(-50))
            state = self._model.update(belief, 3, prior, explained_by(prior), False, not left)
        return state, prior

    def _prior(self, log_h: np.ndarray, evidence: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
        """h, tempered. It has seen the answers, so a cross-fitted discriminant joins it."""
        problem = self.problem
        prior = tempered(problem, evidence, log_shares, log_h)
        for _ in range(2 * bool(self._discriminant)):
            assert self._discriminant is not None
            posterior = np.exp(normalise(problem.with_gold(prior + evidence)).clip(-50))
            _, held_out = self._discriminant.fit(posterior, problem.majority != MISSING)
            prior = tempered(problem, evidence, log_shares, log_h, held_out)
        return prior

    @cached_property
    def _discriminant(self) -> Discriminant | None:
        return Discriminant.of(self.problem)

    @cached_property
    def _model(self) -> CrowdModel:
        return CrowdModel.of(self.problem)

    @cached_property
    def _viewed(self) -> Viewed:
        return Viewed.of(self.problem.inputs)


def tempered(
    problem: Problem, evidence: np.ndarray, log_shares: np.ndarray, *log_priors: np.ndarray
) -> np.ndarray:
    """The priors' product, to the powers that best explain the validation items' answers.

    A classifier that trained on noisy labels is too unsure of the true class. One that trained on
    accepted labels is too sure, and may have lost a rare class, so the shares are restored.
    """
    rows, opinions, count = problem.validation_rows, np.stack(log_priors), len(log_priors)
    start = np.append(np.arange(count) == 0, log_shares)
    spread = np.full(len(start), SPREAD)
    known = problem.with_gold(evidence.copy())[rows]
    start = with_shares(opinions, start, log_shares)
    point = fit_pool(opinions[:, rows], known, start, spread, limits=(0, 8))
    return within_groups(
        problem, pool(opinions, with_shares(opinions, point, log_shares)), evidence
    )
