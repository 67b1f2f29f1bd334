"""A linear discriminant with a shrunken covariance, fitted in closed form on soft labels.

It models where the classes lie rather than where the labels change, so it does not follow a
crowd that draws a boundary in the wrong place as readily as a network does.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from idnt_jax.methods.ensemble import Committee
from idnt_jax.methods.logspace import normalise, spread_sample
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.transition.viewing import leading_axes
from idnt_jax.nets.classifier import Classifier
from idnt_jax.nets.mlp import MLP
from idnt_jax.training.inputs import Inputs

COMPONENTS = 128
#: The features are read about this many numbers at a time.
BLOCK_CELLS = 1 << 22
SHRINKAGE = 0.3
#: Its logits are far too confident; this brings them near the networks' scale.
TEMPERING = 0.3


class Discriminant:
    """Works in the features' leading principal components, which it finds once."""

    def __init__(self, inputs: Inputs, fold: np.ndarray) -> None:
        self.inputs, self.fold, self.n_folds = inputs, fold, int(fold.max()) + 1
        width = inputs.values.shape[1]
        sample = inputs.scaler(inputs.read(spread_sample(len(inputs), width, BLOCK_CELLS)))
        narrow = width <= COMPONENTS
        self.basis = np.eye(width, dtype=np.float32) if narrow else leading_axes(sample, COMPONENTS)
        self.variance = max(float(np.square(sample).mean()), 1e-6)

    @classmethod
    def of(cls, problem: Problem) -> Discriminant | None:
        """None unless the items are feature vectors, and the choice of classifier is ours."""
        choices = problem.settings.cross_fitting
        if (
            not choices.discriminant
            or problem.backbone is not None
            or problem.inputs.values.ndim > 2
        ):
            return None
        return cls(problem.inputs, problem.folds(choices.folds))

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        step = max(BLOCK_CELLS // self.inputs.values.shape[1], 1)
        for start in range(0, len(self.inputs), step):
            rows = np.arange(start, min(start + step, len(self.inputs)))
            yield rows, self.inputs.scaler(self.inputs.read(rows)) @ self.basis

    def fit(self, posterior: np.ndarray, usable: np.ndarray) -> tuple[Committee, np.ndarray]:
        """A member per fold, fitted on the `usable` items of the others; and log h out of fold."""
        width, n_classes = self.basis.shape[1], posterior.shape[1]
        sizes = np.zeros((self.n_folds, n_classes))
        sums = np.zeros((self.n_folds, width, n_classes))
        squares = np.zeros((self.n_folds, width, width))
        for rows, x in self._blocks():
            for fold in range(self.n_folds):
                inside = (self.fold[rows] == fold) & usable[rows]
                own, labels = x[inside], posterior[rows[inside]]
                sizes[fold] += labels.sum(0)
                sums[fold] += own.T @ labels
                squares[fold] += own.T @ own
        moments = (total.sum(0) - total for total in (sizes, sums, squares))
        layers = [self._solve(*others) for others in zip(*moments, strict=True)]

        held_out = np.empty_like(posterior)
        for rows, x in self._blocks():
            for fold, (kernel, bias) in enumerate(layers):
                inside = self.fold[rows] == fold
                held_out[rows[inside]] = normalise(x[inside] @ kernel + bias)
        heads = [{"kernel": self.basis @ kernel, "bias": bias} for kernel, bias in layers]
        members = [{"params": {"net": {"head": head}}} for head in heads]
        return Committee(Classifier(MLP(hidden=()), n_classes), members), held_out

    def _solve(
        self, sizes: np.ndarray, sums: np.ndarray, squares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        means = sums / (sizes + 1)  # a class with next to no items stays near the centre
        within = (squares - means @ sums.T) / max(sizes.sum(), 1)
        covariance = (1 - SHRINKAGE) * within + SHRINKAGE * self.variance * np.eye(len(within))
        kernel = TEMPERING * np.linalg.solve(covariance, means)
        return kernel.astype(np.float32), -(means * kernel).sum(0).astype(np.float32) / 2
