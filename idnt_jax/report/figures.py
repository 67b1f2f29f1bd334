"""The report's charts as matplotlib figures, for notebooks. Nothing here touches pyplot."""

import io
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from idnt_jax.errors import InputError
from idnt_jax.findings.annotators import INTERVAL
from idnt_jax.findings.findings import Findings
from idnt_jax.report import charts
from idnt_jax.report.fonts import drawable
from idnt_jax.wording import counted

BLUE, ORANGE, GREEN, RED, GREY = "#2b6cb0", "#c05621", "#22734a", "#b42323", "#98a2b0"
MAX_CLASSES = 20
MAX_ANNOTATORS = 60
MAX_NAME = 28


class NotebookFigure(Figure):
    """Displays as an image even where pyplot has not set up the notebook's backend."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def confusion(findings: Findings) -> Figure:
    """The expected confusions of all annotators together."""
    return _matrix_figure(findings, None, "All annotators")


def annotator_confusion(findings: Findings, annotator: Any) -> Figure:
    """The expected confusions of the annotator with this id."""
    names = [str(name) for name in findings.crowd.annotators]
    if str(annotator) not in names:
        examples = ", ".join(repr(name) for name in names[:3])
        raise InputError(f"There is no annotator {annotator!r}. The ids look like {examples}.")
    return _matrix_figure(findings, names.index(str(annotator)), f"Annotator {annotator}")


def mistakes_by_item(
    class_names: np.ndarray, annotator: Any, classes: np.ndarray, answers: np.ndarray
) -> Figure:
    """A column for each item of class `classes` [n], whose answers have the chances [n, K]."""
    sizes = np.bincount(classes, minlength=len(class_names))
    shown = np.sort(np.argsort(-sizes, kind="stable")[: min(MAX_CLASSES, np.count_nonzero(sizes))])
    wrong = np.where(classes[:, None] == np.arange(len(class_names)), 0, answers)
    # Items that draw the same mistake stand together, so that a pattern shows as a block.
    order = np.lexsort((-wrong.max(1), wrong.argmax(1), classes))
    wrong = wrong[order[np.isin(classes[order], shown)]]
    given = np.sort(np.argsort(-wrong.sum(0), kind="stable")[:MAX_CLASSES])

    figure = _figure(8.5, 3.2 + 0.2 * len(given))
    top, axes = figure.subplots(2, sharex=True, height_ratios=(1.2, 1 + 0.2 * len(given)))
    top.stairs(wrong.sum(1), np.arange(len(wrong) + 1), fill=True, color=GREY)
    top.set(ylabel="any mistake", ylim=(0, None))
    top.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    top.spines[["top", "right"]].set_visible(False)
    top.tick_params(bottom=False)
    extent = (0, len(wrong), len(given) - 0.5, -0.5)
    image = axes.imshow(
        wrong[:, given].T, "Oranges", aspect="auto", interpolation="nearest", vmin=0, extent=extent
    )
    figure.colorbar(image, label="chance of this wrong answer", format=PercentFormatter(1, 0))
    ends = np.cumsum(sizes[shown])
    for panel in (top, axes):
        for end in ends[:-1]:
            panel.axvline(end, color="black", lw=0.6)
    names, style = _names(class_names[shown], shown)
    if max(map(len, names)) > 3:
        style |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(ends - sizes[shown] / 2, names, **style)
    names, style = _names(class_names[given], given)
    axes.set_yticks(range(len(given)), names, **style)
    part = _part(len(shown), int(np.count_nonzero(sizes)), "classes")
    axes.set(xlabel=f"{counted(len(wrong), 'item')}, by predicted class{part}", ylabel="answer")
    (title,), style = drawable([f"Annotator {charts.shortened(annotator, 40)}"], ["Annotator"])
    figure.suptitle(f"{title}: mistakes by item", **style)
    return figure


def annotators(findings: Findings) -> Figure:
    """Each annotator's accuracy and its interval, those to look at first on top."""
    crowd, scores = findings.crowd, findings.annotator_scores
    shown = charts.annotators_to_show(findings, MAX_ANNOTATORS)
    figure = _figure(6.4, 1.5 + 0.2 * len(shown))
    axes, rows = figure.subplots(), np.arange(len(shown))
    axes.plot(scores.chance[shown], rows, "|", color=GREY, label="chance")
    flagged = scores.no_better_than_chance[shown]
    for group, colour, name in ((~flagged, BLUE, "accuracy"), (flagged, RED, "flagged")):
        if group.any():
            who = shown[group]
            axes.hlines(rows[group], scores.low[who], scores.high[who], colour, lw=3, alpha=0.4)
            axes.plot(scores.accuracy[who], rows[group], "o", ms=4, color=colour, label=name)
    names, style = _names(crowd.annotators[shown], shown)
    labels = [f"{name} ({n:,})" for name, n in zip(names, scores.n_annotations[shown], strict=True)]
    axes.set_yticks(rows, labels, fontsize=8, **style)
    axes.set(xlim=(0, 1.01), ylim=(len(shown) - 0.3, -0.7), ylabel="annotator (labels)")
    axes.set_xlabel(f"estimated accuracy, with a {INTERVAL:.0%} interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title("Annotators" + _part(len(shown), crowd.n_annotators, "shown"))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def precision_coverage(findings: Findings) -> Figure:
    """The expected precision of the accepted labels as the threshold is lowered."""
    figure = _figure(6, 3.8)
    _draw_lines(figure.subplots(), charts.precision_coverage(findings))
    return figure


def training_curves(findings: Findings) -> Figure:
    """A panel for each stage of the training."""
    every = charts.training_curves(findings)
    panels = every[: charts.MAX_PANELS]
    if not panels:
        figure = _figure(5, 1)
        figure.text(0.5, 0.5, "This run trained nothing.", ha="center", va="center")
        return figure
    columns = min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    figure = _figure(0.6 + 3.4 * columns, 0.4 + 2.4 * rows)
    for index, chart in enumerate(panels):
        _draw_lines(figure.add_subplot(rows, columns, index + 1), chart)
    figure.suptitle("Training" + _part(len(panels), len(every), "curves"))
    return figure


def _figure(width: float, height: float) -> Figure:
    return NotebookFigure(figsize=(width, height), layout="constrained")


def _part(shown: int, total: int, noun: str) -> str:
    return f" ({shown} of {total:,} {noun})" if shown < total else ""


def _names(names: Iterable[Any], codes: Iterable[int]) -> tuple[list[str], dict[str, Any]]:
    short = [charts.shortened(name, MAX_NAME) for name in names]
    return drawable(short, stand_ins=[f"#{code}" for code in codes])


def _matrix_figure(findings: Findings, annotator: int | None, title: str) -> Figure:
    matrix = charts.confusion_matrix(findings, MAX_CLASSES, annotator)
    size = len(matrix.classes)
    names, style = _names(findings.crowd.classes[matrix.classes], matrix.classes)
    side = 1.8 + 0.45 * size + 0.08 * max(map(len, names), default=0)
    figure = _figure(max(side, 4.5), side)
    axes, shade = figure.subplots(), 0.85 * np.sqrt(matrix.shares)
    if size:
        diagonal = np.eye(size, dtype=bool)[..., None]
        axes.imshow(np.where(diagonal, colormaps["Blues"](shade), colormaps["Oranges"](shade)))
    for row, column in np.argwhere(np.rint(matrix.counts) > 0):
        colour = "white" if shade[row, column] > 0.6 else "black"
        text = f"{matrix.counts[row, column]:,.0f}"
        axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)
    axes.set_xticks(range(size), names, rotation=45, ha="right", rotation_mode="anchor", **style)
    axes.set_yticks(range(size), names, **style)
    axes.set(xlabel="answer", ylabel="true class (estimated)")
    (title,), style = drawable([charts.shortened(title, 40)], [f"Annotator #{annotator}"])
    axes.set_title(title + _part(size, findings.crowd.n_classes, "classes"), **style)
    return figure


def _draw_lines(axes: Axes, chart: charts.LineChart) -> None:
    colours: dict[str, str] = {}
    for line in chart.lines:
        label = None if line.name in colours else line.name
        colour = colours.setdefault(line.name, ORANGE if colours else BLUE)
        axes.plot(line.x, line.y, "o" if len(line.x) == 1 else "-", color=colour, label=label)
    for (name, x, y), colour in zip(chart.points, (ORANGE, GREEN), strict=False):
        axes.plot(x, y, "o", color=colour, label=name, clip_on=False)
    if chart.level:
        axes.axhline(chart.level[1], color=ORANGE, ls="--", lw=1, label=chart.level[0])
    if chart.x_share:
        axes.set_xlim(0, 1)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=not chart.x_share, min_n_ticks=1))
    for axis, share in ((axes.xaxis, chart.x_share), (axes.yaxis, chart.y_share)):
        if share:
            axis.set_major_formatter(PercentFormatter(1))
    (title,), style = drawable([charts.shortened(chart.title, 36)], ["stage"])
    axes.set_title(title, fontsize=11, **style)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.spines[["top", "right"]].set_visible(False)
    if len(colours) > 1 or (colours and chart.x_share):
        axes.legend(fontsize=9)
