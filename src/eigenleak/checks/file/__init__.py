"""Can an attacker tell who was in the training data from what the model's file holds, beside its predictions?"""

from dataclasses import replace

from eigenleak.checks.case import Case, Submission
from eigenleak.checks.file import wording
from eigenleak.checks.file.examined import Examined
from eigenleak.checks.predictions import finding_of
from eigenleak.checks.predictions.attacked import Attacked
from eigenleak.core.finding import Finding
from eigenleak.core.probe import Probe
from eigenleak.data.look_up import FileProbe
from eigenleak.maths.deciding.rule import NOT_SHOWN, OVER
from eigenleak.maths.deciding.staging import goes_on

_MOST_PARTS = 50


def probe(submission: Submission) -> Probe | None:
    """The shadows' files need be read only if the model's own quotes something, has covariances or may list names."""
    quotes = submission.look_up.quotes
    return FileProbe(quotes.pool) if quotes.beyond_chance or quotes.foreign or submission.look_up.leverages else None


def _together(found: Examined, own: Finding) -> Finding | None:
    """The audit's answer, for an attacker who uses the file and the predictions together."""
    case = found.case
    if not (case.strongest and case.design and case.submission.split):
        return None
    joint = finding_of(Attacked(case, case.submission.split, case.design, case.strongest))
    if joint.outcome == OVER and own.outcome == OVER:
        summary = (
            f"{joint.summary} Its file gives them away: {wording.clause(found, found.sources[0])}."
            if found.sources
            else joint.summary
        )
        return replace(joint, summary=summary, remedy=own.remedy, reasons=[*own.reasons, *joint.reasons])
    if joint.outcome != OVER and found.doubts:
        reasons = [*own.reasons, *(joint.reasons if joint.outcome != NOT_SHOWN else ())]
        return replace(own, tpr=joint.tpr, tpr_of=joint.tpr_of, reasons=reasons)
    return replace(joint, reasons=[*joint.reasons, *own.reasons])


def judge(case: Case) -> Finding:
    found = Examined(case)
    figures = {
        "tpr": found.tpr._asdict() if found.tpr else None,
        "by": "shadows" if case.with_file else "look-up",
        "rare_text": max((source.count for source in found.rare_text), default=0),
        "parts": [found.look_up.described(source) for source in found.sources[:_MOST_PARTS]],
    }
    own = Finding(
        found.outcome,
        wording.answer(found),
        wording.next_step(found),
        figures,
        tpr=found.tpr if found.is_settled else None,
        reasons=wording.reasons(found),
        wants_shadows=goes_on(case.with_file.together) if case.with_file else found.is_untried,
    )
    return replace(own, together=_together(found, own))
