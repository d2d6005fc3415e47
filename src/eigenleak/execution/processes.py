"""Work in child processes, each with its own share of the devices.

multiprocessing would run the user's script again in each child, and leave them behind after a SIGKILL.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Collection
from concurrent import futures
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import cloudpickle

from eigenleak.data.pools import Pools
from eigenleak.errors import EigenleakError
from eigenleak.execution import Task
from eigenleak.training.hardware import Hardware
from eigenleak.training.learner import Progress

logger = logging.getLogger(__name__)


class _Child:
    def __init__(self, pools: Pools, hardware: Hardware):
        settings = {"OMP_NUM_THREADS": str(len(hardware.devices)), "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-m", "eigenleak.execution.child", str(os.getpid())]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | settings, start_new_session=True
        )
        self._unsent = [(pools, hardware)]

    def call(self, task: bytes) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            for message in (*self._unsent, task):
                pickle.dump(message, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            self._unsent.clear()
            result, error = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise EigenleakError(
                f"A worker ended with status {self._process.wait()}, perhaps for lack of memory. What was finished "
                "is kept: repeat the command, with fewer workers if need be."
            ) from None
        if error:
            raise error
        return result

    def kill(self) -> None:
        self._process.kill()

    def release(self) -> None:
        with suppress(OSError), self._process:
            pass


class Processes:
    def __init__(self, pools: Pools, hardware: Hardware, workers: int):
        if hardware.gpu and workers > len(hardware.devices):
            logger.warning("Using %d workers: each needs a GPU of its own.", workers := len(hardware.devices))
        self.workers, self._pools = workers, pools
        self._shares = [hardware.share(at, workers) for at in range(workers)]
        self.hardware = self._shares[-1]
        self._threads = futures.ThreadPoolExecutor(workers)
        self._children: list[_Child] = []
        self._idle: SimpleQueue[_Child] = SimpleQueue()

    def _call(self, task: bytes) -> Any:
        child = self._idle.get()
        try:
            return child.call(task)
        finally:
            self._idle.put(child)

    def _send(self, *task: Any) -> Task:
        for share in self._shares[len(self._children) :]:
            self._children.append(_Child(self._pools, share))
            self._idle.put(self._children[-1])
        return self._threads.submit(self._call, cloudpickle.dumps(task))

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Task:
        return self._send(function, arguments, False)

    def train(self, function: Callable[..., Any], order: Any, progress: Progress) -> Task:
        return self._send(function, (order,), True)

    def wait(self, tasks: Collection[Any]) -> None:
        futures.wait(tasks, return_when=futures.FIRST_COMPLETED)

    def close(self) -> None:
        for child in self._children:
            child.kill()
        self._threads.shutdown(cancel_futures=True)
        for child in self._children:
            child.release()
