"""The verdict that the page opens with. It claims no more than what was checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from idnt_jax.crowd import MIN_GOLD, MISSING
from idnt_jax.findings.audit import share_interval
from idnt_jax.findings.findings import Findings
from idnt_jax.report.facts import (
    UNLOCKING,
    between,
    estimate,
    is_wary,
    measured_accuracy,
    percent,
    who_did_better,
)
from idnt_jax.wording import counted


@dataclass(frozen=True)
class Verdict:
    headline: str
    #: Whether enough random gold labels stand behind it.
    checked: bool
    trust: str
    vote: str
    certainty: str
    #: "audit", "decide" or "export", and why.
    step: str
    advice: str


def verdict(findings: Findings, known: dict[str, Any]) -> Verdict:
    """`known` is `facts(findings)`."""
    checked = bool(findings.accuracy_interval) or bool(findings.is_gold.all())
    return Verdict(
        f"{known['n_accepted']:,} of {counted(known['n_items'], 'label')} "
        f"{'is' if known['n_accepted'] == 1 else 'are'} accepted",
        checked,
        _trust(findings, known, checked),
        _vote(known, checked),
        _certainty(findings, known["n_audited"]),
        *_next_step(findings, known, checked),
    )


def _trust(findings: Findings, known: dict[str, Any], checked: bool) -> str:
    n_fixed, waiting = int(findings.is_gold.sum()), known["n_to_review"]
    n_own, sentences = known["n_accepted"] - n_fixed, []
    if n_fixed:
        sentences.append(f"{counted(n_fixed, 'label is', 'labels are')} known already.")
    if n_own:
        sentence = f"The model accepts {n_own:,}{' more' * bool(n_fixed)}"
        if findings.guarantee is None:
            hedge = "" if checked else "by its own estimate "
            share = estimate(known["estimated_precision"])
            sentence += f", and {hedge}{share} of those should be right"
        sentences.append(f"{sentence}.")
    elif waiting:
        sentences.append(f"The model is not sure enough of any{' other' * bool(n_fixed)} label.")
    if waiting:
        sentences.append(f"{counted(waiting, 'item needs', 'items need')} another look.")
    return " ".join(sentences)


def _vote(known: dict[str, Any], checked: bool) -> str:
    changed, check = known["n_changed"], known["gold_check"]
    if not changed:
        return "No label differs from the majority vote."
    opening = (
        f"{counted(changed, 'label')} ({percent(known['changed_fraction'])}) "
        f"{'differs' if changed == 1 else 'differ'} from the majority vote."
    )
    if not (checked and check):
        return f"{opening} Only an audit can show whether such changes are for the better."
    return (
        f"{opening} On {counted(check['n_items'], 'audited item')} the model got "
        f"{check['model_right']:,} right and the vote {check['vote_right']:,.10g}: "
        f"{who_did_better(check)}."
    )


def _certainty(findings: Findings, n_audited: int) -> str:
    check = findings.gold_check
    if findings.is_gold.all():
        return "Every label was given to the run, so there is nothing to estimate."
    promise = [findings.guarantee.sentence] if findings.guarantee else []
    if findings.accuracy_interval:
        if not promise and check and check["n_accepted"] >= MIN_GOLD:
            right, total = int(check["accepted_right"]), int(check["n_accepted"])
            promise = [
                f"Of those that the model accepts, {between(*share_interval(right, total))} are: "
                f"it was right on {right:,} of the {total:,} audited items that it would accept."
            ]
        return " ".join([measured_accuracy(findings.accuracy_interval), *promise])
    if promise:
        return promise[0]
    if n_audited >= MIN_GOLD and findings.audited is None:
        return "This run was saved without a measure of its labels. Run it again to get one."
    if n_audited >= MIN_GOLD:
        return "Too few of the gold labels were kept from this method to test it."
    state = "No audit has checked these labels."
    if ((findings.settled_gold != MISSING) & ~findings.is_decided).sum() >= MIN_GOLD:
        state = "The gold labels are no audit of all these labels, and a note says why."
    elif n_audited:
        state = f"An audit of {counted(n_audited, 'item')} is too small: it takes {MIN_GOLD}."
    if findings.calibrated:
        return f"{state} The estimate rests on control questions or on an earlier batch's audit."
    return (
        f"{state} The model cannot see a mistake that most annotators share, so fewer labels may "
        "be right than it expects."
    )


def _next_step(findings: Findings, known: dict[str, Any], checked: bool) -> tuple[str, str]:
    n_audit, waiting = len(findings.audit), known["n_to_review"]
    items = counted(n_audit, "random item")
    if n_audit and not checked:
        advice = f"Label {items} yourself. That measures how good these labels are."
        return "audit", f"{advice} {UNLOCKING}" if is_wary(findings) else advice
    if n_audit and findings.guarantee and findings.guarantee.more_gold_needed:
        return "audit", f"Label another {items}, since the guarantee needs more of them."
    if waiting:
        return "decide", (
            f"Settle the {counted(waiting, 'doubtful item')}, or as many as you have time for. "
            "The most useful come first."
        )
    return "export", "Nothing is waiting. Export the labels together with your own columns."
