"""Write one result's Markdown, CSV and figures from the runs that are finished."""

from collections.abc import Sequence

import pandas as pd
from etils import epath

from idnt_jax.methods.registry import METHODS
from idnt_jax.reproduction.paper import summaries
from idnt_jax.reproduction.paper.plan import OURS, Choices, Run, Target
from idnt_jax.reproduction.paper.sources import Source
from idnt_jax.reproduction.paper.store import Store
from idnt_jax.reproduction.paper.tables import accuracy_section, plain, sweep_section

#: Each figure's reader, and its horizontal axis.
FIGURES: dict[str, tuple[summaries.Reader, str]] = {
    "transition-error": (summaries.transition_errors, "annotator"),
    "annotators": (summaries.accuracies, "annotators"),
    "accepted": (summaries.accepted_labels, "epoch"),
}
_TABLE = summaries.accuracies, ""
_AUTHORS_SETTINGS = (
    "Each comparison method runs at its authors' settings for the data set, or at its defaults "
    "where they give none. The network is the preset's, as in the paper's own comparison, and so "
    "is the training budget, with the exceptions that docs/baselines.md lists."
)


def summary_for(
    target: Target, results: summaries.Results, runs: Sequence[Run], choices: Choices
) -> pd.DataFrame:
    read, x = FIGURES.get(target.name, _TABLE)
    axis = None if read is summaries.accuracies else x
    return summaries.summarise(results, runs, choices, read, axis, with_paper=not x)


def figure_for(
    target: Target, source: Source, summary: pd.DataFrame, choices: Choices
) -> tuple[str, bytes]:
    """The name and the contents of its PNG file."""
    from idnt_jax.reproduction.paper.figures import as_png, draw

    _, x = FIGURES[target.name]
    figure = draw(summary, x, f"{source.title}: {target.title}", choices.label)
    return f"{target.name}-{source.file_name}.png", as_png(figure)


def write_report(
    target: Target, runs: Sequence[Run], choices: Choices, store: Store
) -> epath.Path | None:
    """Return the Markdown file, or None if no finished run has anything to show."""
    read, x = FIGURES.get(target.name, _TABLE)
    done = f"{sum(map(store.finished, runs)):,} of {len(runs):,} runs are finished"
    page, frames = [f"# {target.title}", f"{choices.label}. {done}."], []
    if choices.changes:
        given = (f"`{key}={value}`" for key, value in choices.changes)
        page[1] += f" Changed settings: {', '.join(given)}."
    for source in dict.fromkeys(run.source for run in runs):
        own, tried = summaries.sweep(store, [run for run in runs if run.source == source])
        summary = summary_for(target, store, own, choices)
        page.append(f"## {plain(source.title)}")
        if summary.empty:
            page.append("No finished run has this result.")
            continue
        frames.append(summary)
        if x:
            name, png = figure_for(target, source, summary, choices)
            store.write(name, png)
            page.append(f"![{target.title}]({name})")
            ran = dict.fromkeys(run.experiment.method for run in own)
            if absent := [f"`{method}`" for method in ran if method not in set(summary["method"])]:
                page.append(f"These methods have no such quantity: {', '.join(absent)}.")
        if read is summaries.accuracies:
            rows = ["r0", "r1"] if target.by_schedule else ["method", *filter(None, [x])]
            page += accuracy_section(summary, rows)
        page += sweep_section(tried)
    if not frames:
        return None
    if any(run.experiment.method in set(METHODS) - {*OURS} for run in filter(store.finished, runs)):
        page.append(_AUTHORS_SETTINGS)
    store.write(f"{target.name}.csv", pd.concat(frames))
    return store.write(f"{target.name}.md", "\n\n".join(page) + "\n")
