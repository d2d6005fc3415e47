"""What a cohort costs in time, memory and disk."""

import time
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch

from eigenleak.cohorts.growing import Wanted
from eigenleak.spectra.metrics import measure_layer
from eigenleak.training.engine import Engine, Stack, bytes_per_member
from eigenleak.training.hardware import Hardware, one_thread, worker_pool
from eigenleak.training.plain import train_plain
from eigenleak.training.recipe import Member, Recipe
from eigenleak.training.stack import WINDOW

# Seconds around the training, measured on one core of an AMD EPYC (Zen 3) with a SQLite store.
START_UP = 14.0
_PER_COHORT, _PER_MODEL, _PER_EPOCH, _PER_SIGNAL = 0.8, 0.055, 1e-4, 2.5e-6
_CROSSCHECK, _CROSSCHECK_PER_RECORD = 0.8, 6e-4
_LIBRARIES_BYTES = 1_200_000_000
_PROBE_SECONDS, _PROBE_ROWS = 0.3, 4096


@dataclass(frozen=True)
class Work:
    recipe: Recipe
    members: int
    pool: int
    models: int
    """Still to train."""
    wanted: Wanted

    @property
    def records(self) -> int:
        return self.models * self.recipe.epochs * self.members

    @property
    def measuring_seconds(self) -> float:
        """Scoring, logging, plots and the cross-check, the spectra aside."""
        scoring = (self.wanted.shadows + 1) * (_PER_MODEL + _PER_SIGNAL * self.pool)
        crosscheck = self.wanted.crosscheck * (_CROSSCHECK + _CROSSCHECK_PER_RECORD * self.pool)
        return _PER_COHORT + scoring + self.models * self.recipe.epochs * _PER_EPOCH + crosscheck

    @property
    def disk_bytes(self) -> int:
        """Signals, JSON and database rows of each model; the target's weights twice, as a file and as a model."""
        copies = 2 + self.wanted.keep_shadow_weights * self.wanted.shadows
        return (
            self.models * (14 * self.pool + 90_000 + 400 * self.recipe.epochs)
            + 4 * copies * self.recipe.parameters
            + 200_000
        )


def rough_seconds(work: Work, hardware: Hardware) -> tuple[float, float]:
    """Training and measuring, with no probe: good enough to weigh one cohort against another."""
    flops = hardware.devices * (5e12 if hardware.gpu else 6e10)
    return work.records * work.recipe.flops_per_record / flops, work.measuring_seconds


@dataclass(frozen=True)
class Probe:
    seconds_per_record: float
    seconds_of_spectra: float
    """For one model on one worker."""
    memory_bytes: int


def _spectra_seconds(recipe: Recipe, device: torch.device) -> float:
    """Time each layer at up to 512 by 512, and scale by the arithmetic of a Gram matrix and its eigenvalues."""
    seconds = 0.0
    for shape in pairwise(recipe.widths):
        small = [min(size, 512) for size in shape]
        weight = torch.randn(small, generator=torch.Generator().manual_seed(0)).to(device)
        started = time.perf_counter()
        measure_layer("", weight)
        seconds += (
            (time.perf_counter() - started)
            * min(shape) ** 2
            * (max(shape) + 2 * min(shape))
            / (min(small) ** 2 * (max(small) + 2 * min(small)))
        )
    return seconds


def _stacked_pace(engine: Engine, work: Work) -> float:
    """Records a second, from one stack on every worker."""
    recipe, chunking = engine.recipe, engine.chunking(work.wanted.shadows + 1)
    members = [Member(seed, np.arange(work.members)) for seed in range(chunking.stack)]
    window = min(WINDOW * recipe.batch_size, work.members)
    rows = min(work.members, window * max(1, int(2e9 / (recipe.flops_per_record * window * len(members)))))
    orders = np.random.default_rng(0).integers(_PROBE_ROWS, size=(len(members), rows))

    def pace(stack: Stack) -> float:
        stack.train(orders[:, :window])
        records, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < _PROBE_SECONDS:
            stack.train(orders)
            records += orders.size
        return records / elapsed

    workers = engine.devices[: max(1, chunking.chunk // chunking.stack)]
    with worker_pool(len(workers)) as pool:
        return sum(pool.map(pace, list(pool.map(lambda device: engine.stack(members, device), workers))))


def _plain_pace(engine: Engine, work: Work) -> float:
    """Records a second, from a few steps on one of the workers."""
    rows, times = min(engine.recipe.batch_size, work.members, _PROBE_ROWS), []
    given = Member(0, np.arange(rows)), engine.features[:rows], engine.labels[:rows], engine.devices[0]
    train_plain(replace(engine.recipe, epochs=8), *given, lambda _: times.append(time.perf_counter()))
    return len(engine.devices) * rows / float(np.median(np.diff(times)))


def probe(work: Work, devices: list[torch.device]) -> Probe:
    """Train for a fraction of a second, on random data of the same shape."""
    recipe, random = work.recipe, np.random.default_rng(0)
    features = random.random((_PROBE_ROWS, recipe.widths[0]), np.float32)
    engine = Engine(recipe, features, random.integers(recipe.widths[-1], size=_PROBE_ROWS), devices)
    pace = (_stacked_pace if recipe.stackable else _plain_pace)(engine, work)
    with one_thread():
        spectra = _spectra_seconds(recipe, devices[0])
    data, scoring = 5 * work.pool * recipe.widths[0], 300 * work.pool * (work.wanted.shadows + 1)
    training = engine.chunking(work.wanted.shadows + 1).chunk * bytes_per_member(recipe, work.pool)
    processes = 1 if recipe.stackable else len(devices)
    return Probe(1 / pace, spectra, processes * (_LIBRARIES_BYTES + data + max(training, scoring)))
