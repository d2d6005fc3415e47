"""How an MLP's weight is spread over its layers and units.

Rescaling a ReLU unit, or folding a scaler into a layer, changes the spectrum and leaves the function alone. It shows
here, because SGD keeps each unit's incoming and outgoing weights in balance.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from eigenleak.spectra.metrics import Spectra

NORMS = ("norm_first", "norm_hidden_min", "norm_hidden_max", "norm_last", "input_spread", "unit_spread")


def norm_profile(weights: Sequence[Tensor]) -> dict[str, float]:
    """For two or more matrices [outputs, inputs], in order. All values are base-10 logarithms.

    `norm_*` compare a layer's Frobenius norm with Kaiming's start; with no hidden-to-hidden layer, `norm_hidden_*` are
    the last layer's. `input_spread` and `unit_spread` are the furthest that an input's norm, or a unit's ratio of
    incoming to outgoing norm, lies from its layer's median.
    """

    def log_norms(weight: Tensor, axis: int | None) -> np.ndarray:
        return np.log10(weight.float().norm(dim=axis).cpu().numpy().astype(np.float64) + 1e-30)

    def spread(values: np.ndarray) -> float:
        return float(np.abs(values - np.median(values)).max())

    gains = [float(log_norms(weight, None) - np.log10(2 * len(weight)) / 2) for weight in weights]
    hidden = gains[1:-1] or gains[-1:]
    units = max(spread(log_norms(a, 1) - log_norms(b, 0)) for a, b in pairwise(weights))
    values = gains[0], min(hidden), max(hidden), gains[-1], spread(log_norms(weights[0], 0)), units
    return dict(zip(NORMS, values, strict=True))


def weight_metrics(weights: Sequence[Tensor], spectra: Spectra) -> dict[str, float]:
    """All that is measured from an MLP's weights alone."""
    return spectra.summary() | spectra.end_layers() | norm_profile(weights)


def looks_untrained(weights: Sequence[Tensor], biases: Sequence[Tensor]) -> bool:
    """Whether every bias is still zero, or every layer still exactly fills the range of a uniform start.

    The spectrum can't tell: a small MLP that leaks can keep the spectrum of a random matrix.
    """

    def fills_a_start(weight: Tensor) -> bool:
        outputs, inputs = weight.shape
        bounds = np.sqrt([1 / inputs, 6 / inputs, 6 / (inputs + outputs)])  # PyTorch's, Kaiming's and Xavier's
        excess = float(weight.abs().max()) / bounds - 1
        rounding = torch.finfo(weight.dtype).eps
        return bool(((-12 / weight.numel() - rounding <= excess) & (excess <= rounding)).any())

    return (bool(biases) and not any(bias.any() for bias in biases)) or all(map(fills_a_start, weights))
