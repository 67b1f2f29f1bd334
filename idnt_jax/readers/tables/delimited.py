"""CSV and its relatives: csv.Sniffer finds the separator, and every cell is read as text."""

from __future__ import annotations

import csv
import io
import re
from dataclasses import replace
from itertools import islice
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import count_known
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables import header
from idnt_jax.readers.tables.columns import TEXT
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import shown

# The comma is last and loses ties, as it also turns up inside numbers and sentences.
_SEPARATORS = "\t;|,"
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_QUOTED_CELL = re.compile(r'(?<!\w)"(?:[^"]++|"")*+"(?!\w)')
_ROW = re.compile(rf'((?:[^"\r\n]+|{_QUOTED_CELL.pattern}|")*)(?:\r\n?|\n|$)')


def read_delimited(text: str, source: str, options: Options) -> Table:
    separator = _given_separator(options)
    if hint := re.match(r'"?sep=([ -~\t])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):
        # Excel's hint. Its line end stays, so that rows keep their numbers.
        separator, text = separator or hint[1], text[hint.end() :]
    if not text or text.isspace():
        raise InputError(f"{source} is empty.")
    top = [row[1] for row in islice(_ROW.finditer(text), 3 * header.SAMPLE_ROWS)]
    separator = separator or _sniff(
        [row for row in top if row.strip()][: header.SAMPLE_ROWS] or [""]
    )
    has_quoting, padded = _quoting(text, separator, source)
    top = [_QUOTED_CELL.sub("x", row) for row in top] if has_quoting else top
    # pandas has to be told the width, as a title is narrower than the table under it.
    widths = [len(row.split(separator.strip(" ") or None)) for row in top]
    data = text.encode(errors="replace")
    n_lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    limits.check_table_size(n_lines, max(widths), source)
    padded = padded or _is_padded(top, separator)
    cells = None if padded else _read_regular(data, separator, max(widths), has_quoting)
    if cells is None:
        cells = _read_ragged(data, separator, max(widths), has_quoting, padded, source, options)
    return replace(_as_table(cells, widths, source, options), separator=separator)


def _is_padded(top: list[str], separator: str) -> bool:
    """Whether a space after a separator is the file's layout, rather than a part of the cell."""
    rows = [row for row in top if row.strip()][: header.SAMPLE_ROWS] or [""]
    heading = rows[_likely_header(rows)]
    return separator == " " or heading.count(f"{separator} ") > heading.count(separator) / 2


def _read_regular(
    data: bytes, separator: str, width: int, has_quoting: bool
) -> pd.DataFrame | None:
    """By Arrow, which is several times as fast as pandas but needs rows of equal length."""
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=names, use_threads=False, block_size=max(2**21, 2**12 * width)
            ),
            arrow_csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if has_quoting else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    return pd.DataFrame(
        {n: pd.array(c, TEXT) for n, c in enumerate(table.columns)},
        copy=False,
    )


def _read_ragged(
    data: bytes,
    separator: str,
    width: int,
    has_quoting: bool,
    padded: bool,
    source: str,
    options: Options,
) -> pd.DataFrame:
    try:
        return pd.read_csv(
            io.BytesIO(data),
            sep=r"\s+" if separator == " " else separator,
            names=range(width),
            dtype=pd.ArrowDtype(pa.string()),  # Three times as fast as "str".
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=padded,
            quoting=csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE,
        ).astype(TEXT)
    except pd.errors.ParserError as error:
        if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            width, row, n_cells = map(int, found.groups())
            raise _too_long(source, row, n_cells, width, options) from None
        raise InputError(f"{source} cannot be read as a table: {error}") from None


