"""Run a module over many items, sharded like training."""

from typing import Any

import flax.linen as nn
import jax
import numpy as np

from idnt_jax.lazy_array import LazyArray
from idnt_jax.training import chunks, step
from idnt_jax.training.inputs import Inputs
from idnt_jax.training.shapes import padded, padded_size
from idnt_jax.training.stage import Feed, Variables

IMAGE_BATCH = 128
FEATURE_BATCH = 512
#: Inputs stay on a CPU's devices up to this size; on an accelerator, a quarter of its memory.
CPU_RESIDENT_BYTES = 1 << 30


def source_of(inputs: Inputs) -> step.Source:
    """Put the inputs on the devices, once, if they fit. Several hosts each stream a shard."""
    if "source" not in inputs.placed:
        memory = jax.local_devices()[0].memory_stats() or {}
        room = memory.get("bytes_limit", 0) // 4 or CPU_RESIDENT_BYTES // jax.local_device_count()
        size = inputs.values.size * (1 if inputs.values.dtype == np.uint8 else 4)
        fits = size <= room and not isinstance(inputs.values, LazyArray)
        values = inputs.read() if fits and jax.process_count() == 1 else None
        if values is not None:  # so that a crowd of another size needs no other program
            values = padded(values, padded_size(len(values)))
        inputs.placed["source"] = step.replicate(step.Source(values, inputs.scaler))
    return inputs.placed["source"]  # type: ignore[no-any-return]


def evaluate(
    module: nn.Module, variables: Variables, inputs: Inputs, feed: Feed, method: str = "__call__"
) -> Any:
    """Apply `module.method(batch)`, which gives a row per item, to `feed.rows` (at least one)."""
    with step.single_precision():
        source = source_of(inputs)
        size = (IMAGE_BATCH if inputs.is_image else FEATURE_BATCH) * jax.device_count()
        compiled = step.compile_evaluation(module, method)
        variables, context = step.replicate((variables, feed.context))
        resident = source.values is not None
        pieces = chunks.cut(inputs, feed, feed.rows, size, 1, resident)
        outputs, running = [], None
        for chunk, _ in pieces if resident else chunks.prefetched(pieces):
            # Fetch a batch only once the next is under way, so the devices never wait.
            previous, running = running, compiled(variables, source, chunk, context)
            if previous is not None:
                outputs.append(step.unreplicate(previous))
        outputs.append(step.unreplicate(running))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(feed.rows)], *outputs)
