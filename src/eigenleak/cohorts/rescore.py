"""Score an experiment again from its stored signals."""

import logging

from eigenleak.cohorts.growing import Wanted
from eigenleak.cohorts.scoring import attack_cohort
from eigenleak.execution.inline import Inline
from eigenleak.execution.jobs import run_jobs
from eigenleak.reports.progress import Tracker
from eigenleak.tracking.cohort import CohortRuns, by_cohort
from eigenleak.tracking.store import open_store
from eigenleak.training.hardware import Hardware

logger = logging.getLogger(__name__)


def rescore_experiment(experiment: str, *, tracking_uri: str | None = None) -> int:
    """Apply today's attacks to every fully trained cohort, and return their number. No data or training is needed."""
    with open_store(tracking_uri) as store:
        key = store.experiment(experiment)
        store.follow_move()
        cohorts, rescored = list(by_cohort(store.runs(key))), 0
        executor = Inline(None, Hardware.cpu())
        with Tracker(len(cohorts)) as tracker:
            for number, identity in enumerate(cohorts, 1):
                tracker.begin(f"[{number}/{len(cohorts)}] cohort {identity}")
                with CohortRuns(store, key, identity) as runs:
                    shadows = int(runs.members[0].tags.get("shadows") or 0) if 0 in runs.members else 0
                    if not shadows or Wanted(shadows, crosscheck=False).untrained(runs.members):
                        logger.warning("Cohort %s lacks some members. Repeat its sweep to complete it.", identity)
                    else:
                        run_jobs(executor, [attack_cohort(runs, executor)])
                        rescored += 1
                tracker.advance(1)
    return rescored
