"""Time us beside PyTorch, NumPy and Crowd-Kit, and check that the answers agree.

Each side runs in a process of its own, one after the other, so that thread pools do not compete
and peak memory can be told apart. Nothing is read from the compilation cache.
"""

import argparse
import os
import pickle
import pkgutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measuring import (
    ChildError,
    Seconds,
    duration,
    log,
    markdown,
    own_peak_bytes,
    rounded,
    run_python,
)
from workloads import Job, Timing

from idnt_jax.training.allocator import keep_large_buffers

#: "module:function", and the arguments that come before the Job.
Call = tuple[Any, ...]
#: Rounding may move an item that sits on the threshold.
MAX_DIFFERENT_LABELS = 1e-3
LOSS_TOLERANCE, BFLOAT16_TOLERANCE = 2e-3, 5e-2


class Work(NamedTuple):
    title: str
    #: By a suffix for the title.
    ours: dict[str, Call]
    peers: dict[str, Call]
    #: If set, the one row is our fastest call against the fastest peer, which takes this name.
    fastest: str = ""


def _layouts(*call: object) -> dict[str, Call]:
    return {"PyTorch": (*call, False), "PyTorch, channels last": (*call, True)}


def _step(title: str, net: str) -> Work:
    """Both sides try each type. bfloat16 is left out only where it is known to be emulated."""
    flags = Path("/proc/cpuinfo")
    native = not flags.exists() or "bf16" in flags.read_text()
    dtypes = ("float32", "bfloat16")[: 1 + native]
    ours: dict[str, Call] = {dtype: ("speed_ours:training", net, dtype) for dtype in dtypes}
    peers: dict[str, Call] = {
        f"{dtype}{', channels last' * last}{', compiled' * compiled}": (
            ("speed_torch:training", net, last, dtype, compiled)
        )
        for dtype, last, compiled in product(dtypes, (False, True), (False, True))
    }
    return Work(f"{title} training step", ours, peers, "PyTorch, fastest")


def _without_compiling(work: Work) -> Work:
    peers = {name: call for name, call in work.peers.items() if "compiled" not in name}
    return work._replace(peers=peers, fastest=work.fastest and f"{work.fastest} without compiling")


def _test(classes: int) -> Work:
    ours, peer = ("speed_ours:ratio_test", classes), ("speed_numpy:ratio_test", classes)
    return Work(
        f"The test on 128 items, K = {classes}",
        {", a call for each batch": (*ours, False), ", batches stacked in one call": (*ours, True)},
        {"NumPy loop": (*peer, False), "NumPy vectorised, batch by batch": (*peer, True)},
    )


ROWS = {
    "fast": _step("fast", "fast"),
    "lenet": _step("LeNet-5", "lenet"),
    "resnet": _step("ResNet-18", "resnet"),
    "correction": Work(
        "Correction epoch on MNIST",
        {"": ("speed_ours:correction",)},
        _layouts("speed_torch:correction"),
    ),
    "test10": _test(10),
    "test100": _test(100),
    "dawid-skene": Work(
        "Dawid-Skene, 1M labels, 20 iterations",
        {"": ("speed_ours:expectation_maximisation",)},
        {"Crowd-Kit": ("speed_numpy:expectation_maximisation",)},
    ),
}


class Measured(NamedTuple):
    timing: Timing
    peak_gb: float

    @property
    def seconds(self) -> Seconds:
        return Seconds.median(self.timing.laps)

    @property
    def time_cell(self) -> str:
        return f"{duration(self.seconds.wall)} ({len(self.timing.laps)})"


def in_child(call: Call, job: Job) -> Measured:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "exchange")
        path.write_bytes(pickle.dumps((call, job)))
        usage = run_python([__file__, "--child", path], JAX_ENABLE_COMPILATION_CACHE="false")
        timing, own_peak = pickle.loads(path.read_bytes())
        return Measured(timing, (own_peak or usage.peak_bytes) / 1e9)


def serve(path: Path) -> None:
    """The child's half of `in_child`."""
    keep_large_buffers()  # as the commands do; the peers get the same help
    (name, *arguments), job = pickle.loads(path.read_bytes())
    timing = pkgutil.resolve_name(name)(*arguments, job)
    path.write_bytes(pickle.dumps((timing, own_peak_bytes())))


def check_agreement(
    ours: np.ndarray, theirs: np.ndarray, tolerance: float = LOSS_TOLERANCE
) -> None:
    """Losses must be close, and labels all but identical."""
    if ours.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=tolerance)
        return
    assert len(np.unique(ours)) > 2, "too few different labels to compare"
    different = (ours != theirs).mean()
    assert different <= MAX_DIFFERENT_LABELS, f"{different:.2%} of the labels differ"


