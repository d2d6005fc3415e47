"""Find the layers in a checkpoint without the model's class, and notice what else it carries."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, pairwise, permutations
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from eigenleak.errors import InputError
from eigenleak.screening.formats import MAX_BYTES, load_contents, natural_order
from eigenleak.spectra.metrics import Layer, Spectra, measure_layer

MAX_NESTING, MAX_ITEMS, MAX_EIGENVALUES = 32, 2_000_000, 50_000
_HARMLESS_VALUES = 8
"""A tensor this small is a counter, a score or a shape."""
_HARMLESS_PLAIN_VALUES = 5000
"""Numbers and characters outside tensors: room for settings and a loss curve."""
_WRAPPERS = re.compile(r"(?:^|(?<=\.))(module|_orig_mod)\.")
_PREFERRED = ("state_dict", "model_state_dict", "model", "net")
_PER_UNIT = ("bias", "running_mean", "running_var")
_LEFT_OUT = {
    r"(weight|bias)_(ih|hh|hr)\w*": "a recurrent layer",
    r"in_proj_(weight|bias)|[qkv]_proj_weight": "an attention layer",
    r"weight_(g|v|u|orig)|original\d?": "a reparametrised layer",
}


@dataclass
class Checkpoint:
    weights: dict[str, Tensor] = field(default_factory=dict)
    """Dense [outputs, inputs] and convolutional [outputs, inputs, *kernel] layers, by name."""
    biases: dict[str, Tensor] = field(default_factory=dict)
    left_out: list[Layer] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    """Contents that are no layer's, and so may be training rows."""

    def spectra(self) -> Spectra:
        return Spectra([*(measure_layer(*item) for item in self.weights.items()), *self.left_out])

    def mlp_layers(self) -> list[str] | None:
        """The layers from input to output, if all are dense and their shapes form one chain."""
        names = list(self.weights)
        if self.left_out or len(names) < 2 or any(weight.ndim != 2 for weight in self.weights.values()):
            return None

        def chained(order: list[str]) -> bool:
            return all(len(self.weights[a]) == self.weights[b].shape[1] for a, b in pairwise(order))

        if chained(names):
            return names
        # safetensors sorts by name, which can put `hidden` before `input`.
        names.sort(key=natural_order)
        orders = ([a, *(n for n in names if n not in (a, z)), z] for a, z in permutations(names[:128], 2))
        return next(filter(chained, orders), None)


