"""The PyTorch engine: several members as one batched model, with a hand-written backward pass."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from eigenleak.training.draws import starting_layers
from eigenleak.training.graphs import Replayed
from eigenleak.training.learner import Member
from eigenleak.training.recipe import Recipe
from eigenleak.training.updates import DirectWeights, WindowedWeights, finish_step

WINDOW = 8
"""Steps in one CUDA graph, and between two folds of a windowed layer."""


class TorchStack:
    """Members with equally many rows. No operation mixes two members, so a NaN in one stays there.

    `features` [records, inputs] sets the device and the dtype of the products. Layers with at least `windowed_from`
    inputs and outputs take windowed updates.
    """

    def __init__(
        self, recipe: Recipe, members: list[Member], features: Tensor, labels: Tensor, windowed_from: int | None = None
    ):
        self.members = members
        self._recipe, self._features, self._labels = recipe, features, labels
        master = torch.promote_types(features.dtype, torch.float32)
        shapes = pairwise(recipe.widths)
        weights = [features.new_empty((len(members), *shape), dtype=master) for shape in shapes]
        self._bias = features.new_empty((len(members), 1, sum(recipe.widths[1:])), dtype=master)
        for index, member in enumerate(members):
            starts, biases = zip(*starting_layers(member.seed, recipe), strict=True)
            self._bias[index] = torch.from_numpy(np.concatenate(biases))
            for weight, start in zip(weights, starts, strict=True):
                weight[index] = torch.from_numpy(start).T
        self._weights: list[DirectWeights | WindowedWeights] = [
            WindowedWeights(weight, recipe, features.dtype, WINDOW)
            if windowed_from is not None and min(weight.shape[1:]) >= windowed_from
            else DirectWeights(weight, recipe, features.dtype)
            for weight in weights
        ]
        self._bias_momentum = torch.zeros_like(self._bias)
        self._loss = features.new_zeros(len(members), dtype=torch.float64)
        self._graph = Replayed() if features.is_cuda else None

    @torch.no_grad()
    def train(self, orders: np.ndarray) -> np.ndarray:
        self._loss.zero_()
        size = WINDOW * self._recipe.batch_size
        for rows in torch.from_numpy(orders).to(self._features.device).split(size, dim=1):
            if self._graph and rows.shape[1] == size:
                self._graph.run(self._window, rows)
            else:
                self._window(rows)
        return self._loss.cpu().numpy().copy()

    def _window(self, rows: Tensor) -> None:
        for batch in rows.split(self._recipe.batch_size, dim=1):
            self._step(torch.nn.functional.embedding(batch, self._features), self._labels[batch].unsqueeze(2))
        for weight in self._weights:
            weight.fold()

    def _step(self, records: Tensor, labels: Tensor) -> None:
        biases = self._bias.to(records.dtype).split(self._recipe.widths[1:], dim=2)
        inputs = [records]
        for weight, bias in zip(self._weights[:-1], biases, strict=False):
            inputs.append(weight.forward(inputs[-1], bias).relu_())
        log_p = self._weights[-1].forward(inputs[-1], biases[-1]).log_softmax(2, dtype=self._bias.dtype)
        log_true = log_p.gather(2, labels)
        self._loss.sub_(log_true.sum((1, 2)))
        error = log_p.exp_().scatter_(2, labels, log_true.expm1_()).div_(labels.shape[1]).to(records.dtype)

        bias_gradients = []
        for weight, x in zip(reversed(self._weights), reversed(inputs), strict=True):
            bias_gradients.append(error.sum(1, keepdim=True, dtype=self._bias.dtype))
            below = error if x is records else torch.ops.aten.threshold_backward(weight.backward(error), x, 0)
            weight.step(x, error)
            error = below
        self._bias_momentum.mul_(self._recipe.momentum).add_(torch.cat(bias_gradients[::-1], dim=2))
        finish_step(self._bias, self._bias_momentum, self._recipe)

    def layers(self, index: int) -> list[tuple[Tensor, Tensor]]:
        biases = self._bias[index, 0].split(self._recipe.widths[1:])
        return [
            (layer.weight[index].T.clone(memory_format=torch.contiguous_format), bias.clone())
            for layer, bias in zip(self._weights, biases, strict=True)
        ]
