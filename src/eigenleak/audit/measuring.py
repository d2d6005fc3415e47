"""Grow a submitted model's shadows, and read the attacks' figures."""

from dataclasses import dataclass, replace

import numpy as np

from eigenleak.audit import outcome
from eigenleak.audit.outcome import AttackResult, Findings
from eigenleak.audit.submission import Submission
from eigenleak.cohorts.growing import GrowingCohort, Wanted
from eigenleak.cohorts.scoring import CohortSignals
from eigenleak.config.audit import AuditOptions
from eigenleak.execution import Executor
from eigenleak.execution.jobs import run_jobs
from eigenleak.leakage.comparability import compare_with_shadows
from eigenleak.leakage.intervals import Interval
from eigenleak.reports.progress import Tracker
from eigenleak.tracking.run import StoredRun


@dataclass(frozen=True)
class Measurement:
    findings: Findings
    target: StoredRun | None = None
    signals: CohortSignals | None = None
    """None if nothing was measured."""


def measure(
    cohort: GrowingCohort, executor: Executor, options: AuditOptions, submission: Submission, found: Findings
) -> Measurement:
    shadows = 64 if options.shadows == "auto" else options.shadows
    crosscheck = submission.model.is_network if options.crosscheck is None else options.crosscheck
    with Tracker(len(cohort.held.state.untrained(shadows))) as tracker:
        tracker.begin(cohort.plan.label)
        run_jobs(executor, [cohort.complete(Wanted(shadows, crosscheck), tracker.advance)])
    if (measured := cohort.signals()) is None:
        return Measurement(found)
    target, signals, name = cohort.held.target, measured.signals, options.policy.figure
    figures = target.figures()

    def interval(name: str) -> Interval:
        return Interval(figures[name], figures[f"{name}_low"], figures[f"{name}_high"])

    attacks = [
        AttackResult(each, interval(f"{each}_auc"), interval(f"{each}_{name}"), interval(f"cohort_{each}_{name}"))
        for each in dict.fromkeys((*outcome.ATTACKS, options.policy.attack))
        if f"cohort_{each}_auc" in figures
    ]
    scarcer = np.minimum(signals.member[1:].sum(0), (~signals.member[1:]).sum(0))
    covered = float((scarcer >= outcome.SHADOWS_A_SIDE).mean())
    found = replace(found, attacks=attacks, comparisons=compare_with_shadows(signals), covered_share=covered)
    target.log(tags={"mismatched": ", ".join(found.mismatched)})
    return Measurement(found, target, measured)
