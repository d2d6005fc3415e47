"""Run a sweep file."""

import logging
from dataclasses import dataclass
from itertools import count, starmap

from eigenleak.cohorts.growing import Wanted, claimed, complete_cohort
from eigenleak.cohorts.plan import Cohort, plan_cohorts, read_pools
from eigenleak.config.loading import Source, load
from eigenleak.config.sweep import SweepConfig
from eigenleak.execution import Executor, open_executor
from eigenleak.execution.jobs import Job, run_jobs
from eigenleak.reports.progress import Tracker
from eigenleak.sweep.estimate import Work, rough_seconds
from eigenleak.tracking.cohort import CohortRuns, Members, by_cohort, has_diverged
from eigenleak.tracking.store import Store, open_store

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


def run_cohorts(store: Store, name: str, cohorts: list[Cohort], wanted: Wanted, executor: Executor) -> SweepResult:
    experiment = store.ensure_experiment(name)
    stored = by_cohort(store.runs(experiment))
    pending = []
    for cohort in cohorts:
        if wanted.is_met(members := stored[cohort.identity]):
            members[0].log(tags=cohort.tags)
        else:
            work = Work(cohort.learner, cohort.members, cohort.pool, len(wanted.untrained(members)), wanted)
            pending.append((cohort, work.models, *rough_seconds(work, executor.hardware)))
    if larger := sum(len(stored[cohort.identity]) > wanted.shadows + 1 for cohort in cohorts):
        logger.warning("%d cohorts already have more than %d shadows, and keep them all.", larger, wanted.shadows)
    tracker, numbers = Tracker(sum(training + measuring for *_, training, measuring in pending)), count(1)

    def job(cohort: Cohort, models: int, training: float, measuring: float) -> Job[int]:
        with (yield from claimed(CohortRuns(store, experiment, cohort.identity))) as runs:
            tracker.begin(label := f"[{next(numbers)}/{len(pending)}] {cohort.label}")
            progress = tracker.in_units(training / max(models, 1))
            trained = yield from complete_cohort(runs, cohort, wanted, executor, progress)
        stored[cohort.identity] = runs.members
        tracker.advance(measuring)
        tracker.say(label, _news(runs.members))
        return trained

    with tracker:
        trained = sum(run_jobs(executor, starmap(job, pending)))
    finished = [stored[cohort.identity] for cohort in cohorts]
    diverged = sum(has_diverged(run) for members in finished for run in members.values())
    failed = sum("robust_auc" not in members[0].figures() for members in finished)
    return SweepResult(name, len(cohorts), sum(map(len, finished)), trained, diverged, failed)


def run_sweep(
    file: Source, *, workers: int | None = None, scheduler: str | None = None, tracking_uri: str | None = None
) -> SweepResult:
    """Train, measure and log every cohort of a sweep that its experiment doesn't hold yet.

    `file` is a sweep file, or a dict of the same keys, which may also hold DataFrames, arrays and modules.
    The work runs in `workers` local processes, or on the Dask cluster at `scheduler`.
    """
    config = load(file, SweepConfig)
    pools, wanted = read_pools(config), Wanted(config.shadows, config.crosscheck, config.keep_shadow_weights)
    with open_executor(pools, workers, scheduler, config.points()) as executor:
        cohorts = plan_cohorts(config, pools, executor.hardware)
        with open_store(tracking_uri, create=True) as store:
            return run_cohorts(store, config.name, cohorts, wanted, executor)
