"""What the charts show. The page draws these as HTML and SVG, and notebooks with matplotlib."""

import math
from dataclasses import dataclass

import numpy as np

from idnt_jax.findings.confusion import MIN_MISTAKES
from idnt_jax.findings.findings import Findings

MAX_POINTS = 200
MAX_PANELS = 24
#: The history's columns that are drawn: the panel each goes in, and the name of its line.
CURVES = {
    "loss": ("loss", "training"),
    "validation_loss": ("loss", "validation"),
    "accepted_fraction": ("share accepted", "accepted"),
}


@dataclass(frozen=True, eq=False)
class Matrix:
    """A confusion matrix, or the part of one with the most mistakes. Rows are true classes."""

    classes: np.ndarray
    counts: np.ndarray
    #: Of all the answers to the row's class, shown or not.
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class LineChart:
    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    #: Whether each axis is a share, to be shown in percent. Otherwise x is a whole number.
    x_share: bool = False
    y_share: bool = False
    #: Named points (name, x, y) and a named level (name, y).
    points: tuple[tuple[str, float, float], ...] = ()
    level: tuple[str, float] | None = None


def confusion_matrix(findings: Findings, max_classes: int, annotator: int | None = None) -> Matrix:
    """The expected confusions of one annotator, or of all of them together."""
    confusions, n_classes = findings.confusions, findings.crowd.n_classes
    if annotator is None:
        truth, answer = np.nonzero(confusions.pooled)
        counts = confusions.pooled[truth, answer]
    else:
        truth, answer, counts = confusions.cells_of(annotator)

    classes = np.arange(n_classes)
    if n_classes > max_classes:
        # Both classes of the largest mistakes, then the classes most often labelled.
        cells = np.lexsort((-counts, (truth == answer) | (counts < MIN_MISTAKES)))[: max_classes**2]
        involved = dict.fromkeys(np.column_stack([truth[cells], answer[cells]]).ravel().tolist())
        classes = np.sort(np.array(list(involved)[:max_classes], int))
    place = np.full(n_classes, -1)
    place[classes] = np.arange(len(classes))
    shown = (place[truth] >= 0) & (place[answer] >= 0)
    matrix = np.zeros((len(classes), len(classes)))
    matrix[place[truth[shown]], place[answer[shown]]] = counts[shown]
    # A class that the annotator almost surely never met stays pale instead of being scaled up.
    totals = np.maximum(np.bincount(truth, counts, n_classes)[classes], 1)
    return Matrix(classes, matrix, matrix / totals[:, None])


def precision_coverage(findings: Findings) -> LineChart:
    """The expected precision of the items without gold, as ever more of them are accepted."""
    scored = ~findings.is_gold
    order = np.argsort(-findings.margin[scored], kind="stable")
    taken = np.arange(1, len(order) + 1)
    coverage, precision = taken / len(order), np.cumsum(findings.confidence[scored][order]) / taken
    last = int(findings.accepted[scored].sum()) - 1
    name = "calibrated on gold" if findings.calibrated else "the model's own estimate"
    guarantee, points = findings.guarantee, []
    if last >= 0:
        points.append(("this run", coverage[last], precision[last]))
        if guarantee is not None and guarantee.n_gold_accepted:
            measured = guarantee.n_gold_correct / guarantee.n_gold_accepted
            points.append(("measured on gold", coverage[last], measured))
    return LineChart(
        title="Precision against coverage",
        x_label="share of the items accepted",
        y_label="expected precision",
        lines=[_thinned(name, coverage, precision)] if len(order) else [],
        x_share=True,
        y_share=True,
        points=tuple(points),
        level=None if guarantee is None else ("target", guarantee.target),
    )


def training_curves(findings: Findings) -> list[LineChart]:
    """A panel for each stage and quantity. A stage whose epochs start again gets another line."""
    panels: dict[tuple[str, str], dict[str, list[list[tuple[float, float]]]]] = {}
    for index, row in enumerate(findings.history):
        epoch = row.get("epoch", index)
        for column, (quantity, name) in CURVES.items():
            if row.get(column) is None or not math.isfinite(row[column]):
                continue
            panel = panels.setdefault((str(row.get("stage", "training")), quantity), {})
            runs = panel.setdefault(name, [])
            if not runs or epoch <= runs[-1][-1][0]:
                runs.append([])
            runs[-1].append((float(epoch), float(row[column])))
    return [
        LineChart(
            title=stage,
            x_label="epoch",
            y_label=quantity,
            lines=[_thinned(name, *np.array(run).T) for name in panel for run in panel[name]],
            y_share=quantity != "loss",
        )
        for (stage, quantity), panel in panels.items()
    ]


def annotators_to_show(findings: Findings, limit: int) -> np.ndarray:
    """Flagged annotators first, then by rising accuracy. Over `limit`, the least busy drop out."""
    scores = findings.annotator_scores
    unflagged = ~scores.no_better_than_chance
    copies = np.isin(np.arange(len(unflagged)), list(findings.copies_of))
    kept = np.lexsort((-scores.n_annotations, ~copies, unflagged))[:limit]
    # By the top of the interval, so that a newcomer's bad luck does not lead the list.
    return kept[np.lexsort((scores.accuracy[kept], scores.high[kept], unflagged[kept]))]


def shortened(text: object, limit: int) -> str:
    text = str(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _thinned(name: str, x: np.ndarray, y: np.ndarray) -> Line:
    kept = np.linspace(0, len(x) - 1, min(len(x), MAX_POINTS)).round().astype(int)
    return Line(name, x[kept], y[kept])
