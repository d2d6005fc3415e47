"""The devices that train, the precision that suits them, and the memory that they offer."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from eigenleak.training.recipe import Precision


def available_devices() -> list[torch.device]:
    """One entry a worker: every visible GPU, or else the CPU once a core (`OMP_NUM_THREADS` lowers the count)."""
    if torch.cuda.is_available():
        return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return [torch.device("cpu")] * torch.get_num_threads()


def native_precision(device: torch.device) -> Precision:
    """bf16 where the device multiplies it in hardware. Emulated, it is about a hundred times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bf16" if native else "float32"


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({torch.backends.cpu.get_cpu_capability()})"


def memory_budget(device: torch.device) -> int:
    """The bytes that the stacks on `device` may take together."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return int(0.7 * torch.cuda.mem_get_info(device)[0])
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # a container's limit, where it has one
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total // 3


@dataclass(frozen=True)
class Hardware:
    """What planning must know of one worker, which may be on another machine."""

    gpu: bool
    devices: int
    precision: Precision
    memory: int

    @classmethod
    def of(cls, devices: list[torch.device]) -> "Hardware":
        memory = min(map(memory_budget, set(devices)))
        return cls(devices[0].type == "cuda", len(devices), native_precision(devices[0]), memory)


@contextmanager
def one_thread() -> Iterator[None]:
    """Each product runs on one core, so that no figure depends on how many cores there are."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def worker_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(workers, initializer=torch.set_flush_denormal, initargs=(True,))
    with one_thread():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
