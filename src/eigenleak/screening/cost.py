"""What a queue's audits will probably cost, in trainings of each model."""

from bisect import bisect

from eigenleak.screening.verdict import LOWER_PRIORITY, Assessment

_TIMES_THE_LIMIT, _SHADOWS = (0.25, 0.5, 2, 4), (20, 40, 80, 40, 10)
"""The mean shadows of `shadows: auto` between these predictions, from the shaping half of `benchmarks.queue`."""
_UNKNOWN = 50


def expected_shadows(assessment: Assessment, figure: str, limit: float) -> int:
    """An audit stops soonest where the model lies far from the limit. One that can wait counts as none."""
    if assessment.stored_rows or assessment.verdict == LOWER_PRIORITY:
        return 0
    if not assessment.predicted:
        return _UNKNOWN
    return _SHADOWS[bisect(_TIMES_THE_LIMIT, assessment.predicted[figure]["value"] / limit)]
