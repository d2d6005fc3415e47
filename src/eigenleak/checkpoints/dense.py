"""Read a checkpoint as a chain of dense layers, with the BatchNorms between them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from eigenleak.checkpoints.checkpoint import Checkpoint
from eigenleak.checkpoints.formats import natural_order


class Affine(NamedTuple):
    """What a trained BatchNorm does to each unit."""

    gain: Tensor
    shift: Tensor


@dataclass(frozen=True)
class DenseNetwork:
    weights: list[Tensor]
    """float32 [outputs, inputs], from the inputs on."""
    biases: list[Tensor]
    norms: dict[int, Affine]
    """By the number of the layer whose inputs each normalises, from 0."""
    left_aside: list[str]
    """What else the file holds, in words. If there is anything, the chain is not the whole model."""

    @property
    def folded(self) -> list[Tensor]:
        """With the BatchNorms' gains. On the other side of a ReLU, a gain would only scale each unit."""
        return [weight * self.norms[at].gain if at in self.norms else weight for at, weight in enumerate(self.weights)]

    @property
    def parameters(self) -> int:
        return sum(each.numel() for each in (*self.weights, *self.biases, *sum(self.norms.values(), ())))


def _affine(checkpoint: Checkpoint, name: str) -> Affine | None:
    parts = [checkpoint.state.get(f"{name}.{part}") for part in ("weight", "bias", "running_mean", "running_var")]
    tensors = [part.float() for part in parts if part is not None]
    if len(tensors) < len(parts) or len({tensor.shape for tensor in tensors}) > 1:
        return None
    scale, shift, mean, variance = tensors
    gain = scale / (variance + 1e-5).sqrt()
    return Affine(gain, shift - mean * gain)


def _longest_chain(weights: dict[str, Tensor]) -> list[str]:
    """Of layers in the file's order, each of which takes what the one before gives."""
    ending_in: dict[int, list[str]] = {}
    for name, weight in weights.items():
        ending_in[len(weight)] = max(
            [*ending_in.get(weight.shape[1], []), name], ending_in.get(len(weight), []), key=len
        )
    return max(ending_in.values(), key=len)


def _placed(norms: list[Affine], widths: list[int]) -> dict[int, Affine] | None:
    """Each on the next layer's inputs that it fits, and on the records themselves only if that is the only way."""
    for first in (1, 0):
        places = iter(range(first, len(widths)))
        placed = {next((at for at in places if widths[at] == len(norm.gain)), -1): norm for norm in norms}
        if -1 not in placed:
            return placed
    return None


def dense_network(checkpoint: Checkpoint) -> DenseNetwork | None:
    """None if the file has no dense layer, or has a convolution."""
    if {weight.ndim for weight in checkpoint.weights.values()} != {2}:
        return None
    order = replace(checkpoint, left_out=[], other_operators=[]).mlp_layers() or _longest_chain(checkpoint.weights)
    weights = [checkpoint.weights[name].float() for name in order]
    found = {layer.name: affine for layer in checkpoint.left_out if (affine := _affine(checkpoint, layer.name))}
    widths = [weight.shape[1] for weight in weights]
    norms = _placed([*found.values()], widths) or _placed([found[n] for n in sorted(found, key=natural_order)], widths)
    aside = {layer.left_out or "" for layer in checkpoint.left_out if layer.name not in found or norms is None}
    aside |= {f"the operator {name}" if name[0].isupper() else name for name in checkpoint.other_operators}
    aside |= {"layers that don't form one chain"} if len(order) < len(checkpoint.weights) else set()
    biases = [checkpoint.biases.get(name, torch.zeros(len(checkpoint.weights[name]))).float() for name in order]
    return DenseNetwork(weights, biases, norms or {}, sorted(aside))
