"""What every command shares: error handling, and a few flags."""

import argparse
import csv
import gc
import logging
import math
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from idnt_jax.commands.distributed import join_hosts
from idnt_jax.errors import IdntError
from idnt_jax.training.allocator import keep_large_buffers
from idnt_jax.training.compilation import enable_compilation_cache
from idnt_jax.training.interrupts import on_interrupt

INTERRUPTED = 130


def run_guarded(run: Callable[[argparse.Namespace], None], args: argparse.Namespace) -> int:
    """Run a command, and turn what the user can put right into a message and an exit status."""
    _own_the_process()
    cluster = None
    try:
        with _dependable_interrupt():
            cluster = join_hosts(args)
            enable_compilation_cache()  # which depends on the hosts
            run(args)
            if cluster:
                cluster.leave()
        return 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (IdntError, OSError) as error:
        message, status = f"Error: {error}", 1
    except KeyboardInterrupt:
        resumes = " The same command picks up from the last checkpoint." * ("distributed" in args)
        message, status = f"\nInterrupted.{resumes}", INTERRUPTED
    except Exception as error:
        if cluster is None:
            raise
        message, status = cluster.explain(error), 1
    if cluster:
        cluster.abandon(message, status)
    print(message, file=sys.stderr)
    return status


def _own_the_process() -> None:
    """Make the process-wide settings, which the library must leave to its caller."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # labels may hold characters that the terminal lacks
            stream.reconfigure(errors="replace")
    # Importing and tracing make millions of lasting objects, which the default rescans often.
    gc.set_threshold(100_000)
    keep_large_buffers()
    # When one array of a checkpoint fails, Orbax abandons the others. Each reports again whenever
    # it is collected: to asyncio's log if it has failed too, and else as an unraisable error.
    logging.getLogger("asyncio").disabled = True
    sys.unraisablehook = _report_dropped


def _report_dropped(dropped: Any) -> None:
    """Handle an error that Python cannot raise."""
    if isinstance(dropped.exc_value, KeyboardInterrupt):  # Ctrl-C in JAX's garbage collection
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    elif str(dropped.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(dropped)


@contextmanager
def _dependable_interrupt() -> Iterator[None]:
    """Make Ctrl-C end in KeyboardInterrupt, even where an import turns it into another error."""
    pressed = threading.Event()

    def interrupt() -> None:
        pressed.set()
        raise KeyboardInterrupt

    try:
        with on_interrupt(interrupt):
            yield
    except Exception as error:
        if pressed.is_set():
            raise KeyboardInterrupt from error
        raise


def at_least(minimum: float) -> Callable[[str], Any]:
    """An argparse type: a finite number of the same type as `minimum`, and no smaller."""

    def number(text: str) -> Any:
        value = type(minimum)(text)
        if not minimum <= value < math.inf:
            raise argparse.ArgumentTypeError(f"must be at least {minimum:g}, not {text}")
        return value

    return number


def add_seed_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=at_least(0), default=0, metavar="N", help="default: 0")


def add_item_flags(parser: argparse.ArgumentParser, required: bool) -> argparse._ArgumentGroup:
    """The three ways to describe the items."""
    group = parser.add_argument_group("what the items are")
    choice = group.add_mutually_exclusive_group(required=required)
    choice.add_argument("--features", metavar="FILE", help="numbers: CSV, Excel, Parquet or .npy")
    choice.add_argument("--texts", metavar="FILE", help="a table of item ids and texts")
    choice.add_argument("--images", metavar="DIR", help="a folder of images named by item")
    group.add_argument(
        "--encoder", metavar="NAME", help="a huggingface.co name or a folder, for texts or images"
    )
    return group


def add_order_flags(parser: argparse.ArgumentParser) -> None:
    """All three set `ordered`, as `fit` takes it."""
    group = parser.add_argument_group("ratings")
    group.add_argument(
        "--ordered",
        action=_Ordered,
        nargs=0,
        help="the classes are numbers on a scale",
    )
    group.add_argument(
        "--order",
        dest="ordered",
        type=lambda text: next(csv.reader([text], skipinitialspace=True), [""]),
        metavar="LOW,MID,HIGH",
        help="the classes are words on a scale, in this order",
    )
    group.add_argument(
        "--unordered",
        dest="ordered",
        action="store_const",
        const=False,
        help="the classes are names, however they look (default: decide from the answers)",
    )


class _Ordered(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, *_: Any, **__: Any) -> None:  # type: ignore[override]
        namespace.ordered = namespace.ordered or True  # an --order says more, wherever it stands
