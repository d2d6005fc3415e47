"""Fit a CNN, a ResNet or the user's own module to a dataset, and try it once before anything trains."""

import ast
import copy
import functools
import hashlib
import inspect
import math
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from eigenleak.errors import InputError
from eigenleak.models.architecture import Architecture
from eigenleak.models.behaviour import behaviour
from eigenleak.training.devices import one_thread
from eigenleak.training.engines import learner_for
from eigenleak.training.hardware import Hardware
from eigenleak.training.network import forward, seeded, weight_matrices
from eigenleak.training.network_learner import NetworkLearner
from eigenleak.training.recipe import Network, Recipe
from eigenleak.training.settings import SETTINGS
from eigenleak.training.task import Task

Shape = tuple[int, ...]
_CPU, _TRIAL_ROWS = torch.device("cpu"), 4
_MAX_CNN_PARAMETERS = 2_000_000_000


def small_cnn(channels: tuple[int, ...], shape: Shape, classes: int, dropout: float) -> nn.Sequential:
    """Blocks of a 3 x 3 convolution, a ReLU and 2 x 2 max pooling, then one dense layer."""
    if sum(9 * a * b for a, b in pairwise(channels)) > _MAX_CNN_PARAMETERS:
        raise ValueError(f"it is past the limit of {_MAX_CNN_PARAMETERS:,} parameters")
    blocks = [
        part
        for inputs, outputs in pairwise((shape[0], *channels))
        for part in (nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True))
    ]
    area = math.prod(math.ceil(side / 2 ** len(channels)) for side in shape[1:])
    return nn.Sequential(*blocks, nn.Flatten(), nn.Dropout(dropout), nn.Linear(channels[-1] * area, classes))


def resnet(name: str, channels: int, classes: int) -> nn.Module:
    from torchvision.models import get_model

    network = get_model(name, weights=None, num_classes=classes)
    if channels != 3:
        network.conv1 = nn.Conv2d(channels, 64, 7, stride=2, padding=3, bias=False)
    return network


def _restarted(template: nn.Module) -> nn.Module:
    """A copy with every weight drawn again. One that was kept could carry training data into every shadow."""
    module = copy.deepcopy(template).cpu()
    for weight in module.parameters():
        weight.data.fill_(math.nan)
    for part in reversed(list(module.modules())):
        for name in ("reset_parameters", "_reset_parameters"):
            getattr(part, name, lambda: None)()
    if kept := [name for name, weight in module.named_parameters() if weight.isnan().any()]:
        raise ValueError(f"no `reset_parameters` draws {kept[0]} again, so pass its class and not an instance")
    return module


def _own(model: Architecture, shape: Shape, classes: int, dropout: float) -> Callable[[], nn.Module]:
    """The data's sizes go to the arguments that have their usual names."""
    assert model.own
    given: dict[str, Any] = ast.literal_eval(model.arguments)
    bound = {*given, *getattr(model.own, "keywords", ())}
    accepted = () if isinstance(model.own, nn.Module) else inspect.signature(model.own).parameters
    known = {
        r"(n|num)?_?(inputs|features)|in(put)?_(features|dim|size)|[dn]_in": math.prod(shape),
        r"(n|num)?_?(classes|outputs)|out(put)?_(features|dim|size)|[dn]_out": classes,
        r"in(put)?_channels": shape[0],
        r"input_shape": shape,
    }
    for pattern, value in known.items():
        given |= {name: value for name in accepted if name not in bound and re.fullmatch(pattern, name.lower())}
    if model.dropout is not None:
        given["dropout"] = dropout
    elif dropout:
        raise ValueError("`dropout` is set, but it takes no such number as an argument")
    if isinstance(model.own, nn.Module):
        return functools.partial(_restarted, model.own)
    return functools.partial(model.own, **given)


def _builder(model: Architecture, shape: Shape, classes: int, dropout: float) -> Callable[[], nn.Module]:
    if model.own:
        return _own(model, shape, classes, dropout)
    if len(shape) != 3:
        raise ValueError("it needs images, so choose an MLP for a table")
    if model.hidden:
        return functools.partial(small_cnn, model.hidden, shape, classes, dropout)
    if dropout:
        raise ValueError("a ResNet has no `dropout`")
    return functools.partial(resnet, model.name, shape[0], classes)


