"""For each model of a cohort, the per-record statistics of all the other models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenleak.leakage.signals import Signals

_CLIP = 1e-16


@dataclass(frozen=True)
class Moments:
    """Arrays [models, records]. Row i describes the other models on one side, IN or OUT; all 0 where none is."""

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    """The sum of squared deviations from the mean."""

    def pooled_variance(self) -> np.ndarray:
        """The within-record variance over all records, [models, 1]; NaN if no record has two shadows."""
        with np.errstate(invalid="ignore"):
            return self.squares.sum(1, keepdims=True) / np.maximum(self.count - 1, 0).sum(1, keepdims=True)

    def overall(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of all values of all records together, each [models, 1]."""
        total = self.count.sum(1, keepdims=True)
        mean = (self.count * self.mean).sum(1, keepdims=True) / total
        return mean, (self.squares + self.count * (self.mean - mean) ** 2).sum(1, keepdims=True) / total


def leave_one_out(values: np.ndarray, side: np.ndarray) -> Moments:
    """Merge the running moments of the models before i with those of the models after it.

    Subtracting model i from the cohort's sums would be shorter, but its own values would then reach its scores
    through rounding, and equal values would not have exactly zero variance.
    """
    count, mean, squares = np.empty((3, *values.shape))

    def absorb(running: np.ndarray, model: int) -> None:
        step = (values[model] - running[1]) * side[model]
        running[0] += side[model]
        running[1] += step / np.maximum(running[0], 1)
        running[2] += step * (values[model] - running[1])

    before, after = np.zeros((2, 3, values.shape[1]))
    for model in range(len(values)):
        count[model], mean[model], squares[model] = before
        absorb(before, model)
    for model in reversed(range(len(values))):
        gap = after[1] - mean[model]
        share = after[0] / np.maximum(count[model] + after[0], 1)
        squares[model] += after[2] + gap * gap * count[model] * share
        mean[model] += gap * share
        count[model] += after[0]
        absorb(after, model)
    return Moments(count, mean, squares)


@dataclass(frozen=True)
class Sides:
    """One signal [models, records], with its leave-one-out moments over the IN and the OUT shadows."""

    values: np.ndarray
    inside: Moments
    outside: Moments

    @classmethod
    def of(cls, values: np.ndarray, member: np.ndarray) -> "Sides":
        return cls(values, leave_one_out(values, member), leave_one_out(values, ~member))


class Evidence:
    """A cohort's signals, and the statistics that several attacks share, each computed once."""

    def __init__(self, signals: Signals):
        self.signals = signals

    @cached_property
    def margin(self) -> Sides:
        return Sides.of(self.signals.margin, self.signals.member)

    @cached_property
    def probability(self) -> Sides:
        return Sides.of(np.exp(-self.signals.loss), self.signals.member)

    @cached_property
    def clipped_logit(self) -> Sides:
        """SACRO-ML's signal. It jumps from 16.6 to 36.7 where the float32 probability reaches 1."""
        p = self.signals.probability.astype(np.float64).clip(_CLIP, 1 - _CLIP)
        return Sides.of(np.log(p / (1 - p)), self.signals.member)
