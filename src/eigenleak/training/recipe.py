"""What the members of a cohort share, and what each draws from its own seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

Precision = Literal["float32", "bf16"]
Init = Literal["kaiming", "pytorch"]
Layers = list[tuple[np.ndarray, np.ndarray]]
"""Per layer, the weight [outputs, inputs] and the bias [outputs]."""

# Stream 0 of a member's seed draws its rows.
_START, _ORDER = 1, 2


@dataclass(frozen=True)
class Recipe:
    """A ReLU MLP under cross-entropy and `torch.optim.SGD`. `widths` runs from the inputs to the classes."""

    widths: tuple[int, ...]
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    momentum: float = 0.9
    epochs: int = 100
    batch_size: int = 32
    precision: Precision = "float32"
    init: Init = "kaiming"

    @property
    def parameters(self) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.widths))

    @property
    def flops_per_record(self) -> int:
        """Forward, gradient and backward products; the first layer needs no backward one."""
        return 6 * sum(a * b for a, b in pairwise(self.widths)) - 2 * self.widths[0] * self.widths[1]


@dataclass(frozen=True)
class Member:
    """One model of a cohort. Its start and its batch order depend on `seed` alone."""

    seed: int
    rows: np.ndarray

    def start(self, recipe: Recipe) -> Layers:
        """`kaiming` is uniform with the ReLU gain and zero biases; `pytorch` is what `nn.Linear` does by default."""
        random, kaiming = np.random.default_rng([self.seed, _START]), recipe.init == "kaiming"

        def uniform(bound: float, *shape: int) -> np.ndarray:
            values = random.random(shape, dtype=np.float32)
            values -= 0.5
            values *= 2 * bound
            return values

        return [
            (uniform((6 / inputs) ** 0.5, outputs, inputs), np.zeros(outputs, np.float32))
            if kaiming
            else (uniform(inputs**-0.5, outputs, inputs), uniform(inputs**-0.5, outputs))
            for inputs, outputs in pairwise(recipe.widths)
        ]

    def orders(self) -> Iterator[np.ndarray]:
        """The rows in training order, for one epoch after another."""
        random = np.random.default_rng([self.seed, _ORDER])
        while True:
            yield random.permutation(self.rows)
