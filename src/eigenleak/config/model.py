"""The `model` setting: one of our architectures by name, or the user's own module."""

import ast
import importlib
import re
import sys
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from eigenleak.config.loading import resolve
from eigenleak.models.architecture import MAX_DEPTH, RESNETS, Architecture, layered

_OURS = re.compile(r"(mlp|cnn)-(?:(\d{1,9})[x\u00d7](\d{1,9})|(\d{1,9}(?:-\d{1,9})*))")
_IMPORT = re.compile(r"(?P<home>[^()]+?)[:.](?P<name>[^\W\d]\w*)\s*(?P<call>\(.*\))?", re.DOTALL)
_CHOICES = "mlp-DEPTHxWIDTH such as mlp-2x128, mlp-256-64, cnn-2x32, resnet18, or your own as nets.py:Net"


def _lies_in(module: str, folder: Path) -> bool:
    found, home = vars(sys.modules[module]), folder.resolve().joinpath(*module.split("."))
    places = [found.get("__file__") or "", *found.get("__path__", ())]
    return any(Path(place).parent.resolve() / Path(place).name in (home, home.with_suffix(".py")) for place in places)


def _import(module: str, folder: Path) -> Any:
    """From `folder`, or else from Python's path.

    What lay in the folder, or in any that the module adds to the path, is forgotten again. An edit is then seen by
    the next sweep, and cloudpickle sends the code itself to workers that lack the file.
    """
    top = module.partition(".")[0]
    namesake = {top: sys.modules.pop(top)} if top in sys.modules and (folder / f"{top}.py").exists() else {}
    before, path = set(sys.modules), [str(folder), *sys.path]
    try:
        with patch.multiple(sys, path=path, dont_write_bytecode=True):
            importlib.invalidate_caches()
            return importlib.import_module(module)
    finally:
        folders = {folder, *map(Path, set(path) - set(sys.path))}
        for name in [name for name in set(sys.modules) - before if any(_lies_in(name, each) for each in folders)]:
            del sys.modules[name]
        sys.modules.update(namesake)


def _imported(text: str, found: re.Match[str], info: ValidationInfo) -> Architecture:
    try:
        call = ast.parse(f"f{found['call'] or '()'}", mode="eval").body
        assert isinstance(call, ast.Call) and not call.args
        arguments = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, AssertionError):
        raise ValueError("give arguments as keywords with plain values, such as nets.py:Net(hidden=64)") from None
    home = found["home"]
    file = resolve(Path(home if home.endswith(".py") else "_"), info).absolute()
    if home.endswith(".py") and not file.is_file():
        raise ValueError(f"there is no file {file}")
    try:
        module = _import(file.stem if home.endswith(".py") else home, file.parent)
        own = getattr(module, found["name"])
    except Exception as error:  # the user's code may raise anything
        raise ValueError(f"cannot import it ({type(error).__name__}: {error})") from error
    if not callable(own):
        raise ValueError("name a class or a function that gives an `nn.Module`")
    return Architecture(text, own=own, arguments=repr(arguments), file=module.__file__ and Path(module.__file__))


def _architecture(value: Any, info: ValidationInfo) -> Architecture:
    if isinstance(value, Architecture):
        return value
    if callable(value):
        function = getattr(value, "func", value)
        return Architecture(getattr(function, "__name__", type(function).__name__), own=value)
    text = str(value).strip()
    if found := _OURS.fullmatch("cnn-2x32" if text.lower() == "cnn" else text.lower()):
        family, depth, width, listed = found.groups()
        sizes = listed.split("-") if listed else [width] * min(int(depth), MAX_DEPTH + 1)
        return layered(family, tuple(map(int, sizes)))
    if (resnet := text.lower().replace("-", "")) in RESNETS:
        return Architecture(resnet)
    if found := _IMPORT.fullmatch(text):
        return _imported(text, found, info)
    raise ValueError(f"write {_CHOICES}")


Model = Annotated[Architecture, PlainValidator(_architecture, json_schema_input_type=str), PlainSerializer(str)]
