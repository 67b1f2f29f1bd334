"""Which files are a run's own to replace. Any other, and any that a person changed, is kept."""

from __future__ import annotations

import csv
import io
import json
import os
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path

import pandas as pd
from etils import epath

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_questions
from idnt_jax.readers.tables.spreadsheet import write_csv
from idnt_jax.run.question_folders import find_questions
from idnt_jax.storage.folders import SUMMARY, as_json
from idnt_jax.storage.locations import Location, local_copy, locate, transfer

REPORT, READING = "report.html", "reading.json"
#: The checksums of the tables as they were written, and of the inputs of every round.
MANIFEST = "idnt-files.json"
#: Programs read these by name, so a changed one is set aside and the name stays the run's.
RESULTS = ("labels", "probabilities", "annotators", "annotators_by_group")
#: People fill these in, so a changed one stays where it is and the new one goes beside it.
FORMS = ("review", "audit", "classes", "groups", "win_rates", "teams", "orders", "forecast")
_TABLE = re.compile(rf"({'|'.join(RESULTS + FORMS)})(-\d+)?\.csv")
_SET_ASIDE = re.compile(rf"(?:{'|'.join(RESULTS)})-(yours)(-\d+)?\.csv")
_ARCHIVE = re.compile(r"(model|anchors|findings|fields|settled)\.(json|npz)")
#: Formats 1 and 2 have no manifest. Their tables were written with some of these columns.
_COLUMNS_BEFORE_3 = {
    "labels": "item question label confidence accepted log_ratio majority_label changed "
    "n_annotations expected_value",
    "annotators": "annotator n_annotations accuracy accuracy_low accuracy_high "
    "commonest_confusion no_better_than_chance copies",
    "review": "item annotator expected_gain label runner_up confidence accepted n_annotations",
    "audit": "item label text",
    "classes": "class count expected_precision expected_recall",
    "orders": "item annotator accuracy_gain",
    "forecast": "budget expected_accuracy expected_gain",
}


def write_tables(
    folder: Path, tables: Mapping[str, pd.DataFrame], earlier: epath.Path, inputs: Iterable[str]
) -> set[str]:
    """Write the tables and the manifest around what people have changed in the `earlier` folder.

    Returns the names of the files there that go with the run that they are from.
    """
    manifest, written = _manifest(earlier), {}
    for kind, table in tables.items():  # First, since a form may be saved in the meantime.
        write_csv(table, folder / f".{kind}")
    present = {entry.name for entry in earlier.iterdir()} if earlier.exists() else set()
    ours = {name for name in present if _is_untouched(earlier / name, manifest)}
    for kind in tables:
        name = f"{kind}.csv"
        if name in present - ours and kind in RESULTS:
            aside = next(other for other in _names(f"{kind}-yours") if other not in present)
            transfer(earlier / name, epath.Path(folder, aside))
            warnings.warn(
                f"{earlier / name} held your work, which is now in {aside}.", stacklevel=2
            )
        elif name in present - ours:
            name = next(other for other in _names(kind) if other not in present - ours)
            message = f"{earlier / kind}.csv holds your work, and is kept. The new one is {name}."
            warnings.warn(message, stacklevel=2)
        written[name] = zlib.crc32((folder / f".{kind}").rename(folder / name).read_bytes())
    seen = {sign for path in inputs for sign in _signs(path)} | {*manifest.get("inputs", ())}
    (folder / MANIFEST).write_text(as_json({"tables": written, "inputs": sorted(seen)}))
    return ours | {REPORT, SUMMARY, READING, "model/fields.json", "model/fields.npz"}


