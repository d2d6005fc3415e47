"""The robust LiRA after standardising each model's margins, so that rescaling its logits does not hide leakage."""

import numpy as np

from eigenleak.leakage.attacks.robust import FLOOR, log_ratio
from eigenleak.leakage.moments import Evidence, Sides

LOG_RATIO = True


def score(evidence: Evidence) -> np.ndarray:
    margin = evidence.signals.margin
    standard = (margin - margin.mean(1, keepdims=True)) / np.sqrt(margin.var(1, keepdims=True) + FLOOR)
    return log_ratio(Sides.of(standard, evidence.signals.member))
