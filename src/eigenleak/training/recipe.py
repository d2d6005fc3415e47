"""What the members of a cohort of networks share. This module imports no torch."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, fields
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from eigenleak.training.hardware import Precision
from eigenleak.training.settings import SETTINGS, Destination, TrainSettings

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Network:
    """Any module that is not one of our MLPs."""

    build: Callable[[], "nn.Module"] = field(compare=False)
    """A new one, started from torch's global generator."""
    fingerprint: str
    input_shape: tuple[int, ...]
    parameters: int
    flops_per_record: int
    hidden: tuple[int, ...]
    """The units or channels of each weight layer but the last."""
    pretrained: str | None = None
    """What it starts with that was learnt elsewhere, in words."""


@dataclass(frozen=True)
class Recipe(TrainSettings):
    """The training settings, with the model that they train: a ReLU MLP, or else `network`."""

    widths: tuple[int, ...]
    """The sizes of the layers, from the inputs to the outputs."""
    _: KW_ONLY
    precision: Precision = "float32"
    """Never `auto`: a cohort keeps one precision on every worker."""
    network: Network | None = None

    def changed(self) -> dict[str, Any]:
        """The fields whose values are not their defaults."""
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}

    def keywords_for(self, destination: Destination) -> dict[str, Any]:
        """The changed settings that the table passes straight to `destination`, under its own keywords."""
        passed = {name: row.rules.passed_to for name, row in SETTINGS.items() if name in self.changed()}
        return {to[1]: getattr(self, name) for name, to in passed.items() if to and to[0] == destination}

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of one record, as the model takes it."""
        return self.network.input_shape if self.network else self.widths[:1]

    @property
    def parameters(self) -> int:
        """How many weights and biases the model has."""
        if self.network:
            return self.network.parameters
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.widths))

    @property
    def flops_per_record(self) -> int:
        """Of the forward, gradient and backward products. The first layer needs no backward one."""
        if self.network:
            return self.network.flops_per_record
        return 6 * sum(a * b for a, b in pairwise(self.widths)) - 2 * self.widths[0] * self.widths[1]
