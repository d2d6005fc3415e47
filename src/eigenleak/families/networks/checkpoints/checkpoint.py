"""Find the layers in a checkpoint without the model's class, and notice what else it carries."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise, permutations
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from eigenleak.core.errors import InputError
from eigenleak.families.networks.checkpoints.extras import flag_extras, without
from eigenleak.families.networks.checkpoints.fixed_tables import fixed_table
from eigenleak.families.networks.checkpoints.formats import load_contents, natural_order
from eigenleak.families.networks.checkpoints.onnx_weights import Graph
from eigenleak.maths.spectra.metrics import Layer, Spectra, attention_layers, measure_layer
from eigenleak.modelfiles.unpacking import MAX_BYTES

MAX_NESTING, MAX_ITEMS, MAX_EIGENVALUES = 32, 2_000_000, 50_000
_WRAPPERS = re.compile(r"(?:^|(?<=\.))(module|_orig_mod)\.")
_PREFERRED = ("state_dict", "model_state_dict", "model", "net")
_CLASS_WEIGHTS = re.compile(r"(criterion|loss\w*)\.(pos_)?weight$|class_weights?$")
_MAX_CLASSES = 1000
_PER_UNIT = ("bias", "running_mean", "running_var")
_ATTENTION = re.compile(r"attn|attention|quer(y|ies)|qkv|(^|[._])(in_proj|q_?(proj|lin)|to_?q|w_?q|q\.)", re.I)
_LEFT_OUT = {
    r"(weight|bias)_(ih|hh|hr)\w*": "a recurrent layer",
    r"in_proj_(weight|bias)|[qkv]_proj_weight": "an attention layer",
    r"weight_(g|v|u|orig)|original\d?": "a reparametrised layer",
}


@dataclass
class Checkpoint:
    """What a network's file holds, sorted into layers by the names and shapes of its tensors."""

    weights: dict[str, Tensor] = field(default_factory=dict)
    """Dense [outputs, inputs] and convolutional [outputs, inputs, *kernel] layers, by name."""
    biases: dict[str, Tensor] = field(default_factory=dict)
    left_out: list[Layer] = field(default_factory=list)
    """The layers of every other kind. Of these, the spectra measure attention."""
    flags: list[str] = field(default_factory=list)
    """Contents that are no layer's, and so may be training rows."""
    other_operators: list[str] = field(default_factory=list)
    """What it computes that a ReLU MLP would not. Only an ONNX file shows that."""
    state: dict[str, Tensor] = field(default_factory=dict)
    """The whole state dict, without its wrappers' prefixes."""
    module: nn.Module | None = None
    """The network itself, where a trusted pickle held it whole."""
    beside: Any = None
    """The file's contents without the layers' weights and biases: an optimiser's state, settings, any other tensor."""

    @property
    def has_attention(self) -> bool:
        """By its names. An ONNX graph has lost those, but shows a softmax, and a product that is no layer's."""
        operators = set(self.other_operators)
        if "Softmax" in operators and operators & {"MatMul", "Einsum"}:
            return True
        return any("Attention" in name for name in operators) or any(map(_ATTENTION.search, self.state))

    def spectra(self) -> Spectra:
        layers = [measure_layer(*item) for item in self.weights.items()]
        for layer in self.left_out:
            tensor = self.state.get(layer.name)
            fits = tensor is not None and tensor.is_floating_point() and min(layer.shape, default=0) <= MAX_EIGENVALUES
            layers += (fits and attention_layers(layer.name, tensor)) or [layer]
        return Spectra(layers)

    def mlp_layers(self) -> list[str] | None:
        """The layers from input to output, if all are dense and their shapes form one chain."""
        names = list(self.weights)
        if (
            self.left_out
            or self.other_operators
            or len(names) < 2
            or any(weight.ndim != 2 for weight in self.weights.values())
        ):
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


def _matrix_values(content: Any) -> int:
    """How much of a mapping is weight matrices: the state dict is the one with the most."""
    items = content.items() if isinstance(content, Mapping) else ()
    named = [value for key, value in items if re.search(r"(^|[._])weight|_packed_params", str(key))]
    tensors = [part for value in named for part in (value if isinstance(value, tuple) else [value])]
    return sum(tensor.numel() for tensor in tensors if isinstance(tensor, Tensor) and tensor.ndim > 1)


def _read_module(name: str, tensors: dict[str, Tensor], checkpoint: Checkpoint) -> dict[str, Tensor]:
    """Enter one module's tensors, and return those that it can't account for."""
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
            checkpoint.weights[name] = weight
            if "bias" in tensors and tensors["bias"].shape == weight.shape[:1]:
                checkpoint.biases[name] = tensors["bias"]
        tensors = {
            k: t
            for k, t in tensors.items()
            if not (k in _PER_UNIT and t.shape in (weight.shape[:1], weight.shape[1:2]))
        }
    strays = {}
    for key, tensor in tensors.items():
        reason = next((reason for pattern, reason in _LEFT_OUT.items() if re.fullmatch(pattern, key)), None)
        reason = reason or fixed_table(tensor)
        if reason or tensor.is_quantized:
            checkpoint.left_out.append(
                Layer(f"{name}.{key}".lstrip("."), tuple(tensor.shape), reason or "a quantised layer")
            )
        elif key != "num_batches_tracked":
            strays[f"{name}.{key}".lstrip(".")] = tensor
    return strays


