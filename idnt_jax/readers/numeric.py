"""Columns of numbers, however they are written."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from idnt_jax.errors import InputError
from idnt_jax.readers.tables.cells import (
    Cells,
    as_mask,
    is_among,
    is_blank,
    is_list,
    is_text,
    trimmed,
)
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import shown

_GROUPING = " '’\u00a0\u202f\u2009"
_NOT_A_NUMBER = ("nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf", "infinity", "-infinity")
_NUMBER_TYPES = ("int", "uint", "halffloat", "float", "double", "decimal", "bool", "null")
_SAMPLE_ROWS = 2_000


def _pattern(decimal: str) -> str:
    marks = _GROUPING + ("." if decimal == "," else ",")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


def _tidy(cells: Cells) -> Cells:
    return pc.replace_substring(trimmed(cells), "−", "-")


def _without_cell_formats(cells: Cells) -> Cells:
    """Undo a spreadsheet's currency, percentage and accounting formats. 5% becomes 0.05."""
    for pattern, replacement in (
        (r"[\s\x{a0}]*[$€£¥][\s\x{a0}]*", ""),
        (r"^\((.+)\)$", r"-\1"),
        (r"^(.+)-$", r"-\1"),
        (r"[\s\x{a0}]*%$", "e-2"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _matches(cells: Cells, decimal: str) -> np.ndarray:
    return as_mask(pc.match_substring_regex(cells, _pattern(decimal)))


def decimal_mark(table: Table, places: Sequence[int]) -> str:
    """'.' or ',', by the cells that can be read in only one way."""
    votes, doubtful = {".": 0, ",": 0}, None
    texts = [place for place in places if is_text(table.columns[place])]
    with_commas = [p for p in texts if pc.any(pc.match_substring(table.columns[p], ",")).as_py()]
    if not with_commas:
        return "."
    for place in texts:
        cells = table.columns[place]
        has_comma = pc.match_substring(cells, ",")
        sample = _tidy((cells.filter(has_comma) if place in with_commas else cells)[:_SAMPLE_ROWS])
        sample = _without_cell_formats(sample)
        point, comma = _matches(sample, "."), _matches(sample, ",")
        votes["."] += int(np.sum(point & ~comma))
        votes[","] += int(np.sum(comma & ~point))
        if doubtful is None and place in with_commas and (point & comma).any():
            doubtful = place, np.flatnonzero(as_mask(has_comma))[np.argmax(point & comma)]
    if any(votes.values()) or doubtful is None:
        return "," if votes[","] > votes["."] else "."
    if table.separator == ";":  # Spreadsheets choose it where the comma is the decimal mark.
        return ","
    place, row = doubtful
    raise InputError(
        f"{table.where(row, place)}: the comma in {shown(table.columns[place][row])} may mark "
        "decimals or thousands. Save the numbers with a decimal point and no thousands separator."
    )


def read_numbers(table: Table, place: int, decimal: str) -> np.ndarray | None:
    """A column as floats [N] or, if its cells are lists, [N, D]. None if it is not of numbers.

    Empty cells become NaN. A word among numbers is an error.
    """
    cells = table.columns[place]
    if is_text(cells) and pc.all(pc.match_substring_regex(cells[:20], r"^\s*\[[-+\d\s.]")).as_py():
        cells = pc.split_pattern_regex(pc.utf8_trim(cells, "[] \r\n"), r"[,\s]+")
    if is_list(cells):
        return _read_vectors(table, place, cells)
    if not is_text(cells):
        return _cast(cells) if str(cells.type).startswith(_NUMBER_TYPES) else None
    if decimal == "." and (numbers := _cast(cells)) is not None:
        return numbers
    if is_among(cells[:1], ["true", "false"]).all() and is_among(cells, ["true", "false"]).all():
        return is_among(cells, ["true"]).astype(np.float64)

    cells = _tidy(cells)
    readable = _matches(cells, decimal)
    if not readable.all():
        cells = _without_cell_formats(cells)
        readable = _matches(cells, decimal)
        other = "." if decimal == "," else ","
        if (in_other := _matches(cells, other)).sum() > readable.sum():
            decimal, readable = other, in_other
    if not readable.all():
        absent = is_blank(cells) | is_among(cells, _NOT_A_NUMBER)
        words = ~readable & ~absent
        if words.sum() > 4 * readable.sum():
            return None
        if words.any():
            row = int(np.argmax(words))
            cell = shown(table.columns[place][row])
            raise InputError(f"{table.where(row, place)}: {cell} is not a number.")
        cells = pc.if_else(pa.array(readable), cells, None)
    cells = pc.replace_substring_regex(cells, rf"[^-+\deE{decimal}]", "")
    return _cast(pc.replace_substring(cells, ",", "."))


def _cast(cells: Cells) -> np.ndarray | None:
    """By Arrow, which is over ten times as fast as pandas.to_numeric."""
    try:
        kind = pa.float32() if cells.type == pa.float32() else pa.float64()
        return cells.cast(kind, safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _read_vectors(table: Table, place: int, cells: Cells) -> np.ndarray | None:
    values = _cast(pc.list_flatten(cells))
    if values is None or not len(values):
        return None
    lengths = np.asarray(pc.list_value_length(cells).fill_null(0))
    usual = int(np.bincount(lengths[lengths > 0]).argmax())
    if (lengths != usual).any():
        row = int(np.argmax(lengths != usual))
        cause = f"the list has {lengths[row]} numbers, where the others have {usual}"
        raise InputError(f"{table.where(row, place)}: {cause}.")
    return values.reshape(len(table), usual)
