"""Run the method again on each team's answers alone, to see who is needed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from idnt_jax.crowd import Teams
from idnt_jax.errors import InputError
from idnt_jax.findings.policies import compare
from idnt_jax.methods.registry import Method
from idnt_jax.run.path import judged
from idnt_jax.run.posing import MIN_LABELLED_ITEMS, Task
from idnt_jax.run.solution import Solution
from idnt_jax.training.loop import Trainer
from idnt_jax.wording import counted, shown


def tasks_by_team(task: Task, teams: Teams | None) -> dict[int, Task]:
    """By team, the task with its answers alone. A sole team has nobody to be compared with."""
    if teams is None or len(working := np.unique(teams.code[task.crowd.annotator])) < 2:
        return {}
    tasks = {team: task.answered_by(teams.code == team) for team in working.tolist()}
    for team, own in tasks.items():
        labelled = np.count_nonzero(own.crowd.labels_per_item)
        if own.problem.features is not None and labelled < MIN_LABELLED_ITEMS:
            raise InputError(
                f"The team {shown(teams.names[team])} labelled {counted(labelled, 'item')}, and a "
                f"classifier needs {MIN_LABELLED_ITEMS}. Join it to another team."
            )
    return tasks


def with_policies(
    solution: Solution, teams: Teams | None, tasks: dict[int, Task], method: Method, progress: bool
) -> Solution:
    if teams is None:
        return solution
    findings, alone = solution.findings, {}
    for team, task in tasks.items():
        # Every team is measured on the audit that the whole run was measured on.
        task = task.under(solution.decision or task.decision)
        fit = method(task.problem, Trainer(task.problem.seed, progress=progress))
        alone[team] = judged(task, findings.method, method, fit)[0]
    findings = replace(findings, teams=teams, policies=compare(findings, alone, teams))
    return replace(solution, findings=findings)
