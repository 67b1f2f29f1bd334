"""Read the items' texts."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers import strays
from idnt_jax.readers.items import item_ids
from idnt_jax.readers.names import ITEM, TEXT, best_matches, count_known
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import is_text, trimmed, value_text
from idnt_jax.readers.tables.decoding import decode
from idnt_jax.readers.tables.loading import as_path, is_path, open_source
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.tables.unpacking import read_bytes
from idnt_jax.wording import counted, examples

_OPTIONS = Options("texts")


@dataclass(frozen=True, eq=False)
class Texts:
    #: One id for each text, or None when texts are matched with items by position.
    ids: np.ndarray | None
    #: A text may be empty.
    values: list[str]
    notes: tuple[str, ...] = ()


def read_texts(source: Any, *, item: str | None = None, crowd: Crowd | None = None) -> Texts:
    """Read the items' texts, with a note for each omission and guess.

    `source` is a table with a column of texts, a .txt file with one text a line, a folder of .txt
    files named by item, a Series or a dict by item, or a list.
    """
    if is_path(source) and (path := as_path(source)).is_dir():
        return _read_folder(path)
    if is_path(source) and ".txt" in path.name.lower():
        content, notes = _read_text(path)
        lines = content.rstrip("\n").split("\n")
        if not _is_table(lines):
            return Texts(None, _checked([line.strip() for line in lines], str(path)), notes)
    if isinstance(source, Mapping):
        source = pd.DataFrame({"item": list(source), "text": list(source.values())})
    elif isinstance(source, pd.Series):
        source = source.to_frame("text")
    opened = open_source(source, _OPTIONS)
    if isinstance(opened, Table):
        return _from_table(opened, item, crowd)
    texts = np.array(source if opened is None else opened, object)
    if texts.ndim != 1 or not all(isinstance(t, str) or not value_text(t) for t in texts):
        raise InputError(
            "The texts should be a file, a table, a dict by item or a list of strings."
        )
    return Texts(None, _checked([value_text(text).strip() for text in texts], "the list of texts"))


def _read_text(path: Path) -> tuple[str, tuple[str, ...]]:
    text, _, notes = decode(read_bytes(path), str(path), _OPTIONS)
    return text.replace("\r\n", "\n").replace("\r", "\n"), notes


def _is_table(lines: list[str]) -> bool:
    """Excel calls its tab-separated files .txt too."""
    headings = re.split("[,;|]", lines[0])
    return (
        all("\t" in line for line in lines[:2])
        or count_known(headings) == len(headings) > 1
        or bool(best_matches(headings, ITEM[:2]) and best_matches(headings, TEXT))
    )


def _read_folder(folder: Path) -> Texts:
    entries = sorted(folder.glob("[!.]*"))
    paths = [path for path in entries if path.suffix.lower() == ".txt"]
    contents = [_read_text(path) for path in paths]
    guesses = [note for _, notes in contents for note in notes]
    notes = guesses[:1]
    if len(guesses) > 1:
        notes.append(f"{folder}: guessed the encoding of {counted(len(guesses), 'file')} in all.")
    if others := [path.name for path in entries if path.suffix.lower() != ".txt"]:
        notes.append(f"{folder}: left out what is not a .txt file ({examples(others)}).")
    texts = _checked([text.strip() for text, _ in contents], str(folder))
    return Texts(np.array([path.stem for path in paths], object), texts, tuple(notes))


def _from_table(table: Table, item: str | None, crowd: Crowd | None) -> Texts:
    text_place = _find_text_column(table)
    texts = np.array(_checked(trimmed(table.columns[text_place]).tolist(), table.source), object)
    place = item_ids.find_id_column(table, item, [text_place], crowd)
    spare = [p for p, name in enumerate(table.names) if name and p != text_place]
    if place is None and len(spare) == 1 and not count_known([table.names[spare[0]]]):
        place = spare[0]
    if place is None:
        return Texts(None, texts.tolist(), table.notes)
    ids = item_ids.read_ids(table, place)
    cells, codes = table.columns[text_place], pd.factorize(ids)[0]
    if strays.is_steady(cells, codes):
        usual = texts[strays.usual_rows(cells, codes)]
        if len(odd := np.flatnonzero(usual != texts)):
            table = table.noting(
                f"took the item's commonest text for {counted(len(odd), 'differing row')} "
                f"(first: row {table.rows[odd[0]]})."
            )
        texts = usual
    rows, table = item_ids.distinct_rows(table, place, lambda a, b: texts[a] == texts[b], "texts")
    return Texts(ids[rows], texts[rows].tolist(), table.notes)


def _find_text_column(table: Table) -> int:
    found = best_matches(table.names, TEXT)
    if not found:
        ids = best_matches(table.names, ITEM[:2])
        found = [p for p, name in enumerate(table.names) if name and p not in ids]
        found = [place for place in found if is_text(table.columns[place])]
    if len(found) > 1:  # Prose has spaces in it, as ids and labels mostly do not.
        samples = {place: table.text(place)[:100].tolist() for place in found}
        found = [p for p, s in samples.items() if np.mean([" " in t.strip() for t in s]) > 0.5]
    if len(found) != 1:
        raise InputError(
            f"{table.source}: cannot tell which column holds the texts among {table.listing}. "
            "Call it 'text'."
        )
    return found[0]


def _checked(texts: list[str], source: str) -> list[str]:
    if not any(texts):
        raise InputError(f"{source} holds no texts.")
    return [unicodedata.normalize("NFC", text) for text in texts]
