"""Cross-entropy on one label an item: the true one, the majority's, or Dawid and Skene's."""

from dataclasses import replace

import jax
import numpy as np

from idnt_jax.core.aggregation import DawidSkene, dawid_skene
from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.methods.custom import train_classifier
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Fit, Problem
from idnt_jax.methods.sizes import check_tables
from idnt_jax.methods.supervised import CrossEntropy
from idnt_jax.training.loop import Trainer

#: Added to every class's votes. One vote then has a ratio of 11, and two that agree pass Ω = 20.
PSEUDO_VOTES = 0.1
#: The winner of a tie leads by this much in the log.
TIE_LEAD = 1e-4
#: In EM a known class counts as this many answers of one further annotator.
GOLD_ANSWERS = 10


def fit_clean(problem: Problem, trainer: Trainer) -> Fit:
    """The reference ceiling: train on the true classes."""
    if unknown := int(((problem.known == MISSING) & (problem.majority != MISSING)).sum()):
        raise InputError(
            f"The method clean trains on true classes, and {unknown:,} labelled items have none. "
            "Give every item's class with --gold, and no --target-precision, or choose another "
            "--method."
        )
    return train_classifier(problem, trainer, CrossEntropy(problem.net), problem.known)


def fit_majority(problem: Problem, trainer: Trainer) -> Fit:
    return _with_classifier(problem, trainer, Fit(vote_posterior(problem)))


def fit_dawid_skene(problem: Problem, trainer: Trainer) -> Fit:
    check_tables(problem)
    # With nothing to compare, EM can only drift: a rare annotator's labels fade into the prior.
    overlap = problem.crowd.labels_per_item.max() > 1
    model = DawidSkene(**trainer.remember("em", lambda: _em(problem, overlap)._asdict()))
    log_tables = np.asarray(model.log_confusion)
    fit = Fit(
        problem.with_gold(np.array(model.log_posterior)) if overlap else vote_posterior(problem),
        log_transition=lambda rows, annotators: log_tables[annotators],
        log_prior=np.asarray(model.log_prior)[None] if overlap else None,
        facts={"em_rounds": int(model.iterations)},
    )
    return _with_classifier(problem, trainer, fit)


def vote_posterior(problem: Problem) -> np.ndarray:
    """The log of the smoothed vote shares, whose largest is `problem.majority`."""
    scores = np.log(problem.crowd.vote_counts() + np.float32(PSEUDO_VOTES))
    rows = np.flatnonzero(problem.majority != MISSING)
    scores[rows, problem.majority[rows]] += TIE_LEAD
    return normalise(problem.with_gold(scores))


def _em(problem: Problem, iterate: bool) -> DawidSkene:
    crowd, rows = problem.crowd, np.flatnonzero(problem.known != MISSING).repeat(GOLD_ANSWERS)
    own = crowd.item, crowd.annotator, crowd.label
    gold = rows, np.full(len(rows), crowd.n_annotators), problem.known[rows]
    codes = np.concatenate([own, gold], axis=1, dtype=np.int32)
    codes = codes[:, np.argsort(codes[0], kind="stable")]
    sizes = crowd.n_items, crowd.n_annotators + 1, crowd.n_classes
    return jax.device_get(dawid_skene(*codes, *sizes, iterations=100 if iterate else 1))  # type: ignore[no-any-return]


def _with_classifier(problem: Problem, trainer: Trainer, fit: Fit) -> Fit:
    """Given features, train on the likeliest labels, and let that speak for unlabelled items."""
    if problem.features is None:
        return fit
    labels = fit.log_posterior.argmax(1)
    trained = train_classifier(problem, trainer, CrossEntropy(problem.net), labels)
    unlabelled = (problem.majority == MISSING)[:, None]
    posterior = np.where(unlabelled, trained.log_posterior, fit.log_posterior)
    return replace(fit, log_posterior=posterior, classifier=trained.classifier)
