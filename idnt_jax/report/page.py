"""report.html, and the short summary that a notebook displays."""

from __future__ import annotations

import base64
import hashlib
import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.findings.annotators import INTERVAL, MIN_LABELS_TO_FLAG
from idnt_jax.findings.findings import Findings
from idnt_jax.findings.orders import MIN_GAIN, cautions
from idnt_jax.report import assets, charts, listing, shares
from idnt_jax.report.facts import (
    commonest_mistakes,
    facts,
    leaning,
    money,
    percent,
    plain_words,
    recommendation,
)
from idnt_jax.report.rerun import next_commands
from idnt_jax.report.svg import lay_out
from idnt_jax.report.verdict import verdict
from idnt_jax.wording import counted

if TYPE_CHECKING:
    from idnt_jax.methods.cross_fitted.record import Record

MAX_ANNOTATOR_ROWS = 300
MAX_CLASSES = 16
MAX_CLASSES_PER_ANNOTATOR = 12
MAX_CLASS_ROWS = 300
MAX_COPIES = 5
MAX_GROUP_ROWS = 20
THRESHOLDS = (1, 3, 20, 100, 1000)
BOUNDS = {
    "upper": "Accepted and wrong, at most",
    "lower": "Wrong under any rule, at least (all items together)",
    "mean_item_lower": "Wrong under any rule, at least (item by item)",
    "n_items": "Items used",
}


def render_page(
    findings: Findings,
    command: Sequence[str] = (),
    among_questions: bool = False,
    record: Record | None = None,
) -> str:
    """One HTML document that needs no other file and makes no request.

    `command` holds the words after `idnt` that made the run. A run made in Python has none.
    A page `among_questions` links to their list, in the folder above. The `record` has the
    annotators' earlier batches.
    """
    script, known = assets.script(), facts(findings)
    precision, curves = charts.precision_coverage(findings), charts.training_curves(findings)
    leanings = leaning(findings)
    question = findings.crowd.question if among_questions else None
    rerun = {"command": next_commands(command), "question": question}
    return _render(
        "page.html",
        findings,
        known,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=assets.style(),
        verdict=verdict(findings, known),
        data=listing.listing(findings) | rerun,
        question=_question(findings.crowd),
        among_questions=among_questions,
        orders=findings.orders,
        min_gain=MIN_GAIN,
        cautions=cautions(findings),
        max_images=listing.MAX_IMAGES,
        classes=_class_rows(findings),
        scale=_scale(findings),
        shares=shares.panels(findings),
        policies=findings.policies,
        priced=findings.costs is not None,
        recommendation=findings.teams and recommendation(findings),
        n_batches=len(record.batches) if record else 1,
        annotators=[
            _annotator_row(findings, annotator, record) | {"leaning": leanings[annotator]}
            for annotator in charts.annotators_to_show(findings, MAX_ANNOTATOR_ROWS)
        ],
        max_group_rows=MAX_GROUP_ROWS,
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
    return _render("summary.html", findings, facts(findings))


def _render(template: str, findings: Findings, known: dict[str, Any], **context: Any) -> str:
    page = _environment().get_template(template)
    html = page.render(facts=known, sentences=plain_words(findings), **context)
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
        percent=percent,
        estimated=_estimated,
        counted=counted,
        money=money,
        short=charts.shortened,
        thousands="{:,.0f}".format,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _question(crowd: Crowd) -> str | None:
    """What the annotators were asked, where their file held several questions or tags."""
    return crowd.question if crowd.tag is None else f"Does the tag “{crowd.tag}” apply?"


def _estimated(share: float | None) -> str:
    """For a table's cell. An estimate is never certain, and a share of nothing is a dash."""
    return "–" if share is None or math.isnan(share) else percent(min(share, 0.999))


def _annotator_row(findings: Findings, annotator: int, record: Record | None) -> dict[str, Any]:
    crowd, scores = findings.crowd, findings.annotator_scores
    mistake = findings.confusions.commonest_mistakes[annotator]
    matrix = charts.confusion_matrix(findings, MAX_CLASSES_PER_ANNOTATOR, annotator)
    own = np.flatnonzero(crowd.annotator == annotator)
    known = own[findings.is_gold[crowd.item[own]]]
    right = crowd.label[known] == findings.gold[crowd.item[known]]
    group = next((one for one in findings.copiers if annotator in one), np.array([], int))
    return {
        "code": int(annotator),
        "id": crowd.annotators[annotator],
        "n": scores.n_annotations[annotator],
        "accuracy": scores.accuracy[annotator],
        "low": scores.low[annotator],
        "high": scores.high[annotator],
        "chance": scores.chance[annotator],
        "flagged": scores.no_better_than_chance[annotator],
        "shift": None if scores.shift is None else scores.shift[annotator],
        "n_known": len(right),
        "n_right": right.sum(),
        "overlaps": [
            _overlap(crowd, own, other) for other in group[group != annotator][:MAX_COPIES]
        ],
        "copies": list(findings.copies_of.get(annotator, ())),
        "mistake": None if mistake is None else crowd.classes[list(mistake)].tolist(),
        "matrix": _matrix(findings, matrix),
        "speciality": next(
            (own for own in findings.specialists if own.annotator == annotator), None
        ),
        "groups": _group_rows(findings, annotator),
        "batches": record.earlier_scores(crowd.annotators[annotator]) if record else [],
    }


def _group_rows(findings: Findings, annotator: int) -> list[tuple[Any, ...]]:
    """Name, labels, accuracy and interval, best first, of the groups where they did most work."""
    if (by := findings.crowd.by) is None or (scores := findings.group_scores) is None:
        return []
    own = np.flatnonzero(scores.annotator == annotator)
    own = own[np.argsort(-scores.n_annotations[own], kind="stable")[:MAX_GROUP_ROWS]]
    own = own[np.argsort(-scores.accuracy[own], kind="stable")]
    return list(
        zip(by.names[scores.group[own]], *(column[own] for column in scores[2:]), strict=True)
    )


def _overlap(crowd: Crowd, own: np.ndarray, other: int) -> tuple[Any, int, int]:
    """The other's name, the answers they share with the annotations `own`, and the items."""
    theirs = np.flatnonzero(crowd.annotator == other)
    _, here, there = np.intersect1d(crowd.item[own], crowd.item[theirs], return_indices=True)
    same = crowd.label[own[here]] == crowd.label[theirs[there]]
    return crowd.annotators[other], int(same.sum()), len(same)


def _scale(findings: Findings) -> dict[str, Any] | None:
    """For ratings: each step's name, value and number of labels, and the mean rating."""
    crowd, count = findings.crowd, findings.class_scores.count
    if crowd.scale is None:
        return None
    steps = list(zip(crowd.classes, crowd.scale, count, count / count.max(), strict=True))
    return {"steps": steps, "mean": findings.mean_ratings[None].value[0]}


def _class_rows(findings: Findings) -> list[tuple[Any, int, float, float]]:
    """Name, count, precision and recall, of the commonest classes if they are too many."""
    scores = findings.class_scores
    kept = np.sort(np.argsort(-scores.count, kind="stable")[:MAX_CLASS_ROWS])
    columns = findings.crowd.classes, scores.count, scores.precision, scores.recall
    return list(zip(*(column[kept] for column in columns), strict=True))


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
