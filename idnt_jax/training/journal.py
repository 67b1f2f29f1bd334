"""What a run has finished so far, and when to write that down."""

import math
import os
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from idnt_jax.errors import InputError
from idnt_jax.training.checkpoints import Checkpoints
from idnt_jax.training.hosts import is_first_host, on_first_host
from idnt_jax.wording import examples

#: The most work that a crash may cost, unless one epoch takes longer. Shorter runs never save.
INTERVAL_SECONDS = 24.0
#: Among the finished results: the revision of the method that made them.
_REVISION = "method's revision"

T = TypeVar("T")


class Journal:
    """Finished results by name, the history, and the stage in progress."""

    def __init__(
        self, checkpoints: Checkpoints | None = None, interval: float | None = None
    ) -> None:
        self.interval = _interval_setting() if interval is None else interval
        saved = (on_first_host(checkpoints.restore) if checkpoints else None) or {}
        # Saving involves no other host, so their clocks decide nothing.
        self.checkpoints = checkpoints if is_first_host() else None
        self.resumed = bool(saved)
        self.finished: dict[str, Any] = saved.get("finished", {})
        self.history: list[dict[str, Any]] = saved.get("history", [])
        self._unfinished: dict[str, Any] = saved.get("unfinished", {})
        self._safe_until = time.monotonic()
        #: When the newest result came in, if it is not yet saved.
        self._unsaved_at: float | None = None
        self._writer: ThreadPoolExecutor | None = None
        self._writing: Future[None] | None = None

    def revise(self, revision: int, *stages: str) -> None:
        """Forget these stages and results if an earlier revision of the method saved them.

        A method calls this before its first stage, once for each change to its algorithm, counting
        from 1. A name also stands for its parts, as "transition" does for "transition, pruned".
        """
        # Before revisions had numbers, this entry marked the first.
        unnumbered = int(self.finished.get("begun before annealing") == 0)
        if self.finished.get(_REVISION, unnumbered) >= revision:
            return
        self.finished[_REVISION] = revision
        saved = [*self.finished, *self._unfinished]
        if not (old := [name for name in saved if name.partition(", ")[0] in stages]):
            return
        for name in old:
            self.finished.pop(name, None)
            self._unfinished.pop(name, None)
        self.history[:] = [row for row in self.history if row["stage"] not in old]
        warnings.warn(
            "An earlier release began this run, and the method has changed since. The work saved "
            f"as {examples(old, 6)} is done again, and the rest is kept.",
            stacklevel=2,
        )

    def remember(self, name: str, compute: Callable[[], T]) -> T:
        if name not in self.finished:
            self.finished[name] = compute()
            self._unfinished.pop(name, None)
            self._unsaved_at = time.monotonic()
            self.secure_results()
        return self.finished[name]  # type: ignore[no-any-return]

    @contextmanager
    def stage(self, name: str) -> Iterator[dict[str, Any] | None]:
        """Yield the stage's last snapshot. Within the block, saves overlap the training."""
        snapshot = self._unfinished.get(name)
        done = snapshot["epoch"] if snapshot else 0
        self.history[:] = [r for r in self.history if r["stage"] != name or r["epoch"] <= done]
        with ThreadPoolExecutor(1) as self._writer:
            try:
                yield snapshot
                self._finish_writing()
            finally:
                self._writer = self._writing = None

    def end_epoch(self, stage: str, seconds: float, snapshot: Callable[[], dict[str, Any]]) -> None:
        """Save if another epoch as long as this one would put too much work at risk."""
        if self._writing and self._writing.done():
            self._finish_writing()
        if self._is_due(seconds):
            self._unfinished[stage] = snapshot()
            self._save()
            self._safe_until = time.monotonic()

    def secure_results(self) -> None:
        """Save what is finished, early, because nothing says how long the work after it takes."""
        if (since := self._unsaved_at) is not None and self._is_due(self.interval / 2):
            began = time.monotonic()
            self._save()
            self._safe_until = since + time.monotonic() - began

    def _is_due(self, ahead: float) -> bool:
        at_risk = time.monotonic() - self._safe_until + ahead
        return self.checkpoints is not None and at_risk >= self.interval

    def _save(self) -> None:
        assert self.checkpoints is not None
        self._finish_writing()
        tree = {
            "finished": dict(self.finished),
            "history": list(self.history),
            "unfinished": dict(self._unfinished),
        }
        if self._writer:
            self._writing = self._writer.submit(self.checkpoints.save, tree)
        else:
            self.checkpoints.save(tree)
        self._unsaved_at = None

    def _finish_writing(self) -> None:
        """Wait for the save under way, and raise its error."""
        if self._writing:
            self._writing.result()
            self._writing = None


def _interval_setting() -> float:
    text = os.environ.get("IDNT_CHECKPOINT_SECONDS")
    try:
        seconds = float(text or INTERVAL_SECONDS)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise InputError(f"IDNT_CHECKPOINT_SECONDS is a number from 0 up, not {text!r}.")
    return seconds
