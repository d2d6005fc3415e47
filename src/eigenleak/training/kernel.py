"""The compiled engine for CPUs: builds `kernel.c` for this processor and trains one member with it."""

import ctypes
import functools
import hashlib
import logging
import os
import platform
import shlex
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from eigenleak.training.draws import starting_layers
from eigenleak.training.hardware import Precision
from eigenleak.training.learner import Member
from eigenleak.training.recipe import Recipe

logger = logging.getLogger(__name__)

_ROW = 32
_SOURCE = Path(__file__).with_name("kernel.c")


@functools.cache
def load_kernel(precision: Precision) -> ctypes.CDLL | None:
    """The kernel, compiled with `$CC` (or `cc`) on first use; None where that fails."""
    tuning = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-O3", tuning, "-ffp-contract=fast", "-shared", "-fPIC"]
    compiler += ["-DBF16"] * (precision == "bf16")
    try:
        # The preprocessor's macros name the compiler and every CPU feature, so hosts that share a cache never mix.
        macros = subprocess.run([*compiler, "-E", "-dM", _SOURCE], check=True, capture_output=True).stdout
        key = hashlib.sha256(b"".join(sorted(macros.splitlines())) + _SOURCE.read_bytes()).hexdigest()[:16]
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "eigenleak"
        built = cache / f"kernel-{key}.so"
        if not built.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                draft = Path(scratch, built.name)
                subprocess.run([*compiler, _SOURCE, "-o", draft, "-lm"], check=True, capture_output=True)
                draft.replace(built)
        library = ctypes.CDLL(str(built))
    except (OSError, subprocess.CalledProcessError) as error:
        logger.warning("Training with the slower PyTorch engine: the CPU kernel could not be built (%s)", error)
        return None
    count, array, real = ctypes.c_int64, ctypes.c_void_p, ctypes.c_float
    library.train_epoch.argtypes = [count, *[array] * 6, count, count, real, real, real, array]
    library.train_epoch.restype = ctypes.c_double
    return library


def _padded(size: int) -> int:
    return -(-size // _ROW) * _ROW


def _aligned_zeros(size: int) -> np.ndarray:
    buffer = np.zeros(size + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][:size]


class KernelStack:
    """A stack of one member: a single model already fills a core, and stays in its cache."""

    def __init__(self, kernel: ctypes.CDLL, recipe: Recipe, member: Member, features: np.ndarray, labels: np.ndarray):
        self.members = [member]
        self._kernel, self._recipe = kernel, recipe
        self._features = np.ascontiguousarray(features, np.float32)
        self._labels = np.ascontiguousarray(labels, np.int64)
        self._widths = np.array(recipe.widths, np.int64)
        sizes = [n for i, o in pairwise(recipe.widths) for n in (_padded(i) * o, _padded(o))]
        self._weights, self._momentum = _aligned_zeros(sum(sizes)), _aligned_zeros(sum(sizes))
        self._batch = min(recipe.batch_size, len(member.rows))
        self._scratch = _aligned_zeros(_padded(self._batch) * (_ROW + 4 * sum(map(_padded, recipe.widths))))
        parts = np.split(self._weights, np.cumsum(sizes)[:-1])
        self._layers = [
            (parts[2 * n].reshape(-1, outputs, _ROW), parts[2 * n + 1][:outputs])
            for n, outputs in enumerate(recipe.widths[1:])
        ]
        for (panels, own_bias), (weight, bias) in zip(self._layers, starting_layers(member.seed, recipe), strict=True):
            own_bias[:] = bias
            for panel, at in zip(panels, range(0, weight.shape[1], _ROW), strict=True):
                panel[:, : weight.shape[1] - at] = weight[:, at : at + _ROW]

    def train(self, orders: np.ndarray) -> np.ndarray:
        order, recipe = np.ascontiguousarray(orders[0], np.int64), self._recipe
        arrays = (self._widths, self._weights, self._momentum, self._features, self._labels, order)
        loss = self._kernel.train_epoch(
            len(self._layers),
            *(array.ctypes.data for array in arrays),
            len(order),
            self._batch,
            recipe.learning_rate,
            recipe.momentum,
            recipe.weight_decay,
            self._scratch.ctypes.data,
        )
        return np.array([loss * len(order)])

    def layers(self, index: int) -> list[tuple[torch.Tensor, torch.Tensor]]:
        return [
            (torch.from_numpy(np.hstack(list(panels)))[:, :inputs].contiguous(), torch.tensor(bias))
            for (panels, bias), inputs in zip(self._layers, self._recipe.widths, strict=False)
        ]