def _given_separator(options: Options) -> str | None:
    if options.separator is None:
        return None
    separator = _SPELLED_OUT.get(options.separator.lower(), options.separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(
            f"--separator takes one character, 'tab' or 'space', not {shown(separator)}."
        )
    return separator


def _sniff(rows: list[str]) -> str:
    # Sniffer gives up on titles and on rows of unequal length. So its sample starts at the header,
    # and shows only which of the header's separators each row has.
    bare = [_QUOTED_CELL.sub("", row) for row in rows[_likely_header(rows) :]]
    marks = ["".join(s for s in _SEPARATORS if s in bare[0] and s in row) for row in bare]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff("\n".join(marks), _SEPARATORS).delimiter
    except csv.Error:  # One column, or spaces, which Sniffer would also find in one of sentences.
        last = rows[-1].split()[1:]
        numbers = bool(last) and all(map(header.is_number, last))
        regular = len({len(row.split()) for row in rows[1:]}) == 1
        return " " if count_known(rows[0].split()) > 1 or (numbers and regular) else ","


def _likely_header(rows: list[str]) -> int:
    """The row with the most familiar headings, or else the first that is as wide as the middle."""
    middle = _QUOTED_CELL.sub("", rows[len(rows) // 2])

    def promise(row: str) -> tuple[int, bool]:
        bare = _QUOTED_CELL.sub("", row)
        as_wide = any(bare.count(s) == middle.count(s) > 0 for s in _SEPARATORS)
        return count_known(re.split(f"[{_SEPARATORS}]", row[:200])), as_wide

    return rows.index(max(rows, key=promise))


def _quoting(text: str, separator: str, source: str) -> tuple[bool, bool]:
    """Whether quotes enclose cells, and whether spaces stand before any that opens one.

    pandas would let a stray quote make one cell of the lines that follow it.
    """
    if '"' not in text:
        return True, False
    end = rf"\x{ord(separator):02x}\r\n"
    quoted, bare = r'"(?:[^"]|"")*" *', rf' *(?:[^" {end}][^{end}]*)?'
    if separator != "\t":  # Many programs write tabs without any quoting, so there a doubt counts.
        quoted += rf'|"(?:[^"\r\n]|"")*"[^"{end}][^{end}]*'

    def after_sound_cells(cells: str, padding: str) -> str:
        """Arrow's regular expressions are much faster than Python's."""
        sound = rf"^(?:(?:{padding}(?:{quoted})|{bare})[{end}])*"
        return str(pc.replace_substring_regex(pa.scalar(cells, pa.large_string()), sound, ""))

    if not (rest := after_sound_cells(text + "\n", "")):
        return True, False
    if not (rest := after_sound_cells(rest, " *")) or separator == "\t":
        return not rest, not rest
    line = len(re.findall(r"\r\n?|\n", text[: len(text) + 1 - len(rest)])) + 1
    advice = 'A quote inside a quoted cell is written twice ("").'
    raise InputError(f"{source}, line {line}: a quote opens and is not closed. {advice}")


def _as_table(cells: pd.DataFrame, widths: list[int], source: str, options: Options) -> Table:
    """Cells beyond the header's end mean that a separator has split a value in two."""
    start = header.find_start(cells)
    width = widths[min(start, len(widths) - 1)]
    if cells.shape[1] == width + 1 and header.has_row_names(cells[start:]):
        cells.iloc[start] = cells.iloc[start].shift(fill_value="")
        width += 1
    table = header.build_table(source, cells, start, options)
    width = width if table.has_header else max(width, mode(widths))
    spilled = cells.iloc[:, width:][start:]
    if len(spilled := spilled[~header.blank_rows(spilled)]):
        n_cells = width + len(header.filled(spilled.iloc[0].tolist()))
        raise _too_long(source, spilled.index[0] + 1, n_cells, width, options)
    return table


def _too_long(source: str, row: int, n_cells: int, width: int, options: Options) -> InputError:
    return InputError(
        f"{source}, row {row} has {n_cells} cells, but the table has {width} columns. "
        f"Put quotes around a cell that contains the separator{options.or_flag('--separator')}."
    )
