"""Offline LiRA: how far the margin lies above the OUT shadows', in the robust attack's predictive scale."""

import numpy as np

from eigenleak.leakage.attacks.robust import predictive
from eigenleak.leakage.moments import Evidence, Sides

NEEDS = {"shadows", "classes"}


def z_score(signal: Sides) -> np.ndarray:
    """[models, records]. A record with no OUT shadow is compared with the OUT values of all records."""
    outside = signal.outside
    _, scale2 = predictive(outside, signal.floor)
    mean, variance = outside.overall()
    seen = outside.count > 0
    return (signal.values - np.where(seen, outside.mean, mean)) / np.sqrt(
        np.where(seen, scale2, variance + signal.floor)
    )


def score(evidence: Evidence) -> np.ndarray:
    return z_score(evidence.margin)
