"""The items that the page holds, as data for its script."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from idnt_jax.crowd import MISSING
from idnt_jax.findings.findings import Findings
from idnt_jax.readers.fields import item_texts
from idnt_jax.readers.labels import match_classes
from idnt_jax.readers.tables.header import is_number
from idnt_jax.readers.tables.spreadsheet import escape
from idnt_jax.report.charts import shortened

MAX_ITEMS = 10_000
#: Beyond the first items, the listing ends when its JSON is this long, images aside.
MAX_CHARACTERS = 4_000_000
MAX_QUEUE = 1_000
#: The audit and this many of the most doubtful items come first, and are shown best.
FIRST_IN_QUEUE = 200
#: Characters of a text, and pixels of an image's longer side: for the first items, and the others.
TEXT_LENGTHS, IMAGE_SIZES = (10_000, 1_000), (384, 128)
MAX_IMAGES = 750
MAX_FIELDS = 12
CANDIDATES = 4


def listing(findings: Findings) -> dict[str, Any]:
    """`audit` and `queue` hold places in `items`. Classes and annotators are codes."""
    crowd, audit = findings.crowd, findings.audit
    doubtful = findings.review.item[~findings.accepted[findings.review.item]]
    fields, answers = _fields(findings)
    texts = item_texts(crowd) if findings.texts is None else findings.texts
    n_first = len(np.union1d(audit, doubtful[:FIRST_IN_QUEUE]))
    order, items, size = _most_useful_first(findings, doubtful), [], 0
    for place, (item, cell) in enumerate(zip(order, _cells(crowd.items[order]), strict=True)):
        later = place >= n_first
        if later and size > MAX_CHARACTERS:
            break
        name, text = str(crowd.items[item]), "" if texts is None else texts[item]
        own = {field: column[item] for field, column in fields.items()}
        row = {"cell": cell} | _content(name, text, own, TEXT_LENGTHS[later])
        row |= _evidence(findings, item)
        size += len(json.dumps(row, separators=(",", ":")))
        if findings.images is not None and place < max(MAX_IMAGES, n_first):
            from idnt_jax.report.thumbnails import thumbnail

            row["image"] = thumbnail(findings.images[item], IMAGE_SIZES[later])
        items.append(row)

    held = order[: len(items)]
    place_of = np.full(crowd.n_items, MISSING)
    place_of[held] = np.arange(len(held))
    queue = place_of[doubtful[:MAX_QUEUE]]
    scores = findings.annotator_scores
    voters = np.unique(crowd.annotator[crowd.annotations_of(held)[1]])
    return {
        "identity": _identity(findings),
        "classes": [str(name) for name in crowd.classes],
        "classCells": _cells(crowd.classes),
        "annotators": {
            int(r): {
                "name": shortened(crowd.annotators[r], 80),
                "accuracy": round(float(scores.accuracy[r]), 3),
                "flagged": bool(scores.no_better_than_chance[r]),
                "copies": int(r) in findings.copies_of,
            }
            for r in voters
        },
        "items": items,
        "answerFields": answers,
        "hasImages": findings.images is not None,
        "audit": place_of[audit].tolist(),
        "queue": queue[queue != MISSING].tolist(),
        "gold": _verdicts(findings, findings.is_sampled),
        "decisions": _verdicts(findings, findings.is_decided),
    }


def _most_useful_first(findings: Findings, doubtful: np.ndarray) -> np.ndarray:
    changed = np.flatnonzero(findings.changed)
    surest_changes = changed[np.argsort(-findings.margin[changed], kind="stable")]
    groups = (
        findings.audit,
        doubtful[:FIRST_IN_QUEUE],
        surest_changes[:FIRST_IN_QUEUE],
        doubtful[:MAX_QUEUE],
        np.flatnonzero(findings.is_gold)[:MAX_QUEUE],
        surest_changes[:MAX_QUEUE],
        np.random.default_rng(0).permutation(findings.crowd.n_items)[:MAX_ITEMS],
    )
    return pd.unique(np.concatenate(groups))[: max(MAX_ITEMS, len(findings.audit))]


def _content(name: str, text: str, fields: dict[str, Any], length: int) -> dict[str, Any]:
    """What the item is. The fields leave out what the id and the text have said."""
    row: dict[str, Any] = {"id": shortened(name, length)}
    if text:
        row["text"] = shortened(text, length)
    if others := [
        [field, shortened(value, length)]
        for field, value in fields.items()
        if pd.isna(value) is not True
        and str(value) not in (name, text, "")
        and f"{field}: {value}" not in text
    ]:
        row["fields"] = others
    return row


def _evidence(findings: Findings, item: int) -> dict[str, Any]:
    crowd = findings.crowd
    own = slice(*crowd.offsets[item : item + 2])
    chances = np.exp(findings.top_log_posterior[item, :CANDIDATES].astype(float)).round(3)
    status = "accepted" if findings.accepted[item] else "open"
    if findings.is_gold[item]:
        status = "decided" if findings.is_decided[item] else "gold"
    return {
        "row": int(item),
        "voters": crowd.annotator[own].tolist(),
        "votes": crowd.label[own].tolist(),
        "likeliest": findings.top_classes[item, :CANDIDATES].tolist(),
        "chances": chances.tolist(),
        "changed": bool(findings.changed[item]),
        "status": status,
    }


def _fields(findings: Findings) -> tuple[dict[str, Any], list[str]]:
    """The items' own columns, and the names of those that an audit must hide."""
    crowd = findings.crowd
    if crowd.fields is None:
        return {}, []
    columns = {str(name): column for name, column in crowd.fields.iloc[:, :MAX_FIELDS].items()}
    hidden = [name for name, column in columns.items() if _may_tell(column, crowd.classes)]
    return {name: column.array for name, column in columns.items()}, hidden


def _may_tell(column: pd.Series, classes: np.ndarray) -> bool:
    """Whether it could be someone's label or score: numbers, recurring values or class names."""
    sample = [text for text in map(str, column.dropna()[:200]) if text]
    repeats = len(sample) - len(set(sample))
    names = int(np.sum(match_classes(sample, classes) != MISSING))
    return 2 * max(sum(map(is_number, sample)), repeats, names) >= len(sample)


def _verdicts(findings: Findings, known: np.ndarray) -> list[tuple[str, int]]:
    """All of them, listed or not, since the files that the page saves replace the earlier ones."""
    return list(
        zip(_cells(findings.crowd.items[known]), findings.gold[known].tolist(), strict=True)
    )


def _cells(names: Sequence[Any] | np.ndarray) -> list[str]:
    """As a CSV file holds them, guarded against being run as formulas."""
    texts = [str(name).encode(errors="replace").decode() for name in names]
    return escape(pa.array(texts, pa.string())).to_pylist()  # type: ignore[no-any-return]


def _identity(findings: Findings) -> str:
    """The same for reruns on the same items, whatever their order, annotations and flags."""
    names = sorted(map(str, findings.crowd.items)), sorted(map(str, findings.crowd.classes))
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:16]
