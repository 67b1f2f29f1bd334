"""Put the classes of a crowd of ratings in their order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from idnt_jax.crowd import MISSING, Crowd
from idnt_jax.errors import InputError
from idnt_jax.readers.labels import label_key, match_classes
from idnt_jax.wording import examples

#: Words that stand on a scale, in order. A crowd's classes need only be some of one row.
SCALES = (
    "none/very low/low/mid/medium/moderate/high/very high",
    "strongly disagree/disagree/somewhat disagree/neutral/neither agree nor disagree/"
    "somewhat agree/agree/strongly agree",
    "very negative/negative/somewhat negative/neutral/somewhat positive/positive/very positive",
    "terrible/very bad/very poor/bad/poor/fair/average/okay/ok/good/very good/great/excellent",
    "never/rarely/sometimes/often/usually/always",
    "none/mild/moderate/severe",
)


def with_order(crowd: Crowd, ordered: bool | Sequence[object]) -> Crowd:
    """The crowd with its `scale`: the classes' own numbers, or 1, 2, … for a list of them."""
    if ordered is None or isinstance(ordered, bool | np.bool_):
        if not ordered:
            return crowd
        values = _numbers(crowd.classes)
        if np.isnan(values).any():
            raise InputError(
                f"--ordered needs classes that are numbers, unlike "
                f"{examples(crowd.classes[np.isnan(values)])}. List the classes from lowest to "
                "highest with --order low,mid,high (in Python, ordered=[...]), or mark an answer "
                "that is no rating with --missing."
            )
        if len(np.unique(values)) < len(values):
            raise InputError("--ordered found two classes that are the same number. Use --order.")
        order = np.argsort(values)
        return _recoded(crowd, crowd.classes[order], order, values[order])

    names = np.array(ordered.split(",") if isinstance(ordered, str) else list(ordered), object)
    order = match_classes([str(name).strip() for name in names], crowd.classes)
    keys = [label_key(str(n)) if c == MISSING else c for n, c in zip(names, order, strict=True)]
    if twice := [name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1]:
        raise InputError(f"The order names {examples(twice[:1])} twice.")
    if "" in keys:
        raise InputError("The order has an empty name. Separate the classes by single commas.")
    if len(left_out := np.delete(crowd.classes, order[order != MISSING])):
        raise InputError(
            f"The order leaves out {examples(left_out)}. List every class from lowest to highest, "
            "or mark an answer that is no rating with --missing."
        )
    classes = crowd.classes[order]
    if (order == MISSING).any():  # a step that nobody chose may still be an item's rating
        classes = np.where(order == MISSING, names, classes.astype(object))
    values = _numbers(classes)
    steps = np.diff(values)
    own = (steps > 0).all() or (steps < 0).all()
    return _recoded(crowd, classes, order, values if own else np.arange(1.0, len(names) + 1))


def orders_by_question(
    crowds: Mapping[str, Crowd], ordered: bool | Sequence[object]
) -> dict[str, bool | Sequence[object]]:
    """An order holds for the questions whose classes it suits, of which there must be one."""
    orders = dict.fromkeys(crowds, ordered)
    errors: list[InputError] = []
    for question, crowd in crowds.items():
        try:
            with_order(crowd, ordered)
        except InputError as error:
            orders[question], errors = False, [*errors, error]
    if len(errors) == len(crowds):
        raise errors[0]
    return orders


def scale_note(crowd: Crowd) -> tuple[str, ...]:
    """A sentence that names the flag, if the classes look like a scale that was not declared."""
    if crowd.scale is not None or not 3 <= crowd.n_classes <= 101:
        return ()
    keys, flag = {label_key(str(name)).replace("_", " "): name for name in crowd.classes}, None
    if not np.isnan(_numbers(crowd.classes)).any():
        flag = "--ordered (in Python, ordered=True)"
    for words in (scale.split("/") for scale in SCALES):
        if set(keys) <= set(words):
            listed = ",".join(str(keys[word]) for word in words if word in keys)
            flag = f'--order "{listed}" (in Python, ordered=[...])'
    advice = "The classes look like a scale, and were treated as names. If they are ratings, pass"
    return (f"{advice} {flag}.",) if flag else ()


def _numbers(classes: np.ndarray) -> np.ndarray:
    import pandas as pd

    keys = pd.Series([label_key(str(name)) for name in classes])
    values = pd.to_numeric(keys, errors="coerce").to_numpy(float)
    return np.where(np.isfinite(values), values, np.nan)


def _recoded(crowd: Crowd, classes: np.ndarray, order: np.ndarray, scale: np.ndarray) -> Crowd:
    """`order` holds each new class's old code, or MISSING."""
    codes = np.full(crowd.n_classes + 1, MISSING, np.int32)
    codes[order[order != MISSING]] = np.flatnonzero(order != MISSING)
    gold = None if crowd.gold is None else codes[crowd.gold]
    return replace(crowd, label=codes[crowd.label], classes=classes, gold=gold, scale=scale)
