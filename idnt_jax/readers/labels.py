"""Which spellings are the same class, and which columns are not classes at all."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING
from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import parse_literal, trimmed, value_text
from idnt_jax.wording import counted, examples, shown

#: Keys of what programs write for a missing value. Each may also be a class.
PLACEHOLDERS = frozenset(
    {"-1", "na", "n/a", "<na>", "nan", "null", "-", "?", "."}
    | {"#n/a", "#name?", "#ref!", "#value!", "#div/0!"}
)

_NUMBER = re.compile(r"[+-]?\d{1,30}(\.\d+)?", re.ASCII)
_WHOLE_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,17})(\.0+|,00?)", re.ASCII)
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?e[+-][01]\d", re.ASCII | re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,(0|00|5|50|25|75)")
#: Where Label Studio keeps the class, for each kind of control.
CLASS_FIELDS = {"choices", "taxonomy", "rating", "selected", "number"}
ADVICE = "Name the column of classes with --label."


def span_error(where: str, evidence: str) -> InputError:
    return InputError(
        f"{where}: this is a span or region task ({evidence}). Span tasks are not supported: "
        "each answer must be one class for a whole item."
    )


def tidy(label: str) -> str:
    """A label without stray spaces, and a whole number without its '.0'."""
    label = " ".join(re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", label)).split())
    if _WHOLE_NUMBER.fullmatch(label):
        return re.split("[.,]", label)[0]
    if _SCIENTIFIC.fullmatch(label) and (number := Decimal(label)) == int(number):
        return str(int(number))
    return label


def label_key(label: str) -> str:
    """The same for all spellings of one class. '01' and '1.10' are codes, not 1 and 1.1."""
    key = tidy(unicodedata.normalize("NFKC", label).replace("−", "-").replace("’", "'")).casefold()
    if _DECIMAL_COMMA.fullmatch(key):
        key = key.replace(",", ".")
    return key.removeprefix("+") if _NUMBER.fullmatch(key) else key


def sort_key(name: str | int) -> tuple[bool, Decimal, str]:
    """Numbers in numerical order, then words."""
    text = str(name)
    return (False, Decimal(text), text) if _NUMBER.fullmatch(text) else (True, Decimal(0), text)


def class_codes(cells: pd.Series) -> np.ndarray:
    """Codes in which the spellings of a class are one, as two batches may differ in them."""
    codes, spellings = trimmed(cells).factorize()
    if len(spellings) > 1_000:
        return np.where(np.asarray(spellings == "")[codes], MISSING, codes)
    keys = [label_key(str(text)) or None for text in spellings.tolist()]
    return pd.Series(keys, dtype=object).factorize()[0][codes]


def listed(label: str, where: Callable[[], str]) -> list[str]:
    """The classes in a cell such as cat, ["cat", "dog"] or {"choices": ["cat"]}."""
    text = label.strip()
    value = parse_literal(text) if text[:1] + text[-1:] in ("[]", "{}") else None
    if isinstance(value, set):
        value = sorted(value, key=str)
    elif isinstance(value, dict) and CLASS_FIELDS.intersection(value):
        value = [value]
    if not isinstance(value, list):
        return [label] if text else []
    classes: list[Any] = []
    for part in value:
        is_region = isinstance(part, dict) and {"start", "x", "points", "start_offset"} & set(part)
        if is_region or (
            isinstance(part, list | tuple) and len(part) == 3 and type(part[0]) is int
        ):
            raise span_error(where(), shown(text))
        if isinstance(part, dict):
            part = next((part[field] for field in part if field in CLASS_FIELDS), part)
            classes += part if isinstance(part, list) else [part]
        else:
            classes.append(part)
    # A choice in a taxonomy is the path to it.
    names = (" > ".join(map(str, c)) if isinstance(c, list) else value_text(c) for c in classes)
    return list(dict.fromkeys(name for name in names if name))


def single_label(label: str, where: Callable[[], str]) -> str:
    classes = listed(label, where)
    if len(classes) > 1:
        raise InputError(
            f"{where()}: {shown(label)} is several labels at once. Multi-label answers cannot be "
            "used here, where each answer must be one class."
        )
    return classes[0] if classes else ""


def merge_spellings(
    spellings: Sequence[str], counts: np.ndarray, where: Callable[[int], str], options: Options
) -> tuple[np.ndarray, list[str], list[str]]:
    """Each spelling's class or MISSING, the classes in order, and a note for each merge.

    `where` gives the file and row in which a spelling first appears.
    """
    key_of = str.strip if options.exact_labels else label_key
    no_answer = {"", *map(key_of, options.missing or ())}
    labels = [
        ""
        if options.missing and key_of(text) in no_answer
        else single_label(text, partial(where, n))
        for n, text in enumerate(spellings)
    ]
    keys = [key_of(label) for label in labels]
    known = set(keys) - no_answer
    if not options.exact_labels:
        keys = [key[:-1] if key.endswith(".") and key[:-1] in known else key for key in keys]
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for place, key in enumerate(keys):
        if key not in no_answer:
            groups[key].append(place)

    clean = str.strip if options.exact_labels else tidy
    members = {}
    for places in groups.values():
        uses: Counter[str] = Counter()
        for place in places:
            uses[clean(labels[place])] += counts[place]
        members[min(uses, key=lambda s: (-uses[s], len(s), s.swapcase()))] = places
    classes = sorted(members, key=sort_key)
    codes = np.full(len(spellings), MISSING, np.int32)
    notes = []
    for code, name in enumerate(classes):
        codes[members[name]] = code
        if respelled := [place for place in members[name] if labels[place] != name]:
            others = examples(sorted({labels[place] for place in respelled}), 5)
            n_labels = counted(counts[respelled].sum(), "label")
            notes.append(f"Merged {others} into {shown(name)} ({n_labels}).")
    return codes, classes, notes


def placeholder_notes(classes: Sequence[str], noun: str = "class") -> list[str]:
    """A warning for each class that looks like 'no answer'."""
    keys = [label_key(name) for name in classes]
    signed = "1" in keys and (set(keys) <= {"-1", "0", "1"} or "-2" in keys)
    return [
        f"Read {shown(name)} as a {noun}. If it means 'no answer', pass --missing={name}."
        for name, key in zip(classes, keys, strict=True)
        if key in PLACEHOLDERS | {"none"} and not (key == "-1" and signed)
    ]


def check_class_count(labels: Sequence[object], n_labels: int, limit: int, source: str) -> None:
    if n_labels > limit:
        raise InputError(
            f"{source} has {n_labels:,} different labels ({examples(labels)}), and the limit is "
            f"{limits.MAX_CLASSES:,} classes. The column looks like free text, ids or "
            f"measurements. {ADVICE}"
        )


def refuse_free_text(
    classes: Sequence[str], item: np.ndarray, label: np.ndarray, source: str
) -> None:
    """A class recurs from item to item, as comments, ids and the items' own texts do not."""
    n_classes, n_items = len(classes), np.count_nonzero(np.bincount(item))
    if n_classes < max(20, 0.8 * n_items):
        return
    n_uses = len(np.unique(item.astype(np.int64) * n_classes + label))
    sentences = median(len(name.split()) for name in classes) >= 5
    if sentences or n_classes > max(50, 0.9 * n_uses):
        raise InputError(
            f"{source} has {n_classes:,} different labels for {counted(n_items, 'item')} "
            f"({examples(classes)}), which looks like free text. {ADVICE} "
            "If these are the classes, pass --exact-labels."
        )


def match_classes(texts: Sequence[str], classes: np.ndarray) -> np.ndarray:
    """The class that each text spells, or MISSING."""
    exact = {str(name): code for code, name in enumerate(classes)}
    keys = [label_key(name) for name in exact]
    uses = Counter(keys)  # More than one where classes were kept apart by --exact-labels.
    loose = {key: code for key, code in zip(keys, exact.values(), strict=True) if uses[key] == 1}

    def match(text: str) -> int:
        key = label_key(text)
        return exact.get(text.strip(), loose.get(key, loose.get(key.removesuffix("."), MISSING)))

    return np.array([match(text) for text in texts], np.int32)
