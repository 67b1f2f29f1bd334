"""The test accuracies printed in Tables 1, 2 and 3 of Guo, Wang and Yi (NeurIPS 2023)."""

import csv
from functools import cache
from importlib.resources import files

from idnt_jax.reproduction.paper.plan import Run

#: Table 2 repeats a cell of Table 1 here, between neighbours of 98.49 and 96.78.
_MISPRINT = ("mnist", "mid", "em", "", "")


@cache
def _printed() -> dict[tuple[str, ...], tuple[float, float, bool]]:
    """By data set, noise, method, r₀ and r₁, as published.csv spells them."""
    text = files(__package__).joinpath("published.csv").read_text("utf-8")
    _, *rows = csv.reader(text.splitlines())
    return {
        tuple(key): (float(mean), float(spread), tuple(key) == _MISPRINT)
        for *key, mean, spread in rows
    }


def published(run: Run) -> tuple[float, float, bool] | None:
    """The paper's cell for `run`, if any: the percentage, its ±, and whether it is a misprint."""
    experiment = run.experiment
    schedule = [f"{end:g}" for end in experiment.threshold_schedule or ()] or ["", ""]
    return _printed().get(
        (run.source.paper_name, experiment.noise or "", experiment.method or "", *schedule)
    )