def _interpret(content: Any, parameters: Collection[str]) -> Checkpoint:
    items = dict(islice(_walk(content), MAX_ITEMS + 1))
    tensors = {path: value for path, value in items.items() if isinstance(value, Tensor)}
    if len(items) > MAX_ITEMS or sum(t.numel() * t.element_size() for t in tensors.values()) > MAX_BYTES:
        raise InputError(f"it is past the limit of {MAX_ITEMS:,} items or {MAX_BYTES >> 30} GB of tensors.")
    home = max(items, key=lambda path: (_matrix_values(items[path]), bool(path) and path[-1] in _PREFERRED))
    if not _matrix_values(items[home]) or any(tensor.is_meta for tensor in tensors.values()):
        raise InputError("it holds no layer's weights. Ask its owner for the trained model's `state_dict()`.")

    optimisers = [path[:-1] for path in items if path[-1:] == ("param_groups",)]
    shapes = {tensor.shape for path, tensor in tensors.items() if path[:-1] == home} | {torch.Size()}
    modules: dict[str, dict[str, Tensor]] = defaultdict(dict)
    strays = {}
    for path, tensor in tensors.items():
        name = _WRAPPERS.sub("", ".".join(path[len(home) :]))
        module, _, key = name.rpartition(".")
        inside = path[: len(home)] == home and (path[:-1] == home or "_packed_params" in path[len(home)])
        if tensor.ndim == 1 and tensor.numel() <= _MAX_CLASSES and _CLASS_WEIGHTS.search(".".join(path)):
            continue
        if inside and key not in modules[module]:
            modules[module][key] = tensor if tensor.is_quantized else tensor.detach().to_dense()
        elif not (path[:-3] in optimisers and tensor.shape in shapes):
            strays[".".join(path)] = tensor
    state = {f"{name}.{key}".lstrip("."): t for name, parts in modules.items() for key, t in parts.items()}
    checkpoint = Checkpoint(state=state)
    for name, module_tensors in modules.items():
        found = _read_module(name, module_tensors, checkpoint)
        strays |= {key: t for key, t in found.items() if not any(f".{key}".endswith(f".{own}") for own in parameters)}
    checkpoint.flags = flag_extras(items, strays)
    return checkpoint


def _without_modules(content: Any) -> tuple[Any, nn.Module | None]:
    """A trusted pickle's contents with each whole module replaced by its tensors, and the largest such module."""
    if isinstance(content, nn.Module):
        # A tensor kept as a plain attribute is saved with a whole module, though no state dict shows it.
        attached = {
            f"{name}.{key}".lstrip("."): value
            for name, part in content.named_modules()
            for key, value in vars(part).items()
            if isinstance(value, Tensor) and key not in ("weight", "bias")
        }
        return {"state_dict": content.state_dict(), "attributes": attached}, content
    if isinstance(content, Mapping):
        modules = {key: value for key, value in content.items() if isinstance(value, nn.Module)}
        if modules:
            largest = max(modules.values(), key=lambda module: sum(p.numel() for p in module.parameters()))
            return {**content, **{key: _without_modules(module)[0] for key, module in modules.items()}}, largest
    return content, None


def read_checkpoint(file: Path, parameters: Collection[str] = (), trust_pickle: bool = False) -> Checkpoint:
    """Read a PyTorch, safetensors or ONNX file.

    Args:
        file: Its format is told from its contents.
        parameters: The names of tensors that are known to be the model's, and so are not flagged.
        trust_pickle: Whether the user passed `audit --trust-pickle`. Only then is a pickled whole module opened.
    """
    saved, flags = load_contents(file, trust_pickle)
    graph = saved if isinstance(saved, Graph) else None
    content, module = _without_modules(graph.content if graph else saved)
    if module is not None:
        parameters = [*parameters, *dict(module.named_parameters())]
    try:
        checkpoint = _interpret(content, parameters)
    except InputError as error:
        raise InputError(f"Cannot read {file}: {error}") from error
    except RuntimeError as error:
        raise InputError(f"Cannot read {file}: it holds a kind of tensor that is not supported.") from error
    return replace(
        checkpoint,
        flags=checkpoint.flags + flags,
        other_operators=graph.other_operators if graph else [],
        module=module,
        beside=graph.model if graph else without(saved, [*checkpoint.weights.values(), *checkpoint.biases.values()]),
    )
