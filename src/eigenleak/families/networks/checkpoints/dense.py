"""Read a checkpoint as a chain of dense layers, with the BatchNorms between them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from eigenleak.families.networks.checkpoints.checkpoint import Checkpoint
from eigenleak.families.networks.checkpoints.formats import natural_order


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


def _first_fit(units: list[int], widths: list[int], places: Iterable[int]) -> list[int]:
    """For each BatchNorm in turn, the next of `places` whose inputs have its width, or else -1."""
    left = iter(places)
    return [next((at for at in left if widths[at] == count), -1) for count in units]


def _hinted_places(norms: list[str], layers: list[str], keys: list[str]) -> Iterator[list[int]]:
    """Where the file's order puts each BatchNorm, then the order of the names, and then a number as in `bn2`."""
    modules = list(dict.fromkeys(key.rpartition(".")[0] for key in keys))
    for order in (modules, sorted(modules, key=natural_order)):
        yield [len(set(layers) & set(order[: order.index(name)])) for name in norms]

    def number(name: str) -> int:
        return int(found[-1]) if (found := re.findall(r"\d+", name)) else -1

    follows = {number(name): at for at, name in enumerate(layers, start=1)}
    yield [follows.get(number(name), -1) for name in norms]


def _places(units: dict[str, int], layers: dict[str, int], keys: list[str]) -> dict[str, int] | None:
    """For each BatchNorm, the number of the layer whose inputs it normalises. None if the file leaves that open.

    `units` and `layers` give the widths of the BatchNorms and of the layers' inputs. One goes on the records themselves
    only if that is the only way.
    """
    widths = list(layers.values())
    for norms, first in product((list(units), sorted(units, key=natural_order)), (1, 0)):
        counts, places = [units[name] for name in norms], range(first, len(widths))
        if -1 in (earliest := _first_fit(counts, widths, places)):
            continue
        if earliest == _first_fit(counts[::-1], widths, reversed(places))[::-1]:
            return dict(zip(norms, earliest, strict=True))
        for hinted in _hinted_places(norms, list(layers), keys):
            if set(hinted) <= set(places) and _first_fit(counts, widths, sorted(set(hinted))) == hinted:
                return dict(zip(norms, hinted, strict=True))
    return None


def dense_network(checkpoint: Checkpoint) -> DenseNetwork | None:
    """None if the file has a convolution or attention, or if no chain of dense layers holds most of its weights.

    Attention's square projections would form a chain, which an MLP's predictor reads as leaking far too little.
    """
    if {weight.ndim for weight in checkpoint.weights.values()} != {2} or checkpoint.has_attention:
        return None
    order = replace(checkpoint, left_out=[], other_operators=[]).mlp_layers() or _longest_chain(checkpoint.weights)
    weights = [checkpoint.weights[name].float() for name in order]
    if 2 * sum(map(Tensor.numel, weights)) < sum(map(Tensor.numel, checkpoint.weights.values())):
        return None
    found = {layer.name: affine for layer in checkpoint.left_out if (affine := _affine(checkpoint, layer.name))}
    units = {name: len(norm.gain) for name, norm in found.items()}
    places = _places(units, {name: checkpoint.weights[name].shape[1] for name in order}, list(checkpoint.state)) or {}
    aside = {layer.left_out or "" for layer in checkpoint.left_out if layer.name not in places}
    operators = [name for name in checkpoint.other_operators if not (places and name == "BatchNormalization")]
    aside |= {f"the operator {name}" if name[0].isupper() else name for name in operators}
    aside |= {"layers that don't form one chain"} if len(order) < len(checkpoint.weights) else set()
    biases = [checkpoint.biases.get(name, torch.zeros(len(checkpoint.weights[name]))).float() for name in order]
    return DenseNetwork(weights, biases, {at: found[name] for name, at in places.items()}, sorted(aside))
