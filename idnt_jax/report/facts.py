"""A run's headline facts, as data for summary.json and as sentences for people."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict
from decimal import Decimal
from typing import Any

import numpy as np

from idnt_jax.findings.annotators import MIN_LABELS_TO_FLAG
from idnt_jax.findings.audit import RISK
from idnt_jax.findings.confusion import MIN_MISTAKES
from idnt_jax.findings.findings import Findings
from idnt_jax.findings.orders import Orders
from idnt_jax.findings.policies import TOLERANCE
from idnt_jax.report.tables import forecast_table
from idnt_jax.wording import counted

MODEL_BASED = "model-based: they hold if the fitted model is right, and are not a guarantee"
#: How many flagged annotators a sentence names.
MAX_NAMED = 5
UNLOCKING = (
    "Answers like these are often wrong together, so an audit is what unlocks more accepted labels."
)


def facts(findings: Findings) -> dict[str, Any]:
    """Strict JSON: what is infinite or undefined is None. Estimates leave gold items out."""
    crowd, scores = findings.crowd, findings.annotator_scores
    scored, guarantee, bounds = ~findings.is_gold, findings.guarantee, findings.bounds
    busiest = np.argsort(-scores.n_annotations, kind="stable")
    flagged = busiest[scores.no_better_than_chance[busiest]]
    orders, rating = findings.orders, findings.mean_ratings.get(None)
    found = {
        "method": findings.method,
        "seed": findings.seed,
        "n_items": crowd.n_items,
        "n_annotators": crowd.n_annotators,
        "n_annotations": crowd.n_annotations,
        "n_classes": crowd.n_classes,
        "classes": crowd.classes.tolist(),
        "n_gold": _n_gold(findings),
        "n_decided": findings.is_decided.sum(),
        "n_audited": findings.is_sampled.sum(),
        "accuracy_interval": findings.accuracy_interval,
        "n_without_annotations": (crowd.labels_per_item == 0).sum(),
        "threshold": findings.threshold,
        "n_accepted": findings.accepted.sum(),
        "accepted_fraction": findings.accepted.mean(),
        "n_to_review": (scored & ~findings.accepted).sum(),
        "n_changed": findings.changed.sum(),
        "changed_fraction": findings.changed.mean(),
        "gold_check": findings.gold_check,
        "ordered": crowd.scale is not None,
        "krippendorff_alpha": findings.alpha,
        "calibrated": findings.calibrated,
        "confidence_note": confidence_note(findings),
        "estimated_accuracy": _mean(findings.confidence[scored]),
        "estimated_precision": _mean(findings.confidence[scored & findings.accepted]),
        "estimated_annotator_accuracy": scores.crowd_accuracy,
        "no_better_than_chance": crowd.annotators[flagged].tolist(),
        "n_annotations_by_flagged": scores.n_annotations[flagged].sum(),
        "copiers": [crowd.annotators[group].tolist() for group in findings.copiers],
        "by": crowd.by and crowd.by.column,
        "depend_on_the_item": [crowd.annotators[own.annotator] for own in findings.specialists],
        "commonest_confusions": commonest_mistakes(findings, 5),
        "mean_rating": rating and rating.value[0],
        "mean_rating_interval": rating and findings.check and [rating.low[0], rating.high[0]],
        "recommended_policy": next((p.policy for p in findings.policies if p.recommended), None),
        "budget": findings.budget,
        "capacity": findings.capacity,
        "n_orders": None if orders is None else len(orders.item),
        "forecast": None if orders is None else forecast_table(findings).to_dict("records"),
        "guarantee": None if guarantee is None else asdict(guarantee),
        "bounds": None if bounds is None else {**bounds, "basis": MODEL_BASED},
        "notes": all_notes(findings),
    }
    return {key: _strict(value) for key, value in found.items()}


def plain_words(findings: Findings) -> list[str]:
    """The few sentences that the command prints and the page repeats. Notes are not in them."""
    crowd, known = findings.crowd, facts(findings)
    sentences = [
        f"{counted(crowd.n_annotators, 'annotator')} gave {counted(crowd.n_annotations, 'label')} "
        f"to {counted(crowd.n_items, 'item')} in {crowd.n_classes:,} classes."
    ]
    if unlabelled := known["n_without_annotations"]:
        sentences[0] += f" {counted(unlabelled, 'item has', 'items have')} no annotation."
    if findings.accuracy_interval:
        sentences.append(measured_accuracy(findings.accuracy_interval))
    sentences.append(_acceptance(known))
    if is_wary(findings):
        sentences.append(UNLOCKING)
    if findings.guarantee is not None:
        sentences.append(findings.guarantee.sentence)
    if changed := known["n_changed"]:
        sentences.append(
            f"{counted(changed, 'label')} ({percent(known['changed_fraction'])}) "
            f"{'differs' if changed == 1 else 'differ'} from the majority vote."
        )
    else:
        sentences.append("No label differs from the majority vote.")
    if findings.gold_check:
        sentences.append(_against_the_vote(findings.gold_check))
    if known["estimated_accuracy"] is not None:
        sentences.append(f"{_estimates(known)} {known['confidence_note']}")
    sentences.append(_flagged(known))
    for side, direction in (("harsh", "below"), ("generous", "above")):
        if raters := crowd.annotators[leaning(findings) == side].tolist():
            sentences.append(
                f"{counted(len(raters), 'rater is', 'raters are')} steadily {side} "
                f"({_some(raters)}), and well {direction} the corrected ratings on average."
            )
    if known["copiers"]:
        sentences.append(_copiers(known))
    if names := known["depend_on_the_item"]:
        sentences.append(
            f"{counted(len(names), 'annotator does', 'annotators do')} much better on some kinds "
            f"of item than on others ({_some(names)}). The labels and review.csv allow for it."
        )
    if findings.teams:
        sentences.append(recommendation(findings))
    if findings.orders is not None:
        sentences.append(_purchases(findings.orders, known, findings.costs is not None))
    return sentences


def recommendation(findings: Findings) -> str:
    """One sentence on who is needed."""
    policies, points = findings.policies, f"{100 * TOLERANCE:.0f} points of the best"
    if len(policies) == 1:
        return "Everyone is in one team, so there are no policies to compare."
    if findings.check is None:
        return "It takes an audit to say which teams are needed."
    audit = f"audit of {counted(len(findings.check.rows), 'item')}"
    if (chosen := next((own for own in policies if own.recommended), None)) is None:
        return f"The {audit} is too small to show that any policy is within {points}."
    unit = " labels" * (findings.costs is None)
    return (
        f"The cheapest policy that the {audit} shows to be within {points} is “{chosen.policy}”, "
        f"at {money(chosen.cost_per_item)}{unit} an item."
    )


def money(amount: float) -> str:
    """To the hundredth, or to two digits where that would hide a small amount."""
    return f"{amount:,.2f}" if amount >= 0.1 else f"{Decimal(f'{amount:.2g}'):f}"


def measured_accuracy(interval: Sequence[float]) -> str:
    return (
        f"By the audit, {between(*interval)} of the labels whose class was not given are right "
        f"(a {1 - RISK:.0%} interval)."
    )


def between(low: float, high: float) -> str:
    """Rounded outwards, so that the words claim no more than the figures."""
    return f"between {math.floor(100 * low)}% and {math.ceil(100 * high)}%"


def is_wary(findings: Findings) -> bool:
    """Whether most labels wait for an audit to say that this crowd is better than the usual."""
    return (
        findings.threshold_is_chosen and not findings.calibrated and findings.accepted.mean() < 0.5
    )


def leaning(findings: Findings) -> np.ndarray:
    """For each annotator, "harsh", "generous" or "". Whoever guesses is neither."""
    scores, scale = findings.annotator_scores, findings.crowd.scale
    if scale is None or scores.shift is None:
        return np.full(findings.crowd.n_annotators, "")
    steps = scores.shift / np.median(np.diff(scale))
    steady = (scores.n_annotations >= MIN_LABELS_TO_FLAG) & ~scores.no_better_than_chance
    # A step of a fine scale is too small to speak of.
    far = np.abs(steps) >= max(0.5, len(scale) / 20)
    return np.where(steady & far, np.where(steps < 0, "harsh", "generous"), "")


def confidence_note(findings: Findings) -> str:
    """How far the confidence can be trusted."""
    n_gold = _n_gold(findings)
    if findings.calibrated and not n_gold:
        return "The confidence is calibrated on the saved run's gold labels."
    if findings.calibrated:
        return f"The confidence is calibrated on {counted(n_gold, 'gold label')}."
    note = "The confidence is optimistic where the whole crowd shares a mistake"
    if findings.threshold_is_chosen:
        note = "The confidence is what such answers are worth in a usual crowd"
    if n_gold:
        return f"{note}; it is not calibrated on the gold labels."
    return f"{note}; gold labels would calibrate it."


def commonest_mistakes(findings: Findings, limit: int) -> list[dict[str, Any]]:
    """The crowd's commonest mistakes: how many, and their share of the answers to that class."""
    pooled, classes = findings.confusions.pooled, findings.crowd.classes.tolist()
    truth, answer = np.nonzero(pooled >= MIN_MISTAKES)
    truth, answer = truth[truth != answer], answer[truth != answer]
    worst = np.argsort(-pooled[truth, answer], kind="stable")[:limit]
    return [
        {
            "true_class": classes[row],
            "answer": classes[column],
            "count": pooled[row, column],
            "share": pooled[row, column] / pooled[row].sum(),
        }
        for row, column in zip(truth[worst], answer[worst], strict=True)
    ]


