"""report.html, and the short summary that a notebook displays."""

from __future__ import annotations

import base64
import hashlib
import math
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from idnt_jax.crowd import MISSING
from idnt_jax.findings.annotators import INTERVAL, MIN_LABELS_TO_FLAG
from idnt_jax.findings.findings import Findings
from idnt_jax.report import charts
from idnt_jax.report.facts import commonest_mistakes, facts, percent, plain_words
from idnt_jax.report.svg import lay_out
from idnt_jax.wording import counted

MAX_REVIEW_ROWS = 50
MAX_CHANGED_ROWS = 200
MAX_ANNOTATOR_ROWS = 300
MAX_CLASSES = 16
MAX_CLASSES_PER_ANNOTATOR = 12
MAX_VOTES = 4
THRESHOLDS = (1, 3, 20, 100, 1000)
BOUNDS = {
    "upper": "Accepted and wrong, at most",
    "lower": "Wrong under any rule, at least (all items together)",
    "mean_item_lower": "Wrong under any rule, at least (item by item)",
    "n_items": "Items used",
}


def render_page(findings: Findings) -> str:
    """One HTML document that needs no other file and makes no request."""
    folder = files(__package__) / "templates"
    script, style = ((folder / name).read_text("utf-8") for name in ("page.js", "page.css"))
    changed = np.flatnonzero(findings.changed)
    surest_changes = changed[np.lexsort((-findings.margin[changed], findings.is_gold[changed]))]
    precision, curves = charts.precision_coverage(findings), charts.training_curves(findings)
    return _render(
        "page.html",
        findings,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
        review=_review_rows(findings),
        changed=[_item_row(findings, item) for item in surest_changes[:MAX_CHANGED_ROWS]],
        annotators=[
            _annotator_row(findings, annotator)
            for annotator in charts.annotators_to_show(findings, MAX_ANNOTATOR_ROWS)
        ],
        interval=INTERVAL,
        min_labels_to_flag=MIN_LABELS_TO_FLAG,
        mistakes=commonest_mistakes(findings, 8),
        pooled=_matrix(findings, charts.confusion_matrix(findings, MAX_CLASSES)),
        precision=lay_out(precision) if precision.lines else None,
        thresholds=_threshold_rows(findings),
        bounds=_bounds(findings),
        curves=[lay_out(chart) for chart in curves[: charts.MAX_PANELS]],
        n_curves=len(curves),
    )


def render_summary(findings: Findings) -> str:
    """An HTML fragment for `_repr_html_`, which takes its colours from the notebook."""
    return _render("summary.html", findings)


def _render(template: str, findings: Findings, **context: Any) -> str:
    page = _environment().get_template(template)
    html = page.render(facts=facts(findings), sentences=plain_words(findings), **context)
    # JSON exports can hold half of a surrogate pair, which no file can.
    return html.encode(errors="replace").decode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("idnt_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent, counted=counted, short=charts.shortened, thousands="{:,.0f}".format
    )
    return environment


def _item_row(findings: Findings, item: int) -> dict[str, Any]:
    crowd = findings.crowd
    answers, votes = np.unique(
        crowd.label[crowd.offsets[item] : crowd.offsets[item + 1]], return_counts=True
    )
    commonest = np.argsort(-votes, kind="stable")[:MAX_VOTES]
    image = None
    if findings.images is not None:
        from idnt_jax.report.thumbnails import thumbnail

        image = thumbnail(findings.images[item])
    majority = findings.majority[item]
    return {
        "id": crowd.items[item],
        "text": None if findings.texts is None else findings.texts[item],
        "image": image,
        "votes": list(zip(crowd.classes[answers[commonest]], votes[commonest], strict=True)),
        "other_votes": votes.sum() - votes[commonest].sum(),
        "majority": None if majority == MISSING else crowd.classes[majority],
        "label": crowd.classes[findings.label[item]],
        "runner_up": crowd.classes[findings.top_classes[item, 1]],
        "confidence": findings.confidence[item],
        "accepted": findings.accepted[item],
        "gold": findings.is_gold[item],
    }


def _review_rows(findings: Findings) -> list[dict[str, Any]]:
    queue, names = findings.review, findings.crowd.annotators
    waiting = np.flatnonzero(~findings.accepted[queue.item])[:MAX_REVIEW_ROWS]
    return [
        _item_row(findings, item) | {"ask": None if annotator == MISSING else names[annotator]}
        for item, annotator in zip(queue.item[waiting], queue.annotator[waiting], strict=True)
    ]


def _annotator_row(findings: Findings, annotator: int) -> dict[str, Any]:
    crowd, scores = findings.crowd, findings.annotator_scores
    mistake = findings.confusions.commonest_mistakes[annotator]
    matrix = charts.confusion_matrix(findings, MAX_CLASSES_PER_ANNOTATOR, annotator)
    return {
        "id": crowd.annotators[annotator],
        "n": scores.n_annotations[annotator],
        "accuracy": scores.accuracy[annotator],
        "low": scores.low[annotator],
        "high": scores.high[annotator],
        "chance": scores.chance[annotator],
        "flagged": scores.no_better_than_chance[annotator],
        "copies": list(findings.copies_of.get(annotator, ())),
        "mistake": None if mistake is None else crowd.classes[list(mistake)].tolist(),
        "matrix": _matrix(findings, matrix),
    }


def _matrix(findings: Findings, matrix: charts.Matrix) -> dict[str, Any]:
    """Cells are (rounded count, shade from 0 to 5). The root lifts the small shares of mistakes."""
    names = findings.crowd.classes[matrix.classes].tolist()
    counts = np.rint(matrix.counts).astype(int).tolist()
    shades = np.rint(5 * np.sqrt(matrix.shares)).astype(int).tolist()
    rows = [list(zip(*row, strict=True)) for row in zip(counts, shades, strict=True)]
    return {"names": names, "rows": list(zip(names, rows, strict=True))}


def _threshold_rows(findings: Findings) -> list[dict[str, Any]]:
    """What other values of Ω would accept among the items without gold."""
    margin, confidence = (x[~findings.is_gold] for x in (findings.margin, findings.confidence))
    rows = []
    for threshold in sorted({*THRESHOLDS, findings.threshold} - {math.inf}):
        taken = confidence[margin > math.log(threshold)]
        rows.append(
            {
                "threshold": f"{threshold:,.0f}" if 100 <= threshold < 1e6 else f"{threshold:.3g}",
                "used": threshold == findings.threshold,
                "n": len(taken),
                "share": len(taken) / max(len(margin), 1),
                "precision": taken.mean() if len(taken) else None,
            }
        )
    return rows


def _bounds(findings: Findings) -> list[tuple[str, str]]:
    bounds = findings.bounds or {}
    return [
        (name, f"{bounds[key]:,.0f}" if key == "n_items" else f"{100 * bounds[key]:.3g}%")
        for key, name in BOUNDS.items()
        if bounds.get(key) is not None and math.isfinite(bounds[key])
    ]
