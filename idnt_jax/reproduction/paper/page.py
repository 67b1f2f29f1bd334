"""Keep the marked parts of a Markdown page up to date with the runs that it has recorded."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from idnt_jax.errors import InputError
from idnt_jax.reproduction.paper import summaries
from idnt_jax.reproduction.paper.plan import TARGETS, Choices, Run, in_order
from idnt_jax.reproduction.paper.record import Record
from idnt_jax.reproduction.paper.reports import FIGURES
from idnt_jax.reproduction.paper.tables import markdown, plain
from idnt_jax.reproduction.specification import NOISE_LEVELS, Experiment
from idnt_jax.storage.folders import whole_file

#: The first comment names a result, a preset, data sets and any noise levels.
_PART = re.compile(
    rf"(<!-- ((?:table1|table2|settings|{'|'.join(FIGURES)}) [^>]+) -->)"
    r"(?:(?!<!--).)*<!-- end -->",
    re.DOTALL,
)


class Page:
    """Its record lies beside it, with the suffix .jsonl, and its figures in figures/."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not (self.path.is_file() and _PART.search(self.path.read_text("utf-8"))):
            raise InputError(
                f"{path} is no page with a part to write. Mark one with the lines "
                "<!-- table2 cpu mnist --> and <!-- end -->."
            )
        self.record = Record(self.path.with_suffix(".jsonl"))

    def write(self) -> None:
        self.record.save()

        def filled(part: re.Match[str]) -> str:
            return "\n\n".join([part[1], *self._part(*part[2].split()), "<!-- end -->"])

        text = _PART.sub(filled, self.path.read_text("utf-8"))
        with whole_file(self.path) as scratch:
            scratch.write_text(text, "utf-8")

    def _part(self, result: str, preset: str = "", *names: str) -> list[str]:
        every = [*NOISE_LEVELS, None]
        levels = [level for level in every if level in names] or every
        runs = [
            run
            for name in names
            for level in levels
            for run in self.record.lines
            if (run.source.name, run.experiment.noise) == (name, level)
            and _belongs(run.experiment, result, preset)
        ]
        if result == "settings":  # each changed run, beside the same without its changes
            changed = {_cell(run) for run in runs if run.experiment.changes}
            runs = [run for run in runs if _cell(run) in changed]
        if not runs:
            return ["These runs have not been made."]
        if result in FIGURES:
            return self._figures(result, runs, Choices(preset))
        return _changes(self.record, runs) if result == "settings" else _table(self.record, runs)

    def _figures(self, result: str, runs: Sequence[Run], choices: Choices) -> list[str]:
        from idnt_jax.reproduction.paper.figures import as_png, draw

        (read, x), links = FIGURES[result], []
        for source in dict.fromkeys(run.source for run in runs):
            own = [run for run in runs if run.source == source]
            axis = None if read is summaries.accuracies else x
            summary = summaries.summarise(self.record, own, choices, read, axis)
            if summary.empty:
                continue
            name = f"figures/{result}-{source.file_name}.png"
            title = f"{source.title}: {TARGETS[result].title}"
            (self.path.parent / "figures").mkdir(exist_ok=True)
            with whole_file(self.path.parent / name) as scratch:
                scratch.write_bytes(as_png(draw(summary, x, title, choices.label)))
            links.append(f"![{plain(title.partition(' (')[0])}]({name})")
        return links


def _belongs(experiment: Experiment, result: str, preset: str) -> bool:
    """Whether it is a run of the whole preset, and differs from that only as the result does."""
    target = TARGETS.get(result, TARGETS["table1"])
    return (
        (experiment.preset, experiment.train_items) == (preset, None)
        and not experiment.threshold_schedule
        and (result == "settings" or not experiment.changes)
        and (target.by_annotators or experiment.annotators == Experiment.annotators)
        and (result != "accepted" or experiment.method in (target.methods or ()))
    )


def _cell(run: Run) -> tuple[object, ...]:
    return run.source, run.experiment.noise, run.experiment.method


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


def _table(record: Record, runs: Sequence[Run]) -> list[str]:
    """A row for each method if all have met every crowd, and otherwise one for each pair."""
    found = _cells(summaries.summarise(record, runs, Choices(""), summaries.accuracies, None, True))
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


def _winners(found: pd.DataFrame) -> str:
    """A sentence for each crowd, on the methods whose test accuracy is above `idnt`'s."""
    tests, sentences = found.query("quantity == 'test_accuracy' and method != 'clean'"), []
    for crowd, own in tests.groupby("crowd", sort=False):
        means = own.set_index("method")["mean"].sort_values(ascending=False, kind="stable")
        if "idnt" in means and len(means) > 1:
            ahead = ", ".join(f"`{name}`" for name in means.index[means > means["idnt"]])
            sentences.append(f"Ahead of `idnt` on {crowd}: {ahead or 'none'}.")
    return " ".join(sentences)


def _changes(record: Record, runs: Sequence[Run]) -> list[str]:
    choices = Choices("", changes=[own for run in runs for own in run.experiment.changes])
    found = _cells(summaries.summarise(record, runs, choices, summaries.errors_and_accuracies))
    table = [["Data", "Run", "Error", "Yardstick", "Test", "Labels"], ["---"] * 2 + ["---:"] * 4]
    for (crowd, method, settings), own in found.groupby(["crowd", "method", "settings"]):
        cells = dict(zip(own["quantity"], own["cell"], strict=True))
        order = "error", "yardstick", "test_accuracy", "label_accuracy"
        run = f"{method} {settings}".strip()
        table.append([str(crowd), f"`{run}`", *(cells.get(name, "none") for name in order)])
    return [markdown(table)]
