"""When an answer was given. It matters only where an annotator answered an item twice."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from idnt_jax.readers.names import words_of
from idnt_jax.readers.tables.columns import trimmed
from idnt_jax.readers.tables.table import Table

_DAY = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))"
_CLOCK = r"\d\d?:\d\d(:\d\d)?"
_WITH_WORDS = rf".{{0,20}}\d{{4}}.{{0,3}} {_CLOCK}.{{0,12}}|.{{6,14}} {_CLOCK}.{{0,8}} \d{{4}}"
_MOMENT = rf"{_DAY}([ T,].{{0,32}})?|{_WITH_WORDS}"
_UNIX_TIME = r"1\d{9}(\d{3})?(\.\d+)?"
_TIME_WORDS = {"time", "timestamp", "ts", "date", "at", "created", "updated", "submitted"}
_LATEST_WORDS = {"updated", "modified", "edited", "changed"}


def _all_match(cells: pd.Series, pattern: str) -> bool:
    top = trimmed(cells[:20])
    return bool((top != "").any() and top[top != ""].str.fullmatch(pattern).all())


def is_time(table: Table, place: int) -> bool:
    named = _TIME_WORDS.intersection(words_of(table.names[place]))
    return _all_match(table.columns[place], f"{_MOMENT}|{_UNIX_TIME}" if named else _MOMENT)


def find_times(table: Table, places: Sequence[int]) -> pd.Series | None:
    """Of several columns, the time of the last change, or else the one with the most values."""
    times = [place for place in places if is_time(table, place)]
    if not times:
        return None

    def promise(place: int) -> tuple[bool, int]:
        latest = bool(_LATEST_WORDS.intersection(words_of(table.names[place])))
        return latest, trimmed(table.columns[place][:200]).nunique()

    days = table.columns[max(times, key=promise)]
    clocks = [p for p in places if _all_match(table.columns[p], f"{_CLOCK}( ?[APap][Mm])?")]
    if clocks and _all_match(days, _DAY):
        return trimmed(days) + " " + trimmed(table.columns[clocks[0]])
    return days


def read_times(cells: pd.Series, wanted: np.ndarray) -> np.ndarray:
    """Seconds for the `wanted` cells, with NaN for what is no time."""
    sample = np.linspace(0, len(cells) - 1, min(len(cells), 500)).astype(int)
    texts = trimmed(cells.take(np.concatenate([wanted, sample]))).reset_index(drop=True)
    unix = pd.to_numeric(texts.where(texts.str.fullmatch(_UNIX_TIME))).to_numpy(float)
    # pandas knows no zone by name, and one file keeps to one zone.
    texts = texts.where(np.isnan(unix)).str.replace(r" (?![AP]M)[A-Z]{2,4}\b\S*", "", regex=True)
    day_first = texts.str.match(r"\d\d?\D").to_numpy(bool)
    readings = [_seconds(texts, False)]
    if day_first.any():
        readings.append(np.where(day_first, _seconds(texts, True), readings[0]))
    # 01/02 is read in the way that keeps the file's dates together: a swap scatters them by months.
    best = min(readings, key=lambda seconds: np.ma.masked_invalid(seconds).std() or 0)
    return np.where(np.isnan(unix), best, np.where(unix > 1e11, unix / 1e3, unix))[: len(wanted)]


def _seconds(texts: pd.Series, day_first: bool) -> np.ndarray:
    times = pd.to_datetime(texts, errors="coerce", format="mixed", utc=True, dayfirst=day_first)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
