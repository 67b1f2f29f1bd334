"""Progress of an encoding: a bar on a terminal, an occasional line in a log."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

SECONDS_BETWEEN_LINES = 20


@contextmanager
def counting(title: str, total: int, enabled: bool) -> Iterator[Callable[[int], None]]:
    """Give a function that counts finished items, and show the count on standard error."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, speed_estimate_period=120)
    task = bar.add_task(title, total=total)
    if enabled and (console.is_terminal or console.is_jupyter):
        with bar:
            yield lambda count: bar.advance(task, count)
        return
    next_line = 0.0

    def log(count: int) -> None:
        nonlocal next_line
        bar.advance(task, count)
        if enabled and time.monotonic() >= next_line:
            state = bar.tasks[0]
            left = (
                f", {timedelta(seconds=state.time_remaining)} left" if state.time_remaining else ""
            )
            console.out(f"{title}: {state.completed:,.0f} of {total:,}{left}", highlight=False)
            next_line = time.monotonic() + SECONDS_BETWEEN_LINES

    yield log
