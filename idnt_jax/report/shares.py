"""What the page's view of the shares shows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from idnt_jax.findings.findings import Findings
from idnt_jax.findings.shares import Means

MAX_GROUPS, MAX_ROWS, MAX_ROWS_IN_A_GROUP = 24, 50, 10


class Row(NamedTuple):
    name: Any
    value: str
    #: Empty without an audit.
    interval: str
    #: The value and the interval's ends, as places from 0 to 1.
    places: np.ndarray


class Panel(NamedTuple):
    #: None is all the items.
    group: str | None
    n_items: int
    n_audited: int
    to_halve: int | None
    #: Under each heading, its rows and how many were left out.
    tables: dict[str, tuple[list[Row], int]]


def panels(findings: Findings) -> list[Panel]:
    """One for all the items, and then one for each of the largest groups."""
    crowd, found = findings.crowd, []
    parts = sorted(findings.parts.items(), key=lambda part: -len(part[1]))[: MAX_GROUPS + 1]
    for group, rows in parts:
        limit = MAX_ROWS if group is None else MAX_ROWS_IN_A_GROUP
        tables = {"Class": _rows(crowd.classes, findings.shares[group], limit)}
        if crowd.scale is not None:
            ends = np.array(findings.mean_ratings[group][:3])[:, 0]
            places = (ends - crowd.scale[0]) / np.ptp(crowd.scale)
            mean = Row("Mean", f"{ends[0]:.2f}", _span("{:.2f}–{:.2f}", ends), places)
            tables["Rating"] = [mean], 0
        to_halve = findings.shares[group].to_halve
        if findings.win_rates and (rates := findings.win_rates[group]):
            # Which of a pair comes first means nothing, so these take the classes' place.
            means = Means._make([*np.hstack([own[:3] for _, own in rates.values()]), None])
            tables = {"Model": _rows(np.array([*rates], object), means, limit)}
        found.append(
            Panel(group, len(rows), int(findings.is_sampled[rows].sum()), to_halve, tables)
        )
    return found


def _rows(names: np.ndarray, means: Means, limit: int) -> tuple[list[Row], int]:
    """The largest, in their own order."""
    kept, rows = np.sort(np.argsort(-means.value, kind="stable")[:limit]), []
    for name, ends in zip(names[kept], np.array(means[:3]).T[kept], strict=True):
        points = (100 * ends).round(4)
        outwards = np.append(np.floor(points[:2]), np.ceil(points[2]))
        rows.append(Row(name, f"{ends[0]:.1%}", _span("{:.0f}–{:.0f}%", outwards), ends))
    return rows, len(names) - len(kept)


def _span(form: str, ends: np.ndarray) -> str:
    return "" if np.isnan(ends[1]) else form.format(*ends[1:])