def our_cells(ours: Measured, rates: np.ndarray) -> dict[str, str]:
    timing, seconds = ours.timing, ours.seconds.wall
    amount, rate, limit = (
        (timing.flops, rates[0], "FLOP") if timing.flops else (timing.traffic, rates[1], "B")
    )
    share = f"{rounded(amount / seconds / 1e9)} G{limit}/s, {amount / seconds / rate:.0%}"
    return {
        "Our first call": duration(timing.first_call) if timing.first_call else "",
        "Of the machine's limit": share if amount else "",
    }


def _tolerance(call: Call) -> float:
    return BFLOAT16_TOLERANCE if "bfloat16" in call else LOSS_TOLERANCE


def _measure_peers(work: Work, job: Job, reference: Timing) -> dict[str, Measured | ChildError]:
    peers: dict[str, Measured | ChildError] = {}
    for name, call in work.peers.items():
        try:
            peers[name] = peer = in_child(call, replace(job, given=reference.handed_over))
        except ChildError as error:
            peers[name] = error
        else:
            check_agreement(reference.answer, peer.timing.answer, _tolerance(call))
    return peers


def _cell(side: Measured | ChildError) -> str:
    return side.time_cell if isinstance(side, Measured) else f"failed: {side}"


def compare(work: Work, job: Job, rates: np.ndarray, notes: list[str]) -> Iterator[dict[str, str]]:
    ours = {suffix: in_child(call, job) for suffix, call in work.ours.items()}
    first = next(iter(ours.values()))
    for suffix, us in ours.items():
        check_agreement(us.timing.answer, first.timing.answer, _tolerance(work.ours[suffix]))
    peers = _measure_peers(work, job, first.timing)
    if first.timing.note:
        notes.append(f"{work.title}: {first.timing.note}")
    if work.fastest:
        own, theirs = ("; ".join(f"{k} {_cell(v)}" for k, v in s.items()) for s in (ours, peers))
        notes.append(f"{work.title}. Ours: {own}. The peer's settings: {theirs}.")
        best = min(peers.values(), key=lambda p: p.seconds.wall if isinstance(p, Measured) else inf)
        dtype = min(ours, key=lambda name: ours[name].seconds.wall)
        ours, peers = {f", ours in {dtype}": ours[dtype]}, {work.fastest: best}
    for (name, peer), (suffix, us) in product(peers.items(), ours.items()):
        row = {
            "Work": work.title + suffix,
            "Ours": _cell(us),
            "Peer": name,
            "Its time": _cell(peer),
        }
        if isinstance(peer, Measured):
            row |= {
                "Ratio": f"{rounded(peer.seconds.wall / us.seconds.wall)}×",
                "In CPU time": f"{rounded(peer.seconds.cpu / us.seconds.cpu)}×",
                "Peak GB, ours / its": f"{us.peak_gb:.2f} / {peer.peak_gb:.2f}",
            }
        yield row | our_cells(us, rates)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    parser.add_argument("--data-dir", metavar="DIR", help="the folder that has, or gets, MNIST")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the script")
    parser.add_argument(
        "--no-compile", action="store_true", help="leave out torch.compile, which takes minutes"
    )
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    if args.child:
        serve(args.child)
        return 0

    job, rows, failed = Job(args.quick, args.data_dir), [], False
    load = os.getloadavg()[0]
    rates = in_child(("speed_ours:machine",), job).timing.answer
    notes = [
        "Times are medians of wall time, over the number of laps in brackets. Our first call "
        "includes compilation. Peak memory is the whole process's, with its inputs.",
        f"This machine multiplies matrices at {rates[0] / 1e9:.0f} GFLOP/s and reads memory at "
        f"{rates[1] / 1e9:.0f} GB/s. FLOPs are those we execute, as XLA counts them; bytes are "
        "the least that the work must read.",
        f"The load average was {load:.1f} at the start, on {os.cpu_count()} cores. Other work "
        "slows PyTorch's threads far more than ours, so the ratios need an idle machine.",
        *["These are --quick sizes, not those in the titles."] * args.quick,
    ]
    for name in args.rows:
        work = _without_compiling(ROWS[name]) if args.no_compile else ROWS[name]
        try:
            for row in compare(work, job, rates, notes):
                log(*row.values())
                rows.append(row)
                failed |= "Ratio" not in row
        except (ChildError, AssertionError) as error:
            rows.append(
                {"Work": ROWS[name].title, "Ours": "failed: " + " ".join(str(error).split())}
            )
            failed = True
    print(markdown(rows), *notes, sep="\n\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
