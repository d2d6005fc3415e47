"""Compile `kernel.c` for this processor, and load it."""

import ctypes
import functools
import logging
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

from eigenleak.core.cache import cached_file
from eigenleak.core.hardware import Precision
from eigenleak.core.hashing import short_hash

logger = logging.getLogger(__name__)

_SOURCE = Path(__file__).with_name("kernel.c")
_PARTS = (_SOURCE, *sorted(_SOURCE.parent.glob("*.h")))
_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA = 158, 0x1023, 18


class Model(ctypes.Structure):
    """The `Model` of `kernel.c`."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("depth", "batch", "optimiser", "loss", "steps")),
        *((name, ctypes.c_void_p) for name in ("widths", "weights", "momentum", "squares", "scratch", "running")),
        *((name, ctypes.c_void_p) for name in ("features", "values", "class_weights", "labels", "dropout_keys")),
        *((name, ctypes.c_void_p) for name in ("noise", "generator", "window")),
        *((name, ctypes.c_double) for name in ("rate", "beta1", "beta2", "epsilon", "decay", "dropout", "smoothing")),
        *((name, ctypes.c_double) for name in ("max_norm", "noise_multiplier", "expected_batch")),
    )


@functools.cache
def load_kernel(precision: Precision) -> ctypes.CDLL | None:
    """The kernel, compiled with `$CC` (or `cc`) on first use; None where that fails."""
    tuning = "-march=native" if platform.machine().lower() in ("x86_64", "amd64") else "-mcpu=native"
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-O3", tuning, "-ffp-contract=fast", "-shared", "-fPIC"]
    if precision == "bf16":
        compiler += ["-DBF16", *["-DMAY_USE_AMX"] * _may_use_amx()]
    try:
        library = ctypes.CDLL(str(_built(compiler)))
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:  # a RuntimeError: there is no home folder
        logger.warning("Training with the slower PyTorch engine: the CPU kernel could not be built (%s)", error)
        return None
    library.train_batches.argtypes = [ctypes.POINTER(Model), ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64]
    library.train_batches.restype = ctypes.c_double
    return library


def _may_use_amx() -> bool:
    """Linux lets a process use Intel's matrix units only once it has asked, and refuses where there are none."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return False
    return bool(ctypes.CDLL(None).syscall(_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA) == 0)


def _built(compiler: list[str]) -> Path:
    """The cached library."""
    # The preprocessor's macros name the compiler and every CPU feature, so hosts that share a cache never mix.
    macros = subprocess.run([*compiler, "-E", "-dM", "-xc", os.devnull], check=True, capture_output=True).stdout
    key = short_hash(b"".join(sorted(macros.splitlines())) + b"".join(map(Path.read_bytes, _PARTS)))

    def compiled() -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            library = Path(scratch, "kernel.so")
            subprocess.run([*compiler, _SOURCE, "-o", library, "-lm"], check=True, capture_output=True)
            return library.read_bytes()

    return cached_file(f"kernel-{key}", ".so", compiled)
