"""Run a sweep file."""

import logging
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch

from eigenleak.config.loading import load
from eigenleak.config.sweep import SweepConfig
from eigenleak.data.summary import summarise
from eigenleak.studies.cohort import Wanted, complete_cohort
from eigenleak.studies.estimate import Work, rough_seconds
from eigenleak.studies.plan import Cohort, plan_cohorts
from eigenleak.studies.progress import Tracker
from eigenleak.tracking.cohort import CohortRuns, Members, by_cohort, has_diverged
from eigenleak.tracking.store import Store, open_store
from eigenleak.training.hardware import available_devices

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepResult:
    experiment: str
    cohorts: int
    models: int
    trained: int
    """The models that this call trained; the store already held the rest."""
    diverged: int
    failed_cohorts: int
    """Those whose target has no leakage figures, because it or nearly all of its shadows diverged."""


def _news(members: Members) -> str:
    figures, diverged = members[0].figures(), sum(map(has_diverged, members.values()))
    shown = [f"{name} {figures[name]:.3f}" for name in ("test_accuracy", "robust_auc") if name in figures]
    return ", ".join(shown + ([f"{diverged} of {len(members)} models diverged"] if diverged else []))


def run_cohorts(
    store: Store, name: str, cohorts: list[Cohort], wanted: Wanted, devices: list[torch.device]
) -> SweepResult:
    experiment = store.ensure_experiment(name)
    stored = by_cohort(store.runs(experiment))
    pending = {}
    for cohort in cohorts:
        if wanted.is_met(members := stored[cohort.identity]):
            members[0].log(tags=cohort.tags)
        else:
            work = Work(cohort.recipe, cohort.members, cohort.pool, len(wanted.untrained(members)), wanted)
            pending[cohort.identity] = cohort, work, rough_seconds(work, devices)
    if larger := sum(len(stored[cohort.identity]) > wanted.shadows + 1 for cohort in cohorts):
        logger.warning("%d cohorts already have more than %d shadows, and keep them all.", larger, wanted.shadows)

    trained = 0
    with Tracker(sum(sum(seconds) for _, _, seconds in pending.values())) as tracker:
        for number, (cohort, work, (training, measuring)) in enumerate(pending.values(), 1):
            tracker.begin(f"[{number}/{len(pending)}] {cohort.label}")
            progress = tracker.in_units(training / max(work.records, 1))
            with CohortRuns(store, experiment, cohort.identity) as runs:
                trained += complete_cohort(runs, cohort, wanted, devices, progress)
            stored[cohort.identity] = runs.members
            tracker.advance(measuring)
            tracker.say(_news(runs.members))

    finished = [stored[cohort.identity] for cohort in cohorts]
    diverged = sum(has_diverged(run) for members in finished for run in members.values())
    failed = sum("robust_auc" not in members[0].figures() for members in finished)
    return SweepResult(name, len(cohorts), sum(map(len, finished)), trained, diverged, failed)


def run_sweep(file: str | PathLike[str], *, tracking_uri: str | None = None) -> SweepResult:
    """Train, measure and log every cohort of a sweep file that its experiment doesn't hold yet."""
    config = load(Path(file), SweepConfig)
    records, devices = config.dataset.read(), available_devices()
    for line in summarise(records):
        logger.info("%s", line)
    cohorts = plan_cohorts(config, records, devices[0])
    wanted = Wanted(config.shadows, config.crosscheck, config.keep_shadow_weights)
    with open_store(tracking_uri, create=True) as store:
        return run_cohorts(store, config.name, cohorts, wanted, devices)
