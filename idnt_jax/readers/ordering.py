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
#: On a scale, confusion falls with the distance by this many standard errors.
PROOF = 3.0
#: A longer scale is judged in this many stretches.
STRETCHES = 6


def with_order(crowd: Crowd, ordered: bool | Sequence[object] | None) -> Crowd:
    """The crowd with its `scale`: the classes' own numbers, or 1, 2, … for a list of them.

    None decides from the answers.
    """
    if ordered is None:
        return _as_it_seems(crowd)
    if isinstance(ordered, bool | np.bool_):
        if not ordered:
            return crowd
        values = numbers_in(crowd.classes)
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
    values = numbers_in(classes)
    steps = np.diff(values)
    own = (steps > 0).all() or (steps < 0).all()
    return _recoded(crowd, classes, order, values if own else np.arange(1.0, len(names) + 1))


def orders_by_question(
    crowds: Mapping[str, Crowd], ordered: bool | Sequence[object] | None
) -> dict[str, bool | Sequence[object] | None]:
    """An order holds for the questions whose classes it suits, of which there must be one."""
    orders: dict[str, bool | Sequence[object] | None] = dict.fromkeys(crowds, ordered)
    errors: list[InputError] = []
    for question, crowd in crowds.items():
        try:
            with_order(crowd, ordered)
        except InputError as error:
            orders[question], errors = False, [*errors, error]
    if len(errors) == len(crowds):
        raise errors[0]
    return orders


def _as_it_seems(crowd: Crowd) -> Crowd:
    """Numbers and the words of a scale propose an order, and the answers have to bear it out."""
    if crowd.scale is not None or crowd.n_classes < 3:
        return crowd
    keys = {label_key(str(name)).replace("_", " "): name for name in crowd.classes}
    values = numbers_in(crowd.classes)
    scales = (scale.split("/") for scale in SCALES)
    orders: list = [
        [keys[w] for w in words if w in keys] for words in scales if {*keys} <= {*words}
    ]
    orders += [True] * (len(np.unique(values[~np.isnan(values)])) == crowd.n_classes)
    if len(keys) < crowd.n_classes or not orders:
        return crowd
    if not _neighbours_are_confused(rated := with_order(crowd, orders[0])):
        return crowd
    note = (
        "The classes were taken for ratings on a scale, since annotators mostly confuse "
        "neighbours. If they are names, pass --unordered (in Python, ordered=False)."
    )
    return replace(rated, notes=(*rated.notes, note))


def _neighbours_are_confused(crowd: Crowd) -> bool:
    """Whether two answers to an item are a step apart more often than two, all along the scale.

    Codes for names that come in similar pairs, as breeds do, fail at the steps between the pairs.
    """
    size = np.bincount(crowd.label, minlength=crowd.n_classes)
    stretch = np.arange(len(size))
    if len(size) > STRETCHES + 1:
        stretch = np.unique(
            (size.cumsum() - size / 2) * STRETCHES // size.sum(), return_inverse=True
        )[1]
    if (k := stretch.max() + 1) < 3:
        return False
    cells = crowd.item * np.int64(k) + stretch[crowd.label]
    votes = np.bincount(cells, minlength=crowd.n_items * k).reshape(-1, k)[
        crowd.labels_per_item > 1
    ]
    weighted = votes / (votes.sum(1, keepdims=True) - 1)
    together, total = weighted.T @ votes + 1, votes.sum(0)
    affinity = np.log(together / (np.outer(total, total) / max(total.sum(), 1) + 1))
    variance = (np.square(weighted).T @ np.square(votes) + 1) / np.square(together)
    # Each step against the one or two pairs, two steps apart, that span it.
    spans = np.eye(k - 1, k - 2) + np.eye(k - 1, k - 2, -1)
    spans /= spans.sum(1, keepdims=True)
    step = np.diagonal(affinity, 1)
    gain = step - spans @ np.diagonal(affinity, 2)
    error = np.sqrt(np.diagonal(variance, 1) + np.square(spans) @ np.diagonal(variance, 2))
    # No pair that is further apart may be confused as neighbours are.
    distant = (affinity - PROOF * np.sqrt(variance))[np.triu_indices(k, 3)]
    apart = distant.max(initial=-np.inf) < step.mean() - gain.mean() / 2
    # One order of three classes in three looks like a scale by chance, so it has to be a clear one.
    unbroken = (gain + error > gain.mean() / 2).all() and (k > 3 or gain.min() > 1)
    # The proof draws on every distance, since in a noisy crowd one step makes little difference.
    distance = np.abs(np.arange(k) - np.arange(k)[:, None])
    nearness = np.where(distance > 0, (k + 1) / 3 - distance, 0)
    by_item = (weighted @ (nearness / together) * votes).sum(1)
    proven = (nearness * affinity).sum() > PROOF * np.linalg.norm(by_item)
    return bool(apart and unbroken and proven)


def numbers_in(classes: np.ndarray) -> np.ndarray:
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
