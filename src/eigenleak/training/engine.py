"""Choose the engine for a recipe, and divide a cohort into stacks that suit the cache or the GPU's memory."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from eigenleak.training.hardware import Hardware
from eigenleak.training.kernel import KernelStack, load_kernel
from eigenleak.training.recipe import Member, Recipe
from eigenleak.training.stack import WINDOW, TorchStack

_CACHE_PER_CORE = 8 << 20
_WINDOWED_FROM = 512


class Stack(Protocol):
    members: list[Member]

    def train(self, orders: np.ndarray) -> np.ndarray:
        """Step through the rows `orders` [members, rows] in batches; return each member's summed loss."""

    def layers(self, index: int) -> list[tuple[Tensor, Tensor]]:
        """A copy of one member's weights [outputs, inputs] and biases."""


@dataclass(frozen=True)
class Chunking:
    stack: int
    """Members that one worker trains as one model."""
    chunk: int
    """Members in memory at once."""


class Engine:
    """Makes the stacks of one recipe on one dataset, which is copied to each GPU once."""

    def __init__(self, recipe: Recipe, features: np.ndarray, labels: np.ndarray, devices: list[torch.device]):
        self.recipe, self.features, self.labels, self.devices = recipe, features, labels, devices
        self._kernel = load_kernel(recipe.precision) if recipe.stackable and devices[0].type == "cpu" else None
        self.name = "kernel" if self._kernel else "torch" if recipe.stackable else "plain"
        dtype = torch.bfloat16 if recipe.precision == "bf16" else torch.float32
        self._resident = {
            device: (torch.from_numpy(features).to(device, dtype), torch.from_numpy(labels).to(device))
            for device in set(devices)
            if self.name == "torch"
        }

    def stack(self, members: list[Member], device: torch.device) -> Stack:
        if self._kernel:
            (member,) = members
            return KernelStack(self._kernel, self.recipe, member, self.features, self.labels)
        windowed = device.type == "cuda" and self.recipe.precision == "bf16"
        return TorchStack(self.recipe, members, *self._resident[device], _WINDOWED_FROM if windowed else None)

    def chunking(self, members: int) -> Chunking:
        found = divide(self.recipe, len(self.labels), members, Hardware.of(self.devices))
        return Chunking(1, found.chunk) if self._kernel else found


def bytes_per_member(recipe: Recipe, records: int) -> int:
    """Weights, momentum, working copies and the result, with the activations and the logits."""
    activations = 8 * WINDOW * min(recipe.batch_size, records) * sum(recipe.widths)
    return 24 * recipe.parameters + activations + 4 * records * recipe.widths[-1]


def divide(recipe: Recipe, records: int, members: int, hardware: Hardware) -> Chunking:
    if not recipe.stackable:
        return Chunking(1, 1)
    share = math.ceil(members / hardware.devices)
    room = max(1, hardware.memory // bytes_per_member(recipe, records))
    if hardware.gpu:
        stack = _even_size(share, room)
        return Chunking(stack, stack * hardware.devices)
    cached = _even_size(share, max(1, _CACHE_PER_CORE // (8 * recipe.parameters)))
    return Chunking(cached, min(room, cached * hardware.devices))


def _even_size(total: int, most: int) -> int:
    """The size of the fewest equal parts of `total` that hold at most `most` each."""
    return math.ceil(total / math.ceil(total / most))
