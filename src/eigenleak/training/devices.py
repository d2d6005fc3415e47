"""Torch's side of the hardware: finding GPUs, naming devices, and running one thread a device."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from eigenleak.training.hardware import Hardware

_USABLE_SHARE = 0.7  # of a GPU's free memory


def local_gpus() -> Hardware | None:
    """Every visible GPU, with the precision and the memory of the weakest. None if there is none."""
    if not torch.cuda.is_available():
        return None
    gpus = range(torch.cuda.device_count())
    torch.cuda.empty_cache()
    free = min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus)
    native = all(torch.cuda.get_device_capability(gpu) >= (8, 0) for gpu in gpus)
    return Hardware(tuple(f"cuda:{gpu}" for gpu in gpus), "bf16" if native else "float32", int(_USABLE_SHARE * free))


def describe(device: str) -> str:
    """A device's name for people, such as `NVIDIA H100` or `CPU (AVX2)`."""
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    return f"CPU ({torch.backends.cpu.get_cpu_capability()})"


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
    """Threads that each keep to one core, and flush denormal numbers, which are many times slower, to zero."""
    pool = ThreadPoolExecutor(workers, initializer=torch.set_flush_denormal, initargs=(True,))
    with one_thread():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
