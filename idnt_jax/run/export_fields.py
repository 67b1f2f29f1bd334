"""The items' own fields in a run's model/ folder, so that an export needs no input file."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from etils import epath

from idnt_jax.crowd import Crowd
from idnt_jax.storage.archive import read_archive, write_archive

_NAME = "fields"
_ABOUT = ("item_column", "question", "tag")


def write_fields(folder: Path, crowd: Crowd) -> None:
    """As Parquet, which keeps the columns' types, inside an archive, which has the checksums."""
    if crowd.fields is not None:
        parquet = np.frombuffer(crowd.fields.to_parquet(index=False), np.uint8)
        about = {name: getattr(crowd, name) for name in _ABOUT}
        write_archive(folder, _NAME, about | {"parquet": parquet}, owner="model")


def with_saved_fields(folder: epath.Path, crowd: Crowd) -> Crowd:
    """The crowd as it is, if the run was saved without fields."""
    if not (folder / f"{_NAME}.json").exists():
        return crowd
    saved = read_archive(folder, _NAME, owner="model")
    fields = pd.read_parquet(io.BytesIO(saved["parquet"].tobytes())).reindex(range(crowd.n_items))
    return replace(crowd, fields=fields, **{name: saved[name] for name in _ABOUT})
