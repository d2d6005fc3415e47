"""One member under autograd and `torch.optim.SGD`: the reference that the stacked engines must equal."""

from collections.abc import Iterator

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from eigenleak.training.network import build_mlp, state_dict
from eigenleak.training.recipe import Member, Recipe
from eigenleak.training.trainer import fit


class PlainModule(pl.LightningModule):
    def __init__(self, recipe: Recipe, member: Member):
        super().__init__()
        self.recipe = recipe
        self.network = build_mlp(recipe.widths)
        start = [(torch.from_numpy(weight), torch.from_numpy(bias)) for weight, bias in member.start(recipe)]
        self.network.load_state_dict(state_dict(start))
        self.loss_sums = [0.0] * recipe.epochs

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        features, labels = batch
        loss = torch.nn.functional.cross_entropy(self.network(features), labels)
        self.loss_sums[self.current_epoch] += loss.item() * len(labels)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        recipe = self.recipe
        return torch.optim.SGD(self.parameters(), recipe.learning_rate, recipe.momentum, 0, recipe.weight_decay)


class _Batches:
    def __init__(self, member: Member, features: np.ndarray, labels: np.ndarray, size: int):
        self._orders, self._size, self._count = member.orders(), size, -(-len(member.rows) // size)
        self._features, self._labels = torch.from_numpy(features), torch.from_numpy(labels)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for rows in torch.from_numpy(next(self._orders)).split(self._size):
            yield self._features[rows], self._labels[rows]


def train_plain(
    recipe: Recipe, member: Member, features: np.ndarray, labels: np.ndarray, accelerator: str = "cpu"
) -> PlainModule:
    module = PlainModule(recipe, member)
    precision = "bf16-mixed" if recipe.precision == "bf16" else "32-true"
    fit(module, _Batches(member, features, labels, recipe.batch_size), recipe.epochs, accelerator, precision)
    return module
