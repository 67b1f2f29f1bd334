"""All that a run knows, and its way into a model/ folder and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import flax.linen as nn
from etils import epath

from idnt_jax.crowd import WITHDRAWN
from idnt_jax.findings.findings import Findings
from idnt_jax.run.decision import Decision
from idnt_jax.run.export_fields import write_fields
from idnt_jax.run.model import Model
from idnt_jax.run.model_files import (
    read_findings,
    read_model,
    with_anchors,
    write_anchors,
    write_findings,
    write_model,
)
from idnt_jax.run.settled.files import read_ledger, write_ledger
from idnt_jax.run.settled.ledger import Ledger


@dataclass(frozen=True, eq=False)
class Solution:
    findings: Findings
    model: Model
    #: What the method chose, and the versions and devices that it ran on.
    details: dict[str, Any]
    ledger: Ledger = field(default_factory=Ledger)
    #: The words of the command that made the run, for the report to show.
    command: Sequence[str] = ()
    #: The parts that the given labels played in the end. It is not saved.
    decision: Decision | None = None

    def afresh(self) -> Solution:
        """The same, with all labels withdrawn, so that naming this run again brings none back."""
        return replace(self, ledger=Ledger(self.ledger.labels.assign(label=WITHDRAWN)))


def write_solution(folder: Path, solution: Solution) -> None:
    folder.mkdir(parents=True)
    write_model(folder, solution.model)
    write_anchors(folder, solution.model)
    write_findings(folder, solution.findings, solution.details)
    write_fields(folder, solution.findings.crowd)
    write_ledger(folder, solution.ledger)


def read_solution(folder: epath.Path, backbone: nn.Module | None = None) -> Solution:
    findings, details = read_findings(folder)
    model = with_anchors(folder, read_model(folder, backbone, findings))
    return Solution(findings, model, details, read_ledger(folder))
