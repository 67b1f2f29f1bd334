"""The items' own fields in a run's model/ folder, so that an export needs no input file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from etils import epath
from pyarrow import parquet

from idnt_jax.crowd import Crowd, Origin
from idnt_jax.readers.tables import exact
from idnt_jax.storage.archive import read_archive, write_archive

_NAME = "fields"
_ABOUT = ("item_column", "question", "tag")


def write_fields(folder: Path, crowd: Crowd) -> None:
    """As Parquet, which keeps the columns' types, inside an archive, which has the checksums.

    A column of Python's objects has no one type, so each of its cells is saved as JSON.
    """
    if crowd.fields is None:
        return
    columns = {
        str(name): exact.simplest(cells, keep_null=True) for name, cells in crowd.fields.items()
    }
    packed = [name for name, cells in columns.items() if cells.dtype == object]
    arrays = {n: _packed(c) if c.dtype == object else pa.array(c) for n, c in columns.items()}
    parquet.write_table(pa.table(arrays), file := pa.BufferOutputStream())
    content = {
        "parquet": np.frombuffer(file.getvalue(), np.uint8),
        "packed": packed,
        "origins": dict(crowd.field_origins or {}),
    }
    write_archive(folder, _NAME, {n: getattr(crowd, n) for n in _ABOUT} | content, owner="model")


def with_saved_fields(folder: epath.Path, crowd: Crowd) -> Crowd:
    """The crowd as it is, if the run was saved without fields. Version 2 has only the Parquet."""
    if not (folder / f"{_NAME}.json").exists():
        return crowd
    saved = read_archive(folder, _NAME, owner="model")
    table = parquet.read_table(pa.BufferReader(saved["parquet"].tobytes()))
    columns = {
        name: _unpacked(cells)
        if name in saved.get("packed", ())
        else exact.simplest(pd.Series(pd.arrays.ArrowExtensionArray(cells)))
        for name, cells in zip(table.column_names, table.columns, strict=True)
    }
    origins = {n: Origin(tuple(keys), kind) for n, (keys, kind) in saved.get("origins", {}).items()}
    return replace(
        crowd,
        fields=pd.DataFrame(columns, pd.RangeIndex(crowd.n_items)),
        field_origins=origins,
        **{name: saved[name] for name in _ABOUT},
    )


def _packed(cells: pd.Series) -> pa.Array:
    texts = [None if exact.is_absent(cell) else exact.to_json(cell) for cell in cells]
    # Half of an emoji becomes its escape in JSON.
    return pa.array([t and t.encode(errors="backslashreplace") for t in texts], pa.large_string())


def _unpacked(texts: pa.ChunkedArray) -> pd.Series:
    cells = [np.nan if text is None else exact.from_json(text) for text in texts.to_pylist()]
    return pd.Series(cells, dtype=object)
