"""Means over the items, such as a class's share, with an interval that rests on the audit alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from idnt_jax.crowd import MIN_GOLD
from idnt_jax.findings.audit import RISK

if TYPE_CHECKING:
    from idnt_jax.findings.findings import Findings

#: Added to the squared residuals, as if the audit had missed a mistake or two. Without it, a rare
#: class that the audit never met would get an interval of no width.
UNSEEN_MISTAKES = 1.5
#: The weight of the slope 1, which calibrated probabilities have, in their squared deviations.
SLOPE_PRIOR = 0.5

#: Class probabilities [n, K] -> the items' expected scores [n, Q], from 0 to 1.
Score = Callable[[np.ndarray], np.ndarray]


class Means(NamedTuple):
    """Arrays [Q]. Without an audit the value is the model's own, and the ends are NaN."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    #: How many more audited items would halve the widest interval.
    to_halve: int | None = None


def corrected_means(truth: np.ndarray, predicted: np.ndarray, mean: np.ndarray, size: int) -> Means:
    """Prediction-powered inference (Angelopoulos et al. 2023), from a random sample [n, Q].

    The estimate is ȳ + λ (`mean` − p̄), where `mean` [Q] is that of the predictions p over all
    `size` items, and λ is the slope of y on p. Useless predictions get a slope near 0, which
    leaves the sample's own mean and interval. They must not have learnt from the sample.
    """
    from scipy.special import stdtrit

    n = len(truth)
    y, p = truth - truth.mean(0), predicted - predicted.mean(0)
    slope = ((y * p).sum(0) + SLOPE_PRIOR) / (np.square(p).sum(0) + SLOPE_PRIOR)
    value = truth.mean(0) + slope * (mean - predicted.mean(0))
    spread = np.square(y - slope * p).sum(0) / max(n - 2, 1)

    def reach(spread: np.ndarray, count: np.ndarray | int) -> np.ndarray:
        variance = (spread + UNSEEN_MISTAKES / count) * (1 / count - 1 / size)
        return stdtrit(np.maximum(count - 2, 1), 1 - RISK / 2) * np.sqrt(variance)  # type: ignore[no-any-return]

    later = reach(spread.max(), np.arange(n, min(size, 5 * n) + 1))
    to_halve = int(np.argmax(later <= later[0] / 2))
    return Means(value, value - reach(spread, n), value + reach(spread, n), to_halve)


def means_of(findings: Findings, rows: np.ndarray, score: Score) -> Means:
    """The mean score of the items `rows`.

    Given classes that are outside the audit count as they are. But an audit that was drawn before
    the decisions speaks for the decided items too, so the interval holds whichever came first.
    """
    believed, given = score(np.exp(findings.log_posterior[rows])), findings.is_gold[rows]
    own, size = believed.mean(0, dtype=float), len(rows)
    if findings.check is None:
        return Means(own, own * np.nan, own * np.nan)
    predicted = score(findings.check.blind[rows].astype(np.float32))
    audited = np.isin(rows, findings.check.rows)
    least = believed[given].sum(0, dtype=float).round(3) / size
    most = np.minimum(least + 1 - given.mean(), 1)
    if not audited.any():
        return Means(own, least, most)

    def corrected(fixed: np.ndarray) -> tuple[np.ndarray, int | None]:
        mean, count = predicted[~fixed].mean(0, dtype=float), int((~fixed).sum())
        *rest, to_halve = corrected_means(believed[audited], predicted[audited], mean, count)
        return (believed[fixed].sum(0, dtype=float) + count * np.array(rest)) / size, to_halve

    after, to_halve = corrected(given & ~audited)
    before, _ = corrected(given & ~audited & ~findings.is_decided[rows])
    # A handful of audited items would move the estimate by little but chance.
    value = own + min(audited.sum() / MIN_GOLD, 1) * ((after[0] + before[0]) / 2 - own)
    low, high = np.minimum(after[1], before[1]), np.maximum(after[2], before[2])
    value, low, high = (end.clip(least, most) for end in (value, low, high))
    return Means(value, np.minimum(low, value), np.maximum(high, value), to_halve)


def class_shares(findings: Findings, rows: np.ndarray) -> Means:
    """They add up to 1."""
    value, low, high, to_halve = means_of(findings, rows, lambda chances: chances)
    value = value / value.sum()
    return Means(value, np.minimum(low, value), np.maximum(high, value), to_halve)


def mean_rating(findings: Findings, rows: np.ndarray) -> Means:
    scale = findings.crowd.scale
    assert scale is not None
    least, span = scale[0], scale[-1] - scale[0]
    *ends, to_halve = means_of(findings, rows, lambda own: own @ (scale[:, None] - least) / span)
    return Means._make([*(least + span * np.array(ends)), to_halve])


def win_rates(
    findings: Findings, rows: np.ndarray, models: np.ndarray
) -> dict[str, tuple[int, Means]]:
    """For each of the `models` [N, 2], how many pairs it is in and its share of the wins.

    A tie is half a win, and a model's pairs with itself do not count.
    """
    rows = rows[models[rows, 0] != models[rows, 1]]
    worth = np.array([{"first": 1, "second": 0}.get(own, 0.5) for own in findings.crowd.classes])
    names, found = models[rows].ravel(), {}
    for model, places in pd.Series(range(len(names))).groupby(names):
        pair, is_second = np.divmod(places.to_numpy(), 2)
        own = rows[pair]
        means = means_of(findings, own, lambda p, s=is_second: np.abs(p @ worth - s)[:, None])  # type: ignore[misc]
        found[str(model)] = len(own), means
    return dict(sorted(found.items(), key=lambda entry: -entry[1][1].value[0]))
