"""CSV and its relatives: find the separator, then parse every cell as text."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import count_known
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables import header
from idnt_jax.readers.tables.cells import Cells, as_cells
from idnt_jax.readers.tables.header import Row, filled, find_start
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import shown

# The comma is last and loses ties, as it also turns up inside numbers and sentences.
_SEPARATORS = "\t;|,"
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SAMPLE_BYTES = 2**20


def read_delimited(data: bytes, source: str, options: Options) -> Table:
    """The table in UTF-8 `data`."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    separator = _given_separator(options)
    if hint := re.match(rb'"?sep=([ -~\t])"?[,;\t]*(?=[\r\n])', data, re.IGNORECASE):
        # Excel's hint. Its line end stays, so that rows keep their numbers.
        separator, data = separator or hint[1].decode(), data[hint.end() :]
    separator = separator or _sniff_separator(data)
    if separator == " ":
        split = re.compile(rb'(?:"[^"]*")+|\S+').findall if b'"' in data else bytes.split
        data, separator = b"\n".join(b"\t".join(split(line)) for line in data.splitlines()), "\t"
    sample, line_ends = _sample(data, separator)
    start = find_start(sample)
    if not sample or not filled(sample[start]):
        raise InputError(f"{source} is empty.")

    widths = Counter(len(row) for row in sample[start + 1 :] if filled(row))
    usual_width = widths.most_common(1)[0][0] if widths else len(sample[start])
    width = max(usual_width, len(sample[start]))
    n_lines = data.count(b"\n") + (not data.endswith((b"\n", b"\r")))
    n_lines += data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    limits.check_table_size(n_lines, width, source)
    columns = _parse_regular(data, separator, line_ends[start], usual_width, n_lines)
    if columns is None:
        columns = _parse_irregular(data, separator, start + 1, width, source, options)
    table = header.build_table(source, sample, start, columns, options)
    # Cells beyond the header's end mean that a separator has split a value in two.
    n_names = len(sample[start])
    if table.has_header and n_names < min(usual_width, len(table.names)) and not table.names[-1]:
        raise _too_long(table.where(0), len(table.names), n_names, options)
    return replace(table, separator=separator)


def _given_separator(options: Options) -> str | None:
    if options.separator is None:
        return None
    separator = _SPELLED_OUT.get(options.separator.lower(), options.separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(
            f"--separator takes one character, 'tab' or 'space', not {shown(separator)}."
        )
    return separator


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _sample(data: bytes, separator: str) -> tuple[list[Row], list[int]]:
    """The first rows, and for each the number of lines up to its end."""
    reader = csv.reader(_lines(data), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    line_ends, size, n_filled = [], 0, 0
    for row in reader:
        rows.append(row)
        line_ends.append(reader.line_num)
        size += sum(map(len, row)) + len(row) + 1
        n_filled += bool(filled(row))
        if n_filled == header.SAMPLE_ROWS or (size > _SAMPLE_BYTES and n_filled not in range(1, 6)):
            break
    return rows, line_ends


def _sniff_separator(data: bytes) -> str:
    """csv.Sniffer would give up on details above the header, and on rows of unequal length."""
    head = data[: 4 * _SAMPLE_BYTES].decode(errors="ignore").encode()

    def fit(separator: str) -> tuple[int, int]:
        rows = [row for row in _sample(head, separator)[0] if filled(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if widths.total() * 3 < len(rows) or not widths:
            return 0, 0
        return count_known(rows[find_start(rows)]), widths.total() + max(widths.values())

    fits = {separator: fit(separator) for separator in _SEPARATORS if separator.encode() in head}
    if any(regularity for _, regularity in fits.values()):
        return max(fits, key=fits.__getitem__)
    rows = [line.split() for line in islice(_lines(head), 10) if line.strip()]
    if len({len(row) for row in rows[1:]}) == 1 and len(rows[1]) > 1:
        numbers = all(map(header.is_number, rows[1][1:]))
        if numbers or count_known(rows[0]) > 1:
            return " "
    return ","


def _parse_regular(
    data: bytes, separator: str, skipped_lines: int, width: int, n_lines: int
) -> list[Cells] | None:
    """None unless each row is one line of `width` cells. Several times as fast as pandas."""
    # Arrow drops quotes without checking that they are in their proper places.
    if f'{separator} "'.encode() in data or (separator == "\t" and b'"' in data):
        return None
    names = [str(place) for place in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=names, skip_rows=skipped_lines, block_size=2**24, use_threads=False
            ),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if table.num_rows == n_lines - skipped_lines else None


def _parse_irregular(
    data: bytes, separator: str, skipped_rows: int, width: int, source: str, options: Options
) -> list[Cells]:
    """For short rows, line breaks within cells and doubtful quotes."""
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    if not _has_sound_quotes(data, separator, source):
        dialect = {"delimiter": separator, "quoting": csv.QUOTE_NONE}
    for number, row in enumerate(csv.reader(_lines(data), **dialect), 1):
        if len(row) > width and number > skipped_rows and filled(row[width:]):
            raise _too_long(f"{source}, row {number}", len(row), width, options)
    # pandas wants one row that is full, and drops the empty cells beyond `usecols`.
    file = io.BytesIO(separator.encode() * width + b"\n" + data)
    as_written: dict[str, Any] = {"dtype": str, "na_filter": False, "skip_blank_lines": False}
    try:
        frame = pd.read_csv(file, header=None, usecols=range(width), **as_written, **dialect)
    except pd.errors.ParserError:  # The quote has made one last row of all that follows it.
        raise _unclosed_quote(f"{source}, row {number}") from None
    return [as_cells(column)[1 + skipped_rows :] for _, column in frame.items()]


def _has_sound_quotes(data: bytes, separator: str, source: str) -> bool:
    """pandas would let a stray quote make one cell of the lines that follow it."""
    strict = csv.reader(_lines(data), delimiter=separator, skipinitialspace=True, strict=True)
    last_good_line = 0
    while b'"' in data:
        try:
            for _ in strict:
                last_good_line = strict.line_num
            break
        except csv.Error as error:
            if separator == "\t":  # Many programs write tab-separated text without any quoting.
                return False
            if strict.line_num > last_good_line + 1 or "end of data" in str(error):
                raise _unclosed_quote(f"{source}, line {last_good_line + 1}") from None
            last_good_line = strict.line_num
    return True


def _unclosed_quote(where: str) -> InputError:
    advice = 'A quote inside a quoted cell is written twice ("").'
    return InputError(f"{where}: a quote opens and is not closed. {advice}")


def _too_long(where: str, n_cells: int, width: int, options: Options) -> InputError:
    return InputError(
        f"{where} has {n_cells} cells, but the table has {width} columns. "
        f"Put quotes around a cell that contains the separator{options.or_flag('--separator')}."
    )
