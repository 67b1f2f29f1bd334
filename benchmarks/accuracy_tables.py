"""One setting's scores as Markdown: the means over its crowds, and each crowd's accuracy."""

from collections.abc import Mapping
from typing import Any

from accuracy_peers import PEERS, baseline_of
from measuring import markdown
from scores import Scores, summarise
from trials import RATINGS

US, HINDSIGHT = "idnt-cf", "The best peer for each crowd, in hindsight"
COLUMNS = {
    "accuracy": ("Accuracy", ".1f"),
    "macro_f1": ("Macro-F1", ".1f"),
    "mean_error": ("Mean error", ".3f"),
    "brier": ("Brier", ".3f"),
    "miscalibration": ("Miscalibration", ".1f"),
    "accepted": ("Accepted", ".1f"),
    "precision": ("Of those right", ".1f"),
    "intervals_held": ("Intervals that hold", ".0f"),
    "losses_over_2": ("Losses over 2", "d"),
    "worst_loss": ("Worst loss", ".1f"),
}

#: By crowd and then by method: its scores, or under "failure" why it has none.
Records = Mapping[str, Mapping[str, dict[str, Any]]]


def _methods(records: Records) -> list[str]:
    return [name for name in (*PEERS, US) if any(name in own for own in records.values())]


def _scored(records: Records, method: str) -> dict[str, Scores]:
    return {
        crowd: own[method]
        for crowd, own in records.items()
        if method in own and "failure" not in own[method]
    }


def means_table(setting: str, records: Records, groups: Mapping[str, str]) -> str:
    baseline = _scored(records, baseline_of(setting))
    scored = {name: _scored(records, name) for name in _methods(records)}
    best = {
        crowd: max(
            (own[crowd] for name, own in scored.items() if name != US and crowd in own),
            key=lambda scores: scores["accuracy"],
        )
        for crowd in records
    }
    rows = []
    for name, own in (scored | {HINDSIGHT: best}).items():
        means = summarise(baseline | own, baseline, groups)
        row = {"Method": name} | {
            title: format(means[key], style) if key in means else ""
            for key, (title, style) in COLUMNS.items()
            if (key != "mean_error" or setting in RATINGS)
        }
        if missing := len(records) - len(own):
            row[f"No result, so scored as the {baseline_of(setting).lower()}"] = (
                f"{missing} of {len(records)}"
            )
        rows.append(row)
    return markdown(rows)


def crowds_table(setting: str, records: Records) -> str:
    def cell(record: dict[str, Any] | None) -> str:
        if record is None:
            return "not run"
        return record["failure"] if "failure" in record else f"{record['accuracy']:.1f}"

    return markdown(
        [
            {"Crowd": crowd, "Items": f"{own[baseline_of(setting)]['items']:,.0f}"}
            | {name: cell(own.get(name)) for name in _methods(records)}
            for crowd, own in records.items()
        ]
    )
