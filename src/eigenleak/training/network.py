"""A trained MLP outside its stack: as a state dict, as a module, and as logits."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

_BLOCK = 2048


def build_mlp(widths: tuple[int, ...]) -> nn.Sequential:
    """Linear layers with ReLUs between them. The weights are left unset, and no random generator is touched."""
    layers = [part for shape in pairwise(widths) for part in (nn.Linear(*shape, device="meta"), nn.ReLU())]
    return nn.Sequential(*layers[:-1]).to_empty(device="cpu")


def state_dict(layers: list[tuple[Tensor, Tensor]]) -> dict[str, Tensor]:
    """The layers under the names that `build_mlp` gives them."""
    return {
        f"{2 * index}.{name}": tensor
        for index, layer in enumerate(layers)
        for name, tensor in zip(("weight", "bias"), layer, strict=True)
    }


@torch.no_grad()
def logits(layers: list[tuple[Tensor, Tensor]], features: np.ndarray) -> np.ndarray:
    """A float32 forward pass, on the layers' device: [records, inputs] -> [records, classes]."""
    blocks = []
    for start in range(0, len(features), _BLOCK):
        x = torch.tensor(features[start : start + _BLOCK], dtype=torch.float32, device=layers[0][0].device)
        for weight, bias in layers[:-1]:
            x = nn.functional.linear(x, weight, bias).relu_()
        blocks.append(nn.functional.linear(x, *layers[-1]))
    return torch.cat(blocks).cpu().numpy()
