"""The cross-fitted recipe's running estimate: a prior, a τ, and the steps that improve them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.methods.cross_fitted.annotator_model import (
    LOOSEST,
    STARTING_ACCURACY,
    AnnotatorModel,
    Answers,
    Counts,
)
from idnt_jax.methods.cross_fitted.stacking import Stacking, class_shares
from idnt_jax.methods.logspace import log_sum, normalise, spread_sample
from idnt_jax.methods.problem import Problem

#: The prior on the class shares, in items per class.
SHARE_PRIOR = 4.0
MAX_ITERATIONS = 40
#: EM stops once an iteration adds less than this to the log-likelihood per annotation.
TOLERANCE = 1e-5
#: With a classifier it stops much sooner, and leaves the rest to the next round's better prior.
ROUND_TOLERANCE = 1e-3
#: On a small crowd, a gain of less than this in all comes from fitting τ to noise.
ROUND_GAIN = 10.0


@dataclass(frozen=True, eq=False)
class Beliefs:
    problem: Problem
    answers: Answers
    #: log h, [N, K] or [1, K].
    log_prior: np.ndarray
    #: log P(the item's annotations | class), [N, K].
    likelihood: np.ndarray
    pooling: str
    model: AnnotatorModel | None = None
    stacking: Stacking | None = None
    #: The annotators' counts from an earlier batch. With them, the prior stays as it is.
    record: Counts | None = None

    @classmethod
    def from_votes(cls, problem: Problem, pooling: str = LOOSEST) -> Beliefs:
        crowd = problem.crowd
        odds = STARTING_ACCURACY * (crowd.n_classes - 1) / (1 - STARTING_ACCURACY)
        likelihood = crowd.vote_counts() * np.float32(np.log(odds))
        return cls(
            problem, Answers(crowd), normalise(np.zeros((1, crowd.n_classes))), likelihood, pooling
        )

    @classmethod
    def from_record(
        cls, problem: Problem, log_prior: np.ndarray, record: Counts, pooling: str
    ) -> Beliefs:
        answers, model = Answers(problem.crowd), AnnotatorModel.from_counts(record, pooling)
        return cls(
            problem,
            answers,
            log_prior,
            model.log_likelihood(answers),
            pooling,
            model,
            record=record,
        )

    def posterior(self) -> np.ndarray:
        """Probabilities [N, K], certain for the items whose class is known."""
        scores = self.problem.with_gold(self.log_prior + self.likelihood)
        scores -= scores.max(1, keepdims=True)
        # The floor keeps denormal numbers, which are slow, out of the products that follow.
        np.exp(np.maximum(scores, -50, out=scores), out=scores)
        scores /= scores.sum(1, keepdims=True)
        return scores

    def evidence(self) -> np.ndarray:
        """The likelihood that a classifier is judged by: gold where there is any."""
        return self.problem.with_gold(self.likelihood.copy())

    def loss(self) -> float:
        """The annotations' negative marginal log-likelihood, per annotation."""
        total = log_sum(self.log_prior + self.likelihood).sum(dtype=float)
        return float(-total / self.problem.crowd.n_annotations)

    def weighted_posterior(self) -> np.ndarray:
        """The posterior, with each item scaled by how much it can say about τ.

        Only the classifier can check an item's sole label. Where it knows little, such items leave
        τ undetermined and let EM drift until it changes good labels.
        """
        posterior, problem = self.posterior(), self.problem
        alone = (problem.crowd.labels_per_item < 2) & (problem.known == MISSING)
        posterior[alone] *= _explained(self.log_prior)
        return posterior

    def refit_annotators(self, weighted: bool = True) -> Beliefs:
        """One EM step for τ, and for the class shares if they are the whole prior."""
        posterior = self.weighted_posterior() if weighted else self.posterior()
        counts, prior = self.answers.count(posterior), self.log_prior
        if self.stacking is None and self.record is None:
            prior = np.log(class_shares(posterior, pseudo_count=SHARE_PRIOR))[None]
        del posterior
        model = AnnotatorModel.from_counts(
            counts.plus(self.record) if self.record else counts, self.pooling
        )
        return replace(
            self, log_prior=prior, likelihood=model.log_likelihood(self.answers), model=model
        )

    def em_steps(
        self, earlier: Sequence[float] = (), weighted: bool = True
    ) -> Iterator[tuple[Beliefs, float]]:
        """EM with the class shares as the prior, going on from the `earlier` losses."""
        beliefs, losses = self, list(earlier)
        while len(losses) < MAX_ITERATIONS and not _settled(losses, TOLERANCE):
            beliefs = beliefs.refit_annotators(weighted)
            losses.append(beliefs.loss())
            yield beliefs, losses[-1]

    def converge(self, weighted: bool = True) -> Beliefs:
        return deque(self.em_steps(weighted=weighted), maxlen=1)[0][0]

    def snapshot(self) -> dict[str, Any]:
        return {"log_prior": self.log_prior, "model": dict(vars(self.model))}

    def restored(self, snapshot: dict[str, Any]) -> Beliefs:
        model = AnnotatorModel(**snapshot["model"])
        likelihood = model.log_likelihood(self.answers)
        return replace(self, log_prior=snapshot["log_prior"], likelihood=likelihood, model=model)

    def restack(self, predictions: Sequence[np.ndarray], evenness: float) -> Beliefs:
        """Take as the prior the best mix of these out-of-fold predictions, holding τ."""
        shares = class_shares(self.posterior(), evenness)
        stacking = Stacking.fit(predictions, self.evidence(), shares, self.stacking)
        return replace(self, log_prior=stacking.log_prior(predictions), stacking=stacking)

    def absorb(self, predictions: Sequence[np.ndarray], evenness: float) -> Beliefs:
        """Alternate between the mix of the predictions and τ."""
        beliefs, losses = self, list[float]()
        tolerance = max(ROUND_TOLERANCE, ROUND_GAIN / self.problem.crowd.n_annotations)
        while len(losses) < MAX_ITERATIONS and not _settled(losses, tolerance):
            beliefs = beliefs.restack(predictions, evenness).refit_annotators()
            losses.append(beliefs.loss())
        return beliefs


def _explained(log_prior: np.ndarray) -> float:
    """The share of the classes' variance that the prior claims to explain."""
    prior = np.exp(log_prior[spread_sample(*log_prior.shape)])
    shares = prior.mean(0)
    return float(prior.var(0).sum() / max(1 - shares @ shares, 1e-6))


def _settled(losses: list[float], tolerance: float) -> bool:
    return len(losses) > 1 and abs(losses[-2] - losses[-1]) < tolerance
