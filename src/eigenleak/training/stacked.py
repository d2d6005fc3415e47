"""Learners that train many MLPs at once under Lightning, as stacks spread over a worker's devices."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import cycle
from typing import Protocol

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from eigenleak.training.devices import worker_pool
from eigenleak.training.draws import epoch_orders
from eigenleak.training.hardware import Hardware
from eigenleak.training.kernel import KernelStack, load_kernel
from eigenleak.training.learner import Cost, Examples, Member, Progress, Trained
from eigenleak.training.network import logits, state_dict
from eigenleak.training.network_learner import NetworkLearner
from eigenleak.training.stack import WINDOW, TorchStack
from eigenleak.training.trainer import fit

_FLOPS_PER_STEP = 5e10  # of one member in one Lightning step: about a second on a core, so Ctrl-C is prompt
_CACHE_PER_CORE = 8 << 20
_WINDOWED_FROM = 512


class Stack(Protocol):
    """Members with equally many rows, which one device trains as one model."""

    members: list[Member]

    def train(self, orders: np.ndarray) -> np.ndarray:
        """Step through the rows `orders` [members, rows] in batches; return each member's summed loss."""

    def layers(self, index: int) -> list[tuple[Tensor, Tensor]]:
        """A copy of one member's weights [outputs, inputs] and biases."""


StackMaker = Callable[[list[Member], str], Stack]
"""Makes the stack of some members on a device."""


class StacksModule(pl.LightningModule):
    """Several stacks as one module, under manual optimisation: they compute their own gradients and updates.

    A Lightning batch is a slice of the epoch, hundreds of SGD steps, because one step of a small model takes less time
    than Lightning's hooks.
    """

    def __init__(self, stacks: list[Stack], epochs: int, threads: Executor, progress: Progress):
        super().__init__()
        self.automatic_optimization = False
        self.stacks, self._epochs, self._threads, self._progress = stacks, epochs, threads, progress
        self._orders = [[epoch_orders(member) for member in stack.members] for stack in stacks]
        self._epoch_rows: dict[int, np.ndarray] = {}
        self.loss_sums = [np.zeros((len(stack.members), epochs)) for stack in stacks]

    def training_step(self, part: slice) -> None:
        epoch = self.current_epoch

        def advance(index: int) -> float:
            if part.start == 0:
                self._epoch_rows[index] = np.stack([next(orders) for orders in self._orders[index]])
            whole = self._epoch_rows[index]
            if (orders := whole[:, part]).size:
                self.loss_sums[index][:, epoch] += self.stacks[index].train(orders)
            return orders.size / (whole.shape[1] * self._epochs)

        self._progress(sum(self._threads.map(advance, range(len(self.stacks)))))

    def configure_optimizers(self) -> None:
        return None


@dataclass(frozen=True)
class _Slices:
    """An epoch's Lightning batches. Lightning would read a plain list as several data loaders."""

    rows: int
    span: int

    def __len__(self) -> int:
        return math.ceil(self.rows / self.span)

    def __iter__(self) -> Iterator[slice]:
        return (slice(start, start + self.span) for start in range(0, self.rows, self.span))


@dataclass(frozen=True)
class Chunking:
    stack: int
    """Members that one device trains as one model."""
    chunk: int
    """Members in memory at once."""


