"""Bring a saved model of format 1 or 2 up to date. Their formulas and numbers must stay as here."""

from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from idnt_jax.core.annotators import Annotators
from idnt_jax.core.counts import Counts
from idnt_jax.crowd import places_on
from idnt_jax.findings.findings import Findings
from idnt_jax.methods.cross_fitted.discount import Discount
from idnt_jax.methods.cross_fitted.record import Batch


def brought_up_to_date(saved: dict[str, Any], findings: Findings | None) -> dict[str, Any]:
    """They kept counts in the place of τ, and one number for how far to discount the evidence."""
    if saved["format_version"] == 1:
        saved = saved | _from_version_1(saved)
    counts, sole = Counts(**saved["counts"]), -0.6 * bool(saved["predictor"])
    log_tau = (
        _names(counts) if saved["scale"] is None else _raters(counts, places_on(saved["scale"]))
    )
    discount = Discount.plain(0.015 + 0.435 * saved["dependence"], sole=sole)
    record = saved.get("record") or {"annotators": saved["annotators"], "batches": []}
    if not record["batches"]:
        record["batches"] = [_first_batch(counts, findings)._asdict()]
    return saved | {
        "fitted_classes": np.arange(len(saved["log_shares"])),
        "log_tau": log_tau._asdict() if isinstance(log_tau, Annotators) else log_tau,
        "discount": (discount if saved["format_version"] > 1 else Discount.plain(0.0))._asdict(),
        "dependence": 0.0,
        "record": record,
    }


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Its exponents, the second from gold, become the weight of the posterior."""
    steps, n_classes = saved["calibrations"], len(saved["log_shares"])
    exponent = float(np.prod([step["sharpness"] for step in steps]))
    # The doubt was added after the exponent, and is now added before.
    doubt = n_classes * (steps[-1]["doubt"] / n_classes) ** (1 / exponent)
    point = np.append(exponent, np.zeros(2 + n_classes)).astype(np.float32)
    return {
        "dependence": 0.0,
        "reweighing": {"point": point, "doubt": doubt},
        "calibrated": len(steps) > 1,
        "scale": None,
        "effects": None,
        "keeps_transition": False,
    }


def _first_batch(counts: Counts, findings: Findings | None) -> Batch:
    """The fit's annotations. If the findings are a later batch's, others with the same counts."""
    if findings and not any("come from a saved model" in note for note in findings.notes):
        own = findings.log_posterior if findings.undiscounted is None else findings.undiscounted
        return Batch.of(findings.crowd, np.exp(own), fitted=True)
    annotator, label = np.nonzero(counts.right + counts.given)
    wrong = _shares(counts.shared.T if counts.cells is None else counts.cells.mT[annotator, label])
    belief = (wrong[label] if counts.cells is None else wrong) * counts.given[
        annotator, label, None
    ]
    belief[np.arange(len(label)), label] = counts.right[annotator, label]
    times = np.ceil(belief.sum(1)).astype(int)
    item = np.repeat(np.arange(len(label)), times)
    codes = (own.astype(np.int32) for own in (item, annotator[item], label[item]))
    belief = (belief / times[:, None]).astype(np.float16)
    return Batch._make((np.zeros(len(label), np.uint64), *codes, belief, False, None))


def _shares(counts: Any) -> Any:
    counts = np.maximum(counts, 1e-30)
    return counts / counts.sum(-1, keepdims=True)


def _names(counts: Any) -> Any:
    def shrunk(right: Any, total: Any, expected: Any, strength: float) -> Any:
        return np.clip((right + strength * expected) / (total + strength), 0.005, 0.995)

    right, total, diagonal = counts.right, counts.total, np.eye(len(counts.shared), dtype=bool)
    overall, hits, tries = shrunk(right.sum(), total.sum(), 0.7, 20), right.sum(1), total.sum(1)
    own = shrunk(hits, tries, _shares(tries / (tries + 20)) @ shrunk(hits, tries, overall, 4), 4)
    by_class = shrunk(right.sum(0), total.sum(0), overall, 20)
    accuracy = shrunk(
        right, total, expit(logit(own)[:, None] + logit(by_class) - logit(overall)), 4
    )
    shared = _shares(counts.shared + ~diagonal)
    liking = (counts.given + 10) / (np.maximum(total - right, 0) @ shared + 10)
    if counts.cells is None:
        wrong = (1 - accuracy) / (liking @ shared.T)
        return Annotators._make(
            map(np.log, (accuracy, wrong, np.where(diagonal, 1, shared), liking))
        )
    when_wrong = _shares(counts.cells + 50 * _shares(shared * liking[:, None]))
    return np.log(np.where(diagonal, accuracy[..., None], (1 - accuracy[..., None]) * when_wrong))


def _raters(counts: Any, scale: np.ndarray) -> Any:
    table, crowd = (
        counts.cells + counts.right[..., None] * np.eye(len(scale)),
        _shares(counts.total.sum(0)),
    )
    design, error = np.stack([scale * 0 + 1, scale - crowd @ scale]), scale - scale[:, None]
    normal = design * (table.sum(2) + 4 * crowd + 0.005)[:, None] @ design.T
    line = np.linalg.solve(normal, design @ (table * error).sum(2, keepdims=True))
    squares = np.square(error - design.T @ line)
    total, tries = (table * squares).sum((1, 2)), counts.total.sum(1)
    variance = (total + 4 * (total.sum() + 6) / (tries.sum() + 20)) / (tries + 4) + 0.005
    tau = softmax(-squares / (2 * variance[:, None, None]), -1) + 0.005 / len(scale)
    for axis in (1, 0):
        expected = (counts.total[..., None] * tau).sum(axis, keepdims=True)
        tau = _shares(tau * (table.sum(axis, keepdims=True) + 4) / (expected + 4))
    return np.log(_shares(table + 50 * tau))
