"""A saved run as one table: a row for each item, with the user's own columns and our labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from idnt_jax.findings.findings import Findings
from idnt_jax.readers.tables.columns import as_text, is_text
from idnt_jax.report.tables import labels_table
from idnt_jax.run.export_fields import with_saved_fields
from idnt_jax.run.model_files import find_model, read_findings
from idnt_jax.run.question_folders import find_questions
from idnt_jax.storage.locations import Location

_OURS = ("label", "confidence", "accepted", "expected_value")
_WHOLE, _DECIMAL = r"0|-?[1-9]\d{0,14}", r"-?(0|[1-9]\d{0,8})(\.\d{1,17})?"


@dataclass(frozen=True, eq=False)
class Export:
    #: Both are indexed by item.
    fields: pd.DataFrame
    verdicts: pd.DataFrame
    #: The items that were not accepted, the one that gains most from another label first.
    doubtful: pd.Index
    #: False for a run that was saved without the items' fields.
    has_fields: bool

    @property
    def table(self) -> pd.DataFrame:
        return pd.concat(
            [_renamed(self.fields, {"item", *self.verdicts}), self.verdicts], axis=1
        ).reset_index()


def read_export(run: Location) -> Export:
    folders = find_questions(run) or {"": run}
    found = {question: read_findings(find_model(folder))[0] for question, folder in folders.items()}
    crowds = {q: with_saved_fields(find_model(folders[q]), f.crowd) for q, f in found.items()}
    verdicts = {question: _verdicts(findings) for question, findings in found.items()}
    items = pd.Index(np.concatenate([own.index for own in verdicts.values()]), name="item").unique()
    fields = pd.concat(
        [
            _fields(findings, crowds[q].fields, crowds[q].item_column)
            for q, findings in found.items()
        ]
    )
    fields = fields[~fields.index.duplicated()].reindex(items)
    gain = pd.concat(
        [pd.Series(f.review.gain, f.crowd.items[f.review.item]) for f in found.values()]
    )
    table = (
        verdicts[""]
        if "" in folders
        else _side_by_side(verdicts, {q: c.tag for q, c in crowds.items()}, items)
    )
    gain = (
        gain.groupby(level=0).sum().reindex(items[~table["accepted"].to_numpy(bool)], fill_value=0)
    )
    return Export(
        pd.DataFrame({name: _typed(cells) for name, cells in fields.items()}, items),
        table,
        gain.sort_values(ascending=False, kind="stable").index,
        all(crowd.fields is not None for crowd in crowds.values()),
    )


def _verdicts(findings: Findings) -> pd.DataFrame:
    table = labels_table(findings).set_index("item")
    table = table[[name for name in _OURS if name in table]]
    return table.astype({n: float for n in table if table[n].dtype == np.float32}).round(6)


def _fields(findings: Findings, saved: pd.DataFrame | None, id_column: str | None) -> pd.DataFrame:
    items = pd.Index(findings.crowd.items, name="item")
    fields = pd.DataFrame(index=items) if saved is None else saved.set_axis(items)
    if id_column in fields:  # Items that came with the features have no fields but their id.
        fields[id_column] = items
    if "item" in fields and as_text(fields["item"]).tolist() == as_text(items.to_series()).tolist():
        fields = fields.drop(columns="item")
    if findings.texts is not None:
        texts = as_text(list(findings.texts)).set_axis(items)
        if "text" in fields and as_text(fields["text"]).str.strip().tolist() == texts.tolist():
            return fields
        return _renamed(fields, {"text"}).assign(text=texts)
    return fields


def _renamed(fields: pd.DataFrame, ours: set[object]) -> pd.DataFrame:
    """A field whose name is taken by one of ours gets the suffix _original."""
    taken, names = {*ours, *fields}, {}
    for name in (name for name in fields if name in ours):
        names[name] = f"{name}_original"
        while names[name] in taken:
            names[name] += "_original"
        taken.add(names[name])
    return fields.rename(columns=names)


def _typed(cells: pd.Series) -> pd.Series:
    """A CSV file's numbers become numbers. '007' and '1.10' would change, so they stay text."""
    if not is_text(cells):
        return cells
    cells = as_text(cells)
    given = cells[cells != ""]
    if len(given) and given.str.fullmatch(_WHOLE).all():
        return cells.mask(cells == "").astype("Int64")
    if (
        len(given)
        and given.str.fullmatch(_DECIMAL).all()
        and not given.str.contains(r"\.\d+0$").any()
    ):
        return cells.mask(cells == "").astype("Float64")
    return cells


def _side_by_side(
    verdicts: dict[str, pd.DataFrame], tags: dict[str, str | None], items: pd.Index
) -> pd.DataFrame:
    """Three columns for each question, after those that sum them up."""
    wide = pd.concat(
        [own.convert_dtypes().reindex(items).add_prefix(f"{q}_") for q, own in verdicts.items()],
        axis=1,
    )

    def of(column: str) -> pd.DataFrame:
        return wide[[f"{question}_{column}" for question in verdicts]]

    summary = {
        "confidence": of("confidence").astype(float).min(axis=1),
        "accepted": of("accepted").all(axis=1),
    }
    if all(tag == question for question, tag in tags.items()):
        names, chosen = (
            np.array(list(tags), object),
            (of("label") == "true").to_numpy(bool, na_value=False),
        )
        summary = {"label": pd.Series([names[row].tolist() for row in chosen], items)} | summary
    return pd.concat([pd.DataFrame(summary).astype({"accepted": bool}), wide], axis=1)