class StackLearner(NetworkLearner):
    """The PyTorch engine: MLPs as batched matrix products. It is the one for GPUs."""

    engine = "torch"
    supports = frozenset(
        {"widths", "learning_rate", "weight_decay", "momentum", "epochs", "batch_size", "precision", "init"}
    )

    def cost(self, rows: int, pool: int, members: int, hardware: Hardware) -> Cost:
        chunk = self.chunking(pool, members, hardware).chunk
        return Cost(self.seconds_of_arithmetic(rows, hardware), self._bytes_per_member(pool), chunk, fills_devices=True)

    def train(
        self, members: Sequence[Member], examples: Examples, hardware: Hardware, progress: Progress
    ) -> Iterator[Trained]:
        make_stack = self.stack_maker(examples, hardware)
        chunking = self.chunking(len(examples.labels), len(members), hardware)
        for start in range(0, len(members), chunking.chunk):
            chunk = members[start : start + chunking.chunk]
            yield from self._train_chunk(chunk, chunking.stack, make_stack, examples, hardware, progress)

    def chunking(self, pool: int, members: int, hardware: Hardware) -> Chunking:
        """Divide `members` into stacks that suit a core's cache, or a GPU's memory."""
        devices = len(hardware.devices)
        share = max(1, math.ceil(members / devices))
        room = max(1, hardware.memory // self._bytes_per_member(pool))
        if hardware.gpu:
            stack = _even_size(share, room)
            return Chunking(stack, stack * devices)
        cached = _even_size(share, max(1, _CACHE_PER_CORE // (8 * self.recipe.parameters)))
        return Chunking(cached, min(room, cached * devices))

    def stack_maker(self, examples: Examples, hardware: Hardware) -> StackMaker:
        """The data is copied to each GPU once, here."""
        bf16 = self.recipe.precision == "bf16"
        features, labels = torch.from_numpy(examples.features), torch.from_numpy(examples.labels)
        resident = {
            device: (features.to(device, torch.bfloat16 if bf16 else torch.float32), labels.to(device))
            for device in set(hardware.devices)
        }
        windowed_from = _WINDOWED_FROM if hardware.gpu and bf16 else None
        return lambda members, device: TorchStack(self.recipe, members, *resident[device], windowed_from)

    def _bytes_per_member(self, pool: int) -> int:
        """Weights, momentum, working copies and the result, with the activations and the outputs."""
        recipe = self.recipe
        activations = 8 * WINDOW * min(recipe.batch_size, pool) * sum(recipe.widths)
        return 24 * recipe.parameters + activations + 4 * pool * recipe.widths[-1]

    def _train_chunk(
        self,
        members: Sequence[Member],
        stack_size: int,
        make_stack: StackMaker,
        examples: Examples,
        hardware: Hardware,
        progress: Progress,
    ) -> list[Trained]:
        recipe, device = self.recipe, hardware.devices[0]
        window = WINDOW * recipe.batch_size
        span = window * math.ceil(_FLOPS_PER_STEP / (recipe.flops_per_record * window)) * (16 if hardware.gpu else 1)
        slices = _Slices(max(len(member.rows) for member in members), span)
        groups = _groups(members, stack_size)

        def results(stack: Stack, loss_sums: np.ndarray) -> list[Trained]:
            found = []
            for index, member in enumerate(stack.members):
                layers, losses = stack.layers(index), loss_sums[index] / len(member.rows)
                found.append(self.result(state_dict(layers), losses, logits(layers, examples.features), device))
            return found

        with worker_pool(len(hardware.devices)) as threads:
            grouped = ([members[at] for at in group] for group in groups)
            stacks = list(threads.map(make_stack, grouped, cycle(hardware.devices)))
            module = StacksModule(stacks, recipe.epochs, threads, progress)
            try:
                fit(module, slices, recipe.epochs, torch.device(device))
                trained: dict[int, Trained] = {}
                for group, found in zip(groups, threads.map(results, stacks, module.loss_sums), strict=True):
                    trained.update(zip(group, found, strict=True))
                return [trained[at] for at in range(len(members))]
            finally:
                stacks.clear()  # the Trainer and the module refer to each other, and would keep them until a collection


class KernelLearner(StackLearner):
    """The compiled engine for CPUs. On a worker that has a GPU, or no C compiler, the PyTorch engine stands in."""

    engine = "kernel"

    def on(self, hardware: Hardware) -> StackLearner:
        """The learner that trains on this machine's `hardware`."""
        return self if not hardware.gpu and load_kernel(self.recipe.precision) else StackLearner(self.recipe)

    def train(
        self, members: Sequence[Member], examples: Examples, hardware: Hardware, progress: Progress
    ) -> Iterator[Trained]:
        return StackLearner.train(self.on(hardware), members, examples, hardware, progress)

    def chunking(self, pool: int, members: int, hardware: Hardware) -> Chunking:
        return Chunking(1, super().chunking(pool, members, hardware).chunk)

    def stack_maker(self, examples: Examples, hardware: Hardware) -> StackMaker:
        kernel = load_kernel(self.recipe.precision)
        assert kernel
        return lambda members, _: KernelStack(kernel, self.recipe, members[0], examples.features, examples.labels)


def _groups(members: Sequence[Member], size: int) -> list[list[int]]:
    """The positions of `members`, in groups of at most `size` that have equally many rows."""
    by_rows = defaultdict(list)
    for at, member in enumerate(members):
        by_rows[len(member.rows)].append(at)
    return [alike[start : start + size] for alike in by_rows.values() for start in range(0, len(alike), size)]


def _even_size(total: int, most: int) -> int:
    """The size of the fewest equal parts of `total` that hold at most `most` each."""
    return math.ceil(total / math.ceil(total / most))
