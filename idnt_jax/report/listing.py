"""The items that the page holds, as data for its script."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from idnt_jax.crowd import MISSING, WITHDRAWN
from idnt_jax.findings.findings import Findings
from idnt_jax.readers.tables.spreadsheet import escape
from idnt_jax.report.blind import cells_of, split_fields
from idnt_jax.report.charts import shortened

MAX_ITEMS = 10_000
#: Once the JSON is this long, images aside, only the first items and the settled ones are added.
MAX_CHARACTERS = 4_000_000
MAX_QUEUE = 1_000
#: The audit and this many of the most doubtful items come first, and are shown best.
FIRST_IN_QUEUE = 200
#: Characters of a text: for the first items, the others, and those past MAX_CHARACTERS.
TEXT_LENGTHS = (10_000, 1_000, 200)
#: Pixels of an image's longer side: for the first items, and the others.
IMAGE_SIZES = (384, 128)
#: So many of the first images are sharp enough to fill a window.
N_LARGE_IMAGES, LARGE_IMAGE_SIZE = 100, 768
MAX_IMAGES = 750
MAX_FIELDS = 12
CANDIDATES = 4
#: So many of the annotators whose accuracy depends on the item are shown with examples.
MAX_SPECIALISTS = 40


def listing(findings: Findings) -> dict[str, Any]:
    """`audit` and `queue` hold places in `items`. Classes and annotators are codes."""
    crowd, audit = findings.crowd, findings.audit
    doubtful = findings.review.item[~findings.accepted[findings.review.item]]
    shown, hidden = split_fields(findings)
    order, items, size = _most_useful_first(findings, doubtful), [], 0
    fields = cells_of(dict([*(shown | hidden).items()][:MAX_FIELDS]), order)
    texts = None if findings.texts is None else [findings.texts[item] for item in order]
    if texts is None and len(shown) == 1:
        texts = fields.pop(*shown)
    n_first = len(np.union1d(audit, doubtful[:FIRST_IN_QUEUE]))
    settled = (findings.settled_gold != MISSING) | (findings.settled_decisions != MISSING)
    for place, (item, cell) in enumerate(zip(order, _cells(crowd.items[order]), strict=True)):
        later = place >= n_first
        full = later and size > MAX_CHARACTERS
        if full and not settled[item]:
            continue
        name, text = str(crowd.items[item]), "" if texts is None else texts[place]
        own = {field: column[place] for field, column in fields.items()}
        row = {"cell": cell} | _content(name, text, own, TEXT_LENGTHS[later + full])
        row |= _evidence(findings, item)
        size += len(json.dumps(row, separators=(",", ":")))
        if findings.images is not None and place < max(MAX_IMAGES, n_first):
            from idnt_jax.report.thumbnails import thumbnail

            pixels = LARGE_IMAGE_SIZE if place < N_LARGE_IMAGES else IMAGE_SIZES[later]
            row["image"] = thumbnail(findings.images[item], pixels)
        items.append(row)

    held = np.array([row["row"] for row in items], int)
    place_of = np.full(crowd.n_items, MISSING)
    place_of[held] = np.arange(len(held))
    queue = place_of[doubtful[:MAX_QUEUE]]
    scores = findings.annotator_scores
    voters = np.unique(crowd.annotator[crowd.annotations_of(held)[1]])
    return {
        "identity": _identity(findings),
        "classes": [str(name) for name in crowd.classes],
        "classCells": _cells(crowd.classes),
        "withdrawn": WITHDRAWN,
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
        "hiddenFields": [name for name in fields if name in hidden],
        "hasImages": findings.images is not None,
        "audit": place_of[audit].tolist(),
        "queue": queue[queue != MISSING].tolist(),
        "gold": _verdicts(findings, findings.settled_gold),
        "decisions": _verdicts(findings, findings.settled_decisions),
    }


def _most_useful_first(findings: Findings, doubtful: np.ndarray) -> np.ndarray:
    changed = np.flatnonzero(findings.changed)
    surest_changes = changed[np.argsort(-findings.margin[changed], kind="stable")]
    groups = (
        findings.audit,
        doubtful[:FIRST_IN_QUEUE],
        *(
            np.append(own.best_items, own.worst_items)
            for own in findings.specialists[:MAX_SPECIALISTS]
        ),
        surest_changes[:FIRST_IN_QUEUE],
        doubtful[:MAX_QUEUE],
        np.flatnonzero(findings.settled_decisions != MISSING),
        np.flatnonzero(findings.settled_gold != MISSING),
        surest_changes[:MAX_QUEUE],
        np.random.default_rng(0).permutation(findings.crowd.n_items)[:MAX_ITEMS],
    )
    return pd.unique(np.concatenate(groups))[: max(MAX_ITEMS, len(findings.audit))]


def _content(name: str, text: str, fields: dict[str, str], length: int) -> dict[str, Any]:
    """What the item is. The fields leave out what the id and the text have said."""
    row: dict[str, Any] = {"id": shortened(name, length)}
    if text:
        row["text"] = shortened(text, length)
    said = (name, text.strip(), "")
    if others := {field: value for field, value in fields.items() if value.strip() not in said}:
        row["fields"] = [[field, shortened(value, length)] for field, value in others.items()]
    if max(map(len, (name, text, *others.values()))) > length:
        row["partial"] = True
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
    } | ({} if (means := findings.expected_value) is None else {"mean": round(means[item], 2)})


def _verdicts(findings: Findings, codes: np.ndarray) -> list[tuple[str, int]]:
    """All of them, listed or not, so that the page can tell which answers have reached the run."""
    known = codes != MISSING
    return list(zip(_cells(findings.crowd.items[known]), codes[known].tolist(), strict=True))


def _cells(names: Sequence[Any] | np.ndarray) -> list[str]:
    """As a CSV file holds them, guarded against being run as formulas."""
    texts = [str(name).encode(errors="replace").decode() for name in names]
    return escape(pa.array(texts, pa.string())).to_pylist()  # type: ignore[no-any-return]


def _identity(findings: Findings) -> str:
    """The same for reruns on the same items, whatever their order, annotations and flags."""
    names = sorted(map(str, findings.crowd.items)), sorted(map(str, findings.crowd.classes))
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:16]
