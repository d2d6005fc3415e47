"""Choose the engine for a recipe, and divide a cohort into stacks that suit the cache or the GPU's memory."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from eigenleak.training.hardware import memory_budget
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
        self._on_gpu = devices[0].type == "cuda"
        self._kernel = None if self._on_gpu else load_kernel(recipe.precision)
        self.name = "kernel" if self._kernel else "torch"
        dtype = torch.bfloat16 if recipe.precision == "bf16" else torch.float32
        self._resident = {
            device: (torch.from_numpy(features).to(device, dtype), torch.from_numpy(labels).to(device))
            for device in set(devices)
        }

    def stack(self, members: list[Member], device: torch.device) -> Stack:
        if self._kernel:
            (member,) = members
            return KernelStack(self._kernel, self.recipe, member, self.features, self.labels)
        windowed = self._on_gpu and self.recipe.precision == "bf16"
        return TorchStack(self.recipe, members, *self._resident[device], _WINDOWED_FROM if windowed else None)

    @property
    def bytes_per_member(self) -> int:
        """Weights, momentum, working copies and the result, with the activations and the logits."""
        recipe = self.recipe
        activations = 8 * WINDOW * min(recipe.batch_size, len(self.labels)) * sum(recipe.widths)
        return (12 if self._kernel else 24) * recipe.parameters + activations + 4 * len(self.labels) * recipe.widths[-1]

    def chunking(self, members: int) -> Chunking:
        workers = len(self.devices)
        share = math.ceil(members / workers)
        room = max(1, min(map(memory_budget, set(self.devices))) // self.bytes_per_member)
        if self._on_gpu:
            stack = _even_size(share, room)
            return Chunking(stack, stack * workers)
        cached = _even_size(share, max(1, _CACHE_PER_CORE // (8 * self.recipe.parameters)))
        return Chunking(1 if self._kernel else cached, min(room, cached * workers))


def _even_size(total: int, most: int) -> int:
    """The size of the fewest equal parts of `total` that hold at most `most` each."""
    return math.ceil(total / math.ceil(total / most))
