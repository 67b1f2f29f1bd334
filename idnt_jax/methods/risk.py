"""Theorem 2's bounds for a fitted model."""

import numpy as np

from idnt_jax.core.bounds import risk_bounds
from idnt_jax.crowd import Crowd
from idnt_jax.methods.problem import Fit
from idnt_jax.training.shapes import compiled

#: The bounds cost K³ per annotation. This much buys the subsample.
BUDGET = 2_000_000
MIN_ITEMS, MAX_ITEMS = 16, 256


def model_bounds(crowd: Crowd, fit: Fit, threshold: float) -> dict[str, float] | None:
    """The bounds on a subsample, or None without a τ or if even a few items cost too much."""
    if fit.log_transition is None or fit.log_prior is None or not np.isfinite(threshold):
        return None
    counts, n_classes = crowd.labels_per_item, crowd.n_classes
    # Leaving out the most-labelled twentieth keeps control questions from setting the width.
    slots = int(np.quantile(counts[counts > 0], 0.95, method="higher"))
    if MIN_ITEMS * slots * n_classes**3 > 25 * BUDGET:
        return None
    size = int(np.clip(BUDGET // (slots * n_classes**3), MIN_ITEMS, MAX_ITEMS))
    eligible = np.flatnonzero((counts > 0) & (counts <= slots))
    rows = np.random.default_rng(0).permutation(eligible)[:size]
    place, index = crowd.annotations_of(rows)
    observed = np.arange(slots) < counts[rows, None]
    tables = np.full((len(rows), slots, n_classes, n_classes), -np.log(n_classes), np.float32)
    tables[observed] = fit.log_transition(rows[place], crowd.annotator[index])
    log_prior = np.broadcast_to(fit.log_prior, fit.log_posterior.shape)[rows]
    bounds = compiled(risk_bounds, log_prior, tables, observed, threshold)
    return {name: float(value) for name, value in bounds._asdict().items()} | {"n_items": len(rows)}
