"""Progress and time left, on stderr: a bar in a terminal, and log lines everywhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 60
_SURE_SHARE, _SURE_SECONDS = 0.02, 600
"""Short of both, start-up and unreported work are most of the time taken, and would be multiplied."""


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


@contextmanager
def printed_progress() -> Iterator[None]:
    """Print the package's progress on stderr, unless the calling program already logs it."""
    package = logging.getLogger("eigenleak")
    if package.isEnabledFor(logging.INFO):
        yield
        return
    handler, level, propagates = logging.StreamHandler(), package.level, package.propagate
    package.addHandler(handler)
    package.setLevel(logging.INFO)
    package.propagate = False
    try:
        yield
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
        package.propagate = propagates


class Tracker:
    """Work is in any one unit; time left follows from the pace so far."""

    def __init__(self, total: float):
        console = Console(stderr=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}"),
        )
        self._bar = Progress(
            *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        )
        self._task = self._bar.add_task("", total=total, left="")
        self._total, self._done, self._label = total, 0.0, ""
        self._started = self._spoke = time.monotonic()

    def __enter__(self) -> "Tracker":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    @property
    def _left(self) -> str:
        taken = time.monotonic() - self._started
        if not self._done or (self._done < _SURE_SHARE * self._total and taken < _SURE_SECONDS):
            return "time left not yet known"
        return f"about {duration(max(self._total - self._done, 0) * taken / self._done)} left"

    def begin(self, label: str) -> None:
        self._label = label
        self._bar.update(self._task, description=label)

    def advance(self, work: float) -> None:
        self._done += work
        self._bar.update(self._task, completed=self._done, left=self._left)
        if self._bar.disable and time.monotonic() - self._spoke > _QUIET_SECONDS:
            self.say(self._label, f"{self._done / self._total:.0%} of all work done")

    def in_units(self, work: float) -> Callable[[float], None]:
        return lambda count: self.advance(count * work)

    def say(self, label: str, news: str) -> None:
        self._spoke = time.monotonic()
        logger.info("%s: %s; %s", label, news, self._left)
