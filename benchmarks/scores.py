"""How class probabilities are scored on one crowd, and how the crowds' scores are averaged."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from trials import Trial

#: A label is accepted when it is more than this many times as likely as any other, unless its
#: table has a "threshold" among its `attrs`.
ACCEPTANCE_RATIO = 20
TIE = 1e-9
#: On fewer scored items, a loss of two points is one item or two.
ITEMS_FOR_A_LOSS = 100
LABELS_FOR_AN_INTERVAL = 50

Scores = dict[str, float]


def score(weights: pd.DataFrame, truth: pd.Series, ordered: bool = False) -> Scores:
    """Score a table of items by classes, whose rows need not sum to 1, on the items of `truth`.

    Tied classes share an item, which is what a fair draw would give on average. So do all the
    classes on an item that has no answer.
    """
    classes = pd.Index(sorted({*weights.columns, *truth}))
    p = weights.reindex(index=truth.index, columns=classes).fillna(0).to_numpy(float, copy=True)
    p[~p.any(axis=1)] = 1
    p /= p.sum(axis=1, keepdims=True)
    rows, true = np.arange(len(truth)), classes.get_indexer(pd.Index(truth))

    ranked = -np.sort(-p, axis=1)
    picked = (p >= ranked[:, :1] - TIE).astype(float)
    picked /= picked.sum(axis=1, keepdims=True)
    credit = picked[rows, true]
    accepted = ranked[:, 0] > weights.attrs.get("threshold", ACCEPTANCE_RATIO) * ranked[:, 1]

    present, sizes = np.unique(true, return_counts=True)
    f1 = 2 * np.bincount(true, credit)[present] / (sizes + picked.sum(axis=0)[present])
    scores = {
        "items": len(truth),
        "accuracy": 100 * credit.mean(),
        "macro_f1": 100 * f1.mean(),
        "brier": ((p**2).sum(axis=1) - 2 * p[rows, true] + 1).mean(),
        "miscalibration": 100 * abs(ranked[:, 0].mean() - credit.mean()),
        "accepted": 100 * accepted.mean(),
        "accepted_and_right": 100 * credit[accepted].sum() / len(truth),
    }
    if ordered:
        values = classes.astype(int).to_numpy()
        scores["mean_error"] = (picked * abs(values - values[true, None])).sum() / len(truth)
    return {name: float(value) for name, value in scores.items()}


def score_intervals(intervals: pd.DataFrame, trial: Trial, truth: pd.Series) -> Scores:
    """How often an annotator's interval holds their accuracy on the items of `truth`."""
    known = trial.annotations[trial.annotations["item"].isin(truth.index)]
    right = known["label"].eq(known["item"].map(truth)).groupby(known["annotator"])
    accuracy = right.mean()[right.size() >= LABELS_FOR_AN_INTERVAL]
    low, high = intervals.loc[accuracy.index].to_numpy().T
    held = (low <= accuracy) & (accuracy <= high)
    return {"intervals_held": 100 * float(held.mean())} if len(held) else {}


def by_group(scores: Mapping[str, Scores], groups: Mapping[str, str]) -> pd.DataFrame:
    """A row for each group of related crowds, so that it counts once in a mean."""
    return pd.DataFrame(list(scores.values())).groupby([*map(groups.get, scores)]).mean()


def summarise(
    scores: Mapping[str, Scores], baseline: Mapping[str, Scores], groups: Mapping[str, str]
) -> Scores:
    """The means over groups, and the losses in accuracy to `baseline`. All are keyed by crowd."""
    means = {str(name): float(mean) for name, mean in by_group(scores, groups).mean().items()}
    losses = [
        baseline[crowd]["accuracy"] - own["accuracy"]
        for crowd, own in scores.items()
        if own["items"] >= ITEMS_FOR_A_LOSS
    ]
    if means["accepted"]:
        means["precision"] = 100 * means["accepted_and_right"] / means["accepted"]
    return means | {
        "losses_over_2": sum(loss > 2 for loss in losses),
        "worst_loss": max([0, *losses]),
    }
