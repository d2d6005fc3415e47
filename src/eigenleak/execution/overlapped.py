"""Keep a single GPU busy: a child process trains the next cohort while this one scores and logs the last."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from eigenleak.data.pools import Pools
from eigenleak.execution import Pending, child
from eigenleak.execution.processes import Processes
from eigenleak.training.hardware import Hardware
from eigenleak.training.learner import Progress


class Overlapped(Processes):
    def __init__(self, pools: Pools, hardware: Hardware):
        super().__init__(pools, hardware, workers=1)

    @property
    def tasks_in_hand(self) -> int:
        return 2

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Pending:
        """Here and at once, so that it never holds up the training."""
        done: Future = Future()
        done.set_result(function(*arguments))
        return done

    def train(self, function: Callable[..., Any], order: Any, progress: Progress) -> Pending:
        return super().submit(child.train, function, order)
