"""WeightWatcher's own measurement of a model."""

from collections.abc import Mapping
from pathlib import Path
from unittest.mock import patch

from torch import Tensor, nn

from eigenleak.containment import contained
from eigenleak.spectra.metrics import METRICS
from eigenleak.spectra.power_law import MIN_EIGENVALUES, THRESHOLD

TOLERANCE = 1e-6


def _as_layer(weight: Tensor) -> nn.Module:
    if weight.ndim not in (2, 4):  # any convolution is a set of kernel positions
        weight = weight.flatten(2)[..., None]
    outputs, inputs, *kernel = weight.shape
    layer = (
        nn.Conv2d(inputs, outputs, (kernel[0], kernel[1]), bias=False, device="meta")
        if kernel
        else nn.Linear(inputs, outputs, bias=False, device="meta")
    )
    layer.weight = nn.Parameter(weight)
    return layer


def run_weightwatcher(weights: Mapping[str, Tensor], details_file: Path) -> dict[str, float]:
    """Write its table of layers to `details_file`, and return the `ww_` means over the layers that it could fit."""
    with contained():
        from weightwatcher import weightwatcher

        # Where it sees a GPU, it rounds the weights to fp16 and takes a float32 SVD.
        with patch.object(weightwatcher, "torch_T_to_np", lambda tensor: tensor.cpu().float().numpy()):
            watcher = weightwatcher.WeightWatcher(model=nn.Sequential(*map(_as_layer, weights.values())))
            details = watcher.analyze(svd_method="accurate", tolerance=THRESHOLD)
    details.to_csv(details_file, index=False)
    if "alpha" not in details:
        return {}
    # Its own summary would average a failed fit in as -1.
    fitted = details[(details["alpha"] > 1) & (details["num_evals"] - details["weak_rank_loss"] >= MIN_EIGENVALUES)]
    return {f"ww_{name}": float(fitted[name].mean()) for name in METRICS if len(fitted)}
