"""What the attack on predictions found, in sentences: the answer, the reasons for it, and what to do next."""

import math

from eigenleak.checks.exposure import group_title
from eigenleak.checks.predictions.attacked import Attacked, mismatched
from eigenleak.maths.deciding.adequacy import MOST_SHADOWS
from eigenleak.maths.deciding.decision import Decision, Weakness
from eigenleak.maths.deciding.groups import GroupReading
from eigenleak.maths.deciding.rule import NOT_SHOWN, OVER
from eigenleak.maths.deciding.staging import shadows_needed

_MOST_NAMED = 5
_AMPLE_SHADOWS = 39
_FALSE_POSITIVES_TO_SHOW = 4
"""To show a TPR from a model's own non-members alone, there must be enough for this many false positives."""


def _named(groups: list[GroupReading]) -> str:
    titles = list(dict.fromkeys(map(group_title, groups)))[:_MOST_NAMED]
    others = len(groups) - len(titles)
    return ", ".join(titles) + (f" and {others} more" if others else "")


def in_a_thousand(share: float) -> str:
    count = 1000 * share
    if count > 990:
        return "nearly all"
    return "fewer than 1 of every 1,000" if count < 0.5 else f"about {count:,.0f} of every 1,000"


def _leaning(share_of_limit: float) -> str:
    if share_of_limit > 1:
        return "It seems to be over, but could be under."
    return "It is too close to call." if share_of_limit > 0.7 else "It seems to be under, but could be over."


def answer(found: Attacked) -> str:
    """What was found, for a reader with no background."""
    decision, tpr, group, units = found.decision, found.tpr, found.deciding_group, found.case.units
    limit = decision.limits.subgroup_limit if group else decision.limits.limit
    if found.rests_on_exposed:
        verdict = f"This model exposes too many of its training {units} one by one, whatever its average."
    elif found.outcome == OVER:
        verdict = f"This model reveals too much about {'one group' if group else 'who was in its training data'}."
    elif found.outcome == NOT_SHOWN:
        verdict = "What this model was found to reveal is under the limit."
    elif found.overall_outcome == NOT_SHOWN and decision.doubts == [Weakness.GROUP]:
        verdict = f"This audit can't rule out that the model reveals too much about {_named(decision.groups_in_doubt)}."
    elif found.is_doubted:
        verdict = "This audit can't tell whether the model is over the limit, because its figure may read too low."
    else:
        verdict = f"This audit can't tell whether the model is over the limit. {_leaning(tpr.value / limit)}"
    whose = f"training {units} in {group_title(group)}" if group else f"training {units}"
    allowed = f"{round(1000 * limit, 1):,g} in 1,000"
    at_worst = "" if found.outcome == OVER or tpr.high == 1 else f", and perhaps as many as {1000 * tpr.high:,.0f}"
    picked = f"{in_a_thousand(tpr.value)} {whose}{at_worst}"
    return f"{verdict} An attacker could pick out {picked}; the limit is {allowed}."


def _why_over(found: Attacked) -> list[str]:
    decision, reasons = found.decision, []
    if found.overall_outcome == OVER:
        subject = "models trained in the same way on these records" if decision.basis == "shadows" else "this model"
        reasons.append(f"The whole range for {subject} is over the limit.")
    if decision.groups_over:
        reasons.append(
            f"Groups have their own limit, {decision.limits.subgroup_limit:.2%}. Surely over it: "
            f"{_named(decision.groups_over)}."
        )
    if decision.exposed_outcome == OVER:
        reasons.append(f"More {found.case.units} can be singled out than the policy's `exposed_limit` allows.")
    return reasons


def _rule_doubts(found: Attacked, decision: Decision) -> list[str]:
    sentences = {
        Weakness.MISMATCH: (
            f"The shadows don't match the model in {', '.join(mismatched(found.case))}, so the attacks may understate "
            "its leakage. Check the recipe under `train`, or the code that trains them."
        ),
        Weakness.FEW_SHADOWS: (
            f"With {decision.shadows} shadows, most records were left out by too few of them, or trained on by too "
            "few, and few shadows read low. Raise `shadows`."
        ),
        Weakness.TIED: "The highest scores are tied, as a single tree's are, and only more shadows tell them apart.",
        Weakness.GROUP: (
            f"Groups have their own limit, {decision.limits.subgroup_limit:.2%}. Perhaps over it: "
            f"{_named(decision.groups_in_doubt)}."
        ),
        Weakness.EXPOSED: f"More {found.case.units} may be exposed than the policy's `exposed_limit` allows.",
    }
    # More shadows can only raise a figure that is over the limit already, so asking for them would not help.
    worth_saying = [Weakness.MISMATCH] if found.outcome == OVER else sentences
    return [sentences[doubt] for doubt in worth_saying if doubt in decision.doubts]


