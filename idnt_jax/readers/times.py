"""When an answer was given. It matters only where an annotator answered an item twice."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from idnt_jax.readers.names import words_of
from idnt_jax.readers.tables.columns import trimmed
from idnt_jax.readers.tables.table import Table

#: The values of --dates, and whether the day comes first.
ORDERS = {"dmy": True, "mdy": False}
_CLOCK = r"(0?[1-9]|[12]\d):\d\d(:\d\d|(:\d\d)? ?[APap][Mm])"
#: pandas also takes "May", "1/2" and "3rd" for dates, so a time has to show a day, month and year.
_THREE_PARTS = (
    r".{0,12}(\d+\D{1,3}\d+\D{1,3}|\d+[- ][A-Za-z]{3,}\W+|[A-Za-z]{3,}\.? \d+,? )\d.{0,28}"
)
_LATEST_WORDS = {"updated", "modified", "edited", "changed"}
_ANSWER_WORDS = {"annotated", "annotation", "labeled", "labelled", "answered", "submitted"}
_ANSWER_WORDS |= {"submit", "completed", "finished", "created", "timestamp"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "at", "created", "updated", "submitted", "tstamp"}
_TIME_WORDS |= {"datetime", "zeit", "zeitstempel", "datum", "fecha", "дата", "время", "日時"}
#: Times that do not say when an answer was given.
_OTHER_WORDS = {"deadline", "due", "expires", "expiry", "expiration", "birth", "dob"}
_OTHER_WORDS |= {"duration", "spent", "taken", "elapsed"}


def read_times(cells: pd.Series, day_first: bool = False) -> np.ndarray:
    """Numbers that rise with time, and NaN for what is no time."""
    texts = trimmed(cells).reset_index(drop=True)
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
    # pandas knows neither Japanese dates nor zones by name, and one file keeps to one zone.
    texts = texts.where(np.isnan(numbers)).str.replace(r"年(\d+)月(\d+)日", r"-\1-\2 ", regex=True)
    texts = texts.str.replace(
        r"(:\d\d(?: ?[AP]M)?) (?:[A-Z]{3,4}|UT|ET|PT)\b\S*", r"\1", regex=True
    )
    texts = texts.str.replace(r"^(\d\d?)\.(\d\d?)\.(\d{4})", r"\3-\2-\1", regex=True)
    if day_first:  # Unlike pandas' own `dayfirst`, this leaves a date that begins with its year.
        texts = texts.str.replace(r"^(\d\d?)([-/.])(\d\d?)\b", r"\3\2\1", regex=True)
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(texts, errors="coerce", format="mixed", utc=True)
    return np.fmax(numbers, (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float))  # type: ignore[no-any-return]


def possible_orders(cells: pd.Series) -> list[str]:
    """Those that no date such as 30/04/2025 rules out."""
    parts = trimmed(cells).drop_duplicates().str.extract(r"^(\d\d?)[-/.](\d\d?)\b").astype(float)
    months = {"dmy": parts[1].max(), "mdy": parts[0].max()}
    return [order for order, month in months.items() if not month > 12] or ["mdy"]


def _all_match(cells: pd.Series, pattern: str) -> bool:
    top = [text for text in trimmed(cells[:20]).tolist() if text]
    return bool(top) and all(re.fullmatch(pattern, text) for text in top)


def is_time(heading: str, cells: pd.Series) -> bool:
    """A Unix time, a spreadsheet's day number or 20240310 is one only under such a heading."""
    if _all_match(cells, r"(1\d{9}(\d{3}){0,3}|4\d{4}|20\d{6}(\d{4}|\d{6})?)([.,]\d+)?"):
        return not _TIME_WORDS.isdisjoint(words_of(heading))
    top = trimmed(cells[:20])
    if not _all_match(top, _THREE_PARTS) or _all_match(top, r"[\d:]+( ?[APap][Mm])?"):
        return False
    return not np.isnan(read_times(top[top != ""][:5])).any()


def find_times(
    table: Table, columns: Sequence[str], varies: Callable[[str], bool] = lambda _: True
) -> tuple[str, ...]:
    """The column that best says when an answer was given, or one of days and one of hours.

    `varies` tells whether a column ever differs within an item, as the item's own date does not.
    """
    columns = [column for column in columns[:100] if _OTHER_WORDS.isdisjoint(words_of(column))]
    times = [column for column in columns if is_time(column, table[column])]
    # On its own, 02:15 or 00:02:15 may as well be how long the answer took.
    clock = r"\d\d?:\d\d(:\d\d)?( ?[APap][Mm])?" if times else _CLOCK
    clocks = [
        c
        for c in columns
        if _all_match(table[c], clock) and (times or not _TIME_WORDS.isdisjoint(words_of(c)))
    ]

    def promise(column: str) -> tuple[bool, bool, bool, int]:
        latest, answer = (
            not w.isdisjoint(words_of(column)) for w in (_LATEST_WORDS, _ANSWER_WORDS)
        )
        return varies(column), latest, answer, trimmed(table[column][:200]).nunique()

    best = [max(times, key=promise)] if times[1:] else times
    return (*best, *clocks[: not best or _all_match(table[best[0]], r"[^:]{6,20}")])
