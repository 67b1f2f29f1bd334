"""A page's tables, which are narrower than a report's and have no empty cell."""

from collections.abc import Sequence

import pandas as pd

from idnt_jax.reproduction.paper.plan import Choices, Run, in_order
from idnt_jax.reproduction.paper.summaries import (
    Results,
    accuracies,
    errors_and_accuracies,
    summarise,
)
from idnt_jax.reproduction.paper.tables import markdown, plain


def accuracy_table(record: Results, runs: Sequence[Run]) -> list[str]:
    """A row for each method if all have met every crowd, and otherwise one for each pair."""
    found = _cells(summarise(record, runs, Choices(""), accuracies, with_paper=True))
    shown = found.groupby(["crowd", "method"])["cell"].agg(" / ".join)
    crowds, methods = list(found["crowd"].unique()), in_order(found["method"])
    if len(shown) == len(crowds) * len(methods):
        head = [["Method", *crowds], ["---"] + ["---:"] * len(crowds)]
        rows = [[f"`{method}`", *(shown[crowd, method] for crowd in crowds)] for method in methods]
    else:
        head = [["Data", "Method", "Test / labels"], ["---", "---", "---:"]]
        pairs = ((c, m) for c in crowds for m in methods if (c, m) in shown.index)
        rows = [[crowd, f"`{method}`", shown[crowd, method]] for crowd, method in pairs]
    return [markdown(head + rows), *filter(None, [_winners(found)])]


def changes_table(record: Results, runs: Sequence[Run]) -> list[str]:
    choices = Choices("", changes=[own for run in runs for own in run.experiment.changes])
    found = _cells(summarise(record, runs, choices, errors_and_accuracies))
    table = [["Data", "Run", "Error", "Yardstick", "Test", "Labels"], ["---"] * 2 + ["---:"] * 4]
    for (crowd, method, settings), own in found.groupby(["crowd", "method", "settings"]):
        cells = dict(zip(own["quantity"], own["cell"], strict=True))
        order = "error", "yardstick", "test_accuracy", "label_accuracy"
        run = f"{method} {settings}".strip()
        table.append([str(crowd), f"`{run}`", *(cells.get(name, "none") for name in order)])
    return [markdown(table)]


def _cells(summary: pd.DataFrame) -> pd.DataFrame:
    """With each row's `crowd`, and its `cell`: the mean, any deviation and any paper's figure."""
    noise = summary["noise"].map(lambda level: "" if level == "real" else f", {level}")
    cells = []
    for row in summary.to_dict("records"):
        digits = 2 if row["quantity"].endswith("accuracy") else 3
        cell = f"{row['mean']:.{digits}f}" + f"±{row['sd']:.{digits}f}" * (row["seeds"] > 1)
        if pd.notna(row.get("paper_mean")):
            cell += f" ({row['paper_mean']:.2f}{'†' * row['paper_misprint']})"
        cells.append(cell)
    return summary.assign(crowd=summary["dataset"].map(plain) + noise, cell=cells)


def _winners(found: pd.DataFrame) -> str:
    """A sentence for each crowd, on the methods whose test accuracy is above `idnt`'s."""
    tests, sentences = found.query("quantity == 'test_accuracy' and method != 'clean'"), []
    for crowd, own in tests.groupby("crowd", sort=False):
        means = own.set_index("method")["mean"].sort_values(ascending=False, kind="stable")
        if "idnt" in means and len(means) > 1:
            ahead = ", ".join(f"`{name}`" for name in means.index[means > means["idnt"]])
            sentences.append(f"Ahead of `idnt` on {crowd}: {ahead or 'none'}.")
    return " ".join(sentences)
