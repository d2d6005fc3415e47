"""An audit's steps: judge the model alone, train shadows until the checks have decided, and report."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from eigenleak.checks import Findings, is_open, judge_all, outcome_of
from eigenleak.checks.case import Case, Submission
from eigenleak.checks.refit import doubts_of_recipe, refuse_wrong_guesses
from eigenleak.config.audit import AuditOptions
from eigenleak.defences.recognition import with_its_cleaning
from eigenleak.jobs.audit import REPORT_FILES
from eigenleak.jobs.audit.result import AuditResult
from eigenleak.jobs.audit.shadows import Shadows, open_shadows
from eigenleak.jobs.audit.summary import write_summary
from eigenleak.maths.deciding.rule import INCONCLUSIVE, NOT_SHOWN, OVER, worst
from eigenleak.maths.deciding.staging import passes_over
from eigenleak.reports import replacing_folder
from eigenleak.reports.commands import command
from eigenleak.reports.folder import default_folder
from eigenleak.reports.formats import share_with_range
from eigenleak.reports.related import Link, related_pages
from eigenleak.runtime.store.reports import log_audit
from eigenleak.runtime.store.store import open_store

logger = logging.getLogger(__name__)

EXPOSED = "SENSITIVE-exposed-records.csv"


@dataclass(frozen=True)
class Venue:
    """Where an audit works and writes. The fields are the keyword arguments of `run_audit`."""

    out: str | PathLike[str] | None = None
    exposed_records: bool = False
    workers: int | None = None
    scheduler: str | None = None
    tracking_uri: str | None = None


def conduct_audit(
    options: AuditOptions, submission: Submission, venue: Venue, links: Sequence[Link] = ()
) -> AuditResult:
    """The page gets `links` to other pages, or else to those that the workspace has about this model."""
    folder = Path(venue.out or default_folder(options.name, submission.identity))
    links = links or related_pages(folder, "audit").get(submission.identity, [])
    names = [*REPORT_FILES, EXPOSED] if venue.exposed_records else list(REPORT_FILES)
    with replacing_folder(folder, names, submission.files.values(), submission.identity) as staged:
        exposed = staged / EXPOSED if venue.exposed_records else None
        case = Case(submission, options.policy)
        logger.info("Looking in the model for what it keeps of its %s records.", f"{submission.dataset.members:,}")
        findings = judge_all(case)
        is_asked = submission.tokens and options.shadows != "auto"  # a figure from a base alone reads low
        if submission.can_be_shadowed and (is_asked or is_open(findings)):
            submission = with_its_cleaning(submission, options.policy.min_group)
            case = replace(case, submission=submission)
            refuse_wrong_guesses(submission)
            with open_shadows(options, submission, venue.workers, venue.scheduler, venue.tracking_uri) as shadows:
                case, findings = _with_recipe_checked(*_with_shadows(case, shadows))
                summary = write_summary(staged, options.name, case, findings, links, shadows.finish(case), exposed)
        else:
            summary = write_summary(staged, options.name, case, findings, links, exposed=exposed)
        with open_store(venue.tracking_uri, create=True) as store:
            log_audit(store, options.name, summary["outcome"], submission.identity, staged, REPORT_FILES)
    result = AuditResult(summary, page=str(folder / "audit.html"))
    result.findings = findings
    if summary["outcome"] == NOT_SHOWN and "weights" in submission.files:
        result.verifying = command("verify", submission.files["weights"], folder / "audit.json")
    is_under = case.strongest is not None and case.strongest.is_under_limit
    others = (finding.outcome for check, finding in findings.items() if check != "predictions")
    result.is_under_but_for_doubts = is_under and summary["outcome"] == INCONCLUSIVE and worst(others) == NOT_SHOWN
    return result


def _with_shadows(case: Case, shadows: Shadows) -> tuple[Case, Findings]:
    for look in shadows.looks():
        if case.strongest and passes_over(case.strongest, look):
            continue
        case = replace(case, decision=None)  # the last stage's scores would double the memory
        case = shadows.attacked(case, look)
        findings = judge_all(case)
        if outcome_of(findings) != OVER and shadows.lack_readings:
            case = shadows.attacked(case, look, with_readings=True)
            findings = judge_all(case)
        if decision := case.strongest:
            figure, step = share_with_range(*decision.overall), "training more" if is_open(findings) else "stopping"
            logger.info("%d shadows: TPR %s, limit %.2f%%; %s", decision.shadows, figure, 100 * case.policy.limit, step)
        if not is_open(findings):
            break
    return case, findings


def _with_recipe_checked(case: Case, findings: Findings) -> tuple[Case, Findings]:
    """It costs a training, and so is left out where the outcome and the advice stand whatever it finds."""
    submission = case.submission
    is_settled = (
        outcome_of(findings) == OVER or submission.doubts or (submission.split and submission.split.distorts_attacks)
    )
    if is_settled or case.decision is None or not (doubts := doubts_of_recipe(submission)):
        return case, findings
    case = replace(case, submission=replace(submission, doubts=doubts))
    return case, judge_all(case)
