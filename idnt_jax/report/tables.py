"""The output tables, with the user's own ids and label names."""

from __future__ import annotations

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.findings.findings import Findings
from idnt_jax.findings.orders import Orders
from idnt_jax.findings.policies import Policy
from idnt_jax.findings.shares import Means
from idnt_jax.methods.leaning import find_leaning
from idnt_jax.report.blind import audit_texts


def has(findings: Findings, table: str) -> bool:
    """Whether the run has a table of this name."""
    by, budget = findings.crowd.by, findings.budget
    needs: dict[str, object] = {"annotators_by_group": by, "groups": by}
    needs |= {"orders": budget, "forecast": budget}
    needs |= {"teams": findings.teams, "win_rates": findings.win_rates}
    return needs.get(table, True) is not None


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
    if findings.expected_value is not None:
        table["expected_value"] = findings.expected_value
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
    scores, copies_of, crowd = findings.annotator_scores, findings.copies_of, findings.crowd
    return pd.DataFrame(
        {
            "annotator": crowd.annotators,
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
        | ({} if scores.shift is None else {"shift": scores.shift})
        | ({} if crowd.side is None else {"leaning": find_leaning(crowd).size})
    )


def annotators_by_group_table(findings: Findings) -> pd.DataFrame:
    """A row for every annotator and every group in which they labelled something."""
    crowd, scores = findings.crowd, findings.group_scores
    if crowd.by is None or scores is None:
        raise InputError("This run has no groups. Fit it with by=.")
    return pd.DataFrame(
        {
            "annotator": crowd.annotators[scores.annotator],
            "group": crowd.by.names[scores.group],
            "n_annotations": scores.n_annotations,
            "accuracy": scores.accuracy,
            "accuracy_low": scores.low,
            "accuracy_high": scores.high,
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


def audit_table(findings: Findings) -> pd.DataFrame:
    """Random items with an empty label. It shows neither the votes nor the run's label."""
    rows = findings.audit
    empty = pd.array([None] * len(rows), dtype=object)
    table = pd.DataFrame({"item": findings.crowd.items[rows], "label": empty})
    if texts := audit_texts(findings, rows):
        table["text"] = texts
    return table


def classes_table(findings: Findings) -> pd.DataFrame:
    scores = findings.class_scores
    return pd.DataFrame(
        {
            "class": findings.crowd.classes,
            "count": scores.count,
            "expected_precision": scores.precision,
            "expected_recall": scores.recall,
        }
        | with_ends("share", findings.shares[None])
    )


def groups_table(findings: Findings) -> pd.DataFrame:
    """A row for every group and class. For ratings, each row also has its group's mean."""
    if findings.crowd.by is None:
        raise InputError("This run has no groups. Fit it with by=.")
    parts = []
    for group, rows in list(findings.parts.items())[1:]:
        columns: dict[str, object] = {"group": group, "class": findings.crowd.classes}
        columns |= with_ends("share", findings.shares[group])
        columns |= {"n_items": len(rows), "n_audited": findings.is_sampled[rows].sum()}
        if rating := findings.mean_ratings.get(group):
            columns |= {name: own[0] for name, own in with_ends("mean_rating", rating).items()}
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def win_rates_table(findings: Findings) -> pd.DataFrame:
    """A row for every model, the best first, and then for every model in every group."""
    if findings.win_rates is None:
        raise InputError("This run has no preferences between named models.")
    rows = [
        (model, n_pairs, *np.ravel(means[:3]), group)
        for group, rates in findings.win_rates.items()
        for model, (n_pairs, means) in rates.items()
    ]
    columns = ["model", "n_pairs", "win_rate", "win_rate_low", "win_rate_high", "group"]
    return pd.DataFrame(rows, columns=columns).iloc[:, : None if findings.crowd.by else -1]


def teams_table(findings: Findings) -> pd.DataFrame:
    """A row for every policy, the cheapest first."""
    if findings.teams is None:
        raise InputError("This run has no teams. Fit it with teams=.")
    return pd.DataFrame(findings.policies).astype(dict.fromkeys(Policy._fields[1:4], float))


def with_ends(name: str, means: Means) -> dict[str, np.ndarray]:
    return {name: means.value, f"{name}_low": means.low, f"{name}_high": means.high}


def orders_table(findings: Findings) -> pd.DataFrame:
    """A row for each label to buy, the most useful first."""
    crowd, orders = findings.crowd, _orders(findings)
    return pd.DataFrame(
        {
            "item": crowd.items[orders.item],
            "annotator": crowd.annotators[orders.annotator],
            "accuracy_gain": orders.gain,
        }
        | ({} if findings.costs is None else {"cost": findings.costs[orders.annotator]})
    )


def forecast_table(findings: Findings) -> pd.DataFrame:
    orders = _orders(findings)
    return pd.DataFrame(
        {
            "budget": orders.budgets,
            "expected_accuracy": orders.accuracy,
            "expected_gain": orders.accuracy - orders.accuracy[0],
        }
    )


def _orders(findings: Findings) -> Orders:
    if findings.orders is None:
        raise InputError("This run has no budget. Pass budget=, or call with_budget on the result.")
    return findings.orders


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
