"""Put a submitted file's weights into the model that the audit file describes, and run it."""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from eigenleak.checkpoints.checkpoint import Checkpoint, read_checkpoint
from eigenleak.errors import InputError
from eigenleak.training.devices import one_thread
from eigenleak.training.learner import Outputs, Trained
from eigenleak.training.network import logits, module_logits, seeded, state_dict
from eigenleak.training.network_learner import has_diverged
from eigenleak.training.recipe import Network, Recipe


def _layers(checkpoint: Checkpoint, file: Path, widths: tuple[int, ...]) -> list[tuple[Tensor, Tensor]]:
    if (order := checkpoint.mlp_layers()) is None:
        raise InputError(
            f"{file} is not a plain MLP. Name its class as `train.model`, such as nets.py:Net. `eigenleak spectra` "
            "lists its layers."
        )
    layers = [
        (
            weight := checkpoint.weights[name].float().contiguous(),
            checkpoint.biases.get(name, torch.zeros(len(weight))).float().contiguous(),
        )
        for name in order
    ]
    if len(layers[-1][0]) == 1:  # one output unit z stands for the logits (0, z)
        weight, bias = (torch.cat([torch.zeros_like(tensor), tensor]) for tensor in layers[-1])
        layers[-1] = weight, bias
    if (found := [layers[0][0].shape[1], *(len(weight) for weight, _ in layers)]) != list(widths):
        raise InputError(
            f"{file} has layers of {found} units from input to output, but the data's features, "
            f"`train.model` and `classes` give {list(widths)}."
        )
    return layers


def _shared_parts(names: Iterable[str]) -> int:
    """How many leading modules all the dotted names have in common."""
    levels = zip(*(name.split(".")[:-1] for name in names), strict=False)
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, levels)))


def _in_network(file: Path, network: Network, features: np.ndarray, trust_pickle: bool) -> tuple[Trained, list[str]]:
    with seeded(0, torch.device("cpu")):
        module = network.build()
    # A vector, such as a scaler's means, is the model's. A larger buffer could be a bank of records.
    vectors = [name for name, buffer in module.named_buffers() if buffer.squeeze().ndim < 2]
    checkpoint = read_checkpoint(file, [*dict(module.named_parameters()), *vectors], trust_pickle)
    wanted = module.state_dict()
    # A Lightning module holds the network under a name of its own, such as `model.`.
    extra = max(_shared_parts(checkpoint.state) - _shared_parts(wanted), 0)
    try:
        module.load_state_dict({name.split(".", extra)[-1]: tensor for name, tensor in checkpoint.state.items()})
    except RuntimeError as error:
        detail = " ".join(str(error).split("\n", 1)[-1].split())[:300]
        raise InputError(f"{file} does not fit `train.model`: {detail}") from error
    with one_thread():
        outputs = module_logits(module, features, network.input_shape)
    return Trained(Outputs(outputs), state=module.state_dict()), checkpoint.flags


def read_model(
    file: Path, recipe: Recipe, features: np.ndarray, trust_pickle: bool = False
) -> tuple[Trained, list[str]]:
    """The model with its logits, and what else the file was found to hold."""
    if recipe.network:
        model, flags = _in_network(file, recipe.network, features, trust_pickle)
    else:
        layers = _layers(checkpoint := read_checkpoint(file, (), trust_pickle), file, recipe.widths)
        model, flags = Trained(Outputs(logits(layers, features)), state=state_dict(layers)), checkpoint.flags
    if has_diverged(model.state, model.losses, model.outputs.values):
        raise InputError(f"{file} gives NaN or infinite outputs. Check that it is the final file.")
    return model, flags