def _gives_probabilities(in_training: torch.Tensor, in_use: torch.Tensor) -> bool:
    step = in_training.grad_fn
    while step and re.match(r"(Unsafe)?View|Reshape|(Uns|S)queeze|ConstantPad|Select|Clone|ToCopy", step.name()):
        step = step.next_functions[0][0]
    sums_to_one = in_use.min() >= 0 and (in_use.sum(1) - 1).abs().max() < 1e-5
    return bool(sums_to_one or (step and re.match("Sigmoid|Softmax", step.name())))


def _tried(model: Architecture, shape: Shape, classes: int, dropout: float) -> Network:
    build = _builder(model, shape, classes, dropout)
    with seeded(0, _CPU), one_thread():
        features = torch.rand(_TRIAL_ROWS, math.prod(shape))  # valid as codes for an embedding, too
        if not isinstance(module := build(), nn.Module):
            raise ValueError("it does not give an `nn.Module`")
        with FlopCounterMode(display=False) as flops:
            outputs = [forward(module.train(), features.clone(), shape)]
            outputs[0].sum().backward()
        outputs.append(forward(module.eval(), features, shape))
        if model.own and any(a is b for a, b in zip(module.parameters(), build().parameters(), strict=False)):
            raise ValueError("it gives the same module each time, and each member needs a new one")
    if outputs[1].shape[1] != classes:
        raise ValueError(f"it gives {outputs[1].shape[1]} outputs for {classes} classes")
    if _gives_probabilities(*outputs):
        raise ValueError("it gives probabilities; remove the last softmax or sigmoid, so that it gives logits")
    with seeded(0, _CPU), one_thread():
        # The recipe holds the rate of dropout, so all rates share a fingerprint.
        fixed = _builder(model, shape, classes, 0.5) if model.dropout is not None else build
        described = behaviour(fixed, features, shape) if model.own else model.name
    fingerprint = hashlib.sha256(repr((shape, model.arguments, described)).encode()).hexdigest()[:16]
    parameters = sum(weight.numel() for weight in module.parameters())
    hidden = tuple(map(len, weight_matrices(module.state_dict()).values()))[:-1]
    return Network(build, fingerprint, shape, parameters, max(flops.get_total_flops() // _TRIAL_ROWS, 1), hidden)


def fit_network(model: Architecture, inputs: int, shape: Shape | None, classes: int, dropout: float) -> Network:
    """A record is offered in its own shape, then with a channel added, then flat."""
    shapes: list[Shape] = [(inputs,)]
    if shape:
        shapes = [shape, *[(1, *shape)] * (len(shape) == 2), *shapes]
    problems = []
    for each in shapes:
        try:
            return _tried(model, each, classes, dropout)
        except Exception as error:  # the user's code may raise anything
            problems.append(f"with records of shape {list(each)}, {error}")
    raise InputError(f"`model`: {model} cannot be used: {'; '.join(problems if model.own else problems[:1])}.")


def network_learner(settings: Any, inputs: int, shape: Shape | None, task: Task, hardware: Hardware) -> NetworkLearner:
    """The learner of the network that `settings` describe.

    Args:
        settings: One point of a grid: it has a `model`, and a value for each row of the table of settings.
        inputs: How many features a record has.
        shape: A record's own shape, if it is an image.
        task: What the network predicts.
        hardware: The weakest worker's. It decides the engine, and what `precision: auto` means.

    Raises:
        InputError: If the model does not fit the data, or no engine supports the settings.
    """
    model, values = settings.model, {name: getattr(settings, name) for name in SETTINGS}
    if values["precision"] == "auto":
        values["precision"] = hardware.precision
    if model.is_mlp:
        return learner_for(Recipe((inputs, *model.hidden, task.outputs), **values), hardware)
    del values["init"]  # a module starts its own weights
    network = fit_network(model, inputs, shape, task.outputs, settings.dropout)
    return learner_for(Recipe((inputs, *network.hidden, task.outputs), network=network, **values), hardware)
