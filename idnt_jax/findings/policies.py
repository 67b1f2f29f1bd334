"""Who is needed: what each way of using the teams costs, and how it does on the audit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from idnt_jax.crowd import Teams
from idnt_jax.findings.audit import RISK, share_interval

if TYPE_CHECKING:
    from idnt_jax.findings.findings import Findings

#: A policy will do if its accuracy is shown to be within this of every other's.
TOLERANCE = 0.05
TOGETHER = "all together"


class Policy(NamedTuple):
    policy: str
    #: These three are None without an audit.
    accuracy: float | None
    accuracy_low: float | None
    accuracy_high: float | None
    cost_per_item: float
    #: The share of the items that get at least one answer.
    labelled: float
    close_to_best: bool
    recommended: bool


def is_close(right: np.ndarray, rival: np.ndarray) -> bool:
    """Whether paired outcomes [n] show that the rival leads by less than TOLERANCE.

    This is the one-sided score test of Tango (1998), Statistics in Medicine 17, 891-908.
    """
    from scipy.special import ndtri

    n, lost, won = len(right), int((rival & ~right).sum()), int((right & ~rival).sum())
    # The likeliest chance of a win, were the rival's lead exactly TOLERANCE.
    b, c = (2 * n - lost + won) * TOLERANCE - lost - won, won * TOLERANCE * (1 - TOLERANCE)
    chance = (np.sqrt(b * b + 8 * n * c) - b) / (4 * n)
    error = np.sqrt(n * (2 * chance + TOLERANCE * (1 - TOLERANCE)))
    return bool(lost - won - n * TOLERANCE < ndtri(RISK) * error)


def compare(together: Findings, alone: Mapping[int, Findings], teams: Teams) -> tuple[Policy, ...]:
    """`alone` has the findings from each team's answers alone. The cheapest policy comes first."""
    crowd, check = together.crowd, together.check
    prices, team = teams.prices[crowd.annotator], teams.code[crowd.annotator]
    if crowd.side is not None:  # A judge who saw both orders was paid twice.
        prices = prices * (1 + (crowd.side == 0))
    bills = {own: np.bincount(crowd.item, prices * (team == own), crowd.n_items) for own in alone}
    whole, names = np.bincount(crowd.item, prices, crowd.n_items), teams.names
    # Each policy's cost for an item, the findings that it starts from, and what it takes of them.
    ways = {f"{names[own]} alone": (bills[own].mean(), alone[own], False) for own in alone}
    if alone:
        first = min(alone, key=lambda own: bills[own][alone[own].crowd.labels_per_item > 0].mean())
        judged = ~together.is_gold
        passed_on = ~alone[first].accepted
        if (own := alone[first].check) is not None:
            judged[own.rows], passed_on[own.rows] = True, ~own.accepted
        extra = ((whole - bills[first]) * passed_on)[judged].sum() / max(judged.sum(), 1)
        cascade = bills[first].mean() + extra, alone[first], True
        ways[f"{names[first]} first, then the others"] = cascade
    ways[TOGETHER] = whole.mean(), together, False

    def outcomes(found: Findings, falls_back: bool) -> np.ndarray | None:
        if check is None or (own := found.check) is None:
            return None
        label = np.where(own.accepted | (not falls_back), own.label, check.label)
        return label == together.gold[check.rows]  # type: ignore[no-any-return]

    rights = {name: outcomes(found, falls_back) for name, (_, found, falls_back) in ways.items()}
    policies: list[Policy] = []
    # At one price, the simpler policy comes first.
    for name in sorted(ways, key=lambda name: (round(ways[name][0], 9), ways[name][2])):
        cost, found, falls_back = ways[name]
        labelled = float(((together if falls_back else found).crowd.labels_per_item > 0).mean())
        measured: Sequence[float | None] = [None] * 3
        close = False
        if (right := rights[name]) is not None:
            # The audit also sets what the first team accepts, so it counts by half for that policy.
            hits, size = np.array([right.sum(), len(right)]) / (1 + falls_back)
            measured = [float(right.mean()), *share_interval(hits, size, crowd.n_items)]
            rivals = (own for own in rights.values() if own is not None and own is not right)
            close = all(is_close(right, rival) for rival in rivals)
        chosen = close and not any(policy.recommended for policy in policies)
        policies.append(Policy._make([name, *measured, float(cost), labelled, close, chosen]))
    return tuple(policies)
