"""Score a finished run against the truth."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from idnt_jax.core.distances import transition_error
from idnt_jax.findings.findings import Findings
from idnt_jax.methods.logspace import spread_sample
from idnt_jax.methods.problem import Fit
from idnt_jax.reproduction.preparation import Prepared
from idnt_jax.training.inputs import Inputs

#: The transition error is averaged over as many validation items as this many cells of τ allow.
TRANSITION_CELLS = 20_000_000
#: The annotators' mean matrices are taken over about this many pairs of an item and an annotator.
MEAN_CELLS = 300_000


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 15) -> float:
    """The expected calibration error (ECE), over bins of equal width."""
    bin_of = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(bin_of, confidence - correct)).sum() / len(correct))


def score(prepared: Prepared, fit: Fit, findings: Findings) -> dict[str, Any]:
    problem, data = prepared.problem, prepared.data
    assert fit.classifier is not None
    predicted = fit.classifier.log_probs(Inputs(data.test_x, problem.inputs.scaler)).argmax(1)
    correct, accepted = findings.label == data.train_truth, findings.accepted
    errors, constant = _transition_errors(prepared, fit), _constant_errors(prepared)
    return {
        "test_accuracy": float((predicted == data.test_truth).mean()),
        "held_out_accuracy": _held_out_accuracy(prepared, fit),
        "label_accuracy": float(correct.mean()),
        "majority_accuracy": float(
            (problem.crowd.majority_vote(problem.seed) == data.train_truth).mean()
        ),
        "accepted_fraction": float(accepted.mean()),
        "accepted_accuracy": float(correct[accepted].mean()) if accepted.any() else None,
        "calibration_error": calibration_error(findings.confidence, correct),
        "transition_error": float(np.mean(errors)) if errors else None,
        "transition_error_by_annotator": errors,
        "constant_transition_error": float(np.mean(constant)) if constant else None,
        "constant_error_by_annotator": constant,
    }


def _held_out_accuracy(prepared: Prepared, fit: Fit) -> float:
    """How often the classifier gives the answers to items that it did not train on."""
    problem, rows = prepared.problem, prepared.problem.validation_rows
    assert fit.classifier is not None
    if fit.held_out is not None:
        scores = fit.held_out[rows]
    else:
        scores = fit.classifier.log_probs(problem.inputs, rows)
    answers = problem.crowd.take(rows)
    return float((scores.argmax(1)[answers.item] == answers.label).mean())


def _scored_rows(prepared: Prepared) -> np.ndarray:
    crowd = prepared.problem.crowd
    size = max(TRANSITION_CELLS // (crowd.n_annotators * crowd.n_classes**2), 200)
    return prepared.problem.validation_rows[:size]


def _constant_errors(prepared: Prepared) -> list[float] | None:
    """The yardstick: the transition error of each annotator's mean true matrix."""
    if prepared.simulation is None:
        return None
    crowd, truth, rows = prepared.problem.crowd, prepared.data.train_truth, _scored_rows(prepared)
    # The mean is over other items too, or a class with few scored items would flatter it.
    wide = np.union1d(rows, spread_sample(len(truth), crowd.n_annotators, MEAN_CELLS))
    errors = []
    for annotator in range(crowd.n_annotators):
        true, sums = prepared.simulation.true_rows(annotator, wide), np.zeros([crowd.n_classes] * 2)
        np.add.at(sums, truth[wide], true)
        mean = sums[truth[rows]] / sums[truth[rows]].sum(1, keepdims=True)
        errors.append(transition_error(jnp.asarray(mean), jnp.asarray(true[np.isin(wide, rows)])))
    return [float(error) for error in errors]


def _transition_errors(prepared: Prepared, fit: Fit) -> list[float] | None:
    """Each annotator's error in the true class's row of τ, as in section 5 of the paper."""
    if prepared.simulation is None or fit.log_transition is None:
        return None
    crowd, rows = prepared.problem.crowd, _scored_rows(prepared)
    truth, errors = prepared.data.train_truth[rows], []
    for annotator in range(crowd.n_annotators):
        tables = fit.log_transition(rows, np.full(len(rows), annotator))
        estimated = np.exp(tables[np.arange(len(rows)), truth])
        reference = jnp.asarray(prepared.simulation.true_rows(annotator, rows))
        errors.append(float(transition_error(estimated, reference)))
    return errors