def _doubts(found: Attacked) -> list[str]:
    doubts = [str(doubt) for doubt in found.case.submission.doubts]
    if found.split.confounded and found.split.blind_auc:
        doubts.append(
            "The split is confounded: without the model, training rows can be told from test rows (AUC "
            f"{found.split.blind_auc.value:.2f}). They differ by time, site or the like, which distorts every attack "
            "on this model. Ask for a model trained on a random split."
        )
    doubts += map(str, found.split.doubts)
    return doubts + _rule_doubts(found, found.decision)


def reasons(found: Attacked) -> list[str]:
    """Why the outcome is what it is, followed by any doubts."""
    doubts, decision = _doubts(found), found.decision
    if found.outcome == OVER:
        return [*_why_over(found), *doubts]
    if found.outcome == NOT_SHOWN:
        return ["The whole range is under the limit, for this model and for models trained in the same way."]
    if found.overall_outcome == NOT_SHOWN or Weakness.FEW_SHADOWS in decision.doubts:
        return doubts
    return [*doubts, "The limit lies inside the range, so the model may be on either side of it."]


def notes(found: Attacked) -> list[str]:
    """What stands beside the outcome without changing it."""
    decision, found_notes = found.decision, []
    if mismatched(found.case) and Weakness.MISMATCH not in decision.doubts:
        found_notes.append(
            f"The model lies just outside its shadows' range in {', '.join(mismatched(found.case))}. Chance does "
            "that to about one in twenty models whose recipe is right."
        )
    if found.outcome == OVER and decision.shadows < _AMPLE_SHADOWS:
        found_notes.append(
            f"The attacker learnt from only {decision.shadows} shadows (look-alike models). More would find more."
        )
    if found.outcome == NOT_SHOWN and decision.overall.value < decision.limits.fpr:
        found_notes.append("The attack did no better than guessing, so go by the top of the range.")
    if decision.shifted and not decision.mismatched:
        found_notes.append("The shadows' threshold picked too many of the model's test records, so its own was used.")
    if lost := decision.look.shadows - decision.shadows:
        found_notes.append(f"{lost} of the shadows diverged, and were left out.")
    return found_notes


def _to_mend_the_match(decision: Decision) -> str:
    step = "correct the recipe or the training code until the shadows match it"
    value, limits = decision.overall.value, decision.limits
    rows = _FALSE_POSITIVES_TO_SHOW * limits.limit / (limits.fpr * value) if value > 1.5 * limits.limit else 0
    if rows <= decision.non_members:
        return f"{step}."
    return f"{step}, or bring about {math.ceil(1.5 * rows / 100) * 100:,} test records, to judge it by those alone."


def _to_decide(found: Attacked, decision: Decision) -> str:
    if needed := shadows_needed(decision):
        needed = found.design.whole_blocks(needed)
        return f"audit again with `shadows: {needed}`: about {needed - decision.shadows} more would likely decide."
    if Weakness.FEW_SHADOWS in decision.doubts:
        fifth = (decision.members + decision.non_members) // 5
        side = "test" if decision.non_members < decision.members else "training"
        return f"ask for a model with about {fifth:,} {side} records, as no sensible number of shadows would decide."
    if groups := decision.groups_in_doubt:
        return f"treat {_named(groups)} as exposed, since even {MOST_SHADOWS} shadows are unlikely to tell."
    if Weakness.EXPOSED in decision.doubts:
        return f"treat those {found.case.units} as exposed: `--exposed-records` lists each one's risk."
    if decision.shifted:
        rows = round(_FALSE_POSITIVES_TO_SHOW / decision.limits.fpr)
        return f"bring at least {max(rows, 2 * decision.non_members):,} test records, to judge it by those alone."
    return "it is too near the limit for more testing to tell, so ask its owner to harden it (`eigenleak harden`)."


def _remedy(found: Attacked) -> str:
    if found.split.confounded:
        return "ask for one that was trained on a random split."
    if found.split.doubts:
        return found.split.doubts[0].remedy
    if doubts := found.case.submission.doubts:
        return doubts[0].remedy
    if found.decision.mismatched:
        return _to_mend_the_match(found.decision)
    return _to_decide(found, found.decision)


def next_step(found: Attacked) -> str:
    """What to do now, in one sentence."""
    if found.rests_on_exposed:
        return (
            f"Do not release it as it is; `--exposed-records` lists the exposed {found.case.units}, for its owner to "
            "correct or leave out, or to protect with a simpler model."
        )
    if found.outcome == OVER:
        what = f"protects {group_title(found.deciding_group)}" if found.deciding_group else "gets under the limit"
        return f"Do not release it as it is; its owner can run {found.case.hardening} to find a change that {what}."
    if found.outcome == NOT_SHOWN:
        return "File this page, and go on with your other checks: this audit alone does not authorise release."
    return f"Hold the model back for now; {_remedy(found)}"
