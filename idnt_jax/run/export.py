"""A saved run as one table: a row for each item, with the user's own columns and our labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from idnt_jax.crowd import Crowd, Origin
from idnt_jax.findings.findings import Findings
from idnt_jax.readers.names import free_name
from idnt_jax.readers.tables.columns import as_text, clean_ids, is_blank
from idnt_jax.readers.tables.exact import simplest
from idnt_jax.report.tables import labels_table
from idnt_jax.run.export_columns import with_numbers
from idnt_jax.run.model_files import find_model, read_findings
from idnt_jax.run.question_folders import find_questions
from idnt_jax.storage.locations import Location

_OURS = ("label", "confidence", "accepted", "expected_value")


@dataclass(frozen=True, eq=False)
class Export:
    #: Both are indexed by item, as are the texts.
    fields: pd.DataFrame
    verdicts: pd.DataFrame
    origins: dict[str, Origin]
    #: Those given beside the annotations, unless the field 'text' has them all.
    texts: pd.Series | None
    #: The items that were not accepted, the one that gains most from another label first.
    doubtful: pd.Index
    #: False for a run that was saved without the items' fields.
    has_fields: bool
    #: None if the run has several questions.
    findings: Findings | None

    def table(self, own: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
        """The ids, the user's `own` columns in some form, and ours."""
        own, items = dict(own), self.verdicts.index.to_series()
        if "item" in own and as_text(own["item"]).equals(as_text(items)):
            items = own.pop("item")
        ours = ({} if self.texts is None else {"text": self.texts}) | dict(self.verdicts)
        return {"item": items} | _renamed(own, {"item", *ours}) | ours


def read_export(run: Location) -> Export:
    folders = find_questions(run) or {"": run}
    found = {question: read_findings(find_model(folder))[0] for question, folder in folders.items()}
    crowds = {question: findings.crowd for question, findings in found.items()}
    verdicts = {question: _verdicts(findings) for question, findings in found.items()}
    items = pd.Index(np.concatenate([own.index for own in verdicts.values()]), name="item").unique()
    fields = pd.concat(map(_fields, crowds.values()))
    fields = fields[~fields.index.duplicated()].reindex(items)
    known = {name: o for c in crowds.values() for name, o in (c.field_origins or {}).items()}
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
    fields, texts = _with_texts(fields, [f for f in found.values() if f.texts is not None])
    return Export(
        fields,
        table,
        # Version 2 of a run kept no origins, and held lists as JSON in text.
        {name: known.get(name, Origin((name,), "packed")) for name in map(str, fields)},
        texts,
        gain.sort_values(ascending=False, kind="stable").index,
        all(crowd.fields is not None for crowd in crowds.values()),
        found.get(""),
    )


def _verdicts(findings: Findings) -> pd.DataFrame:
    table = labels_table(findings).set_index("item")
    table = table[[name for name in _OURS if name in table]]
    return table.astype({n: float for n in table if table[n].dtype == np.float32}).round(6)


def _fields(crowd: Crowd) -> pd.DataFrame:
    items, name = pd.Index(crowd.items, name="item"), crowd.item_column
    fields = pd.DataFrame(index=items) if crowd.fields is None else crowd.fields.set_axis(items)
    # Items that came with the features have no fields but their id.
    if name in fields and (lacking := fields[name].isna()).any():
        ids = as_text(items.to_series())
        if pd.api.types.is_integer_dtype(fields[name]):
            ids = with_numbers(ids)
        fields[name] = simplest(fields[name].astype(object).mask(lacking, ids.astype(object)))
    return fields


def _with_texts(
    fields: pd.DataFrame, found: list[Findings]
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Texts that only repeat the field 'text' fill its gaps. Others are a column of their own."""
    if not found:
        return fields, None
    texts = pd.concat([as_text(list(f.texts or ())).set_axis(f.crowd.items) for f in found])
    texts = texts[~texts.index.duplicated()].reindex(fields.index, fill_value="")
    if "text" in fields:
        own = fields["text"]
        gaps = is_blank(own) & (texts != "")
        if clean_ids(as_text(own))[~gaps].equals(clean_ids(texts)[~gaps]):
            return fields.assign(text=simplest(own.astype(object).mask(gaps, texts), True)), None
    return fields, texts


def _renamed(own: dict[str, pd.Series], ours: set[str]) -> dict[str, pd.Series]:
    """A field whose name is taken by one of ours gets the suffix _original."""
    taken = {*ours, *own}
    return {free_name(f"{n}_original", taken) if n in ours else n: c for n, c in own.items()}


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
