"""A table of features: which columns they are, and their values as one array."""

from __future__ import annotations

import numpy as np

from idnt_jax.errors import InputError
from idnt_jax.readers import limits
from idnt_jax.readers.items.item_ids import read_ids
from idnt_jax.readers.items.numeric import decimal_mark, read_numbers
from idnt_jax.readers.names import GOLD, LABEL, TRUTH, is_id
from idnt_jax.readers.signs import is_counter
from idnt_jax.readers.tables.columns import as_text
from idnt_jax.readers.tables.table import Table, is_called_total
from idnt_jax.wording import counted, examples, shown

# A model that saw these would look accurate and have learnt nothing.
_ANSWERS = LABEL[0] | GOLD | TRUTH | {"class"}
_CELLS_PER_CHUNK = 2**22


def read_values(
    table: Table, id_place: int | None
) -> tuple[np.ndarray, tuple[str, ...] | None, Table]:
    """float32 [N, D], the D names if the user gave any, and the table with notes of omissions."""
    places = [p for p, name in enumerate(table.names) if p != id_place and name]
    if answers := [table.names[p] for p in places if table.keys[p] in _ANSWERS]:
        table = table.noting(f"left out {examples(answers)}, which holds labels, not features.")
        places = [place for place in places if table.keys[place] not in _ANSWERS]
    counters = [
        p
        for p in places[:2]
        if id_place is not None and is_id(table.names[p]) and is_counter(table.columns[p])
    ]
    if counters and len(places) > 1 and len(table) >= 10:
        table = table.noting(f"left out {shown(table.names[counters[0]])}, which numbers the rows.")
        places.remove(counters[0])
    decimal = decimal_mark(table, places)
    blocks, names, origins, words = [], [], [], []
    for place in places:
        name, numbers = table.names[place], read_numbers(table, place, decimal)
        if numbers is None:
            words.append(name)
            continue
        with np.errstate(over="ignore"):  # Reported below, as infinite.
            blocks.append(numbers.astype(np.float32, copy=False).reshape(len(table), -1))
        width = blocks[-1].shape[1]
        names += [name] if numbers.ndim == 1 else [f"{name}[{n}]" for n in range(width)]
        origins += [place] * width
        limits.check_table_size(len(table), len(names), table.source)
    if not blocks:
        raise InputError(
            f"{table.source} has no column of numbers among {table.listing}. "
            "For raw text, use --texts in place of --features."
        )
    if words:
        table = table.noting(
            f"left out {counted(len(words), 'column')} of something other than numbers "
            f"({examples(words, 6)})."
        )
    values = np.hstack(blocks)
    if (found := find_non_finite(values)) is not None:
        count, (row, column) = found
        cell = as_text(table.columns[origins[column]][row : row + 1]).item()
        item = "" if id_place is None else f" (item {shown(read_ids(table, id_place)[row])})"
        raise InputError(
            f"{table.where(row)}{item}, column {shown(names[column])} is "
            f"{shown(cell) if cell.strip() else 'empty or NaN'}. {non_finite_advice(count)}"
        )
    unnamed = not table.has_header or table.has_integer_names(places)
    return values, None if unnamed else tuple(names), table


def find_non_finite(values: np.ndarray) -> tuple[int, tuple[int, ...]] | None:
    """How many values are not finite in float32, and the index of the first. Works in chunks."""
    if values.dtype.kind in "biu":
        return None
    count, first = 0, ()
    step = max(1, _CELLS_PER_CHUNK // values[0].size)
    for start in range(0, len(values), step):
        with np.errstate(over="ignore"):
            bad = ~np.isfinite(values[start : start + step].astype(np.float32, copy=False))
        if not count and bad.any():
            row, *rest = map(int, np.unravel_index(np.argmax(bad), bad.shape))
            first = (start + row, *rest)  # type: ignore[assignment]
        count += int(np.count_nonzero(bad))
    return (count, first) if count else None


def non_finite_advice(count: int) -> str:
    return (
        f"Features must be finite numbers, and {count:,} {'is' if count == 1 else 'are'} missing, "
        "NaN, infinite or beyond 3e38. Fill in such values, or remove their columns."
    )


def ends_with_totals(table: Table, id_place: int, values: np.ndarray) -> bool:
    """Whether the last row is called Total and lives up to it, as an item 'total' would not."""
    if len(table) < 3 or not is_called_total(table.columns[id_place]):
        return False
    sums, scale = values[:-1].sum(axis=0, dtype=np.float64), np.abs(values[:-1]).sum(axis=0)
    return bool(np.mean(np.abs(sums - values[-1]) <= 1e-2 * scale) >= 0.5)
