"""One member under autograd and `torch.optim`. It trains what no stack covers, and the stacks must equal it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from eigenleak.errors import EigenleakError
from eigenleak.training.devices import one_thread
from eigenleak.training.draws import epoch_orders, starting_layers
from eigenleak.training.hardware import Hardware
from eigenleak.training.learner import Cost, Examples, Member, Progress, Trained
from eigenleak.training.network import build_mlp, forward, module_logits, seeded, state_dict
from eigenleak.training.network_learner import NetworkLearner
from eigenleak.training.recipe import Recipe
from eigenleak.training.settings import SETTINGS
from eigenleak.training.trainer import fit

_SECONDS_PER_STEP = 1e-3  # of Python, autograd and Lightning


class PlainModule(pl.LightningModule):
    def __init__(self, recipe: Recipe, member: Member, progress: Progress = lambda _: None):
        super().__init__()
        self.recipe, self._progress = recipe, progress
        if recipe.network:
            self.network = recipe.network.build()
        else:
            self.network = build_mlp(recipe.widths, recipe.dropout)
            start = [
                (torch.from_numpy(weight), torch.from_numpy(bias))
                for weight, bias in starting_layers(member.seed, recipe)
            ]
            self.network.load_state_dict(state_dict(start))
        self.network.train()
        self.register_buffer("loss_sums", torch.zeros(recipe.epochs, dtype=torch.float64))

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        features, labels = batch
        outputs = forward(self.network, features, self.recipe.input_shape)
        loss = nn.functional.cross_entropy(outputs, labels, **self.recipe.keywords_for("loss"))
        self.get_buffer("loss_sums")[self.current_epoch] += loss.detach() * len(labels)
        self._progress(len(labels))
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        recipe, weights, passed = self.recipe, self.parameters(), self.recipe.keywords_for("optimizer")
        if recipe.optimizer == "adamw":
            return torch.optim.AdamW(
                weights, recipe.learning_rate, (recipe.momentum, 0.999), 1e-8, recipe.weight_decay, **passed
            )
        return torch.optim.SGD(
            weights, recipe.learning_rate, recipe.momentum, weight_decay=recipe.weight_decay, **passed
        )


class _Batches:
    """Of the first `rows` in each epoch's order."""

    def __init__(self, member: Member, features: np.ndarray, labels: np.ndarray, size: int, rows: int):
        self._orders, self._size, self._rows = epoch_orders(member), size, rows
        self._features, self._labels = torch.from_numpy(features), torch.from_numpy(labels)

    def __len__(self) -> int:
        return -(-self._rows // self._size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for rows in torch.from_numpy(next(self._orders)[: self._rows]).split(self._size):
            yield self._features[rows], self._labels[rows]


def has_batch_norm(module: nn.Module) -> bool:
    return any(isinstance(part, nn.modules.batchnorm._BatchNorm) for part in module.modules())


class PlainLearner(NetworkLearner):
    """Trains one member after another, on one device."""

    engine = "plain"
    supports = frozenset(
        {"widths", "network", "learning_rate", "weight_decay", "momentum", "epochs", "batch_size", "precision", "init"}
        | {"optimizer", "dropout"}
        | {name for name, row in SETTINGS.items() if row.rules.passed_to}
    )

    def cost(self, rows: int, pool: int, members: int, hardware: Hardware) -> Cost:
        steps = self.recipe.epochs * math.ceil(rows / self.recipe.batch_size)
        seconds = self.seconds_of_arithmetic(rows, hardware) + steps * _SECONDS_PER_STEP
        return Cost(seconds, 24 * self.recipe.parameters + 4 * pool * self.recipe.widths[-1])

    def train(
        self, members: Sequence[Member], examples: Examples, hardware: Hardware, progress: Progress
    ) -> Iterator[Trained]:
        for member in members:
            yield self._train_one(member, examples, torch.device(hardware.devices[0]), progress)

    def _train_one(self, member: Member, examples: Examples, device: torch.device, progress: Progress) -> Trained:
        recipe, rows = self.recipe, len(member.rows)
        precision = "bf16-mixed" if recipe.precision == "bf16" else "32-true"
        repeatable = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
        with seeded(member.seed, device), one_thread(), repeatable:
            module = PlainModule(recipe, member, lambda records: progress(records / (rows * recipe.epochs)))
            if rows % recipe.batch_size == 1 and has_batch_norm(module):  # it can't normalise a batch of one
                rows -= 1
            batches = _Batches(member, examples.features, examples.labels, recipe.batch_size, rows)
            try:
                fit(module, batches, recipe.epochs, device, precision, **recipe.keywords_for("trainer"))
            except Exception as error:  # the user's code may raise anything
                raise EigenleakError(f"`model` failed in training ({type(error).__name__}: {error}).") from error
            values = module_logits(module.network.to(device), examples.features, recipe.input_shape)
        losses = module.get_buffer("loss_sums").cpu().numpy() / rows
        return self.result(module.network.state_dict(), losses, values, str(device))