def check_replaceable(
    file: Location, overwrite: bool, inputs: Iterable[Location | None], run: Location | None = None
) -> None:
    """Even `overwrite` spares what this command reads, what `run` read, and any run's own files."""
    path = locate(file)
    if not path.exists():
        return
    if path.is_dir():
        raise InputError(f"--out takes the name of a file, and {file} is a folder.")
    if any(own is not None and locate(own) == path for own in inputs):
        raise InputError(f"{file} is an input, and would be replaced. Choose another --out.")
    if _is_named_like_ours(path, (*RESULTS, *FORMS, "yours")):
        raise InputError(f"{file} is one of a run's own files. Choose another --out.")
    if run is not None and _was_read(path, run):
        raise InputError(f"{file} is an input of the run, and is kept. Choose another --out.")
    if not overwrite:
        raise InputError(f"{file} exists. Choose another name, or replace it with --overwrite.")


def check_inputs_survive(inputs: Iterable[Location | None], run: Location) -> None:
    """Refuse to read what saving into `run` would replace."""
    for path in inputs:
        own = None if path is None else locate(path)
        if own and locate(run) in own.parents and _is_named_like_ours(own, (*RESULTS, "review")):
            raise InputError(
                f"{path} is an input, and the results would replace it. Choose another --out."
            )


def _was_read(path: epath.Path, run: Location) -> bool:
    folders = [locate(run), *(find_questions(run, resting=True) or {}).values()]
    if (folders[0] / MANIFEST).exists():
        return any(_signs(path) & {*_manifest(folder).get("inputs", ())} for folder in folders)
    # Formats 1 and 2 do not know their inputs, but their annotations are known by the annotators.
    from idnt_jax.run.model_files import find_model, read_findings

    annotators = read_findings(find_model(folders[-1]))[0].crowd.annotators.astype(str)
    try:
        with local_copy(os.fspath(path)) as copy:
            crowds = read_questions(copy).values()
    except InputError:
        return False
    return any({*map(str, crowd.annotators)} & {*annotators} for crowd in crowds)


def _is_named_like_ours(path: epath.Path, kinds: Iterable[str]) -> bool:
    if _ARCHIVE.fullmatch(path.name):
        return (path.parent / "model.json").exists()
    table = _TABLE.fullmatch(path.name) or _SET_ASIDE.fullmatch(path.name)
    named = path.name in (SUMMARY, REPORT, MANIFEST) or (table is not None and table[1] in kinds)
    return named and any((path.parent / sign).exists() for sign in (SUMMARY, MANIFEST))


def _names(stem: str) -> Iterator[str]:
    return (f"{stem}-{number}.csv" if number > 1 else f"{stem}.csv" for number in count(1))


def _manifest(run: epath.Path) -> dict:
    try:
        return dict(json.loads((run / MANIFEST).read_text())) if (run / MANIFEST).exists() else {}
    except (ValueError, TypeError):  # Then no table passes for untouched, and all are kept.
        return {"tables": {}}


def _signs(file: Location) -> set[str]:
    """A file is known by its path if it has changed, and by its start if it has moved."""
    path = locate(file)
    signs = [os.fsencode(path)]
    if path.is_file():
        with path.open("rb") as reader:
            signs.append(reader.read(1 << 20))
    return {f"{zlib.crc32(sign):08x}" for sign in signs}


def _is_untouched(path: epath.Path, manifest: dict) -> bool:
    if not (match := _TABLE.fullmatch(path.name)) or not path.is_file():
        return False
    if "tables" in manifest:
        return bool(manifest["tables"].get(path.name) == zlib.crc32(path.read_bytes()))
    try:
        columns, *rows = csv.reader(io.StringIO(path.read_bytes().decode(), newline=""))
        if match[1] == "probabilities":
            ours = ["item", *map(str, json.loads((path.parent / SUMMARY).read_text())["classes"])]
        else:
            ours = _COLUMNS_BEFORE_3[match[1]].split()
        filled = match[1] == "audit" and any(row[columns.index("label")] for row in rows)
    except (OSError, ValueError, LookupError, csv.Error):
        return False
    is_numbered_result = match[2] and match[1] in (*RESULTS, "review")
    regular = all(len(row) == len(columns) for row in rows)
    return regular and set(columns) <= set(ours) and not (filled or is_numbered_result)
