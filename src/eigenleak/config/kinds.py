"""Say what a file is when it was given to a command that takes another kind."""

import shlex
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

_KINDS = {
    "audit": ("an audit file", "eigenleak audit {}"),
    "search": ("a search file", "eigenleak search {}"),
    "sweep": ("a sweep file", "eigenleak sweep {}"),
    "policy": ("a policy", "eigenleak screen MODEL --policy {}"),
    "evidence": ("a list of evidence", "eigenleak screen MODEL --evidence {}"),
    "dataset": ("only a `dataset` section", ""),
}
_MODELS = {".pt", ".pth", ".th", ".bin", ".ckpt", ".safetensors", ".onnx", ".skops", ".pkl", ".pickle", ".joblib"}
_MODELS |= {".h5", ".keras", ".ubj"}
_TABLES = {".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".feather", ".dta", ".sav", ".xpt", ".sas7bdat", ".gz", ".xz"}
_TABLES |= {".bz2", ".zip"}


def kind_of(keys: Collection[str]) -> str | None:
    """Of a file with these top-level keys, or of a model with these fields."""
    keys = set(keys)
    if len(keys & {"weights", "declared", "classes"}) >= 2:
        return "audit"
    if "search" in keys:
        return "search"
    if "grid" in keys:
        return "sweep"
    if "dataset" in keys:
        return None
    markers = {"policy": {"fpr", "limit"}, "evidence": {"models"}, "dataset": {"source"}}
    return next((kind for kind, needed in markers.items() if needed <= keys), None)


def wrong_settings(file: Path, content: Any, wanted: str | None) -> str | None:
    """What to say of settings of another kind than `wanted`. None if they may be of that kind."""
    if not isinstance(content, Mapping) or wanted is None:
        return None
    found, dataset = kind_of(content), content.get("dataset")
    if found is None and isinstance(dataset, Mapping):
        found = "sweep" if "source" in dataset else "audit" if "weights" in content else None
    # A search file is a sweep file with one more section, which the ordinary message names.
    if found in (None, wanted) or (found, wanted) == ("sweep", "search"):
        return None
    name, command = _KINDS[found]
    remedy = f"Run `{command.format(shlex.quote(str(file)))}`." if command else "Name it as `dataset` in one."
    return f"{file} is {name}, not {_KINDS[wanted][0]}. {remedy}"


def not_settings(file: Path, wanted: str | None) -> str | None:
    """What to say of a file whose name shows that it holds a model or a table. None of any other."""
    suffix, quoted = file.suffix.lower(), shlex.quote(str(file))
    needed = _KINDS[wanted][0] if wanted else "a settings file"
    if suffix in _MODELS and wanted == "audit":
        return (
            f"{file} is a model. An audit also needs the model's training and test data, and for a network its "
            f"recipe, all named in a YAML file. `eigenleak init --audit {quoted}` writes that file."
        )
    if suffix in _MODELS:
        return f"{file} is a model, not {needed} (YAML). `eigenleak screen {quoted}` takes a model."
    if suffix in _TABLES:
        return f"{file} is a table, not {needed} (YAML). `eigenleak init --table {quoted}` writes the files for it."
    return None
