"""Summaries as grids of line charts, with a column for each noise level."""

import io
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from idnt_jax.methods.registry import METHODS
from idnt_jax.reproduction.paper.plan import in_order
from idnt_jax.reproduction.paper.summaries import YARDSTICK
from idnt_jax.reproduction.paper.tables import noise_levels

_AXES = {
    "annotator": "Annotator",
    "annotators": "Number of annotators",
    "epoch": "Epoch of the classifier's training",
    "test_accuracy": "Test accuracy (%)",
    "label_accuracy": "Label accuracy (%)",
    "accepted_accuracy": "Accuracy of accepted labels (%)",
    "accepted": "Number of accepted labels",
    "transition_error": "Transition error",
}
#: Beyond this many points, markers would hide the line.
_MARKED_POINTS = 30


def draw(summary: pd.DataFrame, x: str, title: str, label: str) -> Figure:
    """A row of panels for each quantity, or when `x` is the annotator, for each size of crowd."""
    by = "annotators" if x == "annotator" else "quantity"
    rows = sorted(set(summary[by]), reverse=by == "quantity")
    levels, methods = noise_levels(summary), in_order(summary["method"])
    width, per_line = max(4.0 * len(levels), 7.0), 4 if len(levels) < 3 else 6
    height = 2.8 * len(rows) + 1.1 + 0.22 * (len(methods) // per_line)
    figure = Figure(figsize=(width, height), layout="constrained")
    grid = figure.subplots(len(rows), len(levels), squeeze=False)
    if x == "epoch":  # an epoch that accepts nothing has a count but no accuracy
        for above, below in zip(grid[:-1].flat, grid[1:].flat, strict=True):
            below.sharex(above)
    handles = {}
    for panels, row in zip(grid, rows, strict=True):
        in_row = summary[summary[by] == row]
        for axes, noise in zip(panels, levels, strict=True):
            for method, line in in_row[in_row["noise"] == noise].groupby("method"):
                place = in_order([*METHODS, *methods]).index(str(method))
                handles[method] = _draw_line(axes, line.sort_values(x), x, place)
            crowd = "Real annotators" if noise == "real" else f"Simulated {noise} noise"
            axes.set_title(f"{crowd}, {row} annotators" if by == "annotators" else crowd, size=10)
            axes.set_xlabel(_AXES[x])
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
            if x == "annotators":
                axes.set_xticks(sorted(set(summary[x])))
                _stretch_the_top(axes)
            else:
                axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panels[0].set_ylabel(_AXES[in_row["quantity"].iloc[0]])
    heading = textwrap.fill(title, int(width * 11))
    figure.suptitle(f"{heading}\n{label}. {_seeds(summary)}.", size=11, parse_math=False)
    figure.legend(
        [handles[method] for method in methods],
        methods,
        loc="outside lower center",
        ncols=per_line,
        frameon=False,
    )
    return figure


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120)
    return buffer.getvalue()


def _draw_line(axes: Axes, line: pd.DataFrame, x: str, place: int) -> Any:
    """By its `place` among all the methods, so a method looks the same in every figure."""
    if line["method"].iloc[0] == YARDSTICK:
        return axes.plot(line[x], line["mean"], color="black", linestyle=":", zorder=3)[0]
    # The first two colours are kept for idnt and idnt-cf.
    colour = colormaps["tab10"](place if place < 10 else 2 + (place - 10) % 8)
    mean, sd = line["mean"], line["sd"].fillna(0)
    axes.fill_between(line[x], mean - sd, mean + sd, color=colour, alpha=0.15, linewidth=0)
    return axes.plot(
        line[x],
        mean,
        color=colour,
        linestyle="-" if place < 10 else "--" if place < 18 else "-.",
        marker="os^vD"[place % 5] if len(line) <= _MARKED_POINTS else "",
        markersize=4,
    )[0]


def _stretch_the_top(axes: Axes) -> None:
    """Percentages by the log of what they lack, or one poor method would squash all the others."""

    def stretched(percent: Any) -> Any:
        return -np.log(np.maximum(101 - percent, 0.1))

    def percentage(height: Any) -> Any:
        return 101 - np.exp(-height)

    if axes.lines:
        low, high = stretched(np.minimum(axes.dataLim.intervaly, 100))
        axes.set_yscale("function", functions=(stretched, percentage))
        axes.set_yticks(np.unique(percentage(np.linspace(low, high, 6)).round(1)))
        margin = (high - low) / 20 + 0.01
        axes.set_ylim(percentage(low - margin), percentage(high + margin))


def _seeds(summary: pd.DataFrame) -> str:
    fewest, most = summary["seeds"].min(), summary["seeds"].max()
    if most == 1:
        return "1 seed"
    return f"Mean ± sd of {most if fewest == most else f'{fewest} to {most}'} seeds"
