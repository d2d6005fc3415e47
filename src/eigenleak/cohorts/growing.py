"""Bring one cohort to completion, doing only what its runs still lack."""

import functools
from dataclasses import dataclass

from eigenleak.cohorts.crosscheck import crosscheck_target
from eigenleak.cohorts.members import open_target, store_member, train_members
from eigenleak.cohorts.plan import Cohort
from eigenleak.cohorts.scoring import attack_cohort
from eigenleak.execution import Executor
from eigenleak.execution.jobs import Job
from eigenleak.leakage.scoring import METHOD_VERSION
from eigenleak.tracking.cohort import PARENT, CohortRuns, Members, has_diverged, is_trained, scoring_of
from eigenleak.training.learner import Progress


@dataclass(frozen=True)
class Wanted:
    """What a command asks of each of its cohorts."""

    shadows: int
    crosscheck: bool
    keep_shadow_weights: bool = False

    def untrained(self, members: Members) -> list[int]:
        """A cohort that already has more shadows than asked for keeps them all."""

        def is_stored(index: int) -> bool:
            if (run := members.get(index)) is None or not is_trained(run):
                return False
            return not self.keep_shadow_weights or "weights" in run.tags or has_diverged(run)

        return [index for index in range(max([self.shadows, *members]) + 1) if not is_stored(index)]

    def unchecked(self, members: Members) -> bool:
        return self.crosscheck and (0 not in members or members[0].tags.get("crosscheck") in (None, "off", "failed"))

    def is_met(self, members: Members) -> bool:
        return not self.untrained(members) and is_scored(members) and not self.unchecked(members)


def is_scored(members: Members) -> bool:
    nested = all(run.tags[PARENT] == members[0].id for index, run in members.items() if index)
    return nested and all(scoring_of(run) == (len(members) - 1, METHOD_VERSION) for run in members.values())


def claimed(runs: CohortRuns) -> Job[CohortRuns]:
    """While another command holds the cohort, other jobs go first."""
    while not runs.claim():
        yield ()
    return runs


def complete_cohort(
    runs: CohortRuns, cohort: Cohort, wanted: Wanted, executor: Executor, progress: Progress
) -> Job[int]:
    """Gives the number of models trained. The caller holds `runs`."""
    target, untrained = open_target(runs, cohort), wanted.untrained(runs.members)
    if untrained:
        store = functools.partial(store_member, runs, cohort)
        yield from train_members(executor, cohort, untrained, wanted.keep_shadow_weights, progress, store)
    if not is_scored(runs.members):
        target.log(tags={"crosscheck": "off", "crosscheck_detail": ""})  # any earlier one was of other figures
        yield from attack_cohort(runs, executor)
    if wanted.unchecked(runs.members):
        yield from crosscheck_target(runs, cohort.label, executor)
    return len(untrained)
