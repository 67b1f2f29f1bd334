"""Compile the real steps for 8 TPU devices, without a TPU, a data set or a network.

Each method runs its whole recipe on noise of the data set's size. Every `pmap` that it calls is
compiled for the TPU in place of being run, and hands back placeholders. Compiling needs
libtpu. Without it, --lower-only goes as far as the program that the TPU's compiler would be given.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

# Without the first of these, libtpu would ask the cloud's metadata server what machine this is.
os.environ |= {
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-8",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
    "JAX_PLATFORMS": "cpu",
    "JAX_NUM_CPU_DEVICES": "8",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
}

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import topologies
from measuring import log, markdown, rounded

from idnt_jax.core.lrt import bulk_test, margin_test, pairwise_test
from idnt_jax.datasets.dataset import Dataset
from idnt_jax.methods.logspace import normalise
from idnt_jax.methods.problem import Problem
from idnt_jax.methods.registry import METHODS, find_method
from idnt_jax.reproduction.preparation import adjusted, prepare
from idnt_jax.reproduction.presets import find_preset
from idnt_jax.reproduction.specification import Experiment
from idnt_jax.training import evaluate, step
from idnt_jax.training.batch import AXIS
from idnt_jax.training.loop import Trainer
from idnt_jax.training.stage import Stage, Variables

TOPOLOGY, DEVICES, MEMORY_BYTES = "v5e:2x4", 8, 16 << 30
#: Items, their shape and the number of classes.
DATASETS = {
    "cifar10": (50_000, (32, 32, 3), 10),
    "cifar100": (50_000, (32, 32, 3), 100),
    "mnist": (60_000, (28, 28, 1), 10),
}
#: Epochs change no shape, so every stage is cut to about one.
EPOCHS = 4
FOOTNOTE = f"""
Compiled for {TOPOLOGY}, with {MEMORY_BYTES >> 30} GiB a device, and not run. A program of all steps
loops over up to 64 batches, and its FLOPs are those of one."""
Row = dict[str, str]


class Compiler:
    """Stands in for `jax.pmap`, and keeps a row for each program that a stage uses."""

    def __init__(self, lower_only: bool) -> None:
        self.lower_only = lower_only
        self.devices = None if lower_only else topologies.get_topology_desc(TOPOLOGY, "tpu").devices
        self.real_pmap = jax.pmap
        self.place: Row = {}
        self.rows: list[Row] = []

    def pmap(self, function: Callable[..., Any], axis: str, **options: Any) -> Callable[..., Any]:
        mapped = self.real_pmap(function, axis, devices=self.devices, **options)
        programs: dict[Any, tuple[Row, Any]] = {}

        def call(*arguments: Any) -> Any:
            shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), arguments)
            leaves, structure = jax.tree.flatten(shapes)
            if (key := (structure, *leaves)) not in programs:
                programs[key] = self._examine(mapped, shapes)
            figures, outputs = programs[key]
            self.add({"Program": function.__name__.replace("_", " ")} | figures)
            return jax.tree.map(_placeholder, outputs)

        return call

    def _examine(self, mapped: Any, shapes: Any) -> tuple[Row, Any]:
        if self.lower_only:
            lowered = jax.jit(mapped).trace(*shapes).lower(lowering_platforms=("tpu",))
        else:
            lowered = mapped.lower(*shapes)
        row = {"Convolutions": str(lowered.as_text().count("stablehlo.convolution"))}
        row |= {"Result": "lowered"} if self.lower_only else _measured(lowered.compile())
        return row, jax.eval_shape(mapped, *shapes)

    def add(self, cells: Row) -> None:
        if (row := self.place | cells) not in self.rows:
            self.rows.append(row)
            log(*row.values())

    @contextmanager
    def attempt(self, **place: str) -> Iterator[None]:
        """Record a failure as a row, and go on to the next method."""
        self.place = place
        try:
            yield
        except Exception as error:
            self.add({"Result": "failed: " + " ".join(repr(error).split())[:300]})


def _measured(compiled: Any) -> Row:
    memory = compiled.memory_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    held += memory.temp_size_in_bytes + memory.generated_code_size_in_bytes
    return {
        "MB a device": rounded(held / 1e6),
        "MFLOP a device": rounded((compiled.cost_analysis() or {}).get("flops", 0) / 1e6),
        "Result": "fits" if held <= MEMORY_BYTES else "failed: it does not fit",
    }


def _placeholder(output: Any, random: np.random.Generator = np.random.default_rng(0)) -> Any:  # noqa: B008
    """Rows of log-probabilities, which can pass for any array. All devices share one copy."""
    shape = output.shape[1:]
    if not shape:
        return jnp.zeros(output.shape, output.dtype)
    rows = normalise(3 * random.standard_normal((shape[-2:-1] or (1,)) + shape[-1:], np.float32))
    return np.broadcast_to(rows.astype(output.dtype).reshape(shape[-2:]), output.shape)


@contextmanager
def as_if_on_a_tpu(compiler: Compiler) -> Iterator[None]:
    """Have the library choose as it would there, and keep all arrays on the host."""
    changes = [
        (jax, "pmap", compiler.pmap),
        (jax, "default_backend", lambda: "tpu"),
        (step, "shard", lambda tree: tree),
        (step, "unreplicate", partial(jax.tree.map, lambda x: np.asarray(x)[0])),
        (evaluate, "CPU_RESIDENT_BYTES", DEVICES * MEMORY_BYTES // 4),
    ]
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(patch.object(*change))
        yield


class NamingTrainer(Trainer):
    """Tells the compiler which stage is under way."""

    def __init__(self, compiler: Compiler) -> None:
        super().__init__()
        self.compiler = compiler

    def run(self, stage: Stage) -> list[Variables]:
        self.compiler.place["Stage"] = stage.name
        learners = super().run(stage)
        self.compiler.place["Stage"] = f"after {stage.name}"
        return learners


def noise_problem(dataset: str, preset: str) -> tuple[Problem, np.ndarray]:
    """The problem that the experiment would pose, on random pixels, and their random classes."""
    size, shape, classes = DATASETS[dataset]
    random = np.random.default_rng(0)
    x, truth = random.integers(256, size=(size, *shape), dtype=np.uint8), np.arange(size) % classes
    data = Dataset(dataset, x, truth, x[:1], truth[:1], tuple(map(str, range(classes))))
    experiment = Experiment(dataset, "low", preset=preset, epochs=EPOCHS)
    chosen = adjusted(find_preset(preset, dataset, shape), experiment)
    return prepare(experiment, chosen, data, progress=False).problem, truth


def compile_tests(compiler: Compiler, dataset: str) -> None:
    """The test (10) on a batch of 128 items with five annotators, in each of its forms."""
    classes, batch = DATASETS[dataset][2], (DEVICES, 128 // DEVICES)
    prior, threshold = np.zeros((*batch, classes), np.float32), np.ones(DEVICES, np.float32)
    given = prior, np.zeros((*batch, 5, classes, classes), np.float32), np.zeros((*batch, 5), "i4")
    forms = [
        (pairwise_test, given),
        (bulk_test, given),
        (margin_test, (prior,)),
    ]
    for test, arguments in forms:
        with compiler.attempt(Data=dataset, Preset="any", Method="any", Stage="the test"):
            compiler.pmap(test, AXIS)(*arguments, threshold)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=["cifar10"])
    parser.add_argument(
        "--presets", nargs="+", choices=("paper", "best", "cpu"), default=["paper", "best"]
    )
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--lower-only", action="store_true", help="do not compile")
    args = parser.parse_args(argv)
    if not args.lower_only and not find_spec("libtpu"):
        parser.error('libtpu is missing. It comes with: pip install -e ".[tpu]"')

    compiler = Compiler(args.lower_only)
    with as_if_on_a_tpu(compiler):
        for dataset in args.datasets:
            compile_tests(compiler, dataset)
            for preset in args.presets:
                problem, truth = noise_problem(dataset, preset)
                for name in args.methods:
                    with compiler.attempt(Data=dataset, Preset=preset, Method=name, Stage=""):
                        own = replace(problem, gold=truth if name == "clean" else None)
                        find_method(name)[1](own, NamingTrainer(compiler))
    print(markdown(compiler.rows))
    print("\nLowered for a TPU, and neither compiled nor run." if args.lower_only else FOOTNOTE)
    return int(any(row["Result"].startswith("failed") for row in compiler.rows))


if __name__ == "__main__":
    sys.exit(main())
