"""What training leaves of one member."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenleak.training.network import State, weight_matrices

Progress = Callable[[int], None]
"""Told how many more records have passed through a training step, summed over members."""

_DIVERGED_LOSS = 10  # times the loss of a uniform guess


@dataclass(frozen=True)
class Trained:
    state: State
    losses: np.ndarray
    """The mean training loss of each epoch."""
    logits: np.ndarray
    """[records, classes], for the whole pool."""

    @property
    def matrices(self) -> State:
        return weight_matrices(self.state)

    @property
    def diverged(self) -> bool:
        """Something overflowed, or the last epoch's loss is far worse than guessing."""
        finite = np.isfinite(self.logits).all() and all(weight.isfinite().all() for weight in self.matrices.values())
        return not (finite and all(self.losses[-1:] <= _DIVERGED_LOSS * math.log(self.logits.shape[1])))
