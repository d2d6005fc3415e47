"""Open a model file as plain tensors and containers. None of its code ever runs."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from eigenleak.checkpoints.onnx_weights import read_onnx
from eigenleak.errors import InputError

MAX_BYTES = 16 << 30
_TORCH_MAGIC = b"\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"
_RE_EXPORT = 'Ask its owner for a file saved with: torch.save(model.state_dict(), "weights.pt")'
_NOT_A_MODEL = {
    rb"version https://git-lfs": "it is a Git LFS pointer, not the model. Fetch the file with `git lfs pull`.",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|head|body)": "it is a web page, not a model. Download it again.",
    rb"\Z": "it is empty. Copy the file again.",
}


class ForeignModelError(InputError):
    """A sound file of a framework that eigenleak doesn't read."""


def natural_order(name: str) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d{1,9})", name))]


def _foreign(kind: str) -> ForeignModelError:
    return ForeignModelError(f"it is {kind}. eigenleak reads the weights of PyTorch, safetensors and ONNX files.")


def _check_archive(file: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        names = {Path(entry.filename).name for entry in archive.infolist()}
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB.")
    if "constants.pkl" in names or "model.json" in names:
        raise InputError(f"it is a TorchScript or exported program, which holds code. {_RE_EXPORT}")
    if "data.pkl" not in names:
        raise _foreign("a Keras model" if "config.json" in names else "an archive, but not one of PyTorch's")


def _load_torch(file: Path) -> Any:
    try:
        with warnings.catch_warnings(), file.open("rb") as stream:
            warnings.simplefilter("ignore")
            return torch.load(stream, map_location="cpu", weights_only=True)
    except Exception as error:
        if "Weights only load failed" in str(error) and re.search(
            r"GLOBAL|Unsupported operand|Can only|Trying to", str(error)
        ):
            raise InputError(
                f"it holds pickled Python objects, and reading them could run code. {_RE_EXPORT}"
            ) from error
        raise


def _load(file: Path) -> Any:
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"it is past the limit of {MAX_BYTES >> 30} GB.")
    with file.open("rb") as stream:
        head = stream.read(256)
    if head[8:10] == b'{"':
        with safe_open(file, "pt") as stored:
            state = {name: stored.get_tensor(name) for name in sorted(stored.keys(), key=natural_order)}
            return {"state_dict": state, "metadata": stored.metadata()}
    for pattern, problem in _NOT_A_MODEL.items():
        if re.match(pattern, head):
            raise InputError(problem)
    if head.startswith(b"PK"):
        _check_archive(file)
        return _load_torch(file)
    if _TORCH_MAGIC in head[:32]:
        return _load_torch(file)
    if head.startswith(b"\x89HDF"):
        raise _foreign("a Keras (HDF5) model")
    if head.startswith(b"\x80") or file.suffix == ".joblib":
        raise _foreign("a pickle, such as scikit-learn writes")
    if head.startswith(b"\x08"):
        return read_onnx(file)
    raise InputError("it is not a PyTorch, safetensors or ONNX file.")


def load_contents(file: Path) -> Any:
    """The format is told from the contents, whatever the file's name."""
    try:
        return _load(file)
    except InputError as error:
        raise type(error)(f"Cannot read {file}: {error}") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except Exception as error:  # each format's parser has errors of its own for a broken file
        raise InputError(f"Cannot read {file}: it is cut short or damaged. Copy the file again.") from error
