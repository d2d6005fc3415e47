"""Two ways to take momentum-SGD steps on a stack of weight matrices [members, inputs, outputs].

Master weights and momentum stay in their own dtype; the products run in the dtype of the activations.
"""

import numpy as np
import torch
from torch import Tensor

from eigenleak.training.recipe import Recipe


def finish_step(weight: Tensor, momentum: Tensor, recipe: Recipe) -> None:
    """The rest of `torch.optim.SGD`'s step, once `momentum` has decayed and taken in the gradient."""
    if recipe.weight_decay:
        momentum.add_(weight, alpha=recipe.weight_decay)
    weight.add_(momentum, alpha=-recipe.learning_rate)


class DirectWeights:
    """Every step is applied at once."""

    def __init__(self, weight: Tensor, recipe: Recipe, dtype: torch.dtype):
        self.weight, self._recipe = weight, recipe
        self._momentum = torch.zeros_like(weight)
        self._working = weight.to(dtype)

    def forward(self, inputs: Tensor, bias: Tensor) -> Tensor:
        return torch.baddbmm(bias, inputs, self._working)

    def backward(self, error: Tensor) -> Tensor:
        return torch.bmm(error, self._working.mT)

    def step(self, inputs: Tensor, error: Tensor) -> None:
        if self._working is self.weight:
            self._momentum.baddbmm_(inputs.mT, error, beta=self._recipe.momentum)
            finish_step(self.weight, self._momentum, self._recipe)
        else:
            torch.add(torch.bmm(inputs.mT, error), self._momentum, alpha=self._recipe.momentum, out=self._momentum)
            finish_step(self.weight, self._momentum, self._recipe)
            self._working.copy_(self.weight)

    def fold(self) -> None:
        """Nothing is pending."""


class WindowedWeights:
    """Up to `window` steps stay pending as low-rank terms, so the master weights are rewritten once a window.

    The state s = (w, m) of each weight obeys s <- A s + b g, with A = [[1 - lr wd, -lr mu], [wd, mu]] and
    b = (-lr, 1), and a step's gradient is g = inputs' error. After t steps, s = A^t s0 + sum_j A^(t-1-j) b g_j.
    This doubles the arithmetic to save most of the memory traffic, which is the right trade on a GPU.
    """

    def __init__(self, weight: Tensor, recipe: Recipe, dtype: torch.dtype, window: int):
        members, inputs, outputs = weight.shape
        rate, mu, decay = recipe.learning_rate, recipe.momentum, recipe.weight_decay
        transition = np.array([[1 - rate * decay, -rate * mu], [decay, mu]])
        self._powers = [np.linalg.matrix_power(transition, t) for t in range(window + 1)]
        # Row by row of the pending steps, the oldest of a full window first: its share in (w, m).
        shares = np.repeat([power @ (-rate, 1) for power in self._powers[-2::-1]], recipe.batch_size, axis=0)
        self._shares = weight.new_tensor(shares.T)
        self.weight, self._batch, self._pending = weight, recipe.batch_size, 0
        self._momentum = torch.zeros_like(weight)
        self._base = weight.to(dtype, copy=True), self._momentum.to(dtype, copy=True)
        self._inputs = weight.new_zeros((members, window * self._batch, inputs), dtype=dtype)
        self._errors = weight.new_zeros((members, window * self._batch, outputs), dtype=dtype)

    def _apply(self, x: Tensor, w: Tensor, m: Tensor, near: Tensor, far: Tensor) -> Tensor:
        product = torch.bmm(x, w)
        if rows := self._pending * self._batch:
            of_w, of_m = self._powers[self._pending][0].tolist()
            product.baddbmm_(x, m, beta=of_w, alpha=of_m)
            product.baddbmm_(torch.bmm(x, near[:, :rows].mT).mul_(self._shares[0, -rows:]), far[:, :rows])
        return product

    def forward(self, inputs: Tensor, bias: Tensor) -> Tensor:
        return self._apply(inputs, *self._base, self._inputs, self._errors).add_(bias)

    def backward(self, error: Tensor) -> Tensor:
        return self._apply(error, self._base[0].mT, self._base[1].mT, self._errors, self._inputs)

    def step(self, inputs: Tensor, error: Tensor) -> None:
        at, records = self._pending * self._batch, inputs.shape[1]
        self._inputs[:, at : at + records] = inputs
        self._errors[:, at : at + records] = error
        if records < self._batch:
            self._errors[:, at + records : at + self._batch] = 0
        self._pending += 1

    def fold(self) -> None:
        """Apply the pending steps to the master weights."""
        if not (rows := self._pending * self._batch):
            return
        (ww, wm), (mw, mm) = self._powers[self._pending].tolist()
        inputs, errors = self._inputs[:, :rows].mT, self._errors[:, :rows]
        to_w, to_m = (torch.bmm(inputs, (errors * s[-rows:, None]).to(errors.dtype)) for s in self._shares)
        change = torch.add(to_w, self._momentum, alpha=wm)
        torch.add(to_m, self._momentum, alpha=mm, out=self._momentum)
        if mw:
            self._momentum.add_(self.weight, alpha=mw)
            change.add_(self.weight, alpha=ww - 1)  # ww itself is too near 1 for float32
        self.weight.add_(change)
        self._base[0].copy_(self.weight)
        self._base[1].copy_(self._momentum)
        self._pending = 0
