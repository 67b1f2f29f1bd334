"""Cut an epoch into chunks: many batches of one fixed shape, sent to the devices together."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from idnt_jax.crowd import Crowd
from idnt_jax.training.batch import Annotations
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.stage import Feed

MAX_STEPS = 64
MAX_BYTES = 1 << 25
MAX_PADDING = 3

T = TypeVar("T")


class Chunk(NamedTuple):
    """Arrays [this host's devices, steps, items per device, ...]."""

    #: The inputs if they are streamed; their positions if they are resident on the devices.
    x: Any
    weight: Any
    targets: dict[str, Any]
    annotations: Annotations


def chunk_steps(inputs: Inputs, feed: Feed, batch_size: int, resident: bool) -> int:
    """Batches in a chunk. It does not depend on `feed.rows`, so the shapes never change."""
    arrays = [*feed.targets.values(), *([] if resident else [inputs.values])]
    item_bytes = sum(4 * array.size // len(array) for array in arrays)
    return int(np.clip(MAX_BYTES // max(item_bytes * batch_size, 1), 1, MAX_STEPS))


def cut(
    inputs: Inputs, feed: Feed, rows: np.ndarray, batch_size: int, steps: int, resident: bool
) -> Iterator[tuple[Chunk, int]]:
    """Yield this host's shard of each chunk of `rows`, and how many of its batches are in use."""
    shape = (steps, jax.device_count(), -(-batch_size // jax.device_count()))
    slots = np.arange(shape[1] * shape[2])
    first_device = jax.process_index() * jax.local_device_count()
    own = slice(first_device, first_device + jax.local_device_count())
    for start, used in _spans(feed.crowd, rows, batch_size, steps):
        place = start + batch_size * np.arange(used)[:, None] + slots
        weight = (place < len(rows)) & (slots < batch_size)
        # Padding wraps round to real items, which keeps BatchNorm's statistics sound.
        items = rows[place % len(rows)].reshape(used, *shape[1:]).swapaxes(0, 1)
        weight = weight.reshape(used, *shape[1:]).swapaxes(0, 1)
        chunk = Chunk(
            inputs.positions(items[own]).astype(np.int32) if resident else inputs.read(items[own]),
            weight[own].astype(np.float32),
            {name: values[items[own]] for name, values in feed.targets.items()},
            _annotations(feed, items, weight, own),
        )
        yield jax.tree.map(lambda array: _pad_steps(array, steps), chunk), used


def _spans(
    crowd: Crowd | None, rows: np.ndarray, batch_size: int, steps: int
) -> Iterator[tuple[int, int]]:
    """Each chunk's first row and number of batches.

    A chunk pads every batch to its heaviest, so it ends before that would waste too much.
    """
    starts = np.arange(0, len(rows), batch_size)
    loads = np.ones(len(starts))
    if crowd is not None and len(rows):
        typical = batch_size * crowd.n_annotations / crowd.n_items
        loads = np.maximum(np.add.reduceat(crowd.labels_per_item[rows], starts), typical)
    first = 0
    while first < len(starts):
        ahead = loads[first : first + steps]
        padded = np.maximum.accumulate(ahead) * np.arange(1, len(ahead) + 1)
        used = int(np.append(padded > MAX_PADDING * np.cumsum(ahead), True).argmax())
        yield int(starts[first]), used
        first += used


def _pad_steps(array: np.ndarray, steps: int) -> np.ndarray:
    if array.shape[1] == steps:
        return array
    padded = np.zeros((len(array), steps, *array.shape[2:]), array.dtype)
    padded[:, : array.shape[1]] = array
    return padded


def _annotations(feed: Feed, items: np.ndarray, real: np.ndarray, own: slice) -> Any:
    """Flat lists for each device's batch, so one much-labelled item pads no other item."""
    if (crowd := feed.crowd) is None:
        return None
    counts = (crowd.labels_per_item[items] * real).sum(-1)
    # Powers of two, from a full batch of average items upwards, keep compilations few.
    typical = 1.25 * items.shape[-1] * crowd.n_annotations / crowd.n_items
    capacity = 1 << int(np.ceil(np.log2(max(counts.max(), typical, 1))))
    items, counts = items[own], counts[own].ravel()
    slots = np.flatnonzero(real[own])
    place, index = crowd.annotations_of(items.ravel()[slots])
    batch, row = np.divmod(slots[place], items.shape[-1])
    column = np.arange(len(batch)) - (np.cumsum(counts) - counts)[batch]

    def spread(values: Any, dtype: type) -> Any:
        table: np.ndarray = np.zeros((len(counts), capacity), dtype)
        table[batch, column] = values
        return table.reshape(*items.shape[:2], capacity)

    codes = (row, crowd.annotator[index], crowd.label[index])
    weight = 1 if feed.annotation_weights is None else feed.annotation_weights[index]
    return Annotations(*(spread(c, np.int32) for c in codes), weight=spread(weight, np.float32))  # type: ignore[misc]


def prefetched(source: Iterable[T]) -> Iterator[T]:
    """Read one element ahead in a thread, so the disk works while the devices do."""
    iterator = iter(source)
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(next, iterator, None)
        while (element := ahead.result()) is not None:
            ahead = pool.submit(next, iterator, None)
            yield element
