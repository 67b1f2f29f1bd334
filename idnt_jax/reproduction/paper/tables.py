"""Summaries as Markdown tables."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

_LEGEND = (
    "Percent, as mean ± sd (number of seeds). Test is the classifier's accuracy on the test items, "
    "and Labels is the accuracy of the labels given to the training items."
)
_PAPER = (
    "Paper columns are not our measurements: they are the test accuracies printed by Guo, Wang and "
    "Yi (2023), from 5 seeds with their networks and schedules on the whole data set."
)
_LABELME = (
    "The paper's LabelMe has 10,000 training rows of VGG-16 features. A folder of tables has "
    "features of its own, so the two columns are then not like for like."
)
_SWEEP = (
    "The results above are those of the chosen settings. Held out is the percentage of the noisy "
    "labels of held-out items that the classifier predicts. It alone chooses."
)
_MISPRINT = "† Evidently a misprint: it repeats a cell of the paper's Table 1."


def plain(text: str) -> str:
    """A folder's name, shown as text wherever Markdown is rendered."""
    return re.sub(r"([\\`*_\[\]<>|#&])", r"\\\1", text)


def accuracy_section(summary: pd.DataFrame, rows: Sequence[str]) -> list[str]:
    """One data set's paragraphs: a table with a line for each value of `rows`, and its notes."""
    has_paper = "paper_mean" in summary and summary["paper_mean"].notna().any()
    lines: dict[tuple[Any, ...], dict[str, str]] = {}
    for record in summary.to_dict("records"):
        cells = lines.setdefault(tuple(record[name] for name in rows), {})
        if record["quantity"] == "label_accuracy":
            cells[_heading("Labels", record["noise"])] = _ours(record)
        else:
            cells[_heading("Test", record["noise"])] = _ours(record)
            cells[_heading("Paper", record["noise"])] = _theirs(record)

    kinds = ("Test", "Paper", "Labels") if has_paper else ("Test", "Labels")
    columns = [_heading(kind, noise) for noise in noise_levels(summary) for kind in kinds]
    table = [[*map(str.capitalize, rows), *columns], ["---"] * len(rows) + ["---:"] * len(columns)]
    for names, cells in lines.items():
        shown = [f"`{name}`" if isinstance(name, str) else f"{name:g}" for name in names]
        table.append(shown + [cells.get(column, "–") for column in columns])

    notes = [_LEGEND]
    if has_paper:
        notes.append(_PAPER)
        if summary["dataset"].eq("LabelMe").any():
            notes.append(_LABELME)
        if summary["paper_misprint"].eq(True).any():
            notes.append(_MISPRINT)
    return [markdown(table), " ".join(notes)]


def sweep_section(tried: pd.DataFrame) -> list[str]:
    """The settings that competed, if any did."""
    if tried.empty:
        return []
    table = [["Method", "Noise", "Annotators", "Settings", "Held out", "Chosen"], ["---"] * 6]
    for method, noise, count, settings, held_out, chosen in tried.to_numpy().tolist():
        score = f"{held_out:.2f}"
        table.append([f"`{method}`", noise, count, f"`{settings}`", score, "yes" * chosen])
    return [_SWEEP, markdown(table)]


def markdown(table: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in table)


def noise_levels(summary: pd.DataFrame) -> list[str]:
    present = set(summary["noise"])
    return [level for level in ("low", "mid", "high", "real") if level in present]


def _heading(kind: str, noise: str) -> str:
    return kind if noise == "real" else f"{kind}, {noise} noise"


def _ours(record: dict[Any, Any]) -> str:
    spread = f" ± {record['sd']:.2f}" if record["seeds"] > 1 else ""
    return f"{record['mean']:.2f}{spread} ({record['seeds']})"


def _theirs(record: dict[Any, Any]) -> str:
    if pd.isna(record.get("paper_mean")):
        return "–"
    mark = " †" if record["paper_misprint"] else ""
    return f"{record['paper_mean']:.2f} ± {record['paper_spread']:.2f}{mark}"
