"""Train a cohort under Lightning, a chunk of members at a time."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pytorch_lightning as pl

from eigenleak.training.engine import Engine, Stack
from eigenleak.training.hardware import worker_pool
from eigenleak.training.network import logits, state_dict
from eigenleak.training.plain import train_plain
from eigenleak.training.recipe import Member
from eigenleak.training.stack import WINDOW
from eigenleak.training.trained import Progress, Trained
from eigenleak.training.trainer import fit

_FLOPS_PER_STEP = 5e10  # of one member in one Lightning step: about a second on a core, so Ctrl-C is prompt


class CohortModule(pl.LightningModule):
    """Members as one stacked model, its stacks spread over the workers.

    A Lightning step covers a slice of the epoch, hundreds of SGD steps, because a step of a small model takes
    less time than Lightning's hooks. The stacks compute their own gradients and updates.
    """

    def __init__(self, stacks: list[Stack], epochs: int, pool: Executor, progress: Progress):
        super().__init__()
        self.automatic_optimization = False
        self.stacks, self._pool, self._progress = stacks, pool, progress
        self._orders = [[member.orders() for member in stack.members] for stack in stacks]
        self._epoch: dict[int, np.ndarray] = {}
        self.loss_sums = [np.zeros((len(stack.members), epochs)) for stack in stacks]

    def training_step(self, rows: slice) -> None:
        epoch = self.current_epoch

        def advance(index: int) -> int:
            if rows.start == 0:
                self._epoch[index] = np.stack([next(orders) for orders in self._orders[index]])
            orders = self._epoch[index][:, rows]
            self.loss_sums[index][:, epoch] += self.stacks[index].train(orders)
            return orders.size

        self._progress(sum(self._pool.map(advance, range(len(self.stacks)))))

    def configure_optimizers(self) -> None:
        return None


def train_cohort(engine: Engine, members: list[Member], progress: Progress = lambda _: None) -> Iterator[list[Trained]]:
    """Yield the trained members in order, a chunk at a time. All must have equally many rows."""
    if not engine.recipe.stackable:
        for member in members:
            yield [train_plain(engine.recipe, member, engine.features, engine.labels, engine.devices[0], progress)]
    elif members:
        chunking = engine.chunking(len(members))
        for start in range(0, len(members), chunking.chunk):
            yield _train_chunk(engine, members[start : start + chunking.chunk], chunking.stack, progress)


def _train_chunk(engine: Engine, members: list[Member], stack_size: int, progress: Progress) -> list[Trained]:
    recipe, rows = engine.recipe, len(members[0].rows)
    window = WINDOW * recipe.batch_size
    span = window * math.ceil(_FLOPS_PER_STEP / (recipe.flops_per_record * window))
    if engine.devices[0].type == "cuda":
        span *= 16
    groups = [members[start : start + stack_size] for start in range(0, len(members), stack_size)]

    def results(stack: Stack, loss_sums: np.ndarray) -> list[Trained]:
        layers = map(stack.layers, range(len(stack.members)))
        return [
            Trained(state_dict(own), sums / rows, logits(own, engine.features))
            for own, sums in zip(layers, loss_sums, strict=True)
        ]

    with worker_pool(len(engine.devices)) as pool:
        stacks = list(pool.map(engine.stack, groups, cycle(engine.devices)))
        module = CohortModule(stacks, recipe.epochs, pool, progress)
        try:
            fit(module, _Slices(rows, span), recipe.epochs, engine.devices[0])
            return [member for stack in pool.map(results, stacks, module.loss_sums) for member in stack]
        finally:
            stacks.clear()  # the Trainer and the module refer to each other, and would keep them until a collection


@dataclass(frozen=True)
class _Slices:
    """An epoch's Lightning batches. Lightning would read a plain list as several data loaders."""

    rows: int
    span: int

    def __len__(self) -> int:
        return math.ceil(self.rows / self.span)

    def __iter__(self) -> Iterator[slice]:
        return (slice(start, start + self.span) for start in range(0, self.rows, self.span))
