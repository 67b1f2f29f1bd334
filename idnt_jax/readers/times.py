"""When an answer was given. It matters only where an annotator answered an item twice."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from idnt_jax.readers.names import words_of
from idnt_jax.readers.tables.columns import trimmed
from idnt_jax.readers.tables.table import Table

_DAY = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))"
_CLOCK = r"\d\d?:\d\d(:\d\d)?"
_WITH_WORDS = rf".{{0,20}}\d{{4}}.{{0,3}} {_CLOCK}.{{0,12}}|.{{6,14}} {_CLOCK}.{{0,8}} \d{{4}}"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_SPELT_DAY = (
    rf"([A-Za-z]+,? )?(\d\d?[- ]{_MONTH}[a-z]*\.?,?[- ](\d{{4}}|\d\d)"
    rf"|{_MONTH}[a-z]*\.? \d\d?,? \d{{4}})|\d{{4}}年\d\d?月\d\d?日"
)
_ANY_DAY = f"({_DAY}|{_SPELT_DAY})"
_MOMENT = rf"{_ANY_DAY}([ T,].{{0,32}})?|{_WITH_WORDS}"
#: In seconds, or in thousandths, millionths or billionths of one.
_UNIX_TIME = r"1\d{9}(\d{3}){0,3}(\.\d+)?"
#: A spreadsheet's count of days, for the years 2009 to 2036.
_SERIAL_DAY = r"4\d{4}([.,]\d+)?"
_COMPACT = r"20\d\d[01]\d[0-3]\d([T ]?\d{4}(\d\d)?Z?)?"
#: These are times only under a heading that says so.
_NUMBER = f"{_UNIX_TIME}|{_SERIAL_DAY}|{_COMPACT}"
_LATEST_WORDS = {"updated", "modified", "edited", "changed"}
_ANSWER_WORDS = {"annotated", "annotation", "labeled", "labelled", "answered", "submitted"}
_ANSWER_WORDS |= {"submit", "completed", "finished", "created", "timestamp"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "at", "created", "updated", "submitted"}
_TIME_WORDS |= {"datetime", "zeit", "zeitstempel", "datum", "fecha", "дата", "время", "日時"}
#: Times that do not say when an answer was given.
_OTHER_WORDS = {"deadline", "due", "expires", "expiry", "expiration", "birth", "dob"}
_OTHER_WORDS |= {"duration", "spent", "taken", "elapsed"}


def _all_match(cells: pd.Series, pattern: str) -> bool:
    top = trimmed(cells[:20])
    return bool((top != "").any() and top[top != ""].str.fullmatch(pattern).all())


def _is_headed(table: Table, place: int, words: set[str]) -> bool:
    return not words.isdisjoint(words_of(table.names[place]))


def is_time(table: Table, place: int) -> bool:
    named = _is_headed(table, place, _TIME_WORDS)
    return _all_match(table.columns[place], f"{_MOMENT}|{_NUMBER}" if named else _MOMENT)


def find_times(
    table: Table, places: Sequence[int], varies: Callable[[int], bool] = lambda _: True
) -> pd.Series | None:
    """The column that best says when an answer was given.

    `varies` tells whether a column ever differs within an item, as the item's own date does not.
    """
    places = [place for place in places if not _is_headed(table, place, _OTHER_WORDS)]
    times = [place for place in places if is_time(table, place)]
    clocks = [p for p in places if _all_match(table.columns[p], f"{_CLOCK}( ?[APap][Mm])?")]
    if not times:
        # On its own, 02:15 or 00:02:15 may as well be how long the answer took.
        hours = r"(0?[1-9]|[12]\d):\d\d(:\d\d|(:\d\d)? ?[APap][Mm])"
        named = (table.columns[p] for p in clocks if _is_headed(table, p, _TIME_WORDS))
        return next((cells for cells in named if _all_match(cells, hours)), None)

    def promise(place: int) -> tuple[bool, bool, bool, int]:
        latest, answer = (_is_headed(table, place, w) for w in (_LATEST_WORDS, _ANSWER_WORDS))
        return varies(place), latest, answer, trimmed(table.columns[place][:200]).nunique()

    days = table.columns[max(times, key=promise) if times[1:] else times[0]]
    if clocks and _all_match(days, rf"{_ANY_DAY}|20\d{{6}}"):
        return trimmed(days) + " " + trimmed(table.columns[clocks[0]])
    return days


def read_times(cells: pd.Series, wanted: np.ndarray) -> np.ndarray:
    """Seconds for the `wanted` cells, with NaN for what is no time."""
    sample = np.linspace(0, len(cells) - 1, min(len(cells), 500)).astype(int)
    texts = trimmed(cells.take(np.concatenate([wanted, sample]))).reset_index(drop=True)
    unix = pd.to_numeric(texts.where(texts.str.fullmatch(_UNIX_TIME))).to_numpy(float)
    unix = unix / 1000 ** (np.log10(unix) // 3 - 3)
    serial = texts.where(texts.str.fullmatch(_SERIAL_DAY)).str.replace(",", ".")
    unix = np.fmax(unix, (pd.to_numeric(serial).to_numpy(float) - 25_569) * 86_400)
    texts = texts.where(np.isnan(unix)).str.replace(r"年(\d+)月(\d+)日", r"-\1-\2 ", regex=True)
    # pandas knows no zone by name, and one file keeps to one zone.
    texts = texts.str.replace(rf" (?![AP]M|{_MONTH})[A-Z]{{2,4}}\b\S*", "", regex=True)
    day_first = texts.str.match(r"\d\d?\D").to_numpy(bool)
    readings = [_seconds(texts, False)]
    if day_first.any():
        readings.append(np.where(day_first, _seconds(texts, True), readings[0]))
    # 01/02 is read in the way that keeps the file's dates together: a swap scatters them by months.
    best = min(readings, key=lambda seconds: np.ma.masked_invalid(seconds).std() or 0)
    return np.where(np.isnan(unix), best, unix)[: len(wanted)]


def _seconds(texts: pd.Series, day_first: bool) -> np.ndarray:
    times = pd.to_datetime(texts, errors="coerce", format="mixed", utc=True, dayfirst=day_first)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
