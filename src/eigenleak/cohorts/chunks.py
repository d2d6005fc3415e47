"""A worker's part: train some members of a cohort, and measure what each shows alone."""

import functools
import platform
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from eigenleak.data.dataset import Dataset
from eigenleak.data.pools import Draw, Pools
from eigenleak.errors import EigenleakError
from eigenleak.leakage.membership import member_rows, member_seed
from eigenleak.leakage.signals import Signals, own_metrics
from eigenleak.spectra.metrics import Spectra
from eigenleak.training.devices import worker_pool
from eigenleak.training.hardware import Hardware
from eigenleak.training.learner import Examples, Member, Progress, Trained
from eigenleak.training.network import State
from eigenleak.training.network_learner import NetworkLearner

_LIBRARIES = ("eigenleak", "torch", "pytorch-lightning", "numpy", "scipy", "mlflow", "weightwatcher", "sacroml")


@dataclass(frozen=True)
class Order:
    learner: NetworkLearner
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
        signals = Signals.from_logits(trained.outputs.values, data.labels, rows, data.people)
        spectra, of_weights = order.learner.weight_metrics(trained.state)
        metrics = own_metrics(signals) | of_weights
        state = None
        if order.keep_weights or index == 0:  # safetensors takes neither views nor tied weights
            state = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in trained.state.items()}
        measured = Measured(signals, spectra, metrics, state)
    inside = len(np.unique(units[rows]))
    return Finished(index, trained.losses.tolist(), inside, int(units.max()) + 1 - inside, tags | _versions(), measured)


def train_chunk(order: Order, pools: Pools, hardware: Hardware, progress: Progress) -> list[Finished]:
    data = pools[order.draw]
    if data.fingerprint != order.fingerprint:
        raise EigenleakError("A worker prepared the data differently. Install the same NumPy and pandas everywhere.")
    members = [member_of(data, order.draw.seed, index) for index in order.indices]
    trained = list(order.learner.train(members, Examples(data.features, data.labels), hardware, progress))

    def measure(index: int, member: Member, model: Trained) -> Finished:
        return finish(index, model, member.rows, data, order, dict(model.notes))

    with worker_pool(len(hardware.devices)) as pool:
        return list(pool.map(measure, order.indices, members, trained))
