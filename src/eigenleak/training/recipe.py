"""What the members of a cohort share, and what each draws from its own seed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np
from torch import nn

Precision = Literal["float32", "bf16"]
Init = Literal["kaiming", "pytorch"]
Optimizer = Literal["sgd", "adamw"]
Layers = list[tuple[np.ndarray, np.ndarray]]
"""Per layer, the weight [outputs, inputs] and the bias [outputs]."""

# Stream 0 of a member's seed draws its rows.
_START, _ORDER = 1, 2


@dataclass(frozen=True)
class Network:
    """Any module that is not one of our MLPs."""

    build: Callable[[], nn.Module] = field(compare=False)
    """A new one, started from torch's global generator."""
    fingerprint: str
    input_shape: tuple[int, ...]
    parameters: int
    flops_per_record: int
    hidden: tuple[int, ...]
    """The units or channels of each weight layer but the last."""


@dataclass(frozen=True)
class Recipe:
    """A ReLU MLP, or else `network`, under cross-entropy. `widths` runs from the inputs to the classes."""

    widths: tuple[int, ...]
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    momentum: float = 0.9
    epochs: int = 100
    batch_size: int = 32
    precision: Precision = "float32"
    init: Init = "kaiming"
    optimizer: Optimizer = "sgd"
    dropout: float = 0.0
    network: Network | None = None

    @property
    def stackable(self) -> bool:
        return self.optimizer == "sgd" and not self.dropout and not self.network

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.network.input_shape if self.network else self.widths[:1]

    @property
    def parameters(self) -> int:
        if self.network:
            return self.network.parameters
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.widths))

    @property
    def flops_per_record(self) -> int:
        """Forward, gradient and backward products; the first layer needs no backward one."""
        if self.network:
            return self.network.flops_per_record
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