def all_notes(findings: Findings) -> list[str]:
    """The reader's notes and the run's, each once."""
    return list(dict.fromkeys((*findings.crowd.notes, *findings.notes)))


def percent(share: float) -> str:
    """A whole percentage that never rounds to all or nothing."""
    if 0.995 <= share < 1:
        return ">99%"
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def who_did_better(check: dict[str, float]) -> str:
    """By a sign test on the gold items that only the model, or only the vote, got right."""
    from scipy.special import bdtr

    if check["model_right"] == check["vote_right"]:
        return "they are level"
    winner = "model" if check["model_right"] > check["vote_right"] else "vote"
    # Older saved runs lack these counts.
    wins = [round(check.get(f"only_{who}_right", 0)) for who in ("model", "vote")]
    if 2 * bdtr(min(wins), sum(wins), 0.5) > RISK:
        return f"the {winner} did better, though a gap of that size could be luck"
    return f"the {winner} did better, by more than luck explains"


def estimate(share: float) -> str:
    """A percentage for a sentence, which is never certain."""
    return percent(min(share, 0.999)).replace(">", "over ").replace("<", "under ")


def _n_gold(findings: Findings) -> int:
    return int((findings.is_gold & ~findings.is_decided).sum())


def _purchases(orders: Orders, known: dict[str, Any], priced: bool) -> str:
    if not len(orders.item):
        who = "nobody within the budget" if priced else "nobody"
        return f"orders.csv is empty: {who} is left to ask for a label that would help."
    price = f" for {money(orders.spent)}" * priced
    points = 100 * orders.gain.sum() / (known["n_items"] - known["n_gold"] - known["n_decided"])
    sentence = (
        f"orders.csv lists {counted(len(orders.item), 'label')} to buy from "
        f"{counted(len(set(orders.annotator)), 'annotator')}{price}, which the model expects to "
        f"raise the accuracy by {points:.1f} points."
    )
    if not orders.n_worthwhile:
        return f"{sentence} That is not worth buying."
    short = not priced and orders.spent < known["budget"]
    return sentence + " That is under the budget, since nobody is left to ask." * short