def _walk(content: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if len(path) > MAX_NESTING:
        raise InputError(f"it is nested more than {MAX_NESTING} deep.")
    yield path, content
    if isinstance(content, Mapping | list | tuple | set):
        for key, value in content.items() if isinstance(content, Mapping) else enumerate(content):
            yield from _walk(value, (*path, str(key)))


def _is_state_dict(content: Any) -> bool:
    return isinstance(content, Mapping) and any(
        isinstance(key, str) and re.search(r"(^|[._])weight|_packed_params", key) and isinstance(value, Tensor | tuple)
        for key, value in content.items()
    )


def _read_module(name: str, tensors: dict[str, Tensor], checkpoint: Checkpoint) -> list[str]:
    """Enter one module's tensors, and return the names of those that it can't account for."""
    for part in ("weight", "bias"):
        original, mask = tensors.get(f"{part}_orig"), tensors.get(f"{part}_mask")
        if original is not None and mask is not None and original.shape == mask.shape:  # pruned
            tensors[part] = tensors.pop(f"{part}_orig") * tensors.pop(f"{part}_mask")
    if (weight := tensors.pop("weight", None)) is not None and weight.ndim:
        if weight.ndim == 1:
            checkpoint.left_out.append(Layer(name, tuple(weight.shape), "a normalisation layer"))
        elif not weight.is_floating_point() or weight.element_size() == 1:
            checkpoint.left_out.append(Layer(name, tuple(weight.shape), "a quantised layer"))
        elif min(weight.shape[:2]) * weight.shape[2:].numel() > MAX_EIGENVALUES:
            checkpoint.left_out.append(
                Layer(name, tuple(weight.shape), f"a layer of over {MAX_EIGENVALUES:,} eigenvalues")
            )
        else:
            checkpoint.weights[name] = weight.detach().to_dense()
            if "bias" in tensors and tensors["bias"].shape == weight.shape[:1]:
                checkpoint.biases[name] = tensors["bias"].detach()
        tensors = {
            k: t
            for k, t in tensors.items()
            if not (k in _PER_UNIT and t.shape in (weight.shape[:1], weight.shape[1:2]))
        }
    strays = []
    for key, tensor in tensors.items():
        reason = next((reason for pattern, reason in _LEFT_OUT.items() if re.fullmatch(pattern, key)), None)
        if reason or tensor.is_quantized:
            checkpoint.left_out.append(Layer(f"{name}.{key}", tuple(tensor.shape), reason or "a quantised layer"))
        elif tensor.numel() > _HARMLESS_VALUES:
            strays.append(f"{name}.{key}".lstrip("."))
    return strays


def _hidden_bytes(tensors: list[Tensor]) -> int:
    """What the file stores beyond its tensors' views: a saved slice brings its whole storage along."""
    views: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for tensor in tensors:
        if tensor.layout == torch.strided:
            seen = views[tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes()]
            seen[tensor.data_ptr()] = max(seen.get(tensor.data_ptr(), 0), tensor.numel() * tensor.element_size())
    return sum(max(0, size - sum(seen.values())) for (_, size), seen in views.items())


def _interpret(content: Any) -> Checkpoint:
    items = list(islice(_walk(content), MAX_ITEMS + 1))
    tensors = {path: value for path, value in items if isinstance(value, Tensor)}
    if len(items) > MAX_ITEMS or sum(t.numel() * t.element_size() for t in tensors.values()) > MAX_BYTES:
        raise InputError(f"it is past the limit of {MAX_ITEMS:,} items or {MAX_BYTES >> 30} GB of tensors.")
    if not (homes := [path for path, value in items if _is_state_dict(value)]):
        raise InputError("it holds no layer's weights. Ask its owner for the model's `state_dict()`.")
    home = min(homes, key=lambda path: (len(path), not (path and path[-1] in _PREFERRED)))

    modules: dict[str, dict[str, Tensor]] = defaultdict(dict)
    shapes = {tensor.shape for path, tensor in tensors.items() if path[:-1] == home}
    strays = []
    for path, tensor in tensors.items():
        if path[: len(home)] == home and (path[:-1] == home or "_packed_params" in path[len(home)]):
            module, _, key = _WRAPPERS.sub("", ".".join(path[len(home) :])).rpartition(".")
            if key in modules[module]:
                strays.append(".".join(path))
            modules[module].setdefault(key, tensor)
        elif tensor.numel() > _HARMLESS_VALUES and not (
            "state" in path[:-2] and tensor.shape in shapes
        ):  # an optimiser's
            strays.append(".".join(path))
    checkpoint = Checkpoint()
    for name, module_tensors in modules.items():
        strays += _read_module(name, module_tensors, checkpoint)

    if strays:
        checkpoint.flags.append(f"{len(strays)} tensors belong to no layer, such as {strays[0][:80]!r}")
    if hidden := _hidden_bytes(list(tensors.values())):
        checkpoint.flags.append(f"a tensor is a slice saved with {hidden:,} more bytes of its storage")
    plain = sum(
        len(value) if isinstance(value, str | bytes | bytearray) else isinstance(value, int | float)
        for _, value in items
    )
    if plain > _HARMLESS_PLAIN_VALUES:
        checkpoint.flags.append(f"it holds {plain:,} numbers and characters outside its tensors")
    return checkpoint


def read_checkpoint(file: Path) -> Checkpoint:
    content = load_contents(file)
    try:
        return _interpret(content)
    except InputError as error:
        raise InputError(f"Cannot read {file}: {error}") from error
