"""Keep the marked parts of a Markdown page up to date with the runs that it has recorded."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from idnt_jax.errors import InputError
from idnt_jax.reproduction.own_methods import settings_in
from idnt_jax.reproduction.paper.page_tables import accuracy_table, changes_table
from idnt_jax.reproduction.paper.plan import TARGETS, Choices, Run, Target
from idnt_jax.reproduction.paper.record import Record
from idnt_jax.reproduction.paper.reports import FIGURES, figure_for, summary_for
from idnt_jax.reproduction.paper.summaries import sweep
from idnt_jax.reproduction.paper.tables import plain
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
        else:
            runs, _ = sweep(self.record, runs)
        if not runs:
            return ["These runs have not been made."]
        if result in FIGURES:
            return list(self._figures(TARGETS[result], runs, Choices(preset)))
        return (changes_table if result == "settings" else accuracy_table)(self.record, runs)

    def _figures(self, target: Target, runs: Sequence[Run], choices: Choices) -> Iterator[str]:
        for source in dict.fromkeys(run.source for run in runs):
            own = [run for run in runs if run.source == source]
            if (summary := summary_for(target, self.record, own, choices)).empty:
                continue
            name, png = figure_for(target, source, summary, choices)
            (folder := self.path.parent / "figures").mkdir(exist_ok=True)
            with whole_file(folder / name) as scratch:
                scratch.write_bytes(png)
            yield f"![{plain(source.title)}: {target.title.partition(' (')[0]}](figures/{name})"


def _belongs(experiment: Experiment, result: str, preset: str) -> bool:
    """Whether it is a run of the whole preset, and differs from that only as the result does."""
    target = TARGETS.get(result, TARGETS["table1"])
    return (
        (experiment.preset, experiment.train_items) == (preset, None)
        and not experiment.threshold_schedule
        and (result == "settings" or not settings_in(dict(experiment.changes)))
        and (target.by_annotators or experiment.annotators == Experiment.annotators)
        and (result != "accepted" or experiment.method in (target.methods or ()))
    )


def _cell(run: Run) -> tuple[object, ...]:
    return run.source, run.experiment.noise, run.experiment.method
