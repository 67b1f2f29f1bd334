"""Make the confidence of a prior or a posterior honest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logit

from idnt_jax.methods.cross_fitted.beliefs import Beliefs
from idnt_jax.methods.cross_fitted.pooling import FOLDS, held_out_models
from idnt_jax.methods.cross_fitted.stacking import Stacking
from idnt_jax.methods.logspace import log_sum, normalise, spread_sample
from idnt_jax.methods.problem import clamp_to_gold

MIN_SHARPNESS = 0.1
#: Fewer gold labels than this say too little about the confidence to adjust it.
MIN_GOLD = 20
#: A prior is cooled only if held-out annotations call for an exponent under this.
TOO_SHARP = 0.5


class Calibration(NamedTuple):
    """p -> (1 − doubt) softmax(sharpness · log p) + doubt / K."""

    sharpness: float = 1.0
    doubt: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        tempered = normalise(scores * np.float32(self.sharpness))
        if not self.doubt:
            return tempered
        floor = np.float32(np.log(self.doubt / scores.shape[1]))
        return np.logaddexp(tempered + np.float32(np.log1p(-self.doubt)), floor)  # type: ignore[no-any-return]


def sharpness_from_agreement(beliefs: Beliefs) -> float:
    """The exponent under which the rest of an item's evidence best predicts each annotation.

    The model takes annotators to err independently. Where they err together it counts the same
    evidence several times, and a held-out annotation then agrees less often than it expects.
    """
    crowd = beliefs.problem.crowd
    prior = np.broadcast_to(beliefs.log_prior, beliefs.likelihood.shape)
    rest, own = [], []
    for rows, answers, model in held_out_models(beliefs):
        held = answers.crowd
        scores = prior[rows] + model.log_likelihood(answers)
        pick = spread_sample(held.n_annotations, crowd.n_classes * FOLDS)
        own.append(model.terms(held.annotator[pick], held.label[pick]))
        rest.append(scores[held.item[pick]] - own[-1])
    return _best_exponent(np.concatenate(rest), np.concatenate(own))


def cooled(beliefs: Beliefs) -> Beliefs:
    """Lower an exponent that is far too high, as judged by τ fitted without the items at hand.

    The first round's network is flat and needs a high one. With single labels and many annotators,
    τ adapts to so sharp a prior, and the in-sample likelihood then never brings the exponent down.
    """
    assert beliefs.stacking is not None
    priors, likelihoods = [], []
    for rows, answers, model in held_out_models(beliefs):
        priors.append(beliefs.log_prior[rows])
        likelihoods.append(
            clamp_to_gold(model.log_likelihood(answers), beliefs.problem.known[rows])
        )
    prior, likelihood = np.concatenate(priors), np.concatenate(likelihoods)
    exponent = _best_exponent(prior, likelihood)
    if exponent > TOO_SHARP:
        return beliefs
    stacking = Stacking(*(part * np.float32(exponent) for part in beliefs.stacking))
    return replace(beliefs, log_prior=Calibration(exponent)(beliefs.log_prior), stacking=stacking)


def _best_exponent(others: np.ndarray, terms: np.ndarray) -> float:
    """The exponent, at most 1, under which `others` [n, K] best predict the likelihood `terms`."""

    def loss(log_sharpness: float) -> float:
        predicted = normalise(others * np.float32(np.exp(log_sharpness)))
        # The penalty keeps the exponent at 1 where the annotations say nothing about it.
        return float(-log_sum(predicted + terms).sum(dtype=float) + log_sharpness**2 / 2)

    best = minimize_scalar(loss, bounds=(np.log(MIN_SHARPNESS), 0), options={"xatol": 0.01})
    return float(np.exp(best.x))


def calibrate_on_gold(
    log_posterior: np.ndarray, gold: np.ndarray, may_sharpen: bool
) -> Calibration:
    """Fit the confidence of the posteriors [n, K] to how often their labels match `gold` [n]."""
    right = log_posterior.argmax(1) == gold
    centre = np.array([0.0, logit(0.02)])

    def calibration(point: np.ndarray) -> Calibration:
        return Calibration(float(np.exp(point[0])), float(expit(point[1])))

    def loss(point: np.ndarray) -> float:
        sharpness, doubt = calibration(point)
        scores = sharpness * log_posterior.astype(float)
        top = (1 - doubt) * np.exp(scores.max(1) - log_sum(scores)) + doubt / scores.shape[1]
        penalty = np.square((point - centre) / [0.5, 2.0]).sum() / 2
        return float(penalty - np.log(np.where(right, top, 1 - top)).sum())

    bounds = [(np.log(0.02), np.log(4) if may_sharpen else 0), (-12, 1)]
    return calibration(minimize(loss, centre, bounds=bounds).x)
