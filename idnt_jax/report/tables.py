"""The output tables, with the user's own ids and label names."""

from __future__ import annotations

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.findings.findings import Findings


def labels_table(findings: Findings) -> pd.DataFrame:
    """A row for every item, in the crowd's order. Ratings also get their expected value."""
    crowd = findings.crowd
    table = pd.DataFrame(
        {
            "item": crowd.items,
            "label": _named(crowd.classes, findings.label),
            "confidence": findings.confidence,
            "accepted": findings.accepted,
            "log_ratio": findings.margin,
            "majority_label": _named(crowd.classes, findings.majority),
            "changed": findings.changed,
            "n_annotations": crowd.labels_per_item,
        }
    )
    if crowd.scale is not None:
        table["expected_value"] = np.exp(findings.log_posterior) @ crowd.scale
    return table


def probabilities_table(findings: Findings) -> pd.DataFrame:
    """`item`, then a column for each class, even one that is itself called "item"."""
    crowd = findings.crowd
    columns = pd.Index(crowd.classes.tolist())
    table = pd.DataFrame(np.exp(findings.log_posterior), columns=columns, copy=False)
    table.insert(0, "item", crowd.items, allow_duplicates=True)
    return table


def annotators_table(findings: Findings) -> pd.DataFrame:
    """A row for every annotator, in the crowd's order."""
    scores, copies_of = findings.annotator_scores, findings.copies_of
    return pd.DataFrame(
        {
            "annotator": findings.crowd.annotators,
            "n_annotations": scores.n_annotations,
            "accuracy": scores.accuracy,
            "accuracy_low": scores.low,
            "accuracy_high": scores.high,
            "commonest_confusion": commonest_confusions(findings),
            "no_better_than_chance": scores.no_better_than_chance,
            "copies": pd.array(
                ["; ".join(map(str, copies_of.get(r, ()))) or None for r in range(len(scores.low))],
                dtype="str",
            ),
        }
    )


def review_table(findings: Findings) -> pd.DataFrame:
    """Every item without a gold label, the one that gains most from one more label first."""
    crowd, queue = findings.crowd, findings.review
    return pd.DataFrame(
        {
            "item": crowd.items[queue.item],
            "annotator": _named(crowd.annotators, queue.annotator),
            "expected_gain": queue.gain,
            "label": _named(crowd.classes, findings.label[queue.item]),
            "runner_up": _named(crowd.classes, findings.top_classes[queue.item, 1]),
            "confidence": findings.confidence[queue.item],
            "accepted": findings.accepted[queue.item],
            "n_annotations": crowd.labels_per_item[queue.item],
        }
    )


def commonest_confusions(findings: Findings) -> list[str | None]:
    """Each annotator's commonest mistake, as "true class → their answer"."""
    classes = findings.crowd.classes
    return [
        None if cell is None else f"{classes[cell[0]]} → {classes[cell[1]]}"
        for cell in findings.confusions.commonest_mistakes
    ]


def _named(names: np.ndarray, codes: np.ndarray) -> np.ndarray:
    # Objects share their strings, and let whole numbers stay whole beside a missing value.
    if names.dtype.kind == "U" or (codes == MISSING).any():
        return np.append(names.astype(object), np.array([None]))[codes]
    return names[codes]
