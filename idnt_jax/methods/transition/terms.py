"""What the item adds to the annotators' matrices, as a method uses it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from idnt_jax.core.annotators import Annotators
from idnt_jax.crowd import MISSING
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.transition.model import Anchors, TransitionModel

#: τ(x) is used only if it adds this much to the log-likelihood of held-out answers.
MIN_GAIN = 2.0


def facts_of(share: float = 0.0, gain: float | None = None, **kept: Any) -> dict[str, Any]:
    facts = {"instance_weight": share, "instance_gain": gain}
    return facts | {"kept_weights": 0.0, "kept_terms": []} | kept


@dataclass(frozen=True, eq=False)
class Terms:
    """By default, the item adds nothing."""

    model: TransitionModel | None = None
    #: ψ's inputs [N, Q].
    inputs: np.ndarray | None = None
    #: Out of fold, [N, K]: the evidence under τ(x), and how far log h moved beside it.
    evidence: np.ndarray | float = 0.0
    shift: np.ndarray | float = 0.0
    #: τ(x)'s share in a mixture with the matrices, whose part keeps its errors from doing harm.
    share: float = 0.0
    #: The correlation between two answers to an item, given its class, that τ(x) accounts for.
    dependence: float = 0.0
    facts: dict[str, Any] = field(default_factory=facts_of)

    @property
    def moves_prior(self) -> bool:
        """If so, h had learnt some of the crowd's mistakes, and τ(x) is worth fitting again."""
        return any(name.endswith("units") for name in self.facts.get("kept_terms", ()))

    def mixed(self, evidence: np.ndarray) -> np.ndarray:
        """The mixture's evidence [N, K], given that of the matrices."""
        return mixture(evidence, self.evidence, self.share) if self.share else evidence

    def moved(self, log_prior: np.ndarray) -> np.ndarray:
        return normalise(log_prior + self.share * self.shift) if self.share else log_prior

    def added_to(self, fit: Fit, problem: Problem, matrices: Annotators | np.ndarray | None) -> Fit:
        """With τ(x), or with the `matrices` alone if the item adds nothing."""
        crowd, model, inputs = problem.crowd, self.model, self.inputs
        if model is None or inputs is None:
            assert fit.log_prior is not None and matrices is not None
            known = (problem.known != MISSING).any()
            log_prior = with_known(problem, fit.log_prior) if known else fit.log_prior
            codes = crowd.item, crowd.annotator, crowd.label
            data = Anchors(problem.all_rows, log_prior, None, None, *codes)
            model = TransitionModel({"matrices": unpadded(matrices, crowd.n_annotators)}, data=data)
            inputs = np.zeros((crowd.n_items, 0), np.float32)

        group = crowd.group

        def log_transition(rows: np.ndarray, annotators: np.ndarray) -> np.ndarray:
            return model.log_tables(inputs[rows], group[rows], annotators[:, None])[:, 0]

        return replace(
            fit,
            log_transition=log_transition,
            transition=model,
            aptitude=model.aptitude(inputs, group),
            facts=fit.facts | self.facts,
        )


def best_share(surplus: np.ndarray) -> tuple[float, float]:
    """τ(x)'s share in the mixture that best explains held-out answers, and the mixture's gain.

    `surplus` [n] is what τ(x) alone adds to each item's log-likelihood.
    """
    shares = np.arange(21) / 20
    gains = np.array([mixture(0.0, surplus, share).sum(dtype=float) for share in shares])
    return float(shares[gains.argmax()]) if gains.max() > MIN_GAIN else 0.0, float(gains.max())


def mixture(plain: Any, varying: Any, share: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        shares = np.log([1 - share, share], dtype=np.float32)
    return np.logaddexp(plain + shares[0], varying + shares[1])  # type: ignore[no-any-return]


def with_known(problem: Problem, log_prior: np.ndarray) -> np.ndarray:
    shape = problem.crowd.n_items, problem.crowd.n_classes
    return problem.with_gold(np.broadcast_to(log_prior, shape).astype(np.float32))


def unpadded(matrices: Annotators | np.ndarray, count: int) -> Annotators | np.ndarray:
    """Those of the first `count` annotators."""
    if not isinstance(matrices, Annotators):
        return matrices[:count]
    right, wrong, shared, liking = matrices
    return Annotators(right[:count], wrong[:count], shared, liking[:count])
