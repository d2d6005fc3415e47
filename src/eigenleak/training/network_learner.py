"""What every learner of networks shares, whichever engine trains them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor, nn

from eigenleak.spectra.metrics import Spectra
from eigenleak.spectra.norms import weight_metrics
from eigenleak.training.devices import describe, one_thread
from eigenleak.training.hardware import Hardware
from eigenleak.training.learner import Cost, Examples, Member, Outputs, Progress, Trained
from eigenleak.training.network import State, module_logits, restore, weight_matrices
from eigenleak.training.recipe import Recipe
from eigenleak.training.settings import SETTINGS

_DIVERGED_LOSS = 10  # times the loss of a uniform guess


@dataclass(frozen=True)
class NetworkLearner(ABC):
    """A `Learner` that trains `recipe`. Each subclass is one engine, and all engines train the same models."""

    recipe: Recipe
    engine: ClassVar[str]
    """Its name in a run's `engine` tag."""
    supports: ClassVar[frozenset[str]]
    """The fields of a recipe that it can train with at any value. Every other must have its default."""

    @classmethod
    def unsupported(cls, recipe: Recipe) -> list[str]:
        """The fields of `recipe` that this engine would ignore. It may train the recipe only if there are none."""
        return [name for name in recipe.changed() if name not in cls.supports]

    @property
    def identity(self) -> dict[str, object]:
        """Defaults stay out, so that a new setting never orphans the cohorts that users have stored."""
        network = self.recipe.network
        return self.recipe.changed() | ({"network": network.fingerprint} if network else {})

    @property
    def params(self) -> dict[str, object]:
        """Every training setting, and the model's sizes."""
        recipe = self.recipe
        return {name: getattr(recipe, name) for name in SETTINGS} | {
            "init": "pytorch" if recipe.network else recipe.init,
            "depth": len(recipe.widths) - 2,
            "width": max(recipe.widths[1:-1], default=0),
            "parameters": recipe.parameters,
            "features": recipe.widths[0],
            "classes": recipe.widths[-1],
        }

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of one record, as the module takes it."""
        return self.recipe.input_shape

    @property
    def pretrained(self) -> str | None:
        """What every member starts with that was learnt elsewhere, in words. No attack tests the data behind it."""
        return self.recipe.network.pretrained if self.recipe.network else None

    @abstractmethod
    def cost(self, rows: int, pool: int, members: int, hardware: Hardware) -> Cost:
        """Of training `members` models on `rows` records each, out of `pool`."""

    @abstractmethod
    def train(
        self, members: Sequence[Member], examples: Examples, hardware: Hardware, progress: Progress
    ) -> Iterator[Trained]:
        """Yield the trained members in order. Their states may lie on a GPU."""

    def restore(self, state: Mapping[str, Tensor]) -> nn.Module:
        """The model that has the weights `state`, on the CPU and ready to predict."""
        return restore(self.recipe, state)

    def outputs_of(self, state: Mapping[str, Tensor], examples: Examples) -> Outputs:
        """What the model with the weights `state` says of `examples`. Raises RuntimeError if they don't fit it."""
        with one_thread():
            return Outputs(module_logits(self.restore(state), examples.features, self.input_shape))

    def weight_metrics(self, state: Mapping[str, Tensor]) -> tuple[Spectra, dict[str, float]]:
        """The spectra of a model's layers, and all the metrics that its weights alone give."""
        matrices = weight_matrices(state)
        spectra = Spectra.of(matrices)
        if self.recipe.network:
            return spectra, spectra.summary() | spectra.end_layers()
        return spectra, weight_metrics(list(matrices.values()), spectra)

    def result(self, state: State, losses: np.ndarray, values: np.ndarray, device: str) -> Trained:
        """A member as trained on `device`, from its weights, its loss in each epoch and its outputs for the pool."""
        notes = {"engine": self.engine, "device": describe(device)}
        return Trained(Outputs(values), losses, state, has_diverged(state, losses, values), notes)

    def seconds_of_arithmetic(self, rows: int, hardware: Hardware) -> float:
        """Of one member, if the worker's devices did nothing but its matrix products."""
        flops = len(hardware.devices) * (5e12 if hardware.gpu else 6e10)
        return rows * self.recipe.epochs * self.recipe.flops_per_record / flops


def has_diverged(state: Mapping[str, Tensor], losses: np.ndarray, values: np.ndarray) -> bool:
    """Whether something overflowed, or the last epoch's loss is far worse than guessing."""
    finite = np.isfinite(values).all() and all(weight.isfinite().all() for weight in weight_matrices(state).values())
    return not (finite and all(losses[-1:] <= _DIVERGED_LOSS * math.log(values.shape[1])))
