"""Tell an edit of the user's module from an edit of its comments. Shadows of other code must never be reused."""

import dis
import gc
import sys
from collections.abc import Callable, Mapping
from types import CodeType, FrameType
from typing import Any

import torch
from torch import nn

from eigenleak.training.network import forward

_LIBRARIES = {"eigenleak", "torch", "torchvision", "numpy", *sys.stdlib_module_names}


def _is_plain(value: Any) -> bool:
    return (
        all(map(_is_plain, value)) if isinstance(value, tuple | list) else isinstance(value, int | float | str | None)
    )


def _plain(values: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return sorted((name, value) for name, value in values.items() if _is_plain(value) and not name.startswith("__"))


def _described(frame: FrameType) -> str:
    """A function's instructions, with the plain values that it was given or reads from its module."""
    steps = [(step.opname, step.argval) for step in dis.get_instructions(frame.f_code)]
    read = {value: frame.f_globals.get(value) for name, value in steps if name == "LOAD_GLOBAL"}
    shown = [
        (name, sorted(map(repr, value)) if isinstance(value, frozenset) else value)
        for name, value in steps
        if not isinstance(value, CodeType)
    ]
    return repr((shown, _plain(read), _plain(frame.f_locals)))


def behaviour(build: Callable[[], nn.Module], features: torch.Tensor, shape: tuple[int, ...]) -> object:
    """The user's functions that run, the module's parts, and what it computes. Call it seeded, after a first use."""
    called, before, collecting = set(), sys.getprofile(), gc.isenabled()

    def note(frame: FrameType, event: str, _: object) -> None:
        home = str(frame.f_globals.get("__name__")).partition(".")[0]
        if event == "call" and home not in _LIBRARIES:
            called.add(_described(frame))

    gc.disable()  # a collection would run other code's finalisers, at no fixed moment
    sys.setprofile(note)
    try:
        module = build()
        outputs = [forward(module.train(training), features.clone(), shape) for training in (True, False)]
    finally:
        sys.setprofile(before)
        if collecting:
            gc.enable()
    parts = [
        (name, type(part).__name__, part.extra_repr(), _plain(vars(part)), [w.requires_grad for w in part.parameters()])
        for name, part in module.named_modules()
    ]
    return sorted(called), parts, [f"{each.detach().abs().sum():.5g}" for each in outputs]
