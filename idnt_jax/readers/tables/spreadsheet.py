"""CSV output that a spreadsheet shows as text, and the way back to the original cells."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Leading apostrophes are part of the pattern, so that a cell which already looks escaped gains
# one more and `unescape` is an exact inverse.
_FORMULA = r"^'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_PLAIN_NUMBER = r"^'*[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_CELLS_PER_CHUNK = 250_000


def _is_formula(cells: pa.Array) -> pa.Array:
    return pc.and_not(
        pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _PLAIN_NUMBER)
    )


def escape(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    risky = _is_formula(cells)
    if not pc.any(risky).as_py():
        return cells
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unescape(cells: pd.Series) -> pd.Series:
    """Undo `escape`."""
    quoted = pc.starts_with(pa.array(cells.array), "'")
    if not pc.any(quoted).as_py():
        return cells
    return cells.mask(np.asarray(pc.and_(quoted, _is_formula(pa.array(cells)))), cells.str[1:])


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write the columns of `frame` as UTF-8, with true/false, and missing values as empty cells."""
    names = pa.array([str(name) for name in frame.columns], pa.string())
    rows_per_chunk = max(1, _CELLS_PER_CHUNK // max(1, len(names)))
    columns = [_as_arrow(column) for _, column in frame.items()]
    table = pa.table(columns, names=[str(place) for place in range(len(columns))])
    with Path(path).open("wb") as file:
        file.write((",".join(_quote(escape(names)).to_pylist()) + "\n").encode())
        for batch in table.to_batches(rows_per_chunk):
            file.write(_lines(batch))


def _as_arrow(column: pd.Series) -> pa.Array:
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Python objects of mixed types.
        cells = pa.array(column.map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _quote(cells: pa.Array) -> pa.Array:
    # Semicolons and tabs too: a spreadsheet that splits on them would start a new cell there.
    special = pc.match_substring_regex(cells, r'[",;\t\r\n]')
    if not pc.any(special).as_py():
        return cells
    doubled = pc.replace_substring(cells, '"', '""')
    return pc.if_else(special, pc.binary_join_element_wise('"', doubled, '"', ""), cells)


def _lines(batch: pa.RecordBatch) -> pa.Buffer:
    """The CSV text of a batch. Arrow's own writer would put quotes around every text cell."""
    cells = [
        _quote(escape(column.cast(pa.string())))
        if column.type in _TEXT
        else column.cast(pa.string())
        for column in batch.columns
    ]
    rows = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    rows = pc.binary_join_element_wise(rows, "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_buffer()
