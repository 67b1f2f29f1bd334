"""Pieces of the sentences that readers write for the user."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import SupportsInt


def counted(count: SupportsInt, noun: str, plural: str | None = None) -> str:
    """'1 row', '2,000 rows'."""
    plural = plural or noun + ("es" if noun.endswith("s") else "s")
    return f"{int(count):,} {noun if count == 1 else plural}"


def shown(value: object, width: int = 60) -> str:
    """A user's value in quotes, cut short, with control characters made visible."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def examples(values: Iterable[object], limit: int = 3) -> str:
    first = list(islice(values, limit + 1))
    return ", ".join(map(shown, first[:limit])) + (", …" if len(first) > limit else "")
