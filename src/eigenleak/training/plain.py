"""One member under autograd and `torch.optim`. It trains what no stack covers, and the stacks must equal it."""

from collections.abc import Iterator

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from eigenleak.errors import EigenleakError
from eigenleak.training.hardware import one_thread
from eigenleak.training.network import build_mlp, forward, module_logits, seeded, state_dict
from eigenleak.training.recipe import Member, Recipe
from eigenleak.training.trained import Progress, Trained
from eigenleak.training.trainer import fit


class PlainModule(pl.LightningModule):
    def __init__(self, recipe: Recipe, member: Member, progress: Progress = lambda _: None):
        super().__init__()
        self.recipe, self._progress = recipe, progress
        if recipe.network:
            self.network = recipe.network.build()
        else:
            self.network = build_mlp(recipe.widths, recipe.dropout)
            start = [(torch.from_numpy(weight), torch.from_numpy(bias)) for weight, bias in member.start(recipe)]
            self.network.load_state_dict(state_dict(start))
        self.network.train()
        self.register_buffer("loss_sums", torch.zeros(recipe.epochs, dtype=torch.float64))

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        features, labels = batch
        loss = nn.functional.cross_entropy(forward(self.network, features, self.recipe.input_shape), labels)
        self.get_buffer("loss_sums")[self.current_epoch] += loss.detach() * len(labels)
        self._progress(len(labels))
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        recipe, weights = self.recipe, self.parameters()
        if recipe.optimizer == "adamw":
            return torch.optim.AdamW(weights, recipe.learning_rate, (recipe.momentum, 0.999), 1e-8, recipe.weight_decay)
        return torch.optim.SGD(weights, recipe.learning_rate, recipe.momentum, 0, recipe.weight_decay)


class _Batches:
    """Of the first `rows` in each epoch's order."""

    def __init__(self, member: Member, features: np.ndarray, labels: np.ndarray, size: int, rows: int):
        self._orders, self._size, self._rows = member.orders(), size, rows
        self._features, self._labels = torch.from_numpy(features), torch.from_numpy(labels)

    def __len__(self) -> int:
        return -(-self._rows // self._size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for rows in torch.from_numpy(next(self._orders)[: self._rows]).split(self._size):
            yield self._features[rows], self._labels[rows]


def has_batch_norm(module: nn.Module) -> bool:
    return any(isinstance(part, nn.modules.batchnorm._BatchNorm) for part in module.modules())


def train_plain(
    recipe: Recipe,
    member: Member,
    features: np.ndarray,
    labels: np.ndarray,
    device: torch.device,
    progress: Progress = lambda _: None,
) -> Trained:
    precision = "bf16-mixed" if recipe.precision == "bf16" else "32-true"
    repeatable = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with seeded(member.seed, device), one_thread(), repeatable:
        module, rows = PlainModule(recipe, member, progress), len(member.rows)
        if rows % recipe.batch_size == 1 and has_batch_norm(module):  # it can't normalise a batch of one
            rows -= 1
        try:
            fit(module, _Batches(member, features, labels, recipe.batch_size, rows), recipe.epochs, device, precision)
        except Exception as error:  # the user's code may raise anything
            raise EigenleakError(f"`model` failed in training ({type(error).__name__}: {error}).") from error
        logits = module_logits(module.network.to(device), features, recipe.input_shape)
    return Trained(module.network.state_dict(), module.get_buffer("loss_sums").cpu().numpy() / rows, logits)
