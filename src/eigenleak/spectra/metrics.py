"""The four spectral metrics of each layer, and their means over a model."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor

from eigenleak.spectra.power_law import MIN_EIGENVALUES, THRESHOLD, PowerLaw, fit_power_law

_solver = threading.Lock()  # torch loads its CUDA solvers on first use, and not safely from two threads

FORMAT_VERSION = 1
METRICS = ("alpha", "log_alpha_norm", "log_spectral_norm", "stable_rank")


def eigenvalues(weight: Tensor) -> np.ndarray:
    """Ascending squared singular values of [outputs, inputs].

    A convolution pools those of its kernel positions and halves them, as WeightWatcher's `conv2d_norm` does.
    They come from the smaller Gram matrix in float64: faster than an SVD, while float32 would move alpha.
    """
    matrices = weight.reshape(*weight.shape[:2], -1).permute(2, 0, 1).double().contiguous()
    if matrices.shape[1] > matrices.shape[2]:
        matrices = matrices.mT
    if matrices.is_cuda:
        with _solver:
            values = torch.linalg.eigvalsh(matrices @ matrices.mT).cpu().numpy()
    else:  # NumPy sees that the product is symmetric, and computes half of it
        values = np.stack([np.linalg.eigvalsh(matrix @ matrix.T) for matrix in matrices.numpy()])
    return np.sort(values.ravel()).clip(min=0) / (2 if weight.ndim > 2 else 1)


@dataclass(frozen=True)
class Layer:
    name: str
    shape: tuple[int, ...]
    left_out: str | None = None
    """Why the layer enters no mean."""
    metrics: dict[str, float] = field(default_factory=dict)
    fit: PowerLaw | None = None
    eigenvalues: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)


def measure_layer(name: str, weight: Tensor) -> Layer:
    shape = tuple(weight.shape)
    if min(shape[:2]) * math.prod(shape[2:]) < MIN_EIGENVALUES:
        return Layer(name, shape, f"fewer than {MIN_EIGENVALUES} eigenvalues")
    if not weight.float().isfinite().all():
        return Layer(name, shape, "holds NaN or infinity")
    values = eigenvalues(weight)
    if (fit := fit_power_law(values)) is None:
        rank = int((values > THRESHOLD).sum())
        return Layer(name, shape, f"rank {rank}" if rank < MIN_EIGENVALUES else "all eigenvalues are equal")
    metrics = {
        "alpha": fit.alpha,
        "log_alpha_norm": float(logsumexp(fit.alpha * np.log(values[values > 0])) / math.log(10)),
        "log_spectral_norm": math.log10(values[-1]),
        "stable_rank": float(values.sum() / values[-1]),
    }
    return Layer(name, shape, None, metrics, fit, values)


@dataclass(frozen=True)
class Spectra:
    layers: list[Layer]

    @classmethod
    def of(cls, weights: Mapping[str, Tensor]) -> "Spectra":
        return cls([measure_layer(name, weight) for name, weight in weights.items()])

    @property
    def analysed(self) -> list[Layer]:
        return [layer for layer in self.layers if not layer.left_out]

    def summary(self) -> dict[str, float]:
        """The `ww_` metrics: plain means over the analysed layers. Empty if there is none."""
        layers = self.analysed
        return {f"ww_{name}": float(np.mean([layer.metrics[name] for layer in layers])) for name in METRICS if layers}

    def end_layers(self) -> dict[str, float]:
        """The metrics of the first and of the last analysed layer."""
        ends = zip(("first", "last"), self.analysed[:1] + self.analysed[-1:], strict=False)
        return {f"{end}_layer_{name}": value for end, layer in ends for name, value in layer.metrics.items()}

    def to_json(self) -> dict[str, Any]:
        """A value that could not be computed is null."""
        analysed, total = (sum(math.prod(layer.shape) for layer in part) for part in (self.analysed, self.layers))
        summary = self.summary()
        return {
            "format_version": FORMAT_VERSION,
            **{f"ww_{name}": summary.get(f"ww_{name}") for name in METRICS},
            "share_analysed": analysed / total if total else 0.0,
            "layers": [
                {"name": layer.name, "shape": list(layer.shape), "left_out": layer.left_out}
                | dict.fromkeys((*METRICS, *PowerLaw._fields))
                | layer.metrics
                | (layer.fit._asdict() if layer.fit else {})
                for layer in self.layers
            ],
        }
