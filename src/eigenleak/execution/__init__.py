"""Where work runs: in this process, in local processes, or on a Dask cluster.

Workers only compute. The command that started them does all of the writing, so they need neither the store nor a
shared disk, and a lost one leaves nothing half-written. A Dask scheduler imports this package: keep torch out of it.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, Protocol

import cloudpickle

from eigenleak.errors import InputError

if TYPE_CHECKING:
    from eigenleak.config.sweep import Settings
    from eigenleak.data.pools import Pools
    from eigenleak.training.hardware import Hardware
    from eigenleak.training.learner import Progress

MAX_WORKERS = 256


class Task(Protocol):
    def done(self) -> bool: ...

    def result(self) -> Any: ...


class Executor(Protocol):
    hardware: "Hardware"
    """Of its weakest worker."""

    @property
    def workers(self) -> int: ...

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Task:
        """Call `function(*arguments)` on a CPU."""

    def train(self, function: Callable[..., Any], order: Any, progress: "Progress") -> Task:
        """Call `function(order, pools, hardware, progress)` with a worker's hardware. Only this process can report."""

    def wait(self, tasks: Collection[Task]) -> None:
        """Return once one of `tasks` is done."""

    def close(self) -> None:
        """Stop whatever still runs."""


@contextmanager
def open_executor(
    pools: "Pools", workers: int | None = None, scheduler: str | None = None, points: Collection["Settings"] = ()
) -> Iterator[Executor]:
    """Stacks use every device from one process. Other models take one each, so by default each gets a process."""
    from eigenleak.execution.inline import Inline
    from eigenleak.execution.processes import Processes
    from eigenleak.training.hardware import Hardware

    executor: Executor
    if workers is not None and (scheduler or not 1 <= workers <= MAX_WORKERS):
        raise InputError(f"Give --workers from 1 to {MAX_WORKERS}, or --scheduler, but not both.")
    try:
        cloudpickle.dumps({point.model.own for point in points})
    except Exception as error:  # the user's code may hold anything
        if scheduler or (workers or 1) > 1:
            raise InputError(f"`model` cannot be sent to a worker ({error}). Use --workers 1.") from error
        workers = 1
    if scheduler:
        try:
            from eigenleak.execution.cluster import Cluster
        except ImportError as error:
            raise InputError('--scheduler needs Dask. Run `pip install "eigenleak[dask]"`.') from error
        executor = Cluster(pools, scheduler)
    else:
        hardware = Hardware.local()
        count = workers or (1 if all(point.stackable for point in points) else len(hardware.devices))
        executor = Inline(pools, hardware) if count == 1 else Processes(pools, hardware, count)
    with closing(executor):
        yield executor
