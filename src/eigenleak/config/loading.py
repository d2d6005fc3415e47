"""Read a YAML file into a model, and report all of its problems at once."""

import difflib
import re
import reprlib
import typing
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from eigenleak.errors import InputError

MAX_FILE_BYTES = 1 << 20
Source = str | PathLike[str] | Mapping[str, Any]
"""A YAML file, or what one would hold."""
S = TypeVar("S", bound="Section")


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text for its field to read. YAML 1.1 would make 5e-4 text, 010 eight and `no` false."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = re.sub(r"[- ]", "_", str(self.construct_scalar(key_node)).lower())
            if key in mapping:
                raise yaml.MarkedYAMLError(problem=f"`{key}` is given twice", problem_mark=key_node.start_mark)
            empty = (
                isinstance(value_node, yaml.ScalarNode)
                and not value_node.style
                and value_node.value in ("", "~", "null")
            )
            mapping[key] = None if empty else self.construct_object(value_node, deep=True)
        return {key: value for key, value in (mapping.pop("<<", {}) | mapping).items() if value is not None}


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True, coerce_numbers_to_str=True
    )


def _read_yaml(file: Path) -> Any:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{file} is past the limit of 1 MB for a settings file. Is it the right file?")
        with file.open("rb") as stream:
            return yaml.load(stream, _TextLoader)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    except (yaml.YAMLError, TypeError) as error:
        raise InputError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError as error:
        raise InputError(f"{file} is nested too deeply to be a settings file.") from error


def includable(model: type[Section]) -> BeforeValidator:
    """Let a section be the name of a file that holds it."""

    def include(value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str | PathLike):
            return value
        file = resolve(Path(value), info)
        try:
            return model.model_validate(_read_yaml(file), context=file.parent)
        except InputError as error:
            raise ValueError(str(error)) from error

    return BeforeValidator(include, json_schema_input_type=model | str)


def resolve(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / Path(str(path).replace("\\", "/")).expanduser()


def _no_decimal_comma(value: Any) -> Any:
    """In a list, 0,0005 arrives as two numbers, the second with leading zeros."""
    if isinstance(value, str) and re.fullmatch(r"0\d+|\d+,\d+", value):
        raise ValueError("write a number with a decimal point, and with no comma or leading zero")
    return value


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]


RelativePath = Annotated[Path, AfterValidator(resolve)]
"""Starts at the file that holds it."""
Number = Annotated[float, BeforeValidator(_no_decimal_comma), AfterValidator(lambda value: value + 0.0)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list, json_schema_input_type=list[str | int] | str | int)]


def _sections(model: type[BaseModel], path: tuple[str, ...] = ()) -> dict[tuple[str, ...], list[str]]:
    found = {path: list(model.model_fields)}
    for name, field in model.model_fields.items():
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                found |= _sections(kind, (*path, name))
    return found


def _problem(model: type[BaseModel], error: ErrorDetails) -> str:
    path = tuple(part for part in error["loc"] if isinstance(part, str))
    where, message = ".".join(path) or "the file", error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        sections = _sections(model)
        if homes := [".".join(home) or "the top level" for home, keys in sections.items() if path[-1] in keys]:
            return f"{where}: this key belongs under {' or '.join(homes)}"
        (nearest,) = difflib.get_close_matches(path[-1], sections[path[:-1]], 1, 0)
        return f"{where}: unknown key. The nearest is `{nearest}`"
    if error["type"] == "missing":
        return f"{where}: this key is required"
    if error["type"] == "model_type":
        return f"{where}: expected `key: value` lines"
    shown = f" is {reprlib.repr(error['input'])}" if isinstance(error["input"], str | int | float | list) else ""
    return f"{where}{shown}: {message[0].lower()}{message[1:]}"


def load(source: Source, model: type[S]) -> S:
    try:
        if isinstance(source, Mapping):
            return model.model_validate(dict(source))
        return model.model_validate(_read_yaml(Path(source)), context=Path(source).parent)
    except ValidationError as error:
        problems = dict.fromkeys(
            _problem(model, each) for each in error.errors() if each["type"] != "too_short" or not len(each["input"])
        )
        raise InputError(
            "\n  ".join([f"{'The settings' if isinstance(source, Mapping) else source} cannot be used:", *problems])
        ) from None
