"""A progress bar: live on a terminal, an occasional line in a log."""

import time
from datetime import timedelta
from typing import Any, Self

from rich import progress
from rich.console import Console
from rich.table import Column

LOG_EVERY_SECONDS = 20


class ProgressBar:
    """Shows how many of `total` epochs or items are done, and the time left, on standard error.

    The time left includes the work that comes `after`, which is in the same units.
    """

    def __init__(self, title: str, total: int, done: int, enabled: bool, after: float = 0) -> None:
        self.title, self.total, self.done, self.end = title, total, done, total + after
        self.console = Console(stderr=True)
        live = enabled and (self.console.is_terminal or self.console.is_jupyter)
        self.logs = enabled and not live
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=24),
            progress.TimeRemainingColumn(compact=True, table_column=Column(no_wrap=True)),
            progress.TextColumn("left  {task.fields[detail]}", markup=False),
            console=self.console,
            transient=True,
            disable=not live,
            refresh_per_second=4,
            speed_estimate_period=600,
        )
        self.task = self.bar.add_task(title, total=self.end, completed=done, detail="")
        #: The time and the count at the first sign of progress, which waited for compilation.
        self.first: tuple[float, float] | None = None
        self.logged: float | None = None

    def __enter__(self) -> Self:
        if not self.bar.disable:
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def advance(self, epochs: float) -> None:
        """Report part of an epoch. A log hears of it only if the epoch is long."""
        self.bar.advance(self.task, epochs)
        done, now = self.bar.tasks[0].completed, time.monotonic()
        self.first = self.first or (now, done)
        if now - (self.logged or self.first[0]) >= 3 * LOG_EVERY_SECONDS:
            self._log(done, f"{done:.1f} of {self.total} epochs")

    def describe(self, row: dict[str, Any]) -> None:
        """Report a finished epoch from its row of the history."""
        detail = f"epoch {row['epoch']}/{self.total}, loss {row['loss']:.3f}"
        if "accepted_fraction" in row:
            detail += f", {row['accepted_fraction']:.0%} accepted"
        self._report(row["epoch"], detail)

    def count(self, items: int) -> None:
        """Report that many more finished items."""
        self._report(self.done + items, f"{self.done + items:,} of {self.total:,}")

    def _report(self, done: int, detail: str) -> None:
        self.done = done
        self.bar.update(self.task, completed=done, detail=detail)
        if self.logged is None or time.monotonic() - self.logged >= LOG_EVERY_SECONDS:
            self._log(done, detail)

    def _log(self, done: float, detail: str) -> None:
        self.logged = now = time.monotonic()
        began, first = self.first = self.first or (now, done)
        if now - began >= LOG_EVERY_SECONDS and done > first:
            left = (now - began) / (done - first) * (self.end - done)
            detail += f", {timedelta(seconds=round(left))} left"
        if self.logs:
            self.console.out(f"{self.title}: {detail}", highlight=False)
