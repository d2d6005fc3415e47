"""What a queue's audits will probably cost, in trainings of each model."""

from eigenleak.screening.verdict import LOWER_PRIORITY, Assessment

_USUAL, _FAR_OVER = 35, 20
"""The mean shadows of `shadows: auto` in the shaping half of `benchmarks.queue`. Single audits took 9 to 131."""


def expected_shadows(assessment: Assessment, figure: str, limit: float) -> int:
    """An audit stops soonest where the model lies far over the limit. One that can wait counts as none."""
    if assessment.stored_rows or assessment.verdict == LOWER_PRIORITY:
        return 0
    is_far_over = assessment.predicted and assessment.predicted[figure]["value"] > 2 * limit
    return _FAR_OVER if is_far_over else _USUAL
