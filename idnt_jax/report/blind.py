"""What an auditor may see of an item: free text, and nothing that could be someone's answer.

The page and audit.csv both go by this rule. In doubt it hides, since the page can reveal a field.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.findings.findings import Findings
from idnt_jax.readers.labels import match_classes
from idnt_jax.readers.names import TEXT, words_of
from idnt_jax.readers.tables.columns import as_text, is_blank, parse_literal
from idnt_jax.readers.tables.header import is_number

#: Words in the heading of someone's answer, or of the reasons for it.
_ANSWERS = re.compile(
    r"preds?|predict\w*|(pre)?labels?|class|scores?|confidence|probs?|probabilit\w+|suggest\w+"
    r"|guess|gold|truth|majority|consensus|verdict|rationale|reasoning|explanation"
)
#: The last word in the heading of what was labelled, however short it is or often it recurs.
_CONTENT = frozenset().union(
    *TEXT, ("query", "question", "prompt", "title", "term", "word", "keyword", "entity", "aspect")
)
#: Chinese, Japanese and Thai put no spaces between words, so two characters count as one.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\W_]+")
_CODE = re.compile(r"[\W\d_]*|(?=\S*([\d_]|\.\w))[!-~]+|[A-Z\W\d_]{1,12}")
SAMPLE = 300
#: A field is hidden if this share of its filled cells could be answers.
TELLING_SHARE = 0.25
#: A class among no more words than this is an answer, such as "cat (0.93)", and not a topic.
WORDS_AROUND_A_CLASS = 6
#: Fields with no more values than this, or than there are classes, may be classes by other names.
FEW_VALUES = 10
#: A field goes closely with the labels if it saves this share of the errors of guessing them.
CLOSELY = 0.3


def split_fields(findings: Findings) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """The items' fields: those that an audit shows, and those that it hides."""
    crowd = findings.crowd
    shown: dict[str, pd.Series] = {}
    hidden: dict[str, pd.Series] = {}
    for name, column in () if crowd.fields is None else crowd.fields.items():
        filled = np.flatnonzero(~is_blank(column))
        sample = filled[:: len(filled) // SAMPLE + 1]
        texts = [text.strip() for text in as_text(column.iloc[sample])]
        # Ids are shown anyway, and are a field only where they are the texts themselves.
        if texts == [str(item) for item in crowd.items[sample]] and not any(
            " " in t for t in texts
        ):
            continue
        tells = _tells(str(name), column, texts, findings)
        (hidden if tells else shown)[str(name)] = column
    return shown, hidden


def cells_of(fields: dict[str, pd.Series], rows: np.ndarray) -> dict[str, list[str]]:
    return {name: as_text(column.iloc[rows]).tolist() for name, column in fields.items()}


def audit_texts(findings: Findings, rows: np.ndarray) -> list[str] | None:
    """All that an auditor may read of each item in `rows`. Several parts are given with names."""
    parts = cells_of(split_fields(findings)[0], rows)
    if findings.texts is not None:
        texts = [findings.texts[row] for row in rows]
        trimmed = [text.strip() for text in texts]
        parts = {n: own for n, own in parts.items() if [t.strip() for t in own] != trimmed}
        parts["full text" if "text" in parts else "text"] = texts
    if len(parts) < 2:
        return next(iter(parts.values()), None)
    return [
        "\n".join(f"{name}: {text}" for name, text in zip(parts, row, strict=True) if text)
        for row in zip(*parts.values(), strict=True)
    ]


def _tells(heading: str, column: pd.Series, sample: Sequence[str], findings: Findings) -> bool:
    """Whether a field could give an answer away. `sample` holds some of its filled cells."""
    classes = findings.crowd.classes
    words = words_of(heading)
    if any(map(_ANSWERS.fullmatch, words)):
        return True
    cells = [list(_leaves(text)) for text in sample]
    distinct = list({leaf for cell in cells for leaf in cell})
    named = match_classes([leaf[:200] for leaf in distinct], classes) != MISSING
    answers = {
        leaf
        for leaf, is_class in zip(distinct, named, strict=True)
        if is_class or is_number(leaf) or _ANSWERS.fullmatch(leaf)
    }
    if _CONTENT.isdisjoint(words[-1:]):
        if _stands_for_classes(column, findings.label, len(classes)):
            return True
        phrases = [_words(name) for name in map(str, classes) if len(name) > 2]
        answers |= {leaf for leaf in distinct if _is_code(leaf) or _is_about(leaf, phrases)}
    return sum(not answers.isdisjoint(cell) for cell in cells) >= TELLING_SHARE * len(cells)


def _leaves(value: Any) -> Iterator[str]:
    """A text itself, or the keys and values of the JSON that it holds."""
    if isinstance(value, str) and value[:1] + value[-1:] in ("[]", "{}"):
        value = parse_literal(value) or value
    if isinstance(value, dict):
        value = [*filter(_ANSWERS.fullmatch, map(str, value)), *value.values()]
    if isinstance(value, list):
        for inner in value:
            yield from _leaves(inner)
    elif value is not None:
        yield str(value)


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _is_code(text: str) -> bool:
    """An address is not one: it may be the only way to the item's picture or page."""
    return bool(_CODE.fullmatch(text)) and "://" not in text


def _is_about(text: str, phrases: Sequence[str]) -> bool:
    """Whether it holds one of the `phrases` and little else. An address counts as little."""
    words = _words(text[:500])
    spare = np.inf if "://" in text and " " not in text else WORDS_AROUND_A_CLASS
    return any(p in words and words.count(" ") - p.count(" ") <= spare for p in phrases)


def _stands_for_classes(column: pd.Series, labels: np.ndarray, n_classes: int) -> bool:
    """A few recurring values do if they are single words, or go closely with the labels."""
    codes, values = as_text(column).factorize()
    if len(values) > min(max(FEW_VALUES, n_classes + 1), len(column) / 2):
        return False
    if np.median([len(_WORD.findall(value)) for value in as_text(list(values)) if value]) < 2:
        return True
    left = sum(_impurity(labels[codes == code]) for code in range(len(values)))
    by_chance = len(values) / len(labels)
    return left < (1 - CLOSELY - by_chance) * _impurity(labels)


def _impurity(labels: np.ndarray) -> float:
    """The errors to expect of guessing these labels in their own proportions."""
    return float(len(labels) - np.square(np.bincount(labels)).sum() / len(labels))
