"""Online LiRA on the margin, with each record's variance shrunk toward the pooled one.

With n shadows and sum of squares SS on a side, the margin is a Student-t about their mean, with
df = max(n - 1, 0) + 8 and squared scale (SS + 8 v) / df (1 + 1/n), where v is the side's pooled variance.
"""

import numpy as np
from scipy.special import gammaln

from eigenleak.leakage.moments import Evidence, Moments, Sides

LOG_RATIO = True
PRIOR = 8
"""The weight of the pooled variance, in shadows."""
FLOOR = 1e-12
"""Of a variance, for shadows that all give the same output."""


def predictive(side: Moments, pooled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Degrees of freedom and squared scale."""
    df = np.maximum(side.count - 1, 0) + PRIOR
    return df, (side.squares + PRIOR * np.maximum(pooled, FLOOR)) / df * (1 + 1 / np.maximum(side.count, 1))


def pooled_variance(side: Moments) -> np.ndarray:
    """With too few shadows for any record to have two, the variance between records stands in."""
    pooled = side.pooled_variance()
    return np.where(np.isnan(pooled), side.overall()[1], pooled) if np.isnan(pooled).any() else pooled


def _log_density(x: np.ndarray, side: Moments, other: Moments) -> np.ndarray:
    df, scale2 = predictive(side, pooled_variance(side))
    mean = side.mean
    if (unseen := side.count == 0).any():
        # Borrow the other side's mean, moved by the usual IN-OUT gap and widened by how much that gap varies.
        both = ~unseen & (other.count > 0)
        records, gaps = np.maximum(both.sum(1, keepdims=True), 1), (side.mean - other.mean) * both
        gap = gaps.sum(1, keepdims=True) / records
        spread = ((gaps - gap) ** 2 * both).sum(1, keepdims=True) / records
        mean, scale2 = np.where(unseen, other.mean + gap, mean), scale2 + unseen * spread
    half = np.arange(1, df.max() + 1) / 2
    constant = (gammaln(half + 0.5) - gammaln(half))[df.astype(int) - 1]
    return constant - 0.5 * np.log(df * scale2) - (df + 1) / 2 * np.log1p((x - mean) ** 2 / (df * scale2))


def log_ratio(signal: Sides) -> np.ndarray:
    x, inside, outside = signal.values, signal.inside, signal.outside
    return _log_density(x, inside, outside) - _log_density(x, outside, inside)


def score(evidence: Evidence) -> np.ndarray:
    return log_ratio(evidence.margin)
