from dataclasses import replace

import pytest

from eigenleak.audit.outcome import AttackResult, Findings, decide
from eigenleak.audit.split_checks import SplitChecks
from eigenleak.config.policy import Policy
from eigenleak.data.doubts import Doubt
from eigenleak.leakage.comparability import Comparison
from eigenleak.leakage.intervals import Interval

LOW, WIDE, HIGH = Interval(0.01, 0, 0.02), Interval(0.04, 0, 0.06), Interval(0.2, 0.1, 0.3)
SOUND = Findings(
    SplitChecks(Interval(0.5, 0.48, 0.52), 0, 0),
    [AttackResult("a", LOW, LOW, LOW)],
    [Comparison("test_loss", 1, 0, 2)],
    1,
)
DUPLICATES = [Doubt("duplicates", "rows repeat", "Rows repeat.")]
UNLIKE = [Comparison("test_loss", 3, 0, 2)]


def attacked(model, cohort):
    return [*SOUND.attacks, AttackResult("b", LOW, model, cohort)]


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({}, "not-shown-over-limit"),
        ({"attacks": attacked(WIDE, LOW)}, "inconclusive"),
        ({"attacks": attacked(LOW, WIDE)}, "inconclusive"),
        ({"attacks": attacked(HIGH, LOW), "comparisons": UNLIKE}, "over-limit"),
        ({"attacks": attacked(LOW, HIGH)}, "over-limit"),
        ({"attacks": attacked(LOW, HIGH), "comparisons": UNLIKE}, "inconclusive"),
        ({"attacks": attacked(HIGH, LOW), "split": SplitChecks(Interval(0.8, 0.7, 0.9), 0, 0)}, "inconclusive"),
        ({"attacks": []}, "inconclusive"),
        ({"comparisons": UNLIKE}, "inconclusive"),
        ({"covered_share": 0.9}, "inconclusive"),
        ({"doubts": ["a stray tensor"]}, "inconclusive"),
        ({"split": SplitChecks(None, 0.3, 0.1, DUPLICATES)}, "inconclusive"),
        ({"split": SplitChecks(None, 0.99, 0.99, DUPLICATES)}, "inconclusive"),
        ({"split": SplitChecks(None, 0, 0.3, DUPLICATES)}, "inconclusive"),
        ({"split": SplitChecks(None, 0.02, 0.02)}, "not-shown-over-limit"),
    ],
)
def test_each_condition_of_the_outcome(changes, outcome):
    assert decide(replace(SOUND, **changes), Policy(fpr=0.01, limit=0.05))[0] == outcome
