"""The verdict that the page opens with. It claims no more than what was checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from idnt_jax.crowd import MIN_GOLD
from idnt_jax.findings.findings import Findings
from idnt_jax.report.facts import RISK, estimate, percent, who_did_better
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
    n_audited = int(findings.is_sampled.sum())
    checked = n_audited >= MIN_GOLD or bool(findings.is_gold.all())
    return Verdict(
        f"{known['n_accepted']:,} of {counted(known['n_items'], 'label')} "
        f"{'is' if known['n_accepted'] == 1 else 'are'} accepted",
        checked,
        _trust(findings, known, checked),
        _vote(known, checked),
        _certainty(findings, n_audited),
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
    if findings.guarantee is not None:
        return findings.guarantee.sentence
    if n_audited >= MIN_GOLD and check:
        from scipy.stats import binomtest

        right, total, which = check["model_right"], check["n_items"], "all its labels"
        tally = f"the {counted(total, 'audited item')}"
        if check.get("n_accepted"):
            right, total, which = check["accepted_right"], check["n_accepted"], "those it accepts"
            tally = f"the {counted(total, 'audited item')} that it would have accepted"
        low, high = binomtest(int(right), int(total)).proportion_ci(1 - RISK)
        return (
            f"The model was right on {right:,} of {tally}. So between {low:.0%} and {high:.0%} of "
            f"{which} should be right (a {1 - RISK:.0%} interval), if the audit was random."
        )
    if n_audited >= MIN_GOLD:
        return "The gold labels taught this method, so they cannot also test it."
    state = "No audit has checked these labels."
    if n_audited:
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
        return "audit", f"Label {items} yourself. That measures how good these labels are."
    if n_audit and findings.guarantee and findings.guarantee.more_gold_needed:
        return "audit", f"Label another {items}, since the guarantee needs more of them."
    if waiting:
        return "decide", (
            f"Settle the {counted(waiting, 'doubtful item')}, or as many as you have time for. "
            "The most useful come first."
        )
    return "export", "Nothing is waiting. Export the labels together with your own columns."
