"""The short way to write a method: a loss goes in, and a fit comes out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import flax.linen as nn
import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.methods.ensemble import Ensemble, log_probs
from idnt_jax.methods.logspace import mean_loss, normalise
from idnt_jax.methods.own_transition import OwnTransition
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.supervised import CrossEntropy
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Feed, Stage, Variables

#: How often each run has called `train_classifier`. A resumed run has a new trainer and repeats
#: its calls in order, so this is counted afresh, never read from the checkpoint.
_calls: WeakKeyDictionary[Trainer, int] = WeakKeyDictionary()


def train_classifier(
    problem: Problem,
    trainer: Trainer,
    objective: nn.Module,
    labels: Annotated[Any, "[N] or [N, K]"] = None,
) -> Fit:
    """Minimise a loss under the shared budget, and keep the epoch that validates best.

    Each call in a method trains from fresh weights, for the whole budget.

    Args:
        problem: The first argument of your method.
        trainer: The second.
        objective: A Flax module that holds `problem.net` as `net`, and whose `__call__(batch)`
            returns the loss. If it has a method `log_transition(x, annotator)`, that is its τ(x).
        labels: Class codes [N] or probabilities [N, K], which the loss finds in
            `batch.targets["label"]`. The default is `problem.majority`.

    Returns:
        What a method returns. Its `log_posterior` [N, K] is the classifier's prediction, times
        the likelihood of the item's answers if there is a τ(x). `params` are the objective's, and
        `with_posterior(probabilities)` gives it a posterior of your own.

    Example:
        >>> import flax.linen as nn
        >>> class Hinge(nn.Module):
        ...     net: nn.Module
        ...     def __call__(self, batch):
        ...         signs = 2 * jax.nn.one_hot(batch.targets["label"], 3) - 1
        ...         losses = nn.relu(1 - signs * self.net(batch.x, train=True)).sum(1)
        ...         return idnt.batch_mean(losses, batch.weight)
        >>> def hinge(problem, trainer):
        ...     return idnt.train_classifier(problem, trainer, Hinge(problem.net))
        >>> idnt.fit(crowd, x, method=hinge, settings=quick).summary["method"]
        'hinge'
    """
    if not isinstance(getattr(objective, "net", None), nn.Module):
        raise InputError("The objective must be a Flax module that holds problem.net as `net`.")
    number = _calls[trainer] = _calls.get(trainer, 0) + 1
    suffix = f" {number}" if number > 1 else ""
    (best,) = trainer.run(labelled_stage(problem, f"training{suffix}", objective, labels))
    classifier = Ensemble.of(objective.net, [best])
    fit = classifier_fit(problem, trainer, classifier, f"prediction{suffix}")
    if not hasattr(objective, "log_transition"):
        return replace(fit, params=best["params"])
    tau, inputs = OwnTransition.of(objective, best), problem.inputs
    return Fit(
        normalise(fit.log_posterior + tau.log_likelihood(inputs, problem.crowd)),
        classifier,
        partial(tau.log_tables, inputs),
        fit.log_posterior,
        transition=tau,
        params=best["params"],
    )


def classifier_fit(
    problem: Problem, trainer: Trainer, classifier: Ensemble, name: str = "prediction"
) -> Fit:
    """The fit whose posterior is the classifier's prediction, checkpointed under `name`."""
    prediction = trainer.remember(name, lambda: classifier.log_probs(problem.inputs))
    return Fit(prediction, classifier)


def labelled_stage(
    problem: Problem,
    name: str,
    objective: nn.Module,
    labels: Any = None,
    *,
    adjust: Callable[[Feed, int, Variables], Feed] | None = None,
    predict: Callable[[Variables, np.ndarray], np.ndarray] | None = None,
    **choices: Any,
) -> Stage:
    """One learner on the training items, with their labels, known classes and annotations.

    Plain cross-entropy is validated by itself. Any other loss is validated by its expected error,
    1 − f(x)[label], which does not punish it for being sure where a held-out label is wrong, and
    is steadier than the error rate when few items are held out.
    `adjust` changes an epoch's feed, and `predict` replaces the prediction of `objective.net`.
    """
    labels = problem.majority if labels is None else _checked(problem, np.asarray(labels))
    feed = Feed(problem.train_rows, {"label": labels, "gold": problem.known}, problem.crowd)
    rows = problem.validation_rows
    held_out = labels[rows] if labels.ndim == 1 else labels[rows].argmax(1)

    def feeds(epoch: int, learners: list[Variables]) -> Sequence[Feed]:
        return [adjust(feed, epoch, learners[0]) if adjust else feed]

    def validate(epoch: int, learners: list[Variables]) -> list[float]:
        if predict:
            scores = predict(learners[0], rows)
        else:
            scores = log_probs(objective.net, learners[0], problem.inputs, rows)
        if isinstance(objective, CrossEntropy):
            return [mean_loss(scores, held_out)]
        return [1 - np.exp(scores[np.arange(len(rows)), held_out]).mean()]

    return problem.stage(name, objective, **{"feed": feeds, "validate": validate} | choices)


def _checked(problem: Problem, labels: np.ndarray) -> np.ndarray:
    n_items, n_classes = problem.crowd.n_items, problem.crowd.n_classes
    used = np.concatenate([problem.train_rows, problem.validation_rows])
    if labels.shape == (n_items, n_classes) and np.isfinite(labels[used]).all():
        return labels.astype(np.float32)
    if labels.shape == (n_items,) and np.isin(labels[used], np.arange(n_classes)).all():
        return labels.astype(np.int32)
    raise InputError(
        f"The labels have the shape {labels.shape}. Give each labelled item a class code from 0 to "
        f"{n_classes - 1} in an array ({n_items},), or probabilities in ({n_items}, {n_classes})."
    )
