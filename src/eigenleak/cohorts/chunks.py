"""A worker's part: train some members of a cohort, and measure what each shows alone."""

import functools
import platform
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import torch

from eigenleak.data.dataset import Dataset
from eigenleak.data.pools import Draw, Pools
from eigenleak.errors import EigenleakError
from eigenleak.leakage.membership import member_rows, member_seed
from eigenleak.leakage.signals import Signals, own_metrics
from eigenleak.spectra.metrics import Spectra
from eigenleak.spectra.norms import weight_metrics
from eigenleak.training.cohort import train_cohort
from eigenleak.training.engine import Engine
from eigenleak.training.hardware import describe, worker_pool
from eigenleak.training.network import State
from eigenleak.training.recipe import Member, Recipe
from eigenleak.training.trained import Progress, Trained

_LIBRARIES = ("eigenleak", "torch", "pytorch-lightning", "numpy", "scipy", "mlflow", "weightwatcher", "sacroml")


@dataclass(frozen=True)
class Order:
    recipe: Recipe
    draw: Draw
    fingerprint: str
    """Of the pool that the draw must give."""
    indices: list[int]
    keep_weights: bool


@dataclass(frozen=True)
class Measured:
    signals: Signals
    spectra: Spectra
    metrics: dict[str, float]
    state: State | None


@dataclass(frozen=True)
class Finished:
    index: int
    losses: list[float]
    member_units: int
    non_members: int
    """Both count rows, or people."""
    tags: dict[str, str]
    measured: Measured | None
    """None if it diverged."""


@functools.cache
def _versions() -> dict[str, str]:
    return {f"version.{name}": version(name) for name in _LIBRARIES} | {"version.python": platform.python_version()}


def member_of(data: Dataset, seed: int, index: int) -> Member:
    return Member(member_seed(seed, index), member_rows(seed, index, data.members, len(data.labels), data.people))


def finish(
    index: int, trained: Trained, rows: np.ndarray, data: Dataset, order: Order, tags: dict[str, str]
) -> Finished:
    units, measured = np.arange(len(data.labels)) if data.people is None else data.people, None
    if not trained.diverged:
        signals, spectra = (
            Signals.from_logits(trained.logits, data.labels, rows, data.people),
            Spectra.of(trained.matrices),
        )
        metrics = own_metrics(signals) | (
            spectra.summary() | spectra.end_layers()
            if order.recipe.network
            else weight_metrics(list(trained.matrices.values()), spectra)
        )
        state = None
        if order.keep_weights or index == 0:  # safetensors takes neither views nor tied weights
            state = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in trained.state.items()}
        measured = Measured(signals, spectra, metrics, state)
    inside = len(np.unique(units[rows]))
    return Finished(index, trained.losses.tolist(), inside, int(units.max()) + 1 - inside, tags | _versions(), measured)


def train_chunk(order: Order, pools: Pools, devices: list[torch.device], progress: Progress) -> list[Finished]:
    data = pools[order.draw]
    if data.fingerprint != order.fingerprint:
        raise EigenleakError("A worker prepared the data differently. Install the same NumPy and pandas everywhere.")
    engine = Engine(order.recipe, data.features, data.labels, devices)
    tags = {"engine": engine.name, "device": describe(devices[0])}
    members = [member_of(data, order.draw.seed, index) for index in order.indices]
    finished: list[Finished] = []

    def measure(trained: Trained, at: int) -> Finished:
        return finish(order.indices[at], trained, members[at].rows, data, order, tags)

    for chunk in train_cohort(engine, members, progress):
        with worker_pool(len(devices)) as pool:
            finished += pool.map(measure, chunk, range(len(finished), len(members)))
        del chunk  # or it would be held through the next one's training
    return finished
