"""The summary of a run of several questions, which leads to each question's own report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from importlib import resources
from typing import Any

import jinja2

from idnt_jax.wording import counted, examples, shown

_MAIN_FACTS = (
    *("n_items", "n_annotators", "n_annotations", "classes", "n_accepted", "n_to_review"),
    *("n_changed", "krippendorff_alpha", "estimated_accuracy", "estimated_precision", "calibrated"),
    *("n_audited", "accuracy_interval", "n_orders", "notes"),
)


def main_facts(summary: Mapping[str, Any]) -> dict[str, Any]:
    return {name: summary[name] for name in _MAIN_FACTS}


def _notes(summary: Mapping[str, Any]) -> list[str]:
    """Each note once. One that does not hold for all the questions names its own."""
    questions, owners = summary["questions"], defaultdict(list)
    for question, own in questions.items():
        for note in own["notes"]:
            owners[note].append(question)
    return [
        note if len(own) == len(questions) else f"For {examples(own)}: {note}"
        for note, own in owners.items()
    ]


def _remarks(summary: Mapping[str, Any]) -> list[str]:
    remarks = [
        f"Every answer to {shown(question)} is {shown(answer)}, so it was not fitted."
        for question, answer in summary["skipped"].items()
    ]
    orders = [own["n_orders"] for own in summary["questions"].values()]
    if any(count is not None for count in orders):
        total = counted(sum(filter(None, orders)), "order")
        remarks.append(f"The budget holds for each question: {total} in all.")
    return [*remarks, *_notes(summary)]


def plain_words(summary: Mapping[str, Any]) -> list[str]:
    lines = [
        f"  {shown(question)}: accepted {own['n_accepted']:,} of {own['n_items']:,} labels; "
        f"{own['n_changed']:,} changed from the vote."
        for question, own in summary["questions"].items()
    ]
    return [
        f"Corrected {counted(len(lines), 'question')}, each on its own.",
        *lines,
        *_remarks(summary),
    ]


def render(summary: Mapping[str, Any]) -> str:
    template = (resources.files("idnt_jax.report") / "templates/questions.html").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return page.render(questions=summary["questions"], remarks=_remarks(summary))
