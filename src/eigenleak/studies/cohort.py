"""Bring one cohort to completion, doing only what its runs still lack."""

from dataclasses import dataclass

import torch

from eigenleak.leakage.scoring import METHOD_VERSION
from eigenleak.studies.attack import attack_cohort
from eigenleak.studies.crosscheck import crosscheck_target
from eigenleak.studies.members import open_target, train_members
from eigenleak.studies.plan import Cohort
from eigenleak.tracking.cohort import PARENT, CohortRuns, Members, has_diverged, is_trained, scoring_of
from eigenleak.training.cohort import Progress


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


def complete_cohort(
    runs: CohortRuns, cohort: Cohort, wanted: Wanted, devices: list[torch.device], progress: Progress
) -> int:
    """Return the number of models trained."""
    target, untrained = open_target(runs, cohort), wanted.untrained(runs.members)
    if untrained:
        train_members(runs, cohort, untrained, devices, wanted.keep_shadow_weights, progress)
    if not is_scored(runs.members):
        target.log(tags={"crosscheck": "off", "crosscheck_detail": ""})  # any earlier one was of other figures
        attack_cohort(runs)
    if wanted.unchecked(runs.members):
        crosscheck_target(runs, cohort.label)
    return len(untrained)
