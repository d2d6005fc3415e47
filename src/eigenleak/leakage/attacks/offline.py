"""Offline LiRA: how far the margin lies above the OUT shadows', in the robust attack's predictive scale."""

import numpy as np

from eigenleak.leakage.attacks.robust import FLOOR, pooled_variance, predictive
from eigenleak.leakage.moments import Evidence


def score(evidence: Evidence) -> np.ndarray:
    margin, outside = evidence.margin.values, evidence.margin.outside
    _, scale2 = predictive(outside, pooled_variance(outside))
    mean, variance = outside.overall()
    seen = outside.count > 0
    return (margin - np.where(seen, outside.mean, mean)) / np.sqrt(np.where(seen, scale2, variance + FLOOR))
