"""The ledger in a run's model/ folder, and the one that an earlier format implies."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from idnt_jax.crowd import MISSING
from idnt_jax.findings.findings import Findings
from idnt_jax.methods.keys import keys_of
from idnt_jax.run.model_files import read_findings
from idnt_jax.run.question_folders import run_of
from idnt_jax.run.settled.ledger import Ledger
from idnt_jax.run.settled.likeness import answer_marks, same_items
from idnt_jax.storage.archive import format_version, read_archive, write_archive
from idnt_jax.storage.locations import Location
from idnt_jax.training.hosts import on_first_host

_NAME, _SINCE = "settled", 3


def write_ledger(folder: Path, ledger: Ledger) -> None:
    write_archive(folder, _NAME, ledger.as_tree(), owner="model")


def read_ledger(folder: epath.Path) -> Ledger:
    if format_version(folder, "model") >= _SINCE:
        return Ledger.from_tree(read_archive(folder, _NAME, owner="model"))
    return _migrated(read_findings(folder)[0], read_archive(folder, "model").get("record"))


def ledger_in(run: Location | None, question: str | None) -> Ledger | None:
    """What a saved run holds for this question. Of several hosts, only the first need see it."""

    def read() -> dict[str, Any] | None:
        model = run_of(run, question)  # type: ignore[arg-type]
        return model and read_ledger(model).as_tree()

    tree = None if run is None else on_first_host(read)
    return Ledger.from_tree(tree) if tree else None


def _migrated(findings: Findings, record: dict[str, Any] | None) -> Ledger:
    """The findings have the last batch's labels, and a record those of the batches before it."""
    crowd = findings.crowd
    codes = np.stack([findings.settled_gold, findings.settled_decisions])
    ledger = Ledger().entering(crowd, findings.texts, codes)
    ledger = replace(ledger, labels=ledger.labels.assign(time=0))
    given = keys_of(crowd.items[findings.is_gold])
    for batch in (record["batches"] if record else [])[::-1]:
        items, answers = batch["items"], [batch[name] for name in ("item", "annotator", "label")]
        marks = answer_marks(items, np.array(record["annotators"], object), crowd.classes, answers)  # type: ignore[index]
        own = np.isin(items, marks["item"]) & ~np.isin(items, given)
        codes = np.where([batch["sampled"] & own, ~batch["sampled"] & own], batch["known"], MISSING)
        if (codes != MISSING).any() and same_items(marks, ledger.marks):
            ledger = Ledger.of(items, codes, crowd.classes, marks).with_later(ledger)
    return ledger
