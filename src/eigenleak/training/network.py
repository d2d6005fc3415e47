"""One model outside any stack: as a module, as a state dict, and as logits."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from eigenleak.errors import InputError
from eigenleak.training.recipe import Recipe

State = dict[str, Tensor]
_MLP_BLOCK, _NETWORK_BLOCK = 2048, 256
RANDOM_OUTPUTS = "its outputs are random in evaluation mode too; give `F.dropout` the argument `training=self.training`"
_REPEATS = 32


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Modules start and drop out from torch's global generators. The caller's are put back afterwards."""
    gpus = [device.index or 0] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield


def build_mlp(widths: tuple[int, ...], dropout: float = 0.0) -> nn.Sequential:
    """Linear layers with ReLUs between them. The weights are left unset, and no random generator is touched."""

    def activation() -> nn.Module:
        return nn.Sequential(nn.ReLU(), nn.Dropout(dropout)) if dropout else nn.ReLU()

    layers = [part for shape in pairwise(widths) for part in (nn.Linear(*shape, device="meta"), activation())]
    return nn.Sequential(*layers[:-1]).to_empty(device="cpu")


def restore(recipe: Recipe, state: Mapping[str, Tensor]) -> nn.Module:
    """A trained model, ready to predict."""
    with seeded(0, torch.device("cpu")):
        module = recipe.network.build() if recipe.network else build_mlp(recipe.widths)
    module.load_state_dict(state)
    return module.eval()


def state_dict(layers: list[tuple[Tensor, Tensor]]) -> State:
    """An MLP's layers under the names that `build_mlp` gives them."""
    return {
        f"{2 * index}.{name}": tensor
        for index, layer in enumerate(layers)
        for name, tensor in zip(("weight", "bias"), layer, strict=True)
    }


def weight_matrices(state: Mapping[str, Tensor]) -> State:
    """The dense and convolutional weights, by their layer's name."""
    named = ((*name.rpartition("."), tensor) for name, tensor in state.items())
    return {layer: tensor for layer, _, part, tensor in named if part == "weight" and tensor.ndim > 1}


def forward(module: nn.Module, features: Tensor, shape: tuple[int, ...]) -> Tensor:
    """[records, inputs] -> [records, classes]. One output z stands for the logits (0, z)."""
    if not isinstance(outputs := module(features.reshape(-1, *shape)), Tensor):
        raise ValueError(f"it gives a {type(outputs).__name__}; wrap it, so that it gives only the logits")
    outputs = outputs.reshape(len(features), -1)
    return nn.functional.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs


@torch.no_grad()
def has_random_outputs(module: nn.Module, features: Tensor, shape: tuple[int, ...]) -> bool:
    """Whether a module in evaluation mode answers differently when asked again. An attack would score the noise."""
    before = torch.get_rng_state()
    first = forward(module.eval(), features.clone(), shape)
    # A low rate of dropout may need many tries to show.
    repeats = 1 if torch.equal(before, torch.get_rng_state()) else _REPEATS
    again = (forward(module, features.clone(), shape) for _ in range(repeats))
    return not all(torch.allclose(first, each, rtol=1e-4, atol=1e-5, equal_nan=True) for each in again)


@torch.no_grad()
def module_logits(module: nn.Module, features: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A float32 pass in evaluation mode, on the module's device."""
    device = next(module.eval().parameters()).device
    blocks = torch.from_numpy(features).split(_NETWORK_BLOCK)
    with seeded(0, device):
        if has_random_outputs(module, blocks[0][:16].to(device), shape):
            raise InputError(f"`model` cannot be used: {RANDOM_OUTPUTS}.")
    return torch.cat([forward(module, block.to(device, copy=True), shape) for block in blocks]).float().cpu().numpy()


@torch.no_grad()
def logits(layers: list[tuple[Tensor, Tensor]], features: np.ndarray) -> np.ndarray:
    """An MLP's float32 forward pass, on the layers' device: [records, inputs] -> [records, classes]."""
    blocks = []
    for start in range(0, len(features), _MLP_BLOCK):
        x = torch.tensor(features[start : start + _MLP_BLOCK], dtype=torch.float32, device=layers[0][0].device)
        for weight, bias in layers[:-1]:
            x = nn.functional.linear(x, weight, bias).relu_()
        blocks.append(nn.functional.linear(x, *layers[-1]))
    return torch.cat(blocks).cpu().numpy()
