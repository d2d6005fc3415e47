"""Train a cohort's missing members, and store what can be measured of each one alone."""

import functools
import json
import platform
from dataclasses import dataclass
from importlib.metadata import version

import torch

from eigenleak.leakage.membership import member_rows, member_seed
from eigenleak.leakage.signals import Signals, own_metrics
from eigenleak.screening.plots import spectrum_figure
from eigenleak.spectra.metrics import METRICS, Spectra
from eigenleak.spectra.norms import weight_metrics
from eigenleak.studies.plan import Cohort
from eigenleak.tracking import artefacts
from eigenleak.tracking.cohort import CohortRuns
from eigenleak.tracking.run import StoredRun
from eigenleak.training.cohort import Progress, Trained, train_cohort
from eigenleak.training.engine import Engine
from eigenleak.training.hardware import describe, worker_pool
from eigenleak.training.network import state_dict
from eigenleak.training.recipe import Member

_LIBRARIES = ("eigenleak", "torch", "pytorch-lightning", "numpy", "scipy", "mlflow", "weightwatcher", "sacroml")


@functools.cache
def _versions() -> dict[str, str]:
    return {f"version.{name}": version(name) for name in _LIBRARIES} | {"version.python": platform.python_version()}


@dataclass(frozen=True)
class Measured:
    signals: Signals
    spectra: Spectra
    metrics: dict[str, float]


def measure(trained: Trained, member: Member, cohort: Cohort) -> Measured | None:
    if trained.diverged:
        return None
    weights = {str(2 * at): weight for at, (weight, _) in enumerate(trained.layers)}
    signals, spectra = Signals.from_logits(trained.logits, cohort.dataset().labels, member.rows), Spectra.of(weights)
    metrics = own_metrics(signals) | weight_metrics(list(weights.values()), spectra)
    return Measured(signals, spectra, metrics)


def member_of(cohort: Cohort, index: int) -> Member:
    seed = cohort.settings.seed
    return Member(member_seed(seed, index), member_rows(seed, index, cohort.members, cohort.pool))


def open_target(runs: CohortRuns, cohort: Cohort) -> StoredRun:
    """The target's run, with the cohort's settings and the data's lineage."""
    target, data = runs.member(0, cohort.label), cohort.dataset()
    shape = {"rows": cohort.pool, "features": data.features.shape[1], "classes": len(data.classes)}
    target.log_dataset(data.name, data.fingerprint, data.origin, shape)
    target.log(params=cohort.params, tags=cohort.tags | {"class_names": json.dumps(data.classes, ensure_ascii=False)})
    return target


def store_member(
    runs: CohortRuns,
    cohort: Cohort,
    index: int,
    trained: Trained,
    measured: Measured | None,
    keep_weights: bool,
    tags: dict[str, str],
) -> None:
    run = runs.member(index, f"shadow {index}")
    metrics, missing = {}, {}
    if measured:
        with run.new_artefacts() as folder:
            artefacts.write_signals(folder, measured.signals)
            artefacts.write_json(folder / "spectra.json", measured.spectra.to_json())
            if keep_weights or index == 0:
                state = {name: tensor.cpu() for name, tensor in state_dict(trained.layers).items()}
                artefacts.write_weights(folder, state)
                tags = tags | {"weights": "kept"}
            if index == 0:
                artefacts.write_model(folder, state, cohort.recipe.widths)
                spectrum_figure(measured.spectra.analysed).savefig(folder / "spectrum.png")
        metrics = measured.metrics
        if not measured.spectra.analysed:
            missing = {f"ww_{name}": "no layer has a spectrum that can be fitted" for name in METRICS}
    params = cohort.params | {"member_seed": member_seed(cohort.settings.seed, index)}
    # An empty `shadows` withdraws any earlier scoring. Tags are written after the metrics.
    tags = tags | _versions() | {"trained": "yes" if measured else "diverged", "shadows": ""}
    run.log(params=params, metrics=metrics, losses=trained.losses.tolist(), missing=missing, tags=tags)


def train_members(
    runs: CohortRuns,
    cohort: Cohort,
    indices: list[int],
    devices: list[torch.device],
    keep_weights: bool,
    progress: Progress,
) -> None:
    """Each chunk is stored as it finishes, so an interruption loses only the chunk in training."""
    data = cohort.dataset()
    engine = Engine(cohort.recipe, data.features, data.labels, devices)
    tags = {"engine": engine.name, "device": describe(devices[0])}
    members, done = [member_of(cohort, index) for index in indices], 0
    for chunk in train_cohort(engine, members, progress):
        with worker_pool(len(devices)) as pool:
            measured = list(pool.map(measure, chunk, members[done:], [cohort] * len(chunk)))
        for index, trained, figures in zip(indices[done:], chunk, measured, strict=False):
            store_member(runs, cohort, index, trained, figures, keep_weights, tags)
        done += len(chunk)
        del chunk, trained  # or they would be held through the next chunk's training
