"""Open a file by what it contains, whatever it is called, or take a table from memory."""

from __future__ import annotations

import io
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables import workbook
from idnt_jax.readers.tables.decoding import decode
from idnt_jax.readers.tables.delimited import read_delimited
from idnt_jax.readers.tables.nesting import spread
from idnt_jax.readers.tables.records import looks_like_json, read_records
from idnt_jax.readers.tables.table import Table, from_frame
from idnt_jax.readers.tables.unpacking import read_bytes

Content = Table | np.ndarray
_NPY_MAGIC = b"\x93NUMPY"


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_path(source: str | os.PathLike[str]) -> Path:
    if re.match(r"[a-z][a-z0-9]+://", os.fspath(source)):
        raise InputError(f"{source} is an address. Download the file, and give its path.")
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path's own raises on "~$book.xlsx")


def load(data: bytes, source: str, options: Options) -> list[Content]:
    """What a file holds: one table or array, or a workbook's like sheets."""
    if data.startswith(workbook.MAGIC):
        return list(workbook.read_workbook(data, source, options))
    return [_parse(data, source, options)]


def _parse(data: bytes, source: str, options: Options) -> Content:
    if data.startswith(_NPY_MAGIC):
        return _read_npy(io.BytesIO(data), source)
    if data.startswith(b"PAR1") and b"\0" in data[:4096]:
        return _read_parquet(data, source)
    if re.match(rb"\x80[\x02-\x05]", data):
        raise InputError(f"{source} is a pickle, which can run code. Save it as CSV or Parquet.")
    text, encoding, notes = decode(data, source, options)
    if fence := re.match(r"```\w*", text):  # A table copied from a Markdown page.
        text = text[fence.end() :].rstrip().removesuffix("```")
    if re.match(r"\s*<(\?xml|!doctype|html)|%PDF", text, re.IGNORECASE):
        raise InputError(f"{source} is a page or a document, not a table. Export it as CSV.")
    table = (read_records if looks_like_json(text) else read_delimited)(text, source, options)
    dialect = table.dialect._replace(encoding=encoding)
    return replace(table, notes=notes + table.notes, dialect=dialect)


def open_source(source: Any, options: Options) -> Content | None:
    """A file's or a data frame's table, a .npy file's array, or None for any other object."""
    if not is_path(source):
        name = f"the {options.content} table"
        content: Any = source if isinstance(source, Table) else table_in_memory(source, name)
    elif _is_npy(path := as_path(source)):
        return _read_npy(path, str(path))
    else:
        (content,) = load(read_bytes(path), str(path), options)
    if isinstance(content, Table) and content is not source:
        require_rows(content := spread(content))
        return replace(content, columns=[column.infer_objects() for column in content.columns])
    return content  # type: ignore[no-any-return]


def table_in_memory(source: Any, name: str) -> Table | None:
    if not isinstance(source, pd.DataFrame):
        if not (hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")):
            return None
        source = pa.table(source).to_pandas(types_mapper=pd.ArrowDtype)  # Arrow, Polars.
    return replace(from_frame(source, name, first_row=0), in_memory=True)


def require_rows(table: Table) -> None:
    if not len(table) or not table.names:
        raise InputError(f"{table.source} is empty: it has no rows of data.")


def _is_npy(path: Path) -> bool:
    try:
        if not path.is_file():  # A pipe can be read only once.
            return False
        with path.open("rb") as file:
            return file.read(len(_NPY_MAGIC)) == _NPY_MAGIC
    except OSError:
        return False


def _read_npy(file: Path | io.BytesIO, source: str) -> np.ndarray:
    try:
        return np.load(file, mmap_mode="r" if isinstance(file, Path) else None, allow_pickle=False)
    except (ValueError, OSError, EOFError, MemoryError) as error:
        if "object" in str(error).lower():
            raise InputError(
                f"{source} holds pickled Python objects, which can run code. "
                "Save an array of numbers."
            ) from None
        raise InputError(f"{source} is a damaged or incomplete .npy file: {error}.") from None


def _read_parquet(data: bytes, source: str) -> Table:
    from pyarrow.parquet import read_metadata

    try:
        size = read_metadata(io.BytesIO(data))
        limits.check_table_size(size.num_rows, size.num_columns, source)
        frame = pd.read_parquet(io.BytesIO(data), dtype_backend="pyarrow")
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged or incomplete Parquet file: {error}") from None
    return from_frame(frame, source, first_row=1)
