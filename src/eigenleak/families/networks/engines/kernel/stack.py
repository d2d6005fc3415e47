"""One member in the arrays that `kernel.c` trains."""

from itertools import pairwise

import numpy as np
import torch

from eigenleak.core.learner import Examples
from eigenleak.families.networks.engines.blueprint import Blueprint
from eigenleak.families.networks.engines.kernel.build import Model, load_kernel
from eigenleak.families.networks.engines.member.course import Course
from eigenleak.families.networks.engines.member.draws import dropout_keys, starting_layers
from eigenleak.families.networks.engines.member.optimisers import BETA_2, EPSILON
from eigenleak.families.networks.engines.network import State, mlp_values, state_dict

_ROW, _WINDOW = 32, 8
_OPTIMISERS, _LOSSES = ("sgd", "adam", "adamw"), ("cross-entropy", "binary", "squared error")
_OF_A_NORM = ("weight", "bias", "running_mean", "running_var")


def _padded(size: int) -> int:
    return -(-size // _ROW) * _ROW


def _aligned_zeros(size: int) -> np.ndarray:
    buffer = np.zeros(size + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][:size]


class KernelStack:
    """A stack of one member: a single model already fills a core, and stays in its cache.

    C checks no bound, so every size and index is checked here.
    """

    def __init__(self, blueprint: Blueprint, course: Course, examples: Examples, delayed: bool = False):
        widths, objective, features, labels = blueprint.widths, course.objective, examples.features, examples.labels
        kernel = load_kernel(blueprint.precision)
        assert kernel
        if labels.ndim != 1 or features.shape != (len(labels), widths[0]):
            raise ValueError(f"{widths[0]} inputs do not fit features {features.shape} with labels {labels.shape}")
        if (widths[-1] == 1) != (objective.kind != "cross-entropy"):
            raise ValueError(f"{widths[-1]} outputs do not fit a loss of the kind `{objective.kind}`")
        if not blueprint.is_regression and not 0 <= labels.min() <= labels.max() < len(objective.class_weights):
            raise ValueError(f"the labels are not all class numbers below {len(objective.class_weights)}")
        self.courses = [course]
        self._kernel, self._blueprint, self._records = kernel, blueprint, len(labels)
        sizes = [n for inputs, outputs in pairwise(widths) for n in (_padded(inputs) * outputs, _padded(outputs))]
        normalised = widths[1:-1] if blueprint.batch_norm else ()
        of_norms = [2 * _padded(units) for units in normalised]
        sizes += of_norms
        weights, momentum = _aligned_zeros(sum(sizes)), _aligned_zeros(sum(sizes))
        # The struct holds only their addresses, so they must be kept alive.
        self._arrays = {
            "widths": np.array(widths, np.int64),
            "weights": weights,
            "momentum": momentum,
            "squares": momentum if blueprint.optimizer == "sgd" else _aligned_zeros(sum(sizes)),  # SGD never reads it
            "features": np.ascontiguousarray(features, np.float32),
            "class_weights": objective.class_weights,
            "dropout_keys": dropout_keys(course.seed, len(widths) - 2),
        }
        if delayed:
            self._arrays["window"] = _aligned_zeros(_WINDOW * _ROW * (3 * _padded(widths[0]) + 2 * _padded(widths[1])))
        if normalised:
            self._arrays["running"] = _aligned_zeros(sum(of_norms))
        if blueprint.is_regression:
            self._arrays["values"] = np.ascontiguousarray(labels, np.float32)
        else:
            self._arrays["labels"] = np.ascontiguousarray(labels, np.int64)
        self._model = Model(
            depth=len(widths) - 1,
            optimiser=_OPTIMISERS.index(blueprint.optimizer),
            loss=_LOSSES.index(objective.kind),
            beta1=blueprint.momentum,
            beta2=BETA_2,
            epsilon=EPSILON,
            decay=blueprint.weight_decay,
            dropout=blueprint.dropout,
            smoothing=objective.smoothing,
            **{name: array.ctypes.data for name, array in self._arrays.items()},
        )
        parts = np.split(weights, np.cumsum(sizes)[:-1])
        self._layers = [
            (parts[2 * n].reshape(-1, outputs, _ROW), parts[2 * n + 1][:outputs])
            for n, outputs in enumerate(widths[1:])
        ]
        for (panels, own_bias), (weight, bias) in zip(
            self._layers, starting_layers(course.seed, blueprint), strict=True
        ):
            own_bias[:] = bias
            for panel, at in zip(panels, range(0, weight.shape[1], _ROW), strict=True):
                panel[:, : weight.shape[1] - at] = weight[:, at : at + _ROW]
        self._norms: list[dict[str, np.ndarray]] = []
        for n, units in enumerate(normalised):
            running = self._arrays["running"][sum(of_norms[:n]) :][: of_norms[n]]
            rows = np.split(parts[2 * len(self._layers) + n], 2) + np.split(running, 2)
            self._norms.append(norm := {name: row[:units] for name, row in zip(_OF_A_NORM, rows, strict=True)})
            norm["weight"][:] = norm["running_var"][:] = 1

    def train(self, orders: np.ndarray, rate: float) -> np.ndarray:
        rows, size = orders.shape[1], self._blueprint.batch_size
        return np.array([self.train_batches(orders[0], np.append(np.arange(size, rows, size), rows), rate)])

    def train_batches(self, order: np.ndarray, ends: np.ndarray, rate: float) -> float:
        """Take a step on each batch of the rows `order`, which end at the positions `ends`. Returns the summed loss."""
        order, ends = np.ascontiguousarray(order, np.int64), np.ascontiguousarray(ends, np.int64)
        sizes = np.diff(ends, prepend=0)
        if order.shape != (ends[-1],) or sizes.min() < 0 or not ((order >= 0) & (order < self._records)).all():
            raise ValueError(f"the rows are not all positions in a pool of {self._records}, in whole batches")
        if (room := _padded(max(int(sizes.max()), 1))) > self._model.batch:
            self._give("scratch", _aligned_zeros(room * (_ROW + 6 * sum(map(_padded, self._blueprint.widths)))))
            self._model.batch = room
        self._model.rate = rate
        return self._kernel.train_batches(self._model, order.ctypes.data, ends.ctypes.data, len(ends))

    def make_private(self, max_norm: float, noise_multiplier: float, expected_batch: int, seed: int) -> None:
        """From now on clip each record's gradient to `max_norm`, and add noise that is drawn from `seed`."""
        self._give("noise", _aligned_zeros(len(self._arrays["weights"])))
        self._give("generator", np.random.default_rng(seed).integers(2**32, size=64, dtype=np.uint32))
        self._model.max_norm, self._model.noise_multiplier = max_norm, noise_multiplier
        self._model.expected_batch = expected_batch

    def _give(self, name: str, array: np.ndarray) -> None:
        self._arrays[name] = array
        setattr(self._model, name, array.ctypes.data)

    def state(self, index: int) -> State:
        layers = [
            (torch.from_numpy(np.hstack(list(panels)))[:, :inputs].contiguous(), torch.tensor(bias))
            for (panels, bias), inputs in zip(self._layers, self._blueprint.widths, strict=False)
        ]
        state = state_dict(layers)
        for n, norm in enumerate(self._norms):
            tensors = norm | {"num_batches_tracked": self._model.steps}
            state |= {f"{2 * n + 1}.0.{name}": torch.tensor(values) for name, values in tensors.items()}
        return dict(sorted(state.items(), key=lambda item: int(item[0].partition(".")[0])))

    def values(self, state: State, features: np.ndarray) -> np.ndarray:
        return mlp_values(state, features, self._blueprint.is_regression)
