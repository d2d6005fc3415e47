"""From one look at a cohort, foretell how many shadows would decide, and choose whether to train more."""

import math

from eigenleak.maths.deciding.adequacy import (
    LEAST_A_SIDE_IF_TIED,
    MOST_SHADOWS,
    USUAL_SHADOWS,
    Look,
    likely_growth,
    with_allowance,
)
from eigenleak.maths.deciding.decision import SURE_MATCH, Decision, Weakness
from eigenleak.maths.deciding.rule import INCONCLUSIVE, OVER, is_over, is_under
from eigenleak.maths.intervals import Interval

_LOOSELY_KNOWN = 3
"""No audit stops early while the attack alone leaves a group's upper bound over so many times its limit."""
_FURTHEST_FORECAST = 1000


def _would_decide(decision: Decision, shadows: int) -> bool:
    """Whether so many shadows would likely decide, if the estimates grew as they usually do."""
    limit, a_side, narrowing = decision.limits.limit, decision.a_side(shadows), math.sqrt(decision.shadows / shadows)
    growth = math.exp(likely_growth(decision.a_side(decision.shadows)) - likely_growth(a_side))
    value = decision.recipe.value
    recipe = Interval(*(growth * (value + (end - value) * narrowing) for end in decision.recipe))
    if is_over(min(growth * decision.found, recipe.low) if decision.is_tighter else recipe.low, limit):
        return True
    if shadows >= MOST_SHADOWS > decision.shadows and any(
        is_over(group.reachable_low, decision.limits.subgroup_limit) for group in decision.groups_in_doubt
    ):
        return True
    if Weakness.TIED in decision.doubts and a_side < LEAST_A_SIDE_IF_TIED:
        return False
    if Weakness.MISMATCH in decision.doubts and shadows < SURE_MATCH:
        return False
    if Weakness.EXPOSED in decision.doubts and shadows < 2 * decision.shadows:
        return False
    # Beside an upper end's own narrowing, its allowance falls away, and a small group gains a threshold.
    of_groups = (each.tpr.value + (each.could_be - each.tpr.value) * narrowing**2 for each in decision.groups_in_doubt)
    return (
        is_under(max(with_allowance(growth * decision.found, a_side), decision.ample(recipe, a_side)), limit)
        and decision.basis == "pooled"
        and is_under(max(of_groups, default=0), decision.limits.subgroup_limit)
    )


def shadows_needed(decision: Decision) -> int | None:
    """About how many shadows in all would decide. None if it is decided, or if no sensible number would."""
    if decision.outcome != INCONCLUSIVE or decision.mismatched:
        return None
    counts = range(decision.shadows + decision.shadows // 4 + 1, _FURTHEST_FORECAST)
    return next((count for count in counts if _would_decide(decision, count)), None)


def _is_decided_by(decision: Decision, shadows: int) -> bool:
    needed = shadows_needed(decision)
    return needed is not None and needed <= shadows


def passes_over(decision: Decision, look: Look) -> bool:
    """Whether a later stage is not worth stopping for."""
    return look.is_optional and not _is_decided_by(decision, look.shadows)


def goes_on(decision: Decision) -> bool:
    """Whether `shadows: auto` should train the next stage."""
    if decision.outcome == OVER or not decision.look.most_shadows:
        return False
    if decision.is_under_limit:  # a small group's estimate may still be far off
        widest = max((group.attack_high for group in decision.groups), default=0)
        return decision.look.shadows < USUAL_SHADOWS and is_over(
            widest, _LOOSELY_KNOWN * decision.limits.subgroup_limit
        )
    only_groups = decision.doubts == [Weakness.GROUP] and is_under(decision.overall.high, decision.limits.limit)
    # While the overall figure is near the limit, a forecast from few shadows is too rough to stop on.
    least = SURE_MATCH if decision.mismatched or only_groups else USUAL_SHADOWS
    return decision.look.shadows < least or _is_decided_by(decision, decision.look.most_shadows)
