"""The cross-fitted recipe's classifiers: a member per fold, blind to that fold's labels."""

from typing import Any

import numpy as np

from idnt_jax.core.lrt import margin_test
from idnt_jax.crowd import MISSING
from idnt_jax.methods.cross_fitted.beliefs import Beliefs
from idnt_jax.methods.cross_fitted.discriminant import Discriminant
from idnt_jax.methods.ensemble import Committee, Ensemble, log_probs, part
from idnt_jax.methods.logspace import log_sum
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.settings import DEFAULT_THRESHOLD
from idnt_jax.methods.supervised import CrossEntropy
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Variables

#: On a small crowd an epoch is several passes, so that it has at least this many steps.
MIN_EPOCH_STEPS = 25
#: Epochs are compared on at most this many of a fold's items.
MAX_CHECKED = 4096
#: Ω for the closing epochs. Much higher, a weak network sees only the items that it already knows;
#: at 1, a strong one learns the wrong labels too.
CLOSING_THRESHOLD = 4.0


class Folds:
    """The network and, on feature vectors, the discriminant. Each round continues the last."""

    def __init__(self, problem: Problem, trainer: Trainer) -> None:
        self.problem, self.trainer = problem, trainer
        self.choices = problem.settings.cross_fitting
        self.fold = problem.folds(self.choices.folds)
        shuffled = np.argsort(problem.shuffled_rank, kind="stable")
        self.held = [shuffled[self.fold[shuffled] == f] for f in range(self.fold.max() + 1)]
        self.labelled = (problem.crowd.labels_per_item > 0) | (problem.known != MISSING)
        self.committees: dict[str, Committee] = {}
        self.discriminant = None
        vectors = problem.inputs.values.ndim == 2
        if self.choices.discriminant and problem.backbone is None and vectors:
            self.discriminant = Discriminant(problem.inputs, self.fold)

    def refit_discriminant(self, beliefs: Beliefs) -> list[np.ndarray]:
        if self.discriminant is None:
            return []
        committee, held_out = self.discriminant.fit(beliefs.posterior(), self.labelled)
        self.committees["discriminant"] = committee
        return [held_out]

    def refit(self, beliefs: Beliefs, name: str, epochs: int) -> list[np.ndarray]:
        """Train on the current posterior. Returns each committee's log h [N, K], out of fold."""
        predictions = self.refit_discriminant(beliefs)
        evidence = self.problem.with_gold(beliefs.evidence.copy())
        net, inputs = self.problem.net, self.problem.inputs

        def validate(epoch: int, members: list[Variables]) -> list[float]:
            """Each member keeps the epoch under which its own fold's annotations are likeliest."""
            checks = (rows[:MAX_CHECKED] for rows in self.held)
            return [
                -log_sum(log_probs(net, member, inputs, rows) + evidence[rows]).mean()
                for member, rows in zip(members, checks, strict=True)
            ]

        def held_out() -> np.ndarray:
            prediction = np.empty_like(evidence)
            for rows, member in zip(self.held, self.committees["network"].members, strict=True):
                prediction[rows] = log_probs(net, member, inputs, rows)
            return prediction

        others = [self.fold != f for f in range(len(self.held))]
        posterior = beliefs.posterior()
        # Mixup slows a convolutional network's rounds, which held-out items already stop in time.
        mixup = self.choices.mixup and not inputs.is_image
        self._train(name, posterior, posterior, others, mixup, epochs=epochs, validate=validate)
        return [*predictions, self.trainer.remember(f"{name}, held out", held_out)]

    def train_on_accepted(self, beliefs: Beliefs) -> Ensemble:
        """Go on with the accepted labels of every fold. The doubtful items stay out of sample."""
        posterior, count = beliefs.posterior(), len(self.held)
        accepted, labels = _accepted(posterior, CLOSING_THRESHOLD), posterior.argmax(1)
        # A class with no accepted label would be forgotten, so it keeps all of its items.
        accepted |= (np.bincount(labels, accepted, posterior.shape[1]) == 0)[labels]
        targets = np.eye(posterior.shape[1], dtype=np.float32)[labels]
        mixup, epochs = self.choices.mixup, self.choices.final_epochs
        self._train("accepted", posterior, targets, [accepted] * count, mixup, epochs=epochs)
        return Ensemble([self.committees["network"]])

    def _train(
        self,
        name: str,
        posterior: np.ndarray,
        targets: np.ndarray,
        allowed: list[np.ndarray],
        mixup: bool,
        **choices: Any,
    ) -> None:
        problem, accepted = self.problem, np.flatnonzero(_accepted(posterior))
        log = {"accepted_fraction": len(accepted) / len(posterior)}
        log |= problem.observe(accepted, posterior[accepted].argmax(1))
        wanted = MIN_EPOCH_STEPS * problem.settings.batch_size
        feeds = [
            Feed(np.tile(rows, -(-wanted // max(len(rows), 1))), {"label": targets}, log=log)
            for rows in (np.flatnonzero(mask & self.labelled) for mask in allowed)
        ]
        previous = self.committees.get("network")
        stage = problem.stage(
            name,
            CrossEntropy(problem.net, mixup),
            optimizer=self.choices.optimizer,
            feed=lambda epoch, members: feeds,
            start=previous.members if previous else [{}] * len(feeds),
            **choices,
        )
        members = [part(member, "net") for member in self.trainer.run(stage)]
        self.committees["network"] = Committee(problem.net, members)


def _accepted(posterior: np.ndarray, threshold: float = DEFAULT_THRESHOLD) -> np.ndarray:
    return np.array(margin_test(np.log(posterior), threshold).accepted)
