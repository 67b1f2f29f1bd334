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
from idnt_jax.readers.tables.records import Records, as_table, looks_like_json, read_records
from idnt_jax.readers.tables.table import Table, from_frame
from idnt_jax.readers.tables.unpacking import read_files
from idnt_jax.wording import examples

Content = Table | Records | np.ndarray
_NPY_MAGIC = b"\x93NUMPY"


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_path(source: str | os.PathLike[str]) -> Path:
    if re.match(r"[a-z][a-z0-9]+://", os.fspath(source)):
        raise InputError(f"{source} is an address. Download the file, and give its path.")
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path's own raises on "~$book.xlsx")


def load_all(path: Path, options: Options) -> tuple[dict[str, Content], list[str]]:
    """What a file holds, by name: one table, or a zip's files, or a workbook's like sheets."""
    if _is_npy(path):
        return {str(path): _read_npy(path, str(path))}, []
    files, notes = read_files(path)
    contents: dict[str, Content] = {}
    for source, data in files.items():
        if data.startswith(workbook.MAGIC):
            contents |= {t.source: t for t in workbook.read_workbook(data, source, options)}
        else:
            contents[source] = _parse(data, source, options)
    return contents, notes


def _load_one(path: Path, options: Options) -> Content:
    contents, _ = load_all(path, options)
    if len(contents) > 1:
        raise InputError(
            f"{path} is an archive of {len(contents)} files ({examples(contents)}). "
            "Unpack it, and give the file that you want read."
        )
    return next(iter(contents.values()))


def _parse(data: bytes, source: str, options: Options) -> Content:
    if data.startswith(_NPY_MAGIC):
        return _read_npy(io.BytesIO(data), source)
    if data.startswith(b"PAR1") and b"\0" in data[:4096]:
        return _read_parquet(data, source)
    if re.match(rb"\x80[\x02-\x05]", data):
        raise InputError(f"{source} is a pickle, which can run code. Save it as CSV or Parquet.")
    text, notes = decode(data, source, options)
    if fence := re.match(r"```\w*", text):  # A table copied from a Markdown page.
        text = text[fence.end() :].rstrip().removesuffix("```")
    if re.match(r"\s*<(\?xml|!doctype|html)|%PDF", text, re.IGNORECASE):
        raise InputError(f"{source} is a page or a document, not a table. Export it as CSV.")
    if looks_like_json(text):
        return replace(read_records(text, source, options), notes=notes)
    table = read_delimited(text, source, options)
    return replace(table, notes=notes + table.notes)


def open_source(source: Any, options: Options) -> Table | np.ndarray | None:
    """A file's or a data frame's table, a .npy file's array, or None for any other object."""
    if isinstance(source, Table):
        return source
    if is_path(source):
        loaded = _load_one(as_path(source), options)
        table = as_table(loaded) if isinstance(loaded, Records) else loaded
    else:
        table = table_in_memory(source, f"the {options.content} table")  # type: ignore[assignment]
    if isinstance(table, Table):
        require_rows(table)
    return table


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
