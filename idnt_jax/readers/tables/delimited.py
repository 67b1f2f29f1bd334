"""CSV and its relatives. Arrow parses them, and every cell is read as text."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.names import count_known
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables import header
from idnt_jax.readers.tables.columns import TEXT
from idnt_jax.readers.tables.table import Table
from idnt_jax.wording import shown

#: The later ones lose ties, as they also turn up inside numbers and sentences.
_SEPARATORS = "\t;|, "
SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_QUOTED = r'"(?:[^"]|"")*"'


def read_delimited(text: str, source: str, options: Options) -> Table:
    separator = options.separator and SPELLED_OUT.get(options.separator.lower(), options.separator)
    if separator is not None and not re.fullmatch(r"[\t -!#-~\x01-\x08\x1c-\x1f]", separator):
        raise InputError(
            f"--separator takes one character, 'tab' or 'space', not {shown(separator)}."
        )
    if hint := re.match(r'"?sep=([ -~\t])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):
        # Excel's hint. Its line end stays, so that rows keep their numbers.
        separator, text = separator or hint[1], text[hint.end() :]
    if not text or text.isspace():
        raise InputError(f"{source} is empty.")
    top = re.match(r"\s*(?:[^\r\n]*[\r\n]*){0,60}", text)[0]  # type: ignore[index]
    separator = separator or max(_SEPARATORS, key=lambda own: _promise(top, own))
    text, top = (_unpadded(own, top, separator) for own in (text, top))
    quoting = _has_quoting(text, separator, source)
    usual = mode(_widths(top, separator, quoting) or [1])
    columns, widths = _cells(text.encode(errors="replace"), separator, quoting, usual, source)
    table = _as_table(columns, widths, source, options)
    return replace(table, dialect=table.dialect._replace(separator=separator))


def _parse(
    data: bytes, separator: str, quoting: bool, width: int
) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The rows that have `width` cells or are empty, and the others."""
    names, others = list(map(str, range(width))), list[csv.InvalidRow]()
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24 + 2**12 * width),
        csv.ParseOptions(
            delimiter=separator,
            quote_char='"' if quoting else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: others.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    return table, others


def _widths(top: str, separator: str, quoting: bool = True) -> list[int]:
    """Of the first rows that are not empty."""
    single, others = _parse(top.encode(errors="replace"), separator, quoting, 1)
    n_single = sum(bool(cell.strip()) for cell in single[0].to_pylist())
    return [row.actual_columns for row in others] + [1] * n_single


def _promise(top: str, separator: str) -> tuple[bool, float, int]:
    """Whether a separator brings out familiar headings, and how regular it makes the rows."""
    if separator not in top:
        return False, 0.01 * (separator == ","), 0
    lines, widths = top.splitlines(), _widths(_unpadded(top, top, separator), separator)
    cells = [line[:1000].split(separator) for line in lines if line.strip()]
    known = max(map(count_known, cells[: 1 if separator == " " else 20]))
    if separator == " " and known < 2 and not all(map(header.is_number, cells[-1][1:] or [""])):
        return False, 0, 0
    regular = widths.count(mode(widths)) / len(widths) * (mode(widths) > 1)
    return known > 1 and regular > 0 and separator != " ", round(regular, 1), known


def _unpadded(text: str, top: str, separator: str) -> str:
    """Without the spaces after separators, if they are the file's layout and no cell's own."""
    bare = re.sub(r'"[^"]*"', "x", top)
    if separator != " " and bare.count(f"{separator} ") <= 0.75 * bare.count(separator):
        return text
    pattern = rf"(?m)({_QUOTED})|^ +| +(\r|$)|(\x{ord(separator):02x}) +"
    return _replaced(text, pattern, r"\1\2\3")


def _replaced(text: str, pattern: str, replacement: str) -> str:
    """Arrow's regular expressions are much faster than Python's."""
    return str(pc.replace_substring_regex(pa.scalar(text, pa.large_string()), pattern, replacement))


def _has_quoting(text: str, separator: str, source: str) -> bool:
    """A parser would let a stray quote make one cell of the lines that follow it."""
    if '"' not in text:
        return True
    end = rf"\x{ord(separator):02x}\r\n"
    cell = rf'{_QUOTED} *|(?:[^"{end}][^{end}]*)?'
    if separator != "\t":  # Many programs write tabs without any quoting, so there a doubt counts.
        cell += rf'|"(?:[^"\r\n]|"")*"[^"{end}][^{end}]*'
    if not (rest := _replaced(text + "\n", rf"^(?:(?:{cell})[{end}])*", "")) or separator == "\t":
        return not rest
    line = len(re.findall(r"\r\n?|\n", text[: len(text) + 1 - len(rest)])) + 1
    advice = 'A quote inside a quoted cell is written twice ("").'
    raise InputError(f"{source}, line {line}: a quote opens and is not closed. {advice}")


def _cells(
    data: bytes, separator: str, quoting: bool, usual: int, source: str
) -> tuple[list[pd.Series], np.ndarray]:
    """The columns, and each row's own width. Arrow takes rows of one width at a time."""
    limits.check_table_size(0, usual, source)
    try:
        table, others = _parse(data, separator, quoting, usual)
    except pa.ArrowInvalid as error:
        raise InputError(f"{source} cannot be read as a table: {error}") from None
    widths, texts = np.full(len(table) + len(others), usual, np.int32), defaultdict(list)
    for row in others:
        widths[row.number - 1] = row.actual_columns
        texts[row.actual_columns].append(row.text)
    limits.check_table_size(len(widths), int(widths.max()), source)
    if others:
        parts = {
            w: _parse("\n".join(t).encode(), separator, quoting, w)[0] for w, t in texts.items()
        }
        parts[usual] = table
        table = pa.concat_tables([parts[w] for w in sorted(parts)], promote_options="default")
        table = table.take(np.argsort(np.argsort(widths, kind="stable")))
    return [pd.Series(pd.array(own.fill_null(""), TEXT)) for own in table.columns], widths


def _as_table(columns: list[pd.Series], widths: np.ndarray, source: str, options: Options) -> Table:
    """Cells beyond the header's end mean that a separator has split a value in two."""
    start = header.find_start(columns, options)
    width = int(widths[start])
    if len(columns) == width + 1 and header.has_row_names([own[start:] for own in columns]):
        for own, cell in zip(columns, ["", *(own[start] for own in columns)], strict=False):
            own[start] = cell
        width += 1
    table = header.build_table(source, columns, start, options)
    width = width if table.has_header else max(width, mode(widths[:100].tolist()))
    if columns[width:] and (spilled := ~header.blank_rows(columns[width:])[start:]).any():
        row = start + int(spilled.argmax())
        raise InputError(
            f"{source}, row {row + 1} has {widths[row]} cells, but the table has {width} columns. "
            f"Put quotes around a cell that contains the separator{options.or_flag('--separator')}."
        )
    return table
