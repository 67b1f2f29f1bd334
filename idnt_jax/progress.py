"""A progress bar for a stage: live on a terminal, an occasional line in a log."""

import time
from datetime import timedelta
from types import TracebackType
from typing import Any, Self

from rich import progress
from rich.console import Console
from rich.table import Column

LOG_EVERY_SECONDS = 20


class ProgressBar:
    """Shows the stage, the epoch, the loss and the time left, on standard error."""

    def __init__(self, stage: str, epochs: int, done: int, enabled: bool) -> None:
        self.stage, self.epochs, self.first = stage, epochs, done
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
        self.task = self.bar.add_task(stage, total=epochs, completed=done, detail="")
        self.began = self.logged = time.monotonic()

    def __enter__(self) -> Self:
        if not self.bar.disable:
            self.bar.start()
        return self

    def __exit__(self, kind: Any, error: Any, trace: TracebackType | None) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def advance(self, epochs: float) -> None:
        self.bar.advance(self.task, epochs)

    def describe(self, row: dict[str, Any]) -> None:
        """Report a finished epoch from its row of the history."""
        epoch, now = row["epoch"], time.monotonic()
        detail = f"epoch {epoch}/{self.epochs}, loss {row['loss']:.3f}"
        if "accepted_fraction" in row:
            detail += f", {row['accepted_fraction']:.0%} accepted"
        self.bar.update(self.task, completed=epoch, detail=detail)
        if not self.logs:
            return
        # The first epoch includes compilation, so the estimate starts after it.
        if epoch == self.first + 1:
            self.began = now
        elif now - self.logged >= LOG_EVERY_SECONDS:
            left = (now - self.began) / (epoch - self.first - 1) * (self.epochs - epoch)
            detail += f", {timedelta(seconds=round(left))} left"
        else:
            return
        self.console.out(f"{self.stage}: {detail}", highlight=False)
        self.logged = now
