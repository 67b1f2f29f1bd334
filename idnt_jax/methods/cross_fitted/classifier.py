"""The classifier: from beliefs to a log prior, by members that are blind to an item's own fold."""

from dataclasses import replace
from typing import Any

import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.methods.calibration import fit_pool, pool, with_shares
from idnt_jax.methods.cross_fitted.discriminant import Discriminant
from idnt_jax.methods.ensemble import Committee, Ensemble, log_probs, part
from idnt_jax.methods.logspace import lead, log_sum, normalise, spread_sample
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
#: Standard deviations of the log vote shares. Up to the first, annotators' bias could explain the
#: imbalance; from the second, it is taken to be real.
EVEN_TO_UNEVEN = (0.25, 0.4)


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
        #: Each committee's log h [N, K] out of fold, and the weights and offsets that pool them.
        self.predictions: dict[str, np.ndarray] = {}
        self.point = np.empty(0)
        self.discriminant = Discriminant.of(problem)

    def refit(self, number: int, log_prior: np.ndarray, evidence: np.ndarray) -> None:
        """Train on the present posterior. Rounds before number 1 have the discriminant alone."""
        posterior, choices = self._posterior(log_prior, evidence), self.choices
        if self.discriminant:
            fitted = self.discriminant.fit(posterior, self.labelled)
            self.committees["discriminant"], self.predictions["discriminant"] = fitted
        if number < 1:
            return
        name, evidence = f"round {number}", self.problem.with_gold(evidence.copy())
        epochs = choices.round_epochs + (number > choices.rounds - choices.longer_rounds)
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
        # Mixup slows a convolutional network's rounds, which held-out items already stop in time.
        mixup = self.choices.mixup and not inputs.is_image
        self._train(name, posterior, posterior, others, mixup, epochs=epochs, validate=validate)
        self.predictions["network"] = self.trainer.remember(f"{name}, held out", held_out)

    def log_prior(self, evidence: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
        """The pool of the predictions that best explains the answers, moved to the class shares."""
        crowd, opinions = self.problem.crowd, np.stack(list(self.predictions.values()))
        if self.choices.even_classes:
            # A classifier and a posterior that feed each other amplify any class that annotators
            # favour, so a slight imbalance is not believed.
            voted = np.bincount(crowd.label, 1 / crowd.labels_per_item[crowd.item], len(log_shares))
            real = np.interp(np.log(voted + 1).std(ddof=1), EVEN_TO_UNEVEN, [0, 1])
            log_shares = normalise(real * log_shares)
        rows, count = spread_sample(*evidence.shape), len(opinions)
        sample, evidence = opinions[:, rows], self.problem.with_gold(evidence.copy())[rows]
        centre = np.append(np.full(count, 1 / count), log_shares)
        spread = np.repeat([np.inf, 1], [count, len(log_shares)])
        self.point = fit_pool(sample, evidence, centre, spread, limits=(0, 8))
        self.point = with_shares(opinions, self.point, log_shares)
        return pool(opinions, self.point)

    def ensemble(self) -> Ensemble:
        """For new items, which belong to no fold, every member speaks."""
        weights = zip(self.committees.values(), self.point.tolist(), strict=False)
        committees = [replace(committee, weight=weight) for committee, weight in weights]
        return Ensemble(committees, self.point[len(committees) :])

    def train_on_accepted(self, log_prior: np.ndarray, evidence: np.ndarray) -> Ensemble:
        """Go on with the accepted labels of every fold. The doubtful items stay out of sample.

        Known classes play no part, or the network could not be checked on them.
        """
        posterior, count = np.exp(normalise(log_prior + evidence).clip(-50)), len(self.held)
        accepted, labels = _accepted(posterior, CLOSING_THRESHOLD), posterior.argmax(1)
        # A class with no accepted label would be forgotten, so it keeps all of its items.
        accepted |= (np.bincount(labels, accepted, posterior.shape[1]) == 0)[labels]
        targets = np.eye(posterior.shape[1], dtype=np.float32)[labels]
        mixup, epochs = self.choices.mixup, self.choices.final_epochs
        self._train("accepted", posterior, targets, [accepted] * count, mixup, epochs=epochs)
        return Ensemble([self.committees["network"]])

    def _posterior(self, log_prior: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        return np.exp(np.maximum(normalise(self.problem.with_gold(log_prior + evidence)), -50))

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


def explained_by(log_prior: np.ndarray) -> float:
    """The share of the classes' variance that the prior claims to explain."""
    prior = np.exp(log_prior[spread_sample(*log_prior.shape)])
    shares = prior.mean(0)
    return float(min(prior.var(0).sum() / max(1 - shares @ shares, 1e-6), 1))


def _accepted(posterior: np.ndarray, threshold: float = DEFAULT_THRESHOLD) -> np.ndarray:
    return lead(np.log(posterior)) > np.log(threshold)  # type: ignore[no-any-return]