def _acceptance(known: dict[str, Any]) -> str:
    accepted, waiting = known["n_accepted"], known["n_to_review"]
    review = f"{counted(waiting, 'item needs', 'items need')} another look"
    if not accepted:
        return f"{review}." if waiting else "Every item has a gold label."
    share = percent(known["accepted_fraction"])
    sentence = f"{counted(accepted, 'label')} ({share}) {'is' if accepted == 1 else 'are'} accepted"
    if given := [
        f"{known[f'n_{kind}']:,} {kind}" for kind in ("gold", "decided") if known[f"n_{kind}"]
    ]:
        sentence += f", counting {' and '.join(given)}"
    return f"{sentence}; {review}." if waiting else f"{sentence}."


def _estimates(known: dict[str, Any]) -> str:
    sentence = (
        f"The model expects {estimate(known['estimated_accuracy'])} of its labels to be right"
    )
    # Beside a guarantee, the model's rosier opinion of the same labels would only confuse.
    if known["estimated_precision"] and known["n_to_review"] and not known["guarantee"]:
        sentence += f", and {estimate(known['estimated_precision'])} of the accepted ones"
    return f"{sentence}."


def _flagged(known: dict[str, Any]) -> str:
    if not (annotators := known["no_better_than_chance"]):
        return "No annotator is flagged as no better than chance."
    who = counted(len(annotators), "annotator does", "annotators do")
    share = percent(known["n_annotations_by_flagged"] / known["n_annotations"])
    sentence = f"{who} no better than chance ({_some(annotators)}) and gave {share} of the labels."
    if known["n_annotations_by_flagged"] > known["n_annotations"] / 2:
        sentence += " That is so many that the others may be copying each other; check with gold."
    return sentence


def _copiers(known: dict[str, Any]) -> str:
    groups = "; ".join(_some(group) for group in known["copiers"][:MAX_NAMED])
    groups += "; and others" * (len(known["copiers"]) > MAX_NAMED)
    who = counted(sum(map(len, known["copiers"])), "annotator")
    effect = " Copies count once." * (known["method"] == "idnt-cf")
    return f"{who} seem to copy each other, mistakes and all ({groups}).{effect}"


def _against_the_vote(check: dict[str, float]) -> str:
    return (
        f"Of {counted(check['n_items'], 'gold item')}, each judged without its own label, the "
        f"model got {check['model_right']:,} right and the majority vote "
        f"{check['vote_right']:,.10g}: {who_did_better(check)}."
    )


def _some(annotators: list[Any]) -> str:
    names, more = ", ".join(map(str, annotators[:MAX_NAMED])), len(annotators) - MAX_NAMED
    return f"{names} and {more:,} more" if more > 0 else names


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(inner) for inner in value]
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
