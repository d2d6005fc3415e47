"""Can an attacker tell from the model's outputs who was in its training data?"""

from dataclasses import replace

from eigenleak.checks.case import Case
from eigenleak.checks.exposure import group_title
from eigenleak.checks.predictions import wording
from eigenleak.checks.predictions.against_base import Compared
from eigenleak.checks.predictions.attacked import Attacked
from eigenleak.core.finding import NOT_RUN, Finding
from eigenleak.maths.deciding.rule import INCONCLUSIVE, NOT_SHOWN, OVER
from eigenleak.maths.deciding.staging import goes_on

ESSENTIAL = True
_UNMEASURED = "This audit could not measure the model, so nothing is known of what it gives away."


def _unmeasured(reason: str, remedy: str) -> Finding:
    return Finding(INCONCLUSIVE, _UNMEASURED, f"Hold the model back for now; {remedy}", reasons=[reason])


def judge(case: Case) -> Finding:
    if why := case.submission.unattacked:
        summary = f"Its predictions were not attacked, so this audit can't clear it. {why.reason}"
        return Finding(NOT_RUN, summary, f"Hold the model back for now; {why.remedy}", reasons=[why.reason])
    if case.submission.split is None:
        reason = "The model has seen all of the data, so there are no true non-members to compare."
        return _unmeasured(reason, "bring test records that it never saw, at least 200.")
    if case.submission.tokens:
        return _of_a_language_model(case)
    return _by_shadows(case)


def _of_a_language_model(case: Case) -> Finding:
    """Shadows decide where there are any, but not against the comparison with its base, which reads each token."""
    compared = Compared(case)
    if case.design is None:
        return compared.finding()
    shadowed = _by_shadows(case)
    is_doubted = compared.seems_over or compared.is_misread
    is_overruled = compared.outcome == OVER or (shadowed.outcome == NOT_SHOWN and is_doubted)
    if is_overruled and shadowed.outcome != OVER:
        return replace(compared.finding(), wants_shadows=shadowed.wants_shadows)
    return shadowed


def _by_shadows(case: Case) -> Finding:
    assert case.submission.split
    if case.design is None:
        return Finding(
            NOT_RUN,
            "Its predictions were not attacked, since no shadow was trained.",
            "Hold the model back for now; ask for it in a form that can be trained again, or with its training code.",
            wants_shadows=True,
        )
    if case.decision is None:
        reason = "The shadows diverged, so nothing was measured. Check the recipe under `train`."
        return _unmeasured(reason, "correct the recipe, so that the shadows train without diverging.")
    return finding_of(Attacked(case, case.submission.split, case.design, case.decision))


def finding_of(found: Attacked) -> Finding:
    return Finding(
        found.outcome,
        wording.answer(found),
        wording.next_step(found),
        {"shadows": found.decision.shadows, "attack": found.decision.attack},
        found.tpr,
        group_title(found.deciding_group) if found.deciding_group else "all",
        wording.reasons(found),
        wording.notes(found),
        wants_shadows=goes_on(found.decision),
    )
